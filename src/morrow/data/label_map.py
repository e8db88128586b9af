"""Label maps, which rename, merge and retire labels and slots."""

import json
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from morrow.data.corpus import Corpus, objects
from morrow.data.readers import read_table
from morrow.data.readers.file import File
from morrow.data.roles import entity_of, renamed
from morrow.data.table import plain
from morrow.errors import InputError, count, listing, quote
from morrow.files import PathLike

_HEADERS = [("from", "to"), ("old", "new"), ("oldlabel", "newlabel"), ("source", "target")]


def load_label_map(given: PathLike | Mapping[str, str | None] | None) -> dict[str, str]:
    """Return a mapping from old names to new names. An empty new name retires the old one."""
    source = "The label map" if given is None or isinstance(given, Mapping) else str(given)
    pairs = list((given or {}).items()) if given is None or isinstance(given, Mapping) else _read(Path(given))
    direct: dict[str, str] = {}
    for old, new in pairs:
        if isinstance(new, bool | list | dict):
            raise InputError(f"{source} maps {quote(old)} to {quote(new)}. Give one name, or '' to retire it.")
        old, new = str(old).strip(), "" if new is None else str(new).strip()
        if direct.setdefault(old, new) != new:
            raise InputError(f"{source} maps {quote(old)} to two names. Keep one.")
    return {old: new for old, new in direct.items() if old}


def for_other_names(mapping: Mapping[str, str], own: Collection[str]) -> dict[str, str]:
    """Return the map for rows that people labelled with a model's `own` names, which must not be mapped again."""
    return {old: new for old, new in mapping.items() if old not in own}


def apply_label_map(corpus: Corpus, mapping: dict[str, str], report_unused: bool) -> Corpus:
    """Return the corpus with the map applied once. Retired labels become blank, and retired slots lose their spans."""
    if not mapping or mapping == corpus.label_map:
        return corpus
    if corpus.label_map:
        raise InputError(f"{corpus.source} was read with another label map. Read it again with one map for all.")
    labels = [mapping.get(label, label) or None for label in corpus.labels]
    spans = [
        row and tuple(span._replace(label=new) for span in row if (new := renamed(span.label, mapping)))
        for row in corpus.spans
    ]
    notes = list(corpus.notes)
    if retired := sum(mapping.get(label) == "" for label in corpus.labels):
        notes.append(f"The label map retires the labels of {count(retired, 'row')}.")
    present = {*corpus.label_names, *corpus.slot_names, *map(entity_of, corpus.slot_names)}
    if report_unused and (unused := sorted(set(mapping) - present)):
        notes.append(f"The label map names {listing(unused)}, which the data does not have.")
    if chained := sorted({new for old, new in mapping.items() if mapping.get(new, new) != new}):
        notes.append(f"The label map is applied once, so what it turns into {listing(chained)} is not mapped again.")
    return replace(corpus, labels=objects(labels), spans=objects(spans), label_map=mapping, notes=tuple(notes))


def translation(trained_with: Mapping[str, str], wanted: Mapping[str, str]) -> dict[str, str]:
    """Return a mapping from the names that a model predicts to the names that rows have under the `wanted` map."""
    names = {name: new for name, new in wanted.items() if name not in trained_with}
    for original, predicted in trained_with.items():
        if predicted in trained_with or predicted not in wanted:
            names.setdefault(predicted, wanted.get(original, predicted))
    return names


def _read(path: Path) -> list[tuple[Any, Any]]:
    remedy = 'Give a CSV with the header from,to or a JSON or TOML mapping such as {"old": "new"}.'
    parse = {".json": json.loads, ".toml": tomllib.loads}.get(path.suffix.lower())
    if parse:
        text = File(path).read()
        try:
            return list(parse(text).items())
        except (ValueError, AttributeError, RecursionError) as error:
            raise InputError(f"{path} cannot be read as a label map ({error}). {remedy}") from None
    table = read_table(path, {name for header in _HEADERS for name in header})
    columns = {plain(name): cells for name, cells in table.columns.items()}
    for old, new in _HEADERS:
        if old in columns and new in columns:
            return list(zip(columns[old], columns[new], strict=True))
    raise InputError(f"{path} has the columns {listing(table.columns)}. {remedy}")
