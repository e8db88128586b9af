"""Macro-F1 of each way to adapt from a few labels.

The scored periods are those after the ones on which the methods' settings were chosen.
"""

from functools import partial

import pandas as pd
from common import arguments, print_table, stored

import morrow
from morrow.report.words import change

SETS = {
    "tweettopic": {"period": "quarter", "folds": 4, "shots": 10},
    "rumoureval": {"period_col": "period", "folds": 4, "shots": 5},
    "peerread-arxiv": {"period": "year", "folds": 3, "shots": 10},
    "konstanz-reports": {"period": "year", "folds": 2, "shots": 10},
    "mpv-commits": {"period": "year", "folds": 5, "shots": 10},
}


def methods(path, options):
    result = morrow.backtest(path, strategies="auto", staleness="off", metric="macro-f1", **options)
    return result.summary["adaptation"]["lines"]


def show(columns):
    table = pd.DataFrame(columns)
    print_table(["", *table.columns, "mean"], table.assign(mean=table.mean(axis=1)).round(1).reset_index().to_numpy())


if __name__ == "__main__":
    args, found = arguments(__doc__, SETS).parse_args(), {}
    for name in args.sets:
        path = args.data / f"{name}.jsonl.gz"
        found[name] = {line["method"]: line for line in stored(f"repair-{name}", partial(methods, path, SETS[name]))}
    show(
        {
            name: {method: 100 * line["scores"]["macro-f1"] for method, line in lines.items()}
            for name, lines in found.items()
        }
    )
    print_table(["set", "auto less keep"], [[name, change(lines["auto"]["change"])] for name, lines in found.items()])
