"""The default backtest beside a scikit-learn loop over the same strategies and folds; and `adapt` beside `train`.

Embeddings are cached on both sides. The backtests are timed in CPU seconds, since the loop uses one core.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import rivals
from common import arguments, print_table, process, seconds, stored
from scipy import sparse
from sklearn.svm import LinearSVC

import morrow
from morrow.learners.frozen.vectoriser import Vectoriser
from morrow.settings import Settings
from morrow.strategies import STRATEGIES
from morrow.workflows.setup import open_backtesters

WEIGHTINGS = ["pooled", "weight-previous", "weight-season", "weight-both", "decay", "window"]


def loop_fold(backtester, fold):
    """The loop is handed Morrow's own feature matrices, untimed."""
    situation, rows = backtester.timeline.situation(fold), backtester.timeline.rows(fold)
    vectoriser, wrong = Vectoriser(backtester.features, situation.past), {}
    known, asked = (
        sparse.hstack(vectoriser.inputs(each), format="csr", dtype=float) for each in (situation.past, rows)
    )
    started = time.process_time()
    for name in WEIGHTINGS:
        weights = STRATEGIES[name].plan(situation).weights
        head = LinearSVC(C=0.5).fit(known[weights > 0], situation.past.labels[weights > 0], weights[weights > 0])
        wrong[name] = int((head.predict(asked) != rows.labels).sum())
    return {"seconds": time.process_time() - started, "rows": len(rows), "wrong": wrong}


def backtests(path, name, looped):
    """The loop may stop after the first few folds. Errors are on those, and Morrow's time is always for all."""
    backtester = open_backtesters(path, Settings()).latest
    folds = [
        stored(f"sharing-{name}-{fold}", partial(loop_fold, backtester, fold))
        for fold in backtester.timeline.folds()[:looped]
    ]
    started = time.process_time()
    result = morrow.backtest(path)
    ours, theirs = time.process_time() - started, sum(fold["seconds"] for fold in folds)
    table = result.predictions[
        result.predictions.period.isin([line["period"] for line in result.summary["periods"][:looped]])
    ]
    errors = 100 * (table.label != table.predicted).groupby(table.strategy).mean()
    loop = [
        100 * sum(fold["wrong"][each] for fold in folds) / sum(fold["rows"] for fold in folds) for each in WEIGHTINGS
    ]
    lines = [
        [f"scikit-learn, {len(folds)} folds", f"{theirs:.0f}", *np.round(loop, 1)],
        ["Morrow, all folds", f"{ours:.0f}", *errors[WEIGHTINGS].round(1)],
    ]
    print_table(["", "CPU seconds", *WEIGHTINGS], lines)


def repairs(path, folder):
    """The last month is new, with fifty labels."""
    rows = rivals.read(path)
    last = rows.month == rows.month.max()
    (history, new, model, out) = (folder / name for name in ("history.jsonl", "new.jsonl", "model", "out"))
    rows[~last].drop(columns="month").to_json(history, orient="records", lines=True)
    rows[last][["text", "time"]].assign(label=rows.label[last].sample(50, random_state=0)).to_json(
        new, orient="records", lines=True
    )
    morrow.train(history, out=model)
    jobs = {"train": (["train", history], partial(morrow.train, history))}
    for method in ("update", "refit", "auto"):
        jobs[method] = (
            ["adapt", model, new, "--history", history, "--method", method],
            partial(morrow.adapt, model, new, history, method=method),
        )
    times = {
        name: (process("-m", "morrow", *words, "--out", out)[0], seconds(python_call))
        for name, (words, python_call) in jobs.items()
    }
    lines = [
        [name, *(f"{each:.1f} ({each / whole:.2f})" for each, whole in zip(own, times["train"], strict=True))]
        for name, own in times.items()
    ]
    print_table([f"{(~last).sum():,} rows", "command, s (of train)", "Python without saving, s (of train)"], lines)


if __name__ == "__main__":
    parser = arguments(__doc__, ["reddit-seasonal"])
    parser.add_argument("--parts", nargs="+", default=["backtest", "adapt"])
    parser.add_argument("--folds", type=int, default=6, help="that the loop runs")
    args = parser.parse_args()
    for name in args.sets:
        if "backtest" in args.parts:
            backtests(args.data / f"{name}.jsonl.gz", name, args.folds)
        if "adapt" in args.parts:
            with tempfile.TemporaryDirectory() as folder:
                repairs(args.data / f"{name}.jsonl.gz", Path(folder))
