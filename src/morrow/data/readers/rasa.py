"""Reads Rasa's NLU training data in YAML: its examples, and its entity list."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from morrow.data import markup, spans
from morrow.data.columns import is_metadata
from morrow.data.entries import Entry, compiled
from morrow.data.readers.base import Request
from morrow.data.readers.blame import line_times
from morrow.data.readers.file import File
from morrow.data.readers.yaml_nodes import Node, documents, fields, line_of
from morrow.data.roles import slot_name
from morrow.data.table import SkipCounts, Table, is_blank
from morrow.errors import InputError, quote

_LISTS = ("synonym", "regex", "lookup")
_NLU = re.compile(r"""["']?nlu["']?\s*+:""")
_ENTITY = re.compile(
    r"\[(?P<value>[^\[\]]++)\](?:"
    rf"\({markup.NO_LINK}(?P<slot>[^:()\[\]]++)(?::(?P<synonym>[^)\[]*+))?\)"
    r"""|(?P<json>\{[^{}]*+\}|\[\s*+\{[^\[\]]*+\])|(?P<unclosed>\[?\{\s*+"))"""
)


def holds_examples(file: File) -> bool:
    """Return whether a YAML file has an `nlu:` key, unlike a project's domain, config and stories."""
    return any(map(_NLU.match, file.lines()))


def read_rasa(file: File, request: Request) -> Iterator[Table]:
    source, skipped = file.source, Counter[tuple[str, str]]()
    records, lines, entries = [], [], list[Entry]()
    for item in _items(file):
        intent = fields(item, source)
        if "intent" not in intent or intent["intent"].id != "scalar":
            entries += _entries(item, source, request)
            continue
        if "examples" not in intent:
            raise InputError(f"{source}, line {line_of(item)}: an intent has no 'examples'. Add them, or remove it.")
        shared = _metadata(intent, source, request)
        for line, marked, own in _examples(intent["examples"], source, request):
            try:
                text, found = markup.strip_markup(marked, _ENTITY, partial(_entity, skipped, entries))
            except InputError as error:
                raise InputError(f"{source}, line {line}: {error}") from None
            record = {"text": text, "intent": intent["intent"].value, "spans": spans.written(found)}
            records.append(record | shared | own)
            lines.append(line)
    table = Table.of_records(source, records, lines, "line")
    table = replace(table, notes=file.notes, skipped=skipped, entries=entries)
    if request.git_times and lines:
        note = "An example without a time is dated by the commit that last changed its line."
        table = replace(table, times=line_times(file.path, lines), notes=[*table.notes, note])
    yield table


def _items(file: File) -> list[Node]:
    tops = [fields(document, file.source) for document in documents(file.read(), file.source)]
    lists = [top["nlu"] for top in tops if "nlu" in top]
    if not lists or any(each.id != "sequence" and each.value for each in lists):
        raise InputError(f"{file.source} has no list under 'nlu:'. Give a Rasa project's folder, or its data/nlu.yml.")
    return [item for each in lists for item in each.value]


def _entries(item: Node, source: str, request: Request) -> Iterator[Entry]:
    """Yield the entries of a `lookup`, `regex` or `synonym` item."""
    own = fields(item, source)
    if not (kind := next((kind for kind in _LISTS if kind in own), None)):
        raise InputError(f"{source}, line {line_of(item)}: an item names no intent. Begin it '- intent: name'.")
    if own[kind].id != "scalar" or not (name := own[kind].value.strip()):
        raise InputError(f"{source}, line {line_of(item)}: a {kind} item has no name. Begin it '- {kind}: name'.")
    for line, example, _ in _examples(own["examples"], source, request) if "examples" in own else ():
        if example and kind == "regex":
            try:
                compiled(example)
            except InputError as error:
                raise InputError(f"{source}, line {line}: {error}") from None
            yield name, "", "", example
        elif example:
            yield from _synonym(example, name) if kind == "synonym" else [(name, example, "", "")]


def _synonym(text: str, canonical: str) -> list[Entry]:
    """As in Rasa, a synonym holds for any entity, and the canonical value stands for itself in any case."""
    return [("", canonical, canonical, ""), ("", text, canonical, "")]


def _examples(node: Node, source: str, request: Request) -> Iterator[tuple[int, str, dict[str, str]]]:
    """Yield the line number, the marked-up text and the metadata of each example."""
    if node.id == "sequence":
        for item in node.value:
            example = fields(item, source)
            text = example.get("text", item)
            if text.id != "scalar":
                raise InputError(f"{source}, line {line_of(item)}: an example has no 'text'. Write '- text: hello'.")
            yield line_of(text) + (text.style in ("|", ">")), text.value.strip(), _metadata(example, source, request)
    elif node.id == "mapping" or _joins_lines(node):
        raise InputError(f"{source}, line {line_of(node)}: write 'examples: |', and under it one '- ' line for each.")
    else:
        for offset, written in enumerate(map(str.strip, node.value.split("\n")), 1):
            line = line_of(node) + (offset if node.style == "|" else 0)
            if written.startswith("-"):
                yield line, written[1:].strip(), {}
            elif written and not written.startswith("#"):
                raise InputError(f"{source}, line {line}: found {quote(written)}. Begin each example with '- '.")


def _joins_lines(node: Node) -> bool:
    """Return whether YAML has folded several examples into one line, which happens when the `|` is missing."""
    several = node.end_mark.line > node.start_mark.line and node.style != "|"
    return several and " - " in node.value and (node.style == ">" or "\n" not in node.value)


def _metadata(item: dict[str, Node], source: str, request: Request) -> dict[str, str]:
    entries = fields(item.get("metadata"), source).items()
    return {name: node.value for name, node in entries if node.id == "scalar" and is_metadata(name, request.expected)}


def _entity(skipped: SkipCounts, entries: list[Entry], match: re.Match[str]) -> tuple[str, str]:
    """Return an entity's text and slot, and add its synonym to `entries`."""
    entities = [{"entity": match["slot"], "value": match["synonym"]}]
    if not match["slot"]:
        try:
            parsed = json.loads(match["json"] or "")
        except ValueError, RecursionError:
            parsed = None
        entities = parsed if isinstance(parsed, list) else [parsed]
    names = [entity.get("entity") if isinstance(entity, dict) else None for entity in entities]
    if not all(isinstance(name, str) and not is_blank(name) for name in names):
        raise InputError(f'found the entity {quote(match[0])}. Write it as [Oslo](city) or [Oslo]{{"entity": "city"}}.')
    text, value = match["value"].strip(), entities[0].get("value")
    canonical = value.strip() if isinstance(value, str) else "" if value is None else json.dumps(value)
    if text and canonical not in ("", text):
        entries += _synonym(text, canonical)
    skipped["Kept only the first entity of {} with several.", "span"] += len(names) > 1
    return match["value"], slot_name(str(names[0]).strip(), entities[0])
