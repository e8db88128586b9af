"""Next-month error of Morrow's default backtest beside two hand-built peers, on the same folds."""

import time

import numpy as np
import pandas as pd
from common import arguments, print_table, stored
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import morrow
from morrow.metrics.intervals import paired_changes
from morrow.metrics.scores import METRICS, Outcomes

SETS = ["konstanz-reports", "mpv-commits", "tweettopic", "reddit-seasonal"]
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def tfidf_peer():
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2)
    return make_pipeline(grams, LinearSVC(C=0.5, random_state=0))


def embedding_peer():
    return LogisticRegression(C=10, max_iter=1000)


def replay(peer, inputs, rows, months):
    """Each month predicted from all earlier rows."""
    started, predicted = time.perf_counter(), []
    for month in months:
        past, now = (rows.month < month).to_numpy(), (rows.month == month).to_numpy()
        predicted += list(peer().fit(inputs[past], rows.label[past]).predict(inputs[now]))
    return {"predicted": predicted, "seconds": time.perf_counter() - started}


def embed(texts, encoder):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(encoder).encode(list(texts))


def run_morrow(path):
    started = time.perf_counter()
    result = morrow.backtest(path, task="label")
    table = result.predictions
    return {
        "seconds": time.perf_counter() - started,
        "verdict": result.verdict,
        "months": list(table.period.unique()),
        "rows": table[table.strategy == "auto"].row.tolist(),
        **{name: table[table.strategy == name].predicted.tolist() for name in ("auto", "pooled")},
    }


def compare(path, name, encoder):
    rows = pd.read_json(path, lines=True, dtype=False)
    rows["month"] = pd.to_datetime(rows.time, utc=True).dt.strftime("%Y-%m")
    ours = stored(f"peers-{name}-morrow", lambda: run_morrow(path))
    months, texts = ours["months"], rows.text.to_numpy(object)
    scored = pd.concat(rows[rows.month == month] for month in months)
    assert scored.index.tolist() == ours["rows"], "the peers must be scored on Morrow's rows"
    tfidf = stored(f"peers-{name}-tfidf", lambda: replay(tfidf_peer, texts, rows, months))
    vectors = stored(f"peers-{name}-embedding", lambda: replay(embedding_peer, embed(texts, encoder), rows, months))

    guesses = [tfidf["predicted"], vectors["predicted"], ours["pooled"], ours["auto"]]
    outcomes = [Outcomes.of({"label": scored.label.tolist(), "predicted": each}) for each in guesses]
    errors = [100 * METRICS["error"].score(each) for each in outcomes]
    better = outcomes[int(np.argmin(errors[:2]))]
    change = paired_changes(METRICS["error"], better, {"auto": outcomes[3]}, pd.factorize(scored.month)[0], 0)["auto"]
    interval = "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * part for part in change))
    fewer = f"{1 - errors[3] / min(errors[:2]):.1%}"
    return [name, f"{len(scored):,}", *(f"{error:.1f}" for error in errors), interval, fewer]


if __name__ == "__main__":
    parser = arguments(__doc__, SETS)
    parser.add_argument("--not-english", nargs="+", default=["konstanz-reports"])
    args = parser.parse_args()
    print_table(
        [
            "set",
            "rows",
            "TF-IDF + SVM",
            "embeddings + logistic",
            "pooled",
            "auto",
            "auto - better peer",
            "fewer errors",
        ],
        [
            compare(args.data / f"{name}.jsonl.gz", name, MULTILINGUAL if name in args.not_english else ENGLISH)
            for name in args.sets
        ],
    )
