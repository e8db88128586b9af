"""Untrained students on simulated traffic, with dropout off."""

import morrow
from morrow.data.select import history
from morrow.encoders.source import locate
from morrow.learners.finetune.school import School
from morrow.replay.timeline import Timeline
from morrow.settings import Settings
from morrow.strategies import STRATEGIES

ROWS = morrow.simulate(months=14, rows_per_month=20)


def student_of(encoder, strategy="pooled", rows=ROWS, **options):
    settings = Settings(**{"encoder": encoder, "device": "cpu", "precision": "fp32", **options})
    corpus = history(morrow.read(rows, period=settings.period), settings)
    situation = Timeline(corpus, settings).situation(int(corpus.periods[-1]) + 1)
    school = School(locate(settings.encoder), settings, "semer")
    student = school.enrol(school.lesson(situation, STRATEGIES[strategy].plan(situation)))
    student.network.eval()
    return student, settings
