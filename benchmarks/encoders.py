"""Error of `pooled` with each candidate encoder, on the folds before the six that other benchmarks score."""

from common import arguments, print_table, stored

import morrow
from morrow.features.shortlist import MULTILINGUAL

SETS = [
    "konstanz-reports",
    "home-assistant-de-dated",
    "home-assistant-pt-br-dated",
    "mpv-commits",
    "tweettopic",
]
ENCODERS = [
    MULTILINGUAL.name,
    "ibm-granite/granite-embedding-97m-multilingual-r2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "sentence-transformers/all-MiniLM-L6-v2",
]
HELD_BACK, FOLDS = 6, 12


def error(path, encoder):
    """A set too small for so many folds has none to hold back, and all its periods of ten rows are used."""
    checked = morrow.check(path)
    periods = [line["period"] for line in checked["periods"] if line["usable"] >= 30]
    options = {"until": periods[-HELD_BACK - 1]} if len(periods) > 2 * HELD_BACK else {"min_rows": 10}
    result = morrow.backtest(path, task="label", encoder=encoder, strategies="pooled", folds=FOLDS, **options)
    return {"rows": result.summary["rows"], "error": result.summary["strategies"][0]["scores"]["error"]}


def line(folder, name, encoders):
    path = folder / f"{name}.jsonl.gz"
    results = [stored(f"encoders-{name}-{each}", lambda each=each: error(path, each)) for each in encoders]
    return [name, f"{results[0]['rows']:,}", *(f"{100 * result['error']:.1f}" for result in results)]


if __name__ == "__main__":
    parser = arguments(__doc__, SETS)
    parser.add_argument("--encoders", nargs="+", default=ENCODERS)
    args = parser.parse_args()
    headings = ["set", "rows", *(each.rpartition("/")[2] for each in args.encoders)]
    print_table(headings, [line(args.data, name, args.encoders) for name in args.sets])
