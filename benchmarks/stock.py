"""The hand-built peer as a script: TF-IDF and sentence-transformers vectors under a linear SVM.

stock.py VERB FILE..., with the files of the function of that name. The seconds after start-up go to stderr.
"""

import pickle
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import classification_report
from sklearn.model_selection import cross_val_score
from sklearn.svm import LinearSVC

from morrow.features.shortlist import MULTILINGUAL

ENCODER = MULTILINGUAL.name


def fit(rows, vectors):
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2)
    return grams, LinearSVC(C=0.5).fit(sparse.hstack([grams.fit_transform(rows.text), vectors]), rows.label)


def predict(model, texts, vectors):
    return model[1].predict(sparse.hstack([model[0].transform(texts), vectors]))


@cache
def open_encoder(dtype="float32"):
    from sentence_transformers import SentenceTransformer

    encoder = SentenceTransformer(ENCODER, model_kwargs={"dtype": dtype}, local_files_only=True)
    encoder.max_seq_length = 256
    return encoder


def read(*paths):
    rows = pd.concat([pd.read_json(path, lines=True, dtype=False) for path in paths], ignore_index=True)
    return rows, open_encoder().encode(rows.text.tolist())


def load(path):
    return pickle.loads(Path(path).read_bytes())


def do_check(data):
    rows = pd.read_json(data, lines=True, dtype=False)
    print(rows.groupby(pd.to_datetime(rows.time).dt.strftime("%Y-%m")).label.describe(), rows.label.value_counts())


def do_train(data, model):
    Path(model).write_bytes(pickle.dumps(fit(*read(data))))


def do_backtest(data):
    rows, vectors = read(data)
    months = rows.time.str[:7]
    for month in sorted(set(months))[1:][-6:]:
        past, now = (months < month).to_numpy(), (months == month).to_numpy()
        print((predict(fit(rows[past], vectors[past]), rows.text[now], vectors[now]) != rows.label[now]).mean())


def do_predict(model, data):
    rows, vectors = read(data)
    print(*predict(load(model), rows.text, vectors), sep="\n")


def do_text(model, text):
    print(*predict(load(model), [text], open_encoder().encode([text])))


def do_evaluate(model, data):
    rows, vectors = read(data)
    print(classification_report(rows.label, predict(load(model), rows.text, vectors), zero_division=0))


def do_drift(model, new, history):
    """A classifier that tries to tell the new rows from as many of the latest."""
    rows, vectors = read(new)
    before = pd.read_json(history, lines=True, dtype=False).sort_values("time").text[-len(rows) :]
    both = np.vstack([vectors, open_encoder().encode(before.tolist())])
    print(cross_val_score(LogisticRegression(), both, np.arange(len(both)) < len(rows), scoring="roc_auc").mean())
    print(pd.Series(predict(load(model), rows.text, vectors)).value_counts())


def do_suggest(model, new):
    (rows, vectors), (grams, head) = read(new), load(model)
    scores = np.sort(head.decision_function(sparse.hstack([grams.transform(rows.text), vectors])))
    print(rows.text[np.argsort(scores[:, -1] - scores[:, -2])[:50]].to_csv())


def do_adapt(sheet, history, model):
    Path(model).write_bytes(pickle.dumps(fit(*read(history, sheet))))


if __name__ == "__main__":
    verb, *files = sys.argv[1:]
    if verb != "check":
        import sentence_transformers  # noqa: F401
    started = time.perf_counter()
    globals()[f"do_{verb}"](*files)
    print(time.perf_counter() - started, file=sys.stderr)
