"""Next-month error of each preset beside model2vec, and what the default model's cascade and int8 cost in error."""

from functools import cache, partial

import numpy as np
import pandas as pd
import rivals
from common import arguments, print_table, stored
from peers import FOLDS, SETS, months_of

import morrow
from morrow.metrics.intervals import paired_change
from morrow.metrics.scores import METRICS, Outcomes
from morrow.report.words import change

CASCADE_ROWS = 2000


def backtest(path, preset):
    result = morrow.backtest(path, task="label", preset=preset, strategies="auto", staleness="off")
    table = result.predictions.query("strategy == 'auto'")
    encoders = dict.fromkeys(line["encoder"].rpartition("/")[2] for line in result.summary["periods"])
    return {"rows": table.row.tolist(), "predicted": table.predicted.tolist(), "encoders": list(encoders)}


def model2vec(rows, months, is_english):
    vectors = cache(lambda: rivals.model2vec(rows.text, is_english))
    found = (rivals.best([rivals.scores(rivals.embedding_peer, vectors(), rows, month)]) for month in months)
    return [label for labels in found for label in labels]


def errors(path, name, presets, is_english):
    rows = rivals.read(path)
    months = months_of(rows)[-FOLDS:]
    scored = pd.concat(rows[rows.month == month] for month in months)
    predictions = {"model2vec": stored(f"presets-{name}-model2vec", partial(model2vec, rows, months, is_english))}
    for preset in presets:
        found = stored(f"presets-{name}-{preset}", partial(backtest, path, preset))
        assert found["rows"] == scored.index.tolist(), "the peer must be scored on Morrow's rows"
        predictions[preset] = found["predicted"]
        print(f"{preset}: {', then '.join(found['encoders'])}")
    wrong = pd.DataFrame(predictions).ne(scored.label.to_numpy(), axis=0) * 100.0
    by_month = wrong.groupby(scored.month.to_numpy()).mean()
    by_month.loc["all"] = wrong.mean()
    print_table([name, *wrong], by_month.round(1).reset_index().to_numpy())
    outcomes = {title: Outcomes.of({"label": scored.label, "predicted": each}) for title, each in predictions.items()}
    for preset in presets:
        found = paired_change(
            METRICS["error"], outcomes["model2vec"], outcomes[preset], pd.factorize(scored.month)[0], 0
        )
        print(f"{preset} minus model2vec: {change(found._asdict())}\n")


def cascade(path):
    """Train on the rows before the scored months, and predict a sample of those with and without `exact`."""
    rows = rivals.read(path)
    months = months_of(rows)[-FOLDS:]
    model = morrow.train(rows[rows.month < months[0]].drop(columns="month"), task="label")
    later = rows[rows.month.isin(months)].sample(frac=1, random_state=0)[:CASCADE_ROWS]
    texts, first = later.text.tolist(), model.predictor.first
    ours, exact = (np.array([each["label"] for each in model.predict(texts, exact=flag)]) for flag in (False, True))
    sent_on = len(first.sends_on(first.predictor.scores(morrow.read(later[["text"]])))) if first else len(later)
    shares = sent_on / len(later), np.mean(ours != exact), np.mean(later.label != ours), np.mean(later.label != exact)
    return [f"{len(later):,}", *(f"{100 * share:.1f}" for share in shares)]


if __name__ == "__main__":
    parser = arguments(__doc__, [*SETS, "thunderbird-support"])
    parser.add_argument("--not-english", nargs="+", default=["konstanz-reports"])
    parser.add_argument("--presets", nargs="+", default=["fast", "balanced"])
    parser.add_argument("--cascade", action="store_true", help="measure the cascade instead")
    args = parser.parse_args()
    paths = {name: args.data / f"{name}.jsonl.gz" for name in args.sets}
    if args.cascade:
        lines = [[name, *stored(f"cascade-{name}", partial(cascade, path))] for name, path in paths.items()]
        print_table(["set", "rows", "sent on, %", "answers changed, %", "error", "error with --exact"], lines)
    else:
        for name, path in paths.items():
            errors(path, name, args.presets, name not in args.not_english)
