"""The labelled rows that a served model has not learned, and the online model that takes them in."""

import copy
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from morrow.data.corpus import Corpus
from morrow.data.label_map import apply_label_map, for_other_names
from morrow.data.read import ONLINE_SUFFIX
from morrow.data.spelling import respelled
from morrow.features.precomputed import Features
from morrow.learners.online import OnlineModel
from morrow.learners.online.anchoring import FOR_FEEDBACK
from morrow.learners.online.model import REFERENCE_ROWS
from morrow.model.learned import fingerprints
from morrow.model.manifest import Manifest
from morrow.model.model import Model
from morrow.serve.journal import Journal
from morrow.serve.sampling import RECENT_LABELS, SampleCheck

STEP_ROWS = 64  # the most rows to learn before the server gets a pause


class LabelStream:
    """Feeds one model the history's new rows, and then the journal's labels in the order of their arrival."""

    def __init__(self, model: Model, history: Corpus, journal: Journal) -> None:
        self._model, self._journal, self._revision = model, journal, journal.revision()
        self._in_history = set(_keys(history))
        self._frozen = model.with_list(None).predictor.as_frozen()

        labelled, self._cursor = journal.labelled()
        history, in_journal = self._placed(history), set(zip(labelled.texts, labelled.times.tolist(), strict=True))
        age = self._ages(history)
        labelled, self._sample = self._unlearned(labelled), SampleCheck(model.manifest, journal.path)
        self._check_sample(labelled)
        self.is_anchored = not self._sample.is_fair
        anchoring = FOR_FEEDBACK if self.is_anchored else None
        reference = (history.take(age >= 0) or history).latest(anchoring.rows if anchoring else REFERENCE_ROWS)
        self.online = OnlineModel(self._frozen, reference, self._features(reference), anchoring)
        new = history.take((age < 0) | ((age == 0) & ~self._has_learned_text(history)))
        new = new.take(
            np.array([each not in in_journal for each in zip(new.texts, new.times.tolist(), strict=True)], bool)
        )
        self.waiting = new.take(np.argsort(new.times, kind="stable")).followed_by(labelled)
        self.learned = 0

    @property
    def needs_anchoring(self) -> bool:
        """Whether the model takes the labels for a fair sample, and the latest ones show that they are not."""
        return not (self.is_anchored or self._sample.is_fair)

    @property
    def is_outdated(self) -> bool:
        """Whether a new stream would give another model, as it does once a label was corrected or deleted."""
        return self.is_anchored == self._sample.is_fair or self._revision != self._journal.revision()

    def step(self) -> bool:
        """Learn some of the waiting rows, and return whether there were any."""
        if not len(self.waiting):
            labelled, self._cursor = self._journal.labelled(self._cursor)
            self.waiting = self._unlearned(labelled)
            self._check_sample(self.waiting)
        if self.needs_anchoring or not len(rows := self.waiting.take(slice(STEP_ROWS))):
            return False
        self.online.update(rows, self._features(rows))
        self.waiting, self.learned = self.waiting.take(slice(STEP_ROWS, None)), self.learned + len(rows)
        return True

    def model(self, base: Model) -> Model:
        """Return the model to serve in place of `base`, which is this stream's model with its current entity list."""
        if not self.learned or (self.online.falls_back and not base.predictor.slots):
            return base
        model, predictor, listed = copy.copy(base), self.online.predictor(), base.predictor.network.spans
        spans = predictor.network.spans.with_gazetteer(listed.gazetteer, listed.unknown_share)
        model.predictor = replace(predictor, network=replace(predictor.network, spans=spans))
        model.manifest = base.manifest | Manifest(
            id=base.id + ONLINE_SUFFIX, labels=model.labels, slots=list(spans.slots)
        )
        return model

    def _check_sample(self, rows: Corpus) -> None:
        if self._frozen.labels and len(rows := rows.take(rows.labelled).take(slice(-RECENT_LABELS, None))):
            predicted = self._frozen.scores(rows, self._features(rows), spans=False).predictions.labels
            self._sample.add(rows.rows, predicted != rows.labels)

    def _features(self, rows: Corpus) -> Features:
        return Features(self._frozen.network.encoder, [rows])

    def _placed(self, rows: Corpus) -> Corpus:
        """Return the rows in the model's calendar. A row without a time belongs to the last period that it learned."""
        calendar = self._frozen.calendar
        return replace(rows, calendar=calendar, periods=calendar.place(rows.times, self._last_period))

    @property
    def _last_period(self) -> int:
        calendar = self._frozen.calendar
        return calendar.find(self._model.manifest["trained_through"], "") if calendar.dated else self._frozen.target

    def _ages(self, rows: Corpus) -> np.ndarray:
        """Return how many periods each row lies before the last one that the model learned."""
        return self._last_period - rows.periods

    def _has_learned_text(self, rows: Corpus) -> np.ndarray:
        """A model from before format 3 has no fingerprints, so it is taken to know every text."""
        learned = self._model.learned
        return np.isin(fingerprints(rows.texts), learned.texts) if learned else np.ones(len(rows), bool)

    def _unlearned(self, rows: Corpus) -> Corpus:
        """Leave out the journal's rows that the model was trained on. A correction of a recent one is kept."""
        if not len(rows := self._placed(rows)):
            return rows
        names, label_map = self._model.names, self._model.manifest["settings"].get("label_map", {})
        mapping = for_other_names(label_map, names)  # it may be newer than the rows
        rows = apply_label_map(respelled(rows, set(names), mapping), mapping, report_unused=False)
        same = np.array([each in self._in_history for each in _keys(rows)], bool)
        age = self._ages(rows)
        return rows.take(~(self._has_learned_text(rows) & ((age > 0) | ((age == 0) & same))))


def _keys(rows: Corpus) -> Iterator[tuple]:
    """The time is part of a row's key, since a frequent text that gets its usual label again is a new row."""
    return zip(rows.texts, rows.times.tolist(), rows.labels, rows.spans, strict=True)
