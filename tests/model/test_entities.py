"""An entity list through training, saving, editing and repairing."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import morrow
from morrow.model.entity_file import ENTITIES, ORIGIN

FORMATS = Path(__file__).parent / "formats"
TEXT = "play some jazz in the living room"
LOUNGE = [{"slot": "room", "value": "Living Room", "canonical": "lounge"}]
NLU = """\
nlu:
- intent: play
  examples: |
    - play [jazz](genre)
    - play [r n b](genre:soul)
- intent: heat
  examples: |
    - heat the [attic](room)
- lookup: room
  examples: |
    - attic
    - hall
    - +1 floor
- regex: greeting
  examples: |
    - hey+
"""


def values(prediction):
    return {span["text"]: span.get("value") for span in prediction["spans"]}


def listed(model):
    return {entry[1] for entry in model.entities.entries}


def edit(folder, old, new):
    content = (folder / ENTITIES).read_text("utf-8-sig")
    assert old in content
    (folder / ENTITIES).write_text(content.replace(old, new), "utf-8")


@pytest.fixture
def train(encoder, tmp_path):
    def train(nlu=NLU, **options):
        (tmp_path / "nlu.yml").write_text(nlu)
        options = {"encoder": encoder, "learner": "frozen", "epochs": 1, "out": tmp_path / "model", **options}
        return morrow.train(tmp_path / "nlu.yml", **options)

    return train


@pytest.mark.parametrize(
    "name", ["1-finetune", "2-finetune", "2-frozen", "3-finetune", "3-frozen", "4-finetune", "4-frozen"]
)
def test_a_model_of_any_format_takes_a_list_and_keeps_its_id(name, tmp_path):
    model = morrow.load(FORMATS / name)
    assert values(model.predict(TEXT, entities=LOUNGE))["living room"] == "lounge"
    assert not any(values(model.predict(TEXT)).values())
    assert model.predict(TEXT, entities=pd.DataFrame(LOUNGE)) == model.predict(TEXT, entities=LOUNGE)
    model.with_entities(LOUNGE).save(tmp_path / "model")
    edit(tmp_path / "model", "lounge", "salon")
    prediction = morrow.load(tmp_path / "model").predict(TEXT)
    assert (values(prediction)["living room"], prediction["model"]) == ("salon", model.id)


def test_the_flag_and_the_config_key(run, tmp_path):
    (tmp_path / "names.csv").write_text("slot,value\nroom,living room upstairs\nrom,hall\n")
    (tmp_path / "morrow.toml").write_text('entities = "names.csv"')
    model, text = FORMATS / "3-finetune", "heat the living room upstairs"
    for option in (["--entities", tmp_path / "names.csv"], ["--config", tmp_path / "morrow.toml"]):
        status, printed, said = run("predict", model, "--text", text, *option)
        assert status == 0 and "living room upstairs" in values(json.loads(printed))
        assert "the rows for 'rom' are not used" in said
    (tmp_path / "rows.csv").write_text("text,label\nheat the [living room upstairs](room),SetHeating\n")
    results = [
        json.loads(run("evaluate", model, tmp_path / "rows.csv", "--json", "--all-periods", *option)[1])
        for option in ([], ["--entities", tmp_path / "names.csv"])
    ]
    assert [result["scores"]["span-f1"] for result in results] == [0, 1]
    assert "entity list" in results[1]["notes"][-1]


def test_a_list_that_can_have_no_effect_is_refused(saved, train):
    with pytest.raises(morrow.InputError, match="the model has no slots"):
        morrow.load(saved).predict("hi", entities=LOUNGE)
    with pytest.raises(morrow.InputError, match=r"lists only 'planet'. The model's slots are 'genre', 'room'"):
        train(entities=[{"slot": "planet", "value": "Mars"}])


def test_train_uses_the_items_of_rasa_data_and_saves_no_other_text(train, tmp_path, capsys):
    assert listed(train()) == listed(morrow.load(tmp_path / "model")) == {"attic", "hall", "+1 floor", "r n b", "soul"}
    assert "'greeting' unused" in capsys.readouterr().err
    assert "'+1 floor" in (tmp_path / "model" / ENTITIES).read_text("utf-8")  # or a spreadsheet would run it
    assert train(task="label", out=None).entities is None


def test_retraining_follows_the_data_and_keeps_every_edit(train, tmp_path):
    train()
    edit(tmp_path / "model", "room,hall,,\n", "room,cellar,,\n")
    edit(tmp_path / "model", "room,attic,,", "room,attic,loft,")
    for _ in range(2):
        model = train(NLU.replace("+1 floor", "porch"))
        assert listed(model) == listed(morrow.load(tmp_path / "model")) == {"attic", "cellar", "porch", "r n b", "soul"}
        assert [entry[2] for entry in model.entities.entries if entry[1] == "attic"] == ["loft"]
    (tmp_path / "model" / ENTITIES).unlink()
    assert "hall" in listed(train())


def test_a_given_list_is_inherited_until_another_takes_its_place(train, tmp_path):
    own, other = listed(train(out=None)), [{"slot": "room", "value": "study"}]
    assert listed(train(entities=LOUNGE)) == listed(train()) == own | {"Living Room"}
    assert listed(morrow.load(tmp_path / "model").with_entities(other)) == own | {"study"}
    assert listed(train(entities=other)) == own | {"study"}
    assert "entities" not in morrow.load(tmp_path / "model").manifest["settings"]


def test_saving_keeps_a_list_that_was_written_by_hand_and_stops_at_a_broken_one(tmp_path):
    folder = shutil.copytree(FORMATS / "3-frozen", tmp_path / "model")
    (folder / ENTITIES).write_text("slot,value\nroom,cellar\n")
    morrow.load(FORMATS / "2-finetune").save(folder)
    (folder / ORIGIN).write_text("[")
    model = morrow.load(FORMATS / "1-frozen").save(folder)
    assert listed(model) == listed(morrow.load(folder)) == {"cellar"}
    edit(folder, "room,cellar", "room,")
    for action in (model.save, morrow.load):
        with pytest.raises(morrow.InputError, match=f"{ENTITIES}, line 2: the row has no value"):
            action(folder)
    assert "room,,," in (folder / ENTITIES).read_text("utf-8")


def test_the_list_changes_no_forecast_or_backtest_and_survives_a_repair(encoder, tmp_path):
    rows = morrow.simulate(months=4, rows_per_month=40, drift=False)
    spans = [(row["text"][span["start"] : span["end"]], span["label"]) for row in rows for span in row["spans"]]
    names = [{"slot": slot, "value": value} for value, slot in spans]
    options = {"encoder": encoder, "learner": "frozen", "epochs": 1}
    plain, model = (morrow.train(rows[:120], entities=each, **options) for each in (None, names))
    assert plain.manifest["expected"] and plain.manifest == model.manifest
    assert plain.evaluate(rows[120:])["scores"] != model.evaluate(rows[120:])["scores"]
    options |= {"strategies": "pooled", "staleness": "off", "folds": 1}
    assert morrow.backtest(rows, **options).verdict == morrow.backtest(rows, entities=names, **options).verdict

    model.save(tmp_path / "old")
    edit(tmp_path / "old", "pattern\n", "pattern\nroom,cellar\n")
    repaired = morrow.adapt(tmp_path / "old", rows[120:], rows[:120], method="refit", out=tmp_path / "new")
    assert listed(repaired) == listed(morrow.load(tmp_path / "new")) == listed(model) | {"cellar"}
    assert repaired.id == morrow.adapt(plain, rows[120:], rows[:120], method="refit").id


def test_a_listed_name_does_not_make_its_text_unfamiliar(encoder):
    rows = morrow.simulate(months=6, rows_per_month=200, drift=False)
    model, name = morrow.train(rows, encoder=encoder, learner="frozen", strategy="pooled"), "zqxj wvkyph grzb jjuqx"
    text = f"play some jazz in the living room {name}"
    plain = model.predict(text)
    found = model.predict(text, entities=[{"slot": "room", "value": f"living room {name}"}])
    assert f"living room {name}" in values(found) and found["label"] == plain["label"]
    assert found["confidence"] > plain["confidence"]


def test_a_value_in_familiar_words_is_weaker_evidence_than_a_new_name(encoder):
    rows = morrow.simulate(months=6, rows_per_month=200, drift=False)
    model = morrow.train(rows, encoder=encoder, learner="frozen", strategy="pooled", task="spans")
    entities = [{"slot": "room", "value": value} for value in ("in the living room", "qux zorbian room")]
    texts = ["play jazz in the living room", "play jazz in the qux zorbian room"]
    familiar, new = map(values, model.predict(texts, entities=entities))
    assert "living room" in familiar and "qux zorbian room" in new
    model.predictor = replace(model.predictor, novelty=None)  # as in a model of an older format
    assert "in the living room" in values(model.predict(texts[0], entities=entities))
