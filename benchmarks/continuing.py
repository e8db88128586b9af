"""SemER after each way to repair a fine-tuned model from a sheet of new labels.

Each fold's model is the default one for that month. The sheet has random rows from one half of the month, and the other
half is scored.
"""

import time
from functools import partial

import numpy as np
from common import arguments, print_table, stored

import morrow
from morrow.backtesting.labelling import halves
from morrow.backtesting.timeline import Timeline
from morrow.metrics.scores import METRICS
from morrow.settings import Settings
from morrow.workflows.setup import read_history

METHODS = ("keep", "refit", "auto")


def measure(path, timeline, fold, size):
    calendar, past = timeline.corpus.calendar, timeline.past(fold)
    old = morrow.train(path, until=calendar.name(timeline.through(fold)), target=calendar.name(fold))
    pool, rows = halves(timeline.rows(fold), 0)
    sheet, found = pool.sample(size, 0), {}
    for method in METHODS:
        started = time.perf_counter()
        model = morrow.adapt(old, sheet, past, method=method, new_label=[*sheet.label_names, *sheet.slot_names])
        seconds = time.perf_counter() - started
        scores = [METRICS["semer"].score(model.predictor.predict(each).outcomes(each)) for each in (rows, sheet)]
        found[method] = [model.manifest["adaptation"]["method"], *scores, seconds]
    return found


if __name__ == "__main__":
    parser = arguments(__doc__, ["home-assistant-de-dated", "rasa-demo-dated"])
    parser.add_argument("--rows", type=int, default=50, help="the labelled rows in a sheet")
    parser.add_argument("--folds", type=int, default=2, help="how many of the last large enough months to score")
    args, lines = parser.parse_args(), []
    for name in args.sets:
        path, settings = args.data / f"{name}.jsonl.gz", Settings(folds=args.folds, min_rows=2 * args.rows)
        timeline = Timeline(read_history(path, settings), settings)
        for fold in timeline.folds():
            found = stored(f"continuing-{name}-{fold}-{args.rows}", partial(measure, path, timeline, fold, args.rows))
            for method, (used, *scores, seconds) in found.items():
                month = timeline.corpus.calendar.name(fold)
                lines.append([name, month, method, used, *np.round(100 * np.array(scores), 1), f"{seconds:.0f}"])
    print_table(["set", "month", "method", "used", "SemER on the other half", "SemER on the sheet", "seconds"], lines)
