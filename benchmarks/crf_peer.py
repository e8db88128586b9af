"""The classic intent and slot model: CRFsuite on lexical features for slots, and a TF-IDF SVM for intents."""

import re
import tempfile
from pathlib import Path

import pycrfsuite
from rivals import tfidf_peer

from morrow.data.corpus import objects
from morrow.model.scores import Predictions
from morrow.tasks import Spans


def offsets(text):
    return [match.span() for match in re.finditer(r"[^\W\d]+|\d+|\S", text)]


def features(text):
    """Each word's form, affixes and shape, and the words up to two places away."""
    words = [text[start:end] for start, end in offsets(text)]
    padded = ["<s>", "<s>", *map(str.lower, words), "</s>", "</s>"]
    shapes = [
        re.sub(r"(.)\1+", r"\1", "".join("X" if c.isupper() else "d" if c.isdigit() else "x" for c in word))
        for word in padded[:2] + words + padded[-2:]
    ]
    return [
        [
            "bias",
            *(f"word{step}={padded[at + step]}" for step in range(-2, 3)),
            *(f"shape{step}={shapes[at + step]}" for step in (-1, 0, 1)),
            *(f"pair{step}={padded[at + step]} {padded[at + step + 1]}" for step in (-1, 0)),
            *(f"prefix={padded[at][:size]}" for size in (2, 3, 5)),
            *(f"suffix={padded[at][-size:]}" for size in (2, 3, 5)),
        ]
        for at in range(2, len(words) + 2)
    ]


def predict(past, rows):
    task, trainer, tagger = Spans(past.slot_names), pycrfsuite.Trainer(verbose=False), pycrfsuite.Tagger()
    trainer.set_params({"c1": 0.1, "c2": 0.1, "max_iterations": 100, "feature.possible_transitions": True})
    for text, spans in zip(past.texts[past.tagged], past.spans[past.tagged], strict=True):
        trainer.append(features(text), [task.tags[tag] for tag in task.targets(offsets(text), spans)])
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(path := str(Path(folder) / "crf"))
        tagger.open(path)
    found = []
    for text in rows.texts:
        spans, previous = [], "O"
        for (start, end), tag in zip(offsets(text), tagger.tag(features(text)), strict=True):
            if tag.startswith("I-") and tag[2:] == previous[2:]:
                start = spans.pop()["start"]
            if (previous := tag) != "O":
                spans.append({"start": start, "end": end, "label": tag[2:], "text": text[start:end]})
        found.append(spans)
    labels = [None] * len(rows)
    if past.label_names:
        labels = tfidf_peer().fit(past.texts[past.labelled], past.labels[past.labelled]).predict(rows.texts).tolist()
    return Predictions(objects(labels), objects([None] * len(rows)), objects(found))
