"""Hashes of what a model depends on, which name its checkpoints and its scores in the cache."""

from dataclasses import fields
from importlib.metadata import version

from morrow.checksums import digest
from morrow.data.corpus import Corpus
from morrow.features.source import fingerprint, locate
from morrow.settings.base import SettingsGroup
from morrow.settings.groups import EncoderSettings

IGNORED = ("encoder", "device", "folds")  # the encoder counts by its content, and the others shape no model


def rows_key(rows: Corpus) -> str:
    columns = [column.tolist() for column in (rows.texts, rows.labels, rows.spans, rows.periods, rows.times.view(int))]
    return digest([rows.calendar.kind, columns])


def settings_key(settings: EncoderSettings, *groups: type[SettingsGroup]) -> str:
    """Return a hash of the settings in these groups, the encoder's files and the versions of the code that trains."""
    values = {each.name: getattr(settings, each.name) for group in groups for each in fields(group)}
    versions = [version(name) for name in ("morrow", "torch", "transformers")]
    return digest([values | dict.fromkeys(IGNORED), fingerprint(locate(settings.encoder)), versions])
