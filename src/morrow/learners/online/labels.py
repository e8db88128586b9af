"""Corrects a model's label logits from the rows that were labelled since it was trained.

Each correction is linear in the model's own inputs, so the updated model is one head and predicts as fast as before.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from morrow.data.adjustment import LogitAdjustment
from morrow.data.corpus import Corpus, codes, normalised
from morrow.features.precomputed import Features
from morrow.learners.calibration import Prior
from morrow.learners.online.reaction import Bursts, Reaction
from morrow.learners.online.regression import RIDGE, PrefixRegression, widened
from morrow.learners.scaling import Scaler
from morrow.model.predictor import Predictor
from morrow.tasks import SingleLabel
from morrow.tasks.single_label import softmax

HALF_LIVES = (8, 64, np.inf)  # in labels, of the counts behind each ratio of seen to expected labels
RATIO_ROWS, CENTROID_ROWS = 2, 3  # pseudo-counts that shrink those ratios and the centroids
BIAS_KERNEL = 0.05  # the kernel's constant, which acts as a bias
PRIORS = {  # the prior of each term's weight. A residual is a row's true label less the model's probabilities.
    "base": Prior(1.0, 0.2, 0.1),  # the model's own logits
    "residuals": Prior(1.25, 1.5),  # kernel ridge regression on the residuals
    "labels": Prior(0.5, 1.5),  # and on the labels themselves
    "centroids": Prior(1.0, 3.0),  # the similarity to each label's mean residual
    **{f"ratio {each}": Prior(0.15, 0.3) for each in HALF_LIVES},
    "same text": Prior(6.0, 2.0),  # the mean residual of the rows with the very same text
}
NEW_LABEL_GAIN = 3  # with fixed weights, the factor on a new label's regression, which must outweigh a trained logit
BASE, REGRESSIONS, CENTROIDS, RATIOS, SAME_TEXT = 0, slice(1, 3), 3, slice(4, -1), -1


def fixed_priors(residuals: float) -> list[Prior]:
    """Return the terms' weights for rows that are no fair sample, given the weight of the residuals' regression."""
    weights = {"base": 1, "residuals": residuals, "same text": PRIORS["same text"].mean}
    return [Prior(weights.get(name, 0), 0) for name in PRIORS]


class NewLabels(NamedTuple):
    texts: dict[str, set[str]]  # the texts so far of each label that the trained model lacks
    needed: int  # how many such a label needs before it is predicted


class Inputs(NamedTuple):
    grams: sparse.csr_array
    dense: np.ndarray
    texts: list[str]  # normalised
    logits: np.ndarray  # those of the model that is corrected
    original: np.ndarray  # those of the trained model, before any update


class LabelUpdate:
    """The update from one block of rows, whose cost grows with the square of their number."""

    def __init__(
        self, model: Predictor, original: Predictor, scaler: Scaler, reaction: Reaction, new_labels: NewLabels
    ) -> None:
        """`model` is the trained model `original` with the earlier blocks merged in. All blocks share the rest."""
        self._model, self._original, self._scaler, self._reaction = model, original, scaler, reaction
        self._head = model.network.as_frozen().head
        self.names = list(model.labels)
        self._allowed_from = [0.0] * len(self.names)  # the number of rows from which each label may be predicted
        self._new_labels = new_labels
        self._rows_with: dict[str, list[int]] = defaultdict(list)  # by text
        self._grams = sparse.csr_array((0, len(self._head.grams)), dtype=np.float32)
        self._dense = np.zeros((0, len(scaler.centre)), np.float32)
        self._true = self._expected = np.zeros((0, len(self.names)), np.float32)
        self._regression, self._bursts = PrefixRegression(), Bursts()
        self._history = [(reaction.weights, reaction.falls_back)]  # after each number of rows

    def __len__(self) -> int:
        return len(self._dense)

    def anchor(self, rows: Corpus, features: Features, ridge: float) -> None:
        """Learn that the model is right as it is on these rows, whatever their labels."""
        if len(rows):
            inputs = self._inputs(rows, features)
            self._extend(inputs, softmax(inputs.logits).astype(np.float32), ridge)
            self._history *= 1 + len(rows)

    def learn(self, rows: Corpus, features: Features) -> None:
        inputs, first = self._inputs(rows, features), len(self)
        for index, (label, text) in enumerate(zip(rows.labels, inputs.texts, strict=True), first):
            self._rows_with[text].append(index)
            self._count(label, text, index + 1)
        targets = codes(rows.labels, self.names)
        kernel, whitened = self._extend(inputs, (targets[:, None] == np.arange(len(self.names))).astype(np.float32))
        if self._reaction.fixed:
            self._history += self._history[-1:] * len(rows)
            return

        known = np.arange(first, len(self)) - [*map(self._bursts.position, rows.times.view(np.int64).tolist())]
        terms, base_right = self._terms(inputs, known, kernel, whitened), inputs.original.argmax(axis=1) == targets
        for row, allowed in enumerate(self._allowed(known)):
            if allowed[target := targets[row]]:
                column = allowed[:target].sum(keepdims=True)
                self._reaction.observe(terms[row][None, :, allowed].astype(float), column, bool(base_right[row]))
            self._history.append((self._reaction.weights, self._reaction.falls_back))

    def logits(self, rows: Corpus, features: Features, known: np.ndarray) -> np.ndarray:
        """Return each row's logits as they were after its number of `known` rows. A label not yet allowed has -inf."""
        inputs = self._inputs(rows, features)
        kernel = self._kernel(inputs)
        terms = self._terms(inputs, known, kernel, self._regression.whiten(kernel))
        weights, falls_back = map(np.array, zip(*(self._history[each] for each in known), strict=True))
        logits = np.where(self._allowed(known), np.einsum("rt,rtk->rk", weights, terms), -np.inf)
        return np.where(falls_back[:, None], widened(inputs.original, len(self.names), -np.inf), logits)

    def predictor(self, lasting: bool = False) -> Predictor:
        """Return the updated model. If `lasting`, it has none of the terms that only follow the latest rows."""
        weights, falls_back = self._history[-1]
        if falls_back or not len(self):
            return self._original if falls_back and not lasting else self._model
        weights, known = weights.astype(np.float32), np.array([len(self)])
        (allowed,), all_rows = self._allowed(known), np.ones((1, len(self)), np.float32)
        duals = self._regression.duals(weights[REGRESSIONS])
        duals += weights[CENTROIDS] * (self._true - self._expected) / self._centroid_rows(all_rows)
        ratios = (weights[RATIOS, None] * self._ratios(known)[0])[-1 if lasting else 0 :].sum(axis=0)
        duals, old = duals[:, allowed], len(self._model.labels)
        duals[:, old:] *= NEW_LABEL_GAIN if self._reaction.fixed else 1

        matrix = widened(weights[BASE] * (np.eye(old) - 1 / old), allowed.sum())
        head, of_vectors = self._head.mixed(matrix), self._scaler.scale * self._dense.T @ duals
        head.gram_weights[:] += self._grams.T @ duals
        head.vector_weights[:] += of_vectors
        head.bias[:] += (head.vector_centre - self._scaler.centre) @ of_vectors + BIAS_KERNEL * duals.sum(axis=0)
        head.bias[:] += ratios[allowed]
        texts = [] if lasting else list(self._rows_with)
        offsets = weights[SAME_TEXT] * self._same_text(texts, np.full(len(texts), len(self)))[:, allowed]
        return replace(
            self._model,
            network=replace(self._model.network.as_frozen(), head=head),
            task=SingleLabel([self.names[each] for each in np.flatnonzero(allowed)]),
            adjustment=LogitAdjustment(*(each @ matrix for each in vars(self._model.adjustment).values())),
            text_offsets=dict(zip(texts, offsets, strict=True)),
        )

    def _extend(self, inputs: Inputs, true: np.ndarray, ridge: float = RIDGE) -> tuple[np.ndarray, np.ndarray]:
        """Add rows with their true probabilities, and return their kernel with all the rows, plain and whitened."""
        size = len(self.names)
        expected = widened(softmax(inputs.logits), size).astype(np.float32)
        self._grams, self._dense = sparse.vstack([self._grams, inputs.grams]), np.r_[self._dense, inputs.dense]
        self._true = np.r_[widened(self._true, size), true]
        self._expected = np.r_[widened(self._expected, size), expected]
        kernel = self._kernel(inputs)
        return kernel, self._regression.extend(kernel, np.stack([true - expected, true], axis=1), ridge)

    def _count(self, label: str, text: str, rows: int) -> None:
        if label not in self.names:
            self.names.append(label)
            self._allowed_from.append(np.inf)
        if self._allowed_from[index := self.names.index(label)] == np.inf:
            (texts := self._new_labels.texts.setdefault(label, set())).add(text)
            self._allowed_from[index] = rows if len(texts) >= self._new_labels.needed else np.inf

    def _allowed(self, known: np.ndarray) -> np.ndarray:
        return known[:, None] >= np.array(self._allowed_from)

    def _inputs(self, rows: Corpus, features: Features) -> Inputs:
        models = dict.fromkeys([self._model, self._original])
        logits = [replace(each, novelty=None).scores(rows, features, spans=False).logits for each in models]
        dense, texts = self._scaler(features.encoding(rows, words=False).vectors), list(map(normalised, rows.texts))
        return Inputs(self._head.ngram_inputs(list(rows.texts)), dense, texts, logits[0], logits[-1])

    def _kernel(self, inputs: Inputs) -> np.ndarray:
        return (self._grams @ inputs.grams.T).toarray().T + inputs.dense @ self._dense.T + np.float32(BIAS_KERNEL)

    def _terms(self, inputs: Inputs, known: np.ndarray, kernel: np.ndarray, whitened: np.ndarray) -> np.ndarray:
        """Return the terms [rows, weights, labels] of the logits, each row's from the first `known` rows alone."""
        terms = np.zeros((len(known), len(PRIORS), len(self.names)), np.float32)
        terms[:, BASE, : inputs.logits.shape[1]] = inputs.logits - inputs.logits.mean(axis=1, keepdims=True)
        if len(self):
            is_known = (np.arange(len(self)) < known[:, None]).astype(np.float32)
            terms[:, REGRESSIONS] = self._regression.predict(whitened * is_known)
            terms[:, CENTROIDS] = (kernel * is_known) @ (self._true - self._expected) / self._centroid_rows(is_known)
            terms[:, RATIOS], terms[:, SAME_TEXT] = self._ratios(known), self._same_text(inputs.texts, known)
        return terms

    def _centroid_rows(self, is_known: np.ndarray) -> np.ndarray:
        return is_known @ (self._true + self._expected) + CENTROID_ROWS

    def _ratios(self, known: np.ndarray) -> np.ndarray:
        """Return the log ratios [rows, half-lives, labels] of the labels that were seen to those that were expected."""
        ages = np.float32(known[:, None] - 1 - np.arange(len(self)))
        decays = [np.exp2(-(ages.clip(0) / each).clip(max=60)) * (ages >= 0) for each in HALF_LIVES]
        return np.stack([np.log((w @ self._true + RATIO_ROWS) / (w @ self._expected + RATIO_ROWS)) for w in decays], 1)

    def _same_text(self, texts: list[str], known: np.ndarray) -> np.ndarray:
        """Return the mean residual of each text's known rows, leaving out those whose label is not yet allowed."""
        means, targets = np.zeros((len(texts), len(self.names)), np.float32), self._true.argmax(axis=1)
        usable_from = np.maximum(np.arange(len(self)) + 1, np.array(self._allowed_from)[targets])
        for mean, text, size in zip(means, texts, known, strict=True):
            if rows := [row for row in self._rows_with.get(text, ()) if usable_from[row] <= size]:
                mean[:] = (self._true[rows] - self._expected[rows]).sum(axis=0) / len(rows)
        return means
