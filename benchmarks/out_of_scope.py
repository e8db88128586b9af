"""Whether confidence tells out-of-scope texts from the next period's rows, and what that costs on those rows.

Each fold's model is the one that `train` saves with default flags. The rival is the same model's plain softmax. The
out-of-scope texts are German MASSIVE's questions, news and social requests.
"""

import gzip
import json
from dataclasses import replace
from functools import partial

import numpy as np
from common import arguments, print_table, stored
from sklearn.metrics import roc_auc_score

import morrow
from morrow.backtesting.timeline import Timeline
from morrow.settings import Settings
from morrow.workflows.setup import read_history

SCENARIOS = ("qa", "news", "social")
EXAMPLE = "was kostet ein Bitcoin"
HIGH, BINS = 0.9, 10
COLUMNS = ["AUROC", f"out of scope above {HIGH}", "example", "error", "ECE", "Brier", "AUROC right/wrong"]


def out_of_scope(folder, partition):
    with gzip.open(folder / "formats" / "massive" / "de-DE.jsonl.gz") as file:
        rows = [json.loads(line) for line in file]
    return [row["utt"] for row in rows if row["partition"] == partition and row["scenario"] in SCENARIOS]


def auroc(high, low):
    """How often a value of `high` is above one of `low`, or NaN if either is empty."""
    if not (len(high) and len(low)):
        return float("nan")
    return roc_auc_score([1] * len(high) + [0] * len(low), np.r_[high, low])


def figures(predictor, rows, others):
    """The values of `COLUMNS`, from confidences that are rounded as a prediction shows them."""
    inside, outside = predictor.predict(rows), predictor.predict(morrow.read([{"text": each} for each in others]))
    own, (*other, example) = inside.confidences.round(6), outside.confidences.round(6)
    right, bins = inside.labels == rows.labels, np.minimum(own * BINS, BINS - 1).astype(int)
    calibration = np.abs(np.bincount(bins, own - right)).sum() / len(own), np.square(own - right).mean()
    separation = auroc(own, other), np.mean(np.array(other) > HIGH), example
    return list(map(float, [*separation, 1 - right.mean(), *calibration, auroc(own[right], own[~right])]))


def measure(path, timeline, fold, options, others):
    rows = timeline.rows(fold)
    calendar, rows = rows.calendar, rows.take(rows.labelled)
    model = morrow.train(path, until=calendar.name(timeline.through(fold)), target=calendar.name(fold), **options)
    rivals = {"softmax": replace(model.predictor, novelty=None), "Morrow": model.predictor}
    return {name: figures(predictor, rows, [*others, EXAMPLE]) for name, predictor in rivals.items()}


if __name__ == "__main__":
    parser = arguments(__doc__, ["home-assistant-de-dated"])
    parser.add_argument("--learners", nargs="+", default=["finetune", "frozen"])
    parser.add_argument("--folds", type=int, default=3, help="how many of the last periods to score")
    parser.add_argument("--until", help="leave out later periods")
    parser.add_argument("--task", help="label skips the spans, which do not affect a frozen model's confidence")
    parser.add_argument("--partition", default="test", help="the part of MASSIVE to take texts from")
    args = parser.parse_args()
    others = out_of_scope(args.data, args.partition)
    for name in args.sets:
        path, settings = args.data / f"{name}.jsonl.gz", Settings.of(folds=args.folds, until=args.until)
        timeline, lines = Timeline(read_history(path, settings), settings), []
        for learner in args.learners:
            options, results = {"learner": learner, "task": args.task}, []
            for fold in timeline.folds():
                period = timeline.corpus.calendar.name(fold)
                key = f"out-of-scope-{name}-{learner}-{args.task}-{period}-{args.partition}"
                results.append(stored(key, partial(measure, path, timeline, fold, options, others)))
                lines += [[learner, period, len(timeline.rows(fold)), *each] for each in results[-1].items()]
            for rival in results[0]:
                lines.append([learner, "mean", "", rival, np.nanmean([each[rival] for each in results], axis=0)])
        print(f"{name}, against {len(others):,} texts. The example is the confidence for {EXAMPLE!r}.\n")
        cells = [[*keys, *(f"{value:.3f}" for value in values)] for *keys, values in lines]
        print_table(["learner", "period", "rows", "confidence", *COLUMNS], cells)
