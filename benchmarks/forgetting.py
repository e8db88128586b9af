"""Whether `adapt` keeps what it learned: a second repair without the first sheet, and one with part of the history.

The model is trained without the last three periods. The first two give one sheet each, and the last is scored.
"""

from functools import partial

import numpy as np
import pandas as pd
from common import arguments, print_table, stored

import morrow

SETS = {"konstanz-reports": "quarter", "tweettopic": "quarter", "mpv-commits": "year"}
ROWS, PART = 50, 10  # the rows of a sheet; the partial history is the latest tenth


def measure(path, period):
    rows = morrow.read(path, period=period, task="label")
    frame = pd.DataFrame({"text": rows.texts, "label": rows.labels, "time": rows.times})
    *_, first, second, last = np.unique(rows.periods)
    history = frame[rows.periods < first]
    new, newer, later = (frame[rows.periods == each] for each in (first, second, last))
    model = morrow.train(history, period=period)

    def right(model, rows):
        return np.array([each["label"] for each in model.predict(rows[["text", "time"]])]) == rows.label

    def repaired(model, new, history, sheet, method="auto"):
        unlabelled, names = new[["text", "time"]], list(sheet.label.unique())
        return morrow.adapt(model, unlabelled, history, labels=sheet, new_label=names, method=method)

    corrections, sheet = new[~right(model, new)].drop_duplicates("text")[:ROWS], newer.sample(ROWS, random_state=0)
    once = repaired(model, new, history, corrections)
    models = {
        "trained": model,
        "repaired": once,
        "repaired again": repaired(once, newer, history, sheet),
        "repaired again with refit": repaired(once, newer, history, sheet, "refit"),
        "repaired with part of the history": repaired(model, new, history.tail(len(history) // PART), corrections),
    }
    return {
        name: f"{right(each, corrections).sum()} of {len(corrections)}; {100 * right(each, later).mean():.1f}"
        for name, each in models.items()
    }


if __name__ == "__main__":
    args = arguments(__doc__, SETS).parse_args()
    found = {
        name: stored(f"forgetting-{name}", partial(measure, args.data / f"{name}.jsonl.gz", SETS[name]))
        for name in args.sets
    }
    print_table(["corrections right; later accuracy", *found], pd.DataFrame(found).reset_index().to_numpy())
