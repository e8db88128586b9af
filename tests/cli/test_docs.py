"""The examples in the docs run, on simulated tickets and with a tiny encoder in place of the default."""

import re
import shlex
import shutil
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

import morrow
from morrow.adaptation import METHODS
from morrow.backtesting import encoder_selection
from morrow.features import prepared
from morrow.settings import Settings
from morrow.strategies import STRATEGIES

ROOT = Path(__file__).parents[2]
LATER = morrow.simulate(months=16, rows_per_month=50, seed=1)[-50:]
PAGES = [
    "README.md",
    *(f"docs/{name}.md" for name in ("reference", "routine", "presets", "strategies", "adapting", "online")),
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture
def workplace(traffic_file, encoder, tmp_path, monkeypatch):
    shutil.copy(traffic_file, tmp_path / "tickets.csv")
    pd.DataFrame(LATER)[["text", "time"]].to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.chdir(tmp_path)
    for module in (prepared, encoder_selection):
        monkeypatch.setattr(module, "locate", lambda _: Path(encoder))


@pytest.mark.parametrize("page", PAGES)
def test_commands(page, workplace, run, monkeypatch):
    served = []
    monkeypatch.setattr("morrow.serve.run", lambda folder, **_: served.append(morrow.load(folder)))
    lines = [shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [words[1:] for words in lines if words[0] == "morrow"]
    for words in commands:
        status, _, said = run(*words)
        assert status in ((0, 1) if words[0] == "drift" else (0,)), said
        if words[0] == "suggest":  # a person fills in the sheet
            sheet = pd.read_csv(words[-1])
            sheet.assign(label=[LATER[row]["label"] for row in sheet.row]).to_csv(words[-1], index=False)
    assert commands and len(served) == sum(words[0] == "serve" for words in commands)


def test_the_routine_in_python(workplace, capsys):
    exec(blocks("docs/routine.md", "python")[0])
    assert "with up to 1 label" in capsys.readouterr().out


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
    for page, names in [
        ("reference", [each.name for each in fields(Settings)]),
        ("strategies", STRATEGIES),
        ("adapting", METHODS),
    ]:
        text = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
        assert [name for name in names if f"`{name}`" not in text] == []
