"""The default encoder follows from the past's language, and gives way to a rival that is clearly better on it."""

import random
import string
from pathlib import Path

import numpy as np
import pytest
import tiny
from safetensors.numpy import load_file, save_file

import morrow
from morrow.backtesting import encoder_selection
from morrow.features import prepared
from morrow.features.shortlist import ENGLISH, LARGE_ENGLISH, MULTILINGUAL, shortlist
from morrow.settings import Settings
from morrow.workflows.setup import open_backtesters

RANDOM = random.Random(0)
NAMES = sorted({"".join(RANDOM.choices(string.ascii_lowercase, k=5)) for _ in range(800)})
ORDER = RANDOM.sample(range(len(NAMES)), len(NAMES))
SENTENCE = "could you please have a look at the {} before the end of this week"
# Each name occurs once, so only an encoder that knows its kind can tell the label.
ROWS = [
    {"text": SENTENCE.format(NAMES[name]), "label": f"kind{name % 3}", "time": f"2024-{1 + place // 100:02}-15"}
    for place, name in enumerate(ORDER[:600])
]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    place, tokens = tmp_path_factory.mktemp("shortlist"), tiny.tokenizer()
    tokens.add_tokens([*SENTENCE.split(), *NAMES])
    plain, informed = (Path(tiny.encoder(place / name, tokens=tokens)) for name in ("plain", "informed"))
    weights = load_file(informed / "model.safetensors")
    for number, name in enumerate(NAMES):
        weights["embeddings.word_embeddings.weight"][tokens.token_to_id(name), number % 3] += 1
    save_file(weights, informed / "model.safetensors", {"format": "pt"})
    return plain, informed


@pytest.fixture
def hub(folders, monkeypatch):
    """The encoders that can be downloaded, by name. The key "asked" has the names that were."""
    plain, informed = folders
    found = {ENGLISH.name: plain, MULTILINGUAL.name: plain, LARGE_ENGLISH.name: informed, "asked": set()}

    def locate(name):
        found["asked"].add(name)
        if name not in found:
            raise morrow.InputError("There is no network.")
        return found[name]

    for module in (prepared, encoder_selection):
        monkeypatch.setattr(module, "locate", locate)
    monkeypatch.setattr(encoder_selection, "MIN_ROWS", 300)
    return found


def chosen(rows=ROWS, **options):
    return morrow.train(rows, strategy="pooled", **options).manifest["encoder"]


@pytest.mark.parametrize(("language", "default"), [("en", ENGLISH), ("de", MULTILINGUAL), ("pt", MULTILINGUAL)])
def test_the_default_follows_the_language(language, default):
    assert shortlist([row["text"] for row in morrow.simulate(language=language, months=2)])[0] == default


def test_a_mixture_of_languages_or_no_language_gets_the_multilingual_encoder():
    mixed = [row["text"] for each in ("en", "de") for row in morrow.simulate(language=each, months=1)]
    assert shortlist(mixed) == shortlist(["播放周杰伦", "打开灯"]) == shortlist([""]) == [MULTILINGUAL]


def test_a_better_rival_is_taken_and_recorded(hub, run, tmp_path):
    model = morrow.train(ROWS, strategy="pooled", out=tmp_path / "model")
    facts = model.manifest["encoder"]
    assert facts["name"] == model.manifest["settings"]["encoder"] == LARGE_ENGLISH.name
    default, rival = (line["error"] for line in facts["comparison"])
    assert rival < 0.1 and default > 0.5 and "180 held-out rows" in facts["reason"]
    again = morrow.train(ROWS, config=tmp_path / "model" / "config.toml")
    assert again.id == model.id


def test_a_rival_that_is_no_better_is_left(hub, folders):
    hub[LARGE_ENGLISH.name] = folders[0]
    assert (facts := chosen())["name"] == ENGLISH.name and len(facts["comparison"]) == 2


@pytest.mark.parametrize("options", [{"budget": 0.01}, {"preset": "fast"}, {"until": "2024-02"}])
def test_only_what_is_tried_is_downloaded(options, hub):
    facts = chosen(**options)
    assert facts["name"] == ENGLISH.name and hub["asked"] == {ENGLISH.name}
    assert ("would exceed --budget" in facts["reason"]) == ("budget" in options)


def test_without_a_network_it_uses_the_encoder_that_it_has(hub, capsys):
    del hub[LARGE_ENGLISH.name]
    assert chosen()["name"] == ENGLISH.name
    del hub[ENGLISH.name]
    assert chosen()["name"] == MULTILINGUAL.name and "could not be downloaded" in capsys.readouterr().err


def test_each_fold_has_the_encoder_that_its_own_past_chooses(hub):
    result = morrow.backtest(ROWS, strategies="pooled", folds=4, label_delay="1d", shots=2, methods="refit", draws=1)
    assert [line["encoder"] for line in result.summary["periods"]] == [ENGLISH.name] * 2 + [LARGE_ENGLISH.name] * 2
    assert set(result.stale.query("trained_through == '2024-02'").period) >= {"2024-03", "2024-06"}
    for past, period in (300, "2024-04"), (400, "2024-05"):
        table = result.predictions.query(f"strategy == 'pooled' and period == '{period}'")
        found = morrow.train(ROWS[:past], strategy="pooled").predict([ROWS[row] for row in table.row])
        np.testing.assert_allclose([each["confidence"] for each in found], table.confidence, atol=2e-4)


def test_a_downloaded_encoder_is_recorded_with_its_revision():
    facts = encoder_selection.EncoderChoice("google/bert_uncased_L-2_H-128_A-2", "").facts
    assert len(facts["revision"]) == 40


def test_a_model_that_serves_until_late_labels_arrive_is_chosen_without_them(hub):
    backtesters = open_backtesters(ROWS, Settings(folds=2, label_delay="1d"))
    before, first = (backtesters.at(backtesters.folds[0] - lag).settings.encoder for lag in (1, 0))
    assert (before, first) == (ENGLISH.name, LARGE_ENGLISH.name)
