"""`auto` for encoders: the default for the texts' language, unless a rival within the budget is clearly better."""

from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from morrow.backtesting.candidates import DEFAULT_BUDGET
from morrow.backtesting.selection import ValidationResults, loss_test, select
from morrow.data.corpus import Corpus
from morrow.errors import InputError, count
from morrow.features.precomputed import Features
from morrow.features.prepared import pretrained_encoder
from morrow.features.shortlist import ENGLISH, MULTILINGUAL, Candidate, shortlist
from morrow.features.source import locate, revision
from morrow.learners.base import LAPTOP_FLOPS
from morrow.learners.calibration import calibrate
from morrow.metrics.scores import METRICS
from morrow.progress import note
from morrow.settings import Settings
from morrow.strategies import AUTO
from morrow.strategies.base import Situation

GROWTH = 2  # the choice is made again each time that the rows have grown by this factor, so that it seldom changes
MIN_ROWS, MAX_ROWS = 900, 1800  # the labelled rows that a comparison needs, and the most that it embeds
SCORED_SHARE = 0.45  # the newest share of those rows, which is scored
Z = 1.645  # the standard errors by which a rival must gain: 95%, one-sided
CHARACTERS_PER_TOKEN = 4


class EncoderChoice(NamedTuple):
    name: str
    reason: str
    comparison: tuple[dict[str, Any], ...] = ()

    @property
    def facts(self) -> dict[str, Any]:
        """What a manifest records."""
        found = {"reason": self.reason, "comparison": list(self.comparison)}
        return {"name": self.name, "revision": revision(locate(self.name))} | found


class EncoderSelection:
    """Chooses for one past after another, of the same history. Each choice follows from that past alone."""

    def __init__(self, settings: Settings, tunes_encoder: bool) -> None:
        self._settings, self._tunes_encoder = settings, tunes_encoder
        self._results: dict[tuple[str, int], ValidationResults] = {}  # by encoder, and by the number of rows judged
        self._is_available = cache(_is_available)

    def choose(self, past: Corpus) -> EncoderChoice:
        if self._settings.encoder != AUTO:
            return EncoderChoice(self._settings.encoder, "")
        if self._tunes_encoder:
            return EncoderChoice(MULTILINGUAL.name, "")
        judged = _at_last_doubling(past)
        default, *rivals = shortlist(judged.texts)
        if default != MULTILINGUAL and not self._is_available(default):
            return EncoderChoice(MULTILINGUAL.name, f"{default.name} could not be downloaded.")
        language = f"The texts are {'mostly' if default == ENGLISH else 'not mostly'} in English"
        if self._settings.preset == "fast":
            return EncoderChoice(default.name, f"{language}. The model has static vectors distilled from that encoder.")
        older, newer = _newest_split(judged.for_task("label").take(judged.labelled))
        rivals = rivals if len(older) + len(newer) >= MIN_ROWS and older.can_be_learned else []
        too_slow = [each.name for each in rivals if not self._fits_budget(each, past)]
        left_out = f" Embedding the history with {' or '.join(too_slow)} would exceed --budget." if too_slow else ""
        rivals = [each for each in rivals if each.name not in too_slow and self._is_available(each)]
        if not rivals:
            return EncoderChoice(default.name, f"{language}.{left_out}")

        best, metric = default.name, METRICS["error"]
        results = {each.name: self._validated(each.name, older, newer, len(judged)) for each in (default, *rivals)}
        for rival in rivals:
            pair = {name: results[name] for name in (best, rival.name)}
            best, _ = select(pair, best, partial(loss_test, metric, Z, True))
        errors = {name: metric.score(each.outcomes) for name, each in results.items()}
        scores = f"error {errors[best]:.1%} against {errors[default.name]:.1%}"
        outcome = (
            f"it did better than {default.name} ({scores})" if best != default.name else "no rival was clearly better"
        )
        comparison = tuple({"encoder": name, "error": error} for name, error in errors.items())
        reason = f"{language}, and on {count(len(newer), 'held-out row')} {outcome}.{left_out}"
        return EncoderChoice(best, reason, comparison)

    def _fits_budget(self, encoder: Candidate, past: Corpus) -> bool:
        """Return whether the reference laptop can embed the whole past within the budget."""
        settings, sizes = self._settings, np.array([len(text) for text in set(past.texts)])
        tokens = np.minimum(2 + sizes / CHARACTERS_PER_TOKEN, settings.max_length).sum()
        minutes = DEFAULT_BUDGET if settings.budget is None else settings.budget
        return bool(2 * encoder.parameters * tokens / LAPTOP_FLOPS <= 60 * minutes)

    def _validated(self, name: str, older: Corpus, newer: Corpus, judged: int) -> ValidationResults:
        """Fit the frozen learner's labels on the older rows. Every encoder is calibrated on the rows that it scores."""
        from morrow.learners.frozen.fitted import FrozenModel
        from morrow.learners.frozen.stack import priors_of

        if (name, judged) not in self._results:
            note(f"Trying the encoder {name} on {count(len(older) + len(newer), 'row')}.")
            settings, target = replace(self._settings, encoder=name), int(newer.periods[-1])
            features = Features(pretrained_encoder(settings, exact=settings.exact), [older, newer])
            model = FrozenModel.pooled(features, Situation(older, target, settings), settings)
            scores = model.scores(newer, target, spans=False)
            weights = calibrate([scores.held_out(newer)], priors_of(model.plan)).weights
            self._results[name, judged] = ValidationResults([(newer, scores.weighted(weights))])
        return self._results[name, judged]


def _is_available(encoder: Candidate) -> bool:
    """Download the encoder. A machine without a network goes on with those that it has."""
    try:
        return bool(locate(encoder.name))
    except InputError:
        note(f"Going on without the encoder {encoder.name}, which could not be downloaded.")
        return False


def _at_last_doubling(past: Corpus) -> Corpus:
    """Return the rows up to the last period by which they had doubled, counting from the first period onward."""
    size = 0
    for end in np.cumsum(list(past.period_sizes.values())).tolist():
        size = end if end >= GROWTH * size else size
    return past.take(slice(size))


def _newest_split(rows: Corpus) -> tuple[Corpus, Corpus]:
    """Split the latest rows by period, and within the period on the border at random, with a text's copies together."""
    order = np.lexsort((np.random.default_rng(0).random(len(rows))[rows.text_groups], rows.periods))[-MAX_ROWS:]
    older, newer = np.split(order, [round((1 - SCORED_SHARE) * len(order))])
    return rows.take(np.sort(older)), rows.take(np.sort(newer))
