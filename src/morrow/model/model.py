"""`Model`, the public class that predicts, evaluates, saves and loads."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from morrow.data.corpus import Corpus
from morrow.data.roles import parts_of
from morrow.data.times import parse_times
from morrow.errors import InputError
from morrow.files import PathLike
from morrow.model import folder
from morrow.model.entity_file import ModelEntities
from morrow.model.entity_index import given_entities, with_entity_list
from morrow.model.inputs import read_requests
from morrow.model.learned import LearnedRows
from morrow.model.manifest import Manifest, build_manifest, threshold_setting
from morrow.model.predictor import Predictor
from morrow.progress import note, notes
from morrow.settings import Settings


class Model:
    """A trained model. `manifest` says what it was trained on and why its strategy was chosen."""

    def __init__(self, predictor: Predictor, manifest: Manifest, learned: LearnedRows | None = None) -> None:
        self.predictor = predictor
        self.manifest = manifest
        self.learned = learned  # None before format 3
        self.entities: ModelEntities | None = None  # the entity list that `predictor` decodes with
        self._is_new = False

    @classmethod
    def of(cls, predictor: Predictor, facts: Manifest, learned: LearnedRows | None) -> Model:
        """Return a newly trained model."""
        model = cls(predictor, build_manifest(predictor, learned, facts), learned)
        model._is_new = True
        return model

    @classmethod
    def load(cls, path: PathLike) -> Model:
        predictor, manifest, learned, entities = folder.read(Path(path))
        return cls(predictor, manifest, learned).with_list(entities)

    def with_entities(self, data: Any, encoding: str | None = None) -> Model:
        """Return the model with this entity list, as if `train` had been given it. None leaves the model as it is."""
        if data is None:
            return self
        given = given_entities(data, self.predictor.slots, self._label_map, encoding)
        return self.with_list((self.entities or ModelEntities(given.source, [])).with_file(given))

    def with_list(self, entities: ModelEntities | None) -> Model:
        """Return the model with exactly this list, or with none. The two models share their weights."""
        if entities is self.entities:
            return self
        model = copy.copy(self)
        model.predictor, model.entities = with_entity_list(self.predictor, entities, self._label_map), entities
        return model

    @property
    def _label_map(self) -> dict[str, str]:
        return self.manifest["settings"].get("label_map", {})

    def save(self, path: PathLike) -> Model:
        """Write the model to a self-contained folder. The only thing that it will overwrite is an older model.

        A newly trained model without a threshold inherits the threshold of the model that it overwrites. A loaded
        model is always copied unchanged, so that it can serve as a rollback. Edits to the overwritten model's entity
        list are kept in either case, so use the returned model to predict as the saved one does.
        """
        manifest, old = self.manifest, folder.manifest_at(path) or Manifest()
        if old.get("threshold") and self.threshold is None and self.labels and self._is_new:
            changes = Manifest(threshold=old["threshold"], settings=manifest["settings"] | threshold_setting(old))
            manifest = build_manifest(self.predictor, self.learned, manifest | changes)
            note(
                f"Keeping the threshold of {old['threshold']:g} from {old['id']}, so the saved model is "
                f"{manifest['id']}. To answer every row, train with abstain=0."
            )
        saved = copy.copy(self)
        saved.manifest = manifest
        return saved.with_list(folder.write(Path(path), (self.predictor, manifest, self.learned, self.entities)))

    @property
    def id(self) -> str:
        return self.manifest["id"]

    @property
    def labels(self) -> list[str]:
        return list(self.predictor.labels)

    @property
    def names(self) -> list[str]:
        """The label names, followed by the slot names."""
        return [*self.predictor.labels, *self.predictor.slots]

    @property
    def threshold(self) -> float | None:
        """The confidence below which the model abstains."""
        return self.manifest.get("threshold")

    def __repr__(self) -> str:
        return f"<Model {self.id}: {self.manifest['strategy']}, {len(self.labels)} labels>"

    def predict(self, data: Any, *, time: Any = None, **options: Any) -> Any:
        """Return a prediction for a string, which is always a text, or one per row for a `Path`, a frame or a list.

        `time` applies to rows that have no time of their own. By default they belong to the model's target period.
        """
        if options.get("target_precision") is not None:
            raise InputError("target_precision sets a threshold in train. To set one when predicting, give abstain.")
        settings = Settings.of(**options)
        rows = self.requests(data, time, settings)
        predictions = list(self.with_entities(settings.entities, settings.encoding).predictions(rows, settings))
        return predictions[0] if isinstance(data, str) else predictions

    def predict_proba(self, data: Any, *, time: Any = None, **options: Any) -> np.ndarray:
        """Return the probabilities [rows, labels], with the columns in the order of `labels`."""
        settings = Settings.of(**options)
        rows = self.requests(data, time, settings)
        parts = (each.probabilities for _, each in self.predictor.exact(settings.exact).chunks(rows))
        return np.concatenate([np.zeros((0, len(self.labels))), *parts])

    def evaluate(self, data: Any, *, against: Model | PathLike | None = None, **options: Any) -> dict[str, Any]:
        """Score the model on labelled data. With `against`, `passed` says whether it is no worse than that model."""
        from morrow.model.evaluation import evaluate

        old = against if against is None or isinstance(against, Model) else Model.load(against)
        return evaluate([each for each in (self, old) if each], data, **options)

    def requests(self, data: Any, time: Any, settings: Settings) -> Corpus:
        """Read the rows to predict. A string is one text."""
        data = [data] if isinstance(data, str) else data
        rows, _ = read_requests(data, settings, self.manifest, self.predictor.depends_on_time)
        notes(rows.notes)
        return at_time(rows, time)

    def predictions(self, rows: Corpus, settings: Settings) -> Iterator[dict[str, Any]]:
        """Yield one record for each row, with the row's id if the data has ids."""
        has_ids = "id" in rows.columns
        for part, scores in self.predictor.exact(settings.exact).chunks(rows):
            for row_id, text, row, spans in zip(part.ids, part.texts, scores.probabilities, scores.spans, strict=True):
                yield {**({"id": row_id} if has_ids else {}), **self.record(text, row, spans, settings.abstain)}

    def record(self, text: str, probabilities: np.ndarray, spans: list[dict], threshold: float | None = None) -> dict:
        """Return one prediction as a dict. It carries the model's id, so that it is never mistaken for a true label.

        `threshold` overrides the model's own threshold.
        """
        labels, threshold = self.predictor.labels, self.threshold if threshold is None else threshold
        spans = [{**span, **parts_of(span["label"])} for span in spans]
        record: dict[str, Any] = {"text": text, "label": None, "confidence": None, "spans": spans, "model": self.id}
        if labels and not text.strip():
            record.update(confidence=0.0, abstained=True)
        elif labels:
            best = probabilities.argmax()
            record.update(label=labels[best], confidence=round(float(probabilities[best]), 6))
            if threshold and record["confidence"] < threshold:
                record.update(label=None, abstained=True)
        return record


def at_time(rows: Corpus, time: Any) -> Corpus:
    """Return the rows, with `time` filled in for those that have no time."""
    return rows if time is None else rows.with_default_time(parse_times([time], None, lambda _: "--time")[0][0])
