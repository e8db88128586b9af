"""How often `drift` raises an alarm: on random halves of one month, and from each month to the next."""

from functools import partial

import numpy as np
import rivals
from common import arguments, print_table, stored

import morrow

SPLITS, MONTHS = 200, 24


def alarms(path):
    rows = rivals.read(path)[["text", "label", "time", "month"]]
    months = sorted(set(rows.month))[-MONTHS - 1 : -1]
    model, one = morrow.train(rows[rows.month < months[0]], strategy="pooled"), rows[rows.month == months[0]]
    halves = []
    for seed in range(SPLITS):
        first = np.random.default_rng(seed).permutation(len(one)) < len(one) // 2
        halves.append(morrow.drift(model, one[first], one[~first], seed=seed).drifted)
    monthly = [morrow.drift(model, rows[rows.month == month], rows[rows.month < month]) for month in months]
    return {"rows": len(one), "halves": sum(halves), "monthly": [each.verdict for each in monthly if each.drifted]}


if __name__ == "__main__":
    args = arguments(__doc__, ["msha-injuries", "konstanz-reports"]).parse_args()
    found = {name: stored(f"alarms-{name}", partial(alarms, args.data / f"{name}.jsonl.gz")) for name in args.sets}
    lines = [
        [name, own["rows"], f"{own['halves']} of {SPLITS}", f"{len(own['monthly'])} of {MONTHS}"]
        for name, own in found.items()
    ]
    print_table(["set", "rows in the month", "random halves", "consecutive months"], lines)
    print(*(verdict for own in found.values() for verdict in own["monthly"]), sep="\n")
