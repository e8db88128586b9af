"""The examples in the docs run, on simulated tickets and with a tiny encoder in place of the default."""

import re
import shlex
import shutil
from dataclasses import fields
from pathlib import Path

import pytest

import morrow
from morrow.encoders import prepared
from morrow.settings import Settings
from morrow.strategies import STRATEGIES

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture
def workplace(traffic_file, encoder, tmp_path, monkeypatch):
    for name in ("tickets.csv", "new.csv"):
        shutil.copy(traffic_file, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(prepared, "locate", lambda _: Path(encoder))


@pytest.mark.parametrize("page", ["README.md", "docs/reference.md"])
def test_commands(page, workplace, run):
    lines = [shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines()]
    statuses = [run(*words[1:])[0] for words in lines if words[0] == "morrow"]
    assert set(statuses) == {0}


def test_python(workplace, capsys):
    (example,) = blocks("README.md", "python")
    exec(example)
    assert capsys.readouterr().out.splitlines()[-1] in morrow.load("model").labels


def test_alignment(capsys):
    exec(blocks("docs/alignment.md", "python")[0])
    assert float(capsys.readouterr().out) > 0.95


def test_the_three_forms_of_spans_agree(tmp_path):
    for line in blocks("docs/data.md", "json")[0].splitlines():
        (tmp_path / "row.jsonl").write_text(line)
        corpus = morrow.read(tmp_path / "row.jsonl")
        assert (corpus.texts[0], corpus.spans[0]) == ("play volbeat", ((5, 12, "artist"),))


def test_every_setting_and_strategy_is_documented():
    for page, names in [("reference", [each.name for each in fields(Settings)]), ("strategies", STRATEGIES)]:
        text = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
        assert [name for name in names if f"`{name}`" not in text] == []
