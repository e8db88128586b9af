"""The hand-built peer as a script: TF-IDF and sentence-transformers vectors under a linear SVM.

stock.py train DATA MODEL | backtest DATA | predict MODEL DATA | text MODEL TEXT
"""

import pickle
import sys
from pathlib import Path

import pandas as pd
from scipy import sparse
from sentence_transformers import SentenceTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from morrow.settings import DEFAULT_ENCODER


def fit(rows, vectors):
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2)
    return grams, LinearSVC(C=0.5).fit(sparse.hstack([grams.fit_transform(rows.text), vectors]), rows.label)


def predict(model, texts, vectors):
    return model[1].predict(sparse.hstack([model[0].transform(texts), vectors]))


def open_encoder():
    encoder = SentenceTransformer(DEFAULT_ENCODER, model_kwargs={"dtype": "float32"}, local_files_only=True)
    encoder.max_seq_length = 256
    return encoder


if __name__ == "__main__":
    verb, first, *rest = sys.argv[1:]
    encode = open_encoder().encode
    if verb in ("train", "backtest"):
        rows = pd.read_json(first, lines=True, dtype=False)
        vectors, months = encode(rows.text.tolist()), rows.time.str[:7]
        if verb == "train":
            Path(rest[0]).write_bytes(pickle.dumps(fit(rows, vectors)))
        for month in sorted(set(months))[1:][-6:] if verb == "backtest" else ():
            past, now = (months < month).to_numpy(), (months == month).to_numpy()
            print(
                month, (predict(fit(rows[past], vectors[past]), rows.text[now], vectors[now]) != rows.label[now]).mean()
            )
    else:
        texts = rest if verb == "text" else pd.read_json(rest[0], lines=True, dtype=False).text.tolist()
        print(*predict(pickle.loads(Path(first).read_bytes()), texts, encode(texts)), sep="\n")
