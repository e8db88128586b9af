"""Renaming, merging and retiring labels and slots."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from morrow.data.corpus import Corpus, objects
from morrow.data.readers import read_table
from morrow.data.readers.decoding import decode
from morrow.data.table import plain
from morrow.errors import InputError, count, listing, quote
from morrow.files import PathLike

_HEADERS = [("from", "to"), ("old", "new"), ("oldlabel", "newlabel"), ("source", "target")]


def load_label_map(given: PathLike | Mapping[str, str | None] | None) -> dict[str, str]:
    """Old names to final names; an empty name retires. A name that is itself renamed is followed."""
    source = "The label map" if given is None or isinstance(given, Mapping) else str(given)
    pairs = list((given or {}).items()) if given is None or isinstance(given, Mapping) else _read(Path(given))
    direct: dict[str, str] = {}
    for old, new in pairs:
        if isinstance(new, bool | list | dict):
            raise InputError(f"{source} maps {quote(old)} to {quote(new)}. Give one name, or '' to retire it.")
        old, new = str(old).strip(), "" if new is None else str(new).strip()
        if direct.setdefault(old, new) != new:
            raise InputError(f"{source} maps {quote(old)} to two names. Keep one.")
    final = {}
    for old in filter(None, direct):
        chain = [old]
        while chain[-1] and direct.get(chain[-1], chain[-1]) != chain[-1]:
            chain.append(direct[chain[-1]])
            if chain[-1] in chain[:-1]:
                raise InputError(f"{source} goes in a circle: {listing(chain)}. Give one of them a new name.")
        final[old] = chain[-1]
    return final


def apply_label_map(corpus: Corpus, mapping: dict[str, str], report_unused: bool) -> Corpus:
    """Rows of a retired label become unlabelled, and retired slots are no longer spans."""
    if not mapping:
        return corpus
    labels = [mapping.get(label, label) or None for label in corpus.labels]
    spans = [
        row and tuple(span._replace(label=new) for span in row if (new := mapping.get(span.label, span.label)))
        for row in corpus.spans
    ]
    notes = list(corpus.notes)
    if retired := sum(mapping.get(label) == "" for label in corpus.labels):
        notes.append(f"The label map retires the labels of {count(retired, 'row')}.")
    present = {*corpus.label_names, *corpus.slot_names}
    if report_unused and (unused := sorted(set(mapping) - present)):
        notes.append(f"The label map names {listing(unused)}, which the data does not have.")
    return replace(corpus, labels=objects(labels), spans=objects(spans), label_map=mapping, notes=tuple(notes))


def _read(path: Path) -> list[tuple[Any, Any]]:
    remedy = 'Give a CSV with the header from,to or a JSON or TOML mapping such as {"old": "new"}.'
    parse = {".json": json.loads, ".toml": tomllib.loads}.get(path.suffix.lower())
    if parse:
        try:
            return list(parse(decode(path.read_bytes())[0]).items())
        except (OSError, ValueError, AttributeError) as error:
            raise InputError(f"{path} cannot be read as a label map ({error}). {remedy}") from None
    table = read_table(path, {name for header in _HEADERS for name in header})
    columns = {plain(name): cells for name, cells in table.columns.items()}
    for old, new in _HEADERS:
        if old in columns and new in columns:
            return list(zip(columns[old], columns[new], strict=True))
    raise InputError(f"{path} has the columns {listing(table.columns)}. {remedy}")
