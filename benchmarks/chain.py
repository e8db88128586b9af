"""The fine-tuned learner's default backtest against training from scratch and against CRFsuite, in error and in time.

Each command runs with an empty cache, except for the month after a `train`. The set `simulated` is generated traffic.
"""

import json
import os
import tempfile
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd
from common import RESULTS, arguments, print_table, process, stored

import morrow
from morrow.backtesting.timeline import Timeline
from morrow.data.select import history
from morrow.metrics.intervals import paired_change
from morrow.metrics.scores import METRICS, Outcomes
from morrow.report.words import change
from morrow.settings import Settings

SETS = {"home-assistant-de-dated": 6, "rasa-demo-dated": 6, "tweetner7": 2, "simulated": 6}  # with their folds
SCRATCH = ["--from-scratch", "--strategies", "pooled", "--staleness", "off"]
SEMER = METRICS["semer"]


@contextmanager
def empty_cache():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MORROW_CACHE"] = folder
        yield folder
    del os.environ["MORROW_CACHE"]


def command(*words):
    return process("-m", "morrow", *words)[0]


def backtest(path, name, folds, *flags):
    """Return the command's seconds, its summary and its predictions."""
    out = RESULTS / f"report-{name}"
    with empty_cache():
        seconds = stored(out.name, partial(command, "backtest", path, "--folds", folds, "--out", out, *flags))
    return seconds, json.loads((out / "summary.json").read_text()), pd.read_parquet(out / "predictions.parquet")


def crfsuite(path, folds):
    from crf_peer import predict

    settings = Settings(folds=folds)
    timeline, found = Timeline(history(morrow.read(path), settings), settings), {}
    for fold in timeline.folds():
        labels, _, spans = predict(timeline.past(fold), rows := timeline.rows(fold))
        found |= {str(row): each for row, *each in zip(rows.rows, labels, spans, strict=True)}
    return found


def errors(path, name):
    folds = SETS[name]
    _, summary, table = backtest(path, name, folds)
    tables = {each: table[table.strategy == each].sort_values("row") for each in ("pooled", "auto")}
    peer = stored(f"crfsuite-{name}", partial(crfsuite, path, folds))
    labels, spans = zip(*(peer[str(row)] for row in tables["auto"].row), strict=True)
    rivals = {"CRFsuite": tables["auto"].assign(predicted=labels, predicted_spans=spans)}
    if name != "simulated":
        rivals["from scratch"] = backtest(path, f"{name}-scratch", folds, *SCRATCH)[2].sort_values("row")
    tables = rivals | tables

    def scores(period=None):
        parts = (each if period is None else each[each.period == period] for each in tables.values())
        return [f"{100 * SEMER.score(Outcomes.of(part)):.1f}" for part in parts]

    lines = []
    for line in summary["periods"]:
        expected = line["expected"] and f"{100 * line['expected']['low']:.1f} to {100 * line['expected']['high']:.1f}"
        lines.append([line["period"], line["rows"], *scores(line["period"]), line["auto_chose"], expected or "none"])
    print(f"{name}: {summary['verdict']}\n")
    print_table(
        ["period", "rows", *tables, "auto chose", "forecast"], [*lines, ["all", len(labels), *scores(), "", ""]]
    )
    auto, periods = Outcomes.of(tables["auto"]), pd.factorize(tables["auto"].period)[0]
    lines = []
    for rival in [*rivals, "pooled"]:
        theirs = Outcomes.of(tables[rival])
        found = paired_change(SEMER, theirs, auto, periods, 0)
        lines.append([rival, f"{found.value / SEMER.score(theirs):+.1%}", change(found._asdict())])
    print_table(["auto against", "relative", "points"], lines)
    print_table(
        ["strategy", "SemER"],
        [[each["strategy"], f"{100 * each['scores']['semer']:.1f}"] for each in summary["strategies"]],
    )


def training_times(path):
    """Time `train` from scratch, the default `train` without the last month, and then with it."""
    corpus = morrow.read(path)
    before = corpus.calendar.name(int(np.unique(corpus.periods)[-2]))
    with empty_cache() as folder:
        train = partial(command, "train", path, "--out", f"{folder}/model")
        scratch = train("--from-scratch", "--strategy", "pooled")
    with empty_cache() as folder:
        train = partial(command, "train", path, "--out", f"{folder}/model")
        return {"from scratch": scratch, "train": train("--until", before), "train a month later": train()}


if __name__ == "__main__":
    parser = arguments(__doc__, SETS)
    parser.add_argument("--time", action="store_true", help="also time the commands on the first set")
    args = parser.parse_args()
    for name in args.sets:
        path = args.data / f"{name}.jsonl.gz"
        if name == "simulated":
            (path := RESULTS / "simulated.jsonl").write_text("\n".join(map(json.dumps, morrow.simulate())))
        if args.time and name == args.sets[0]:
            times = stored(f"times-{name}", partial(training_times, path))
            times["backtest"] = backtest(path, name, SETS[name])[0]
            lines = [
                [each, f"{seconds:.0f}", f"{seconds / times['from scratch']:.2f}"] for each, seconds in times.items()
            ]
            print_table(["command", "seconds", "trainings from scratch"], lines)
        errors(path, name)
