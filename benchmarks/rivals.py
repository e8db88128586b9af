"""What a good engineer would build by hand. Each predicts some months from all the rows before them."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import morrow

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TUNING_FOLDS = 3


def read(path):
    rows = pd.read_json(path, lines=True, dtype=False)
    return rows.assign(month=pd.to_datetime(rows.time, utc=True).dt.strftime("%Y-%m"))


def tfidf_peer():
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2)
    return make_pipeline(grams, LinearSVC(C=0.5, random_state=0))


def embedding_peer():
    return LogisticRegression(C=10, max_iter=1000)


def embed(texts, encoder):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(encoder).encode(list(texts))


def model2vec(texts, is_english):
    from model2vec import StaticModel

    name = "minishlab/potion-base-8M" if is_english else "minishlab/potion-multilingual-128M"
    return StaticModel.from_pretrained(name, force_download=False).encode(list(texts))


def scores(peer, inputs, rows, month):
    """The month's scores for each label, as a frame's columns."""
    past, now = (rows.month < month).to_numpy(), (rows.month == month).to_numpy()
    fitted = peer().fit(inputs[past], rows.label[past])
    return {"labels": list(fitted.classes_), "scores": fitted.decision_function(inputs[now]).round(4).tolist()}


def best(found, weights=(1,)):
    """The labels with the highest weighted sum of some peers' scores."""
    return [
        found[0]["labels"][at] for at in np.tensordot(weights, [each["scores"] for each in found], 1).argmax(axis=1)
    ]


def blend(by_month, rows, month):
    """The two peers' scores, with the weights that were likeliest on the months before."""
    parts = []
    for earlier in [each for each in by_month if each < month][-TUNING_FOLDS:]:
        truth = pd.Index(by_month[earlier][0]["labels"]).get_indexer(rows.label[rows.month == earlier])
        parts.append((np.array([each["scores"] for each in by_month[earlier]])[:, truth >= 0], truth[truth >= 0]))

    def loss(weights):
        return -sum(
            log_softmax(np.tensordot(weights, both, 1), axis=1)[range(len(truth)), truth].sum() for both, truth in parts
        )

    return best(by_month[month], minimize(loss, [2, 0.5], bounds=[(0, None)] * 2).x)


def fasttext(rows, month):
    """With word pairs, character n-grams, and the epochs and rate that its tutorial ends on."""
    import fasttext

    names, past = sorted(set(rows.label)), rows[rows.month < month].sample(frac=1, random_state=0)

    def cleaned(texts):
        return texts.str.lower().str.replace(r"([^\w\s])", r" \1 ", regex=True).str.replace(r"\s+", " ", regex=True)

    with tempfile.TemporaryDirectory() as folder:
        lines = [
            f"__label__{names.index(label)} {text}\n"
            for label, text in zip(past.label, cleaned(past.text), strict=True)
        ]
        (path := Path(folder) / "rows.txt").write_text("".join(lines))
        options = {"epoch": 25, "lr": 1.0, "wordNgrams": 2, "minn": 3, "maxn": 5, "dim": 50, "bucket": 500_000}
        model = fasttext.train_supervised(str(path), thread=1, verbose=0, **options)
    predictions, _ = model.predict(cleaned(rows.text[rows.month == month]).tolist())
    return [names[int(label.removeprefix("__label__"))] for (label,) in predictions]


def finetuned(rows, month, epochs):
    """Morrow's own fine-tuned `pooled` model."""
    past = rows[rows.month < month][["text", "label", "time"]]
    model = morrow.train(past, learner="finetune", strategy="pooled", epochs=epochs, from_scratch=True)
    return [each["label"] for each in model.predict(rows.text[rows.month == month].tolist())]
