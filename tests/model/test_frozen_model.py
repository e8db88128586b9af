import json
import shutil

import numpy as np
import pandas as pd
import pytest

import morrow

PREDICT_OFFLINE = """
import json, socket, sys

def refuse(*_):
    raise AssertionError("the network was used")

socket.socket.connect = socket.getaddrinfo = refuse
import morrow

print(json.dumps(morrow.load(sys.argv[1]).predict(["make it 21", ""])))
assert not {"torch", "transformers", "numba", "pandas"} & set(sys.modules)
"""


def test_a_saved_model_needs_no_torch_no_cache_and_no_network(saved, tmp_path, python):
    moved = shutil.copytree(saved, tmp_path / "moved")
    done = python("-c", PREDICT_OFFLINE, moved, MORROW_CACHE=str(tmp_path / "empty"), HF_HOME=str(tmp_path / "empty"))
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == morrow.load(saved).predict(["make it 21", ""])


@pytest.mark.parametrize("strategy", ["auto", "weight-both", "window", "label-forecast"])
def test_the_trained_model_is_the_one_that_the_backtest_scored(strategy, traffic, encoder, tmp_path):
    options = {"encoder": encoder, "gap": 1, "window": 2}
    scored = morrow.backtest(traffic, folds=1, strategies=strategy, **options).predictions
    scored = scored[scored.strategy == strategy]
    morrow.train(traffic, until="2024-01", strategy=strategy, out=tmp_path, **options)
    predictions = pd.DataFrame(morrow.load(tmp_path).predict([traffic[row] for row in scored.row]))
    assert list(predictions.label) == list(scored.predicted)
    np.testing.assert_allclose(predictions.confidence, scored.confidence, atol=1e-4)


def test_every_kind_of_input_gets_one_prediction_a_row(saved, traffic, traffic_file):
    model, texts = morrow.load(saved), ["water the lawn", "", "play jazz " * 500, "water the lawn", "half \ud83d"]
    expected = [model.predict(text)["label"] for text in texts]
    for data in (texts, iter(texts), pd.Series(texts, dtype=object), [{"text": text} for text in texts]):
        assert [each["label"] for each in model.predict(data)] == expected
    assert [each["id"] for each in model.predict(traffic_file)] == [row["id"] for row in traffic]
    assert model.predict_proba(texts).sum(axis=1) == pytest.approx(1)
    assert model.predict([]) == []
    assert model.predict(pd.Series([None], dtype="string"))[0]["text"] == ""
    assert model.predict([{"text": "see [this](one)"}])[0]["text"] == "see [this](one)"


def test_a_string_is_a_text_even_if_it_names_a_file(saved, traffic_file):
    model = morrow.load(saved)
    for text in (str(traffic_file), f"{traffic_file.parent}/", f"{traffic_file.parent}/*.csv", "mistyped.csv"):
        assert model.predict(text)["text"] == text
        assert len(model.predict_proba(text)) == 1


def test_an_empty_text_gets_no_label(saved, tmp_path, run):
    (tmp_path / "a.csv").write_text("id,text\n1,\n2,   \n3,play some jazz\n")
    found = [json.loads(line) for line in run("predict", saved, tmp_path / "a.csv")[1].splitlines()]
    assert [(each["label"], each["confidence"] > 0) for each in found] == [(None, False)] * 2 + [("PlayMusic", True)]


def test_a_row_is_predicted_for_its_own_time_and_otherwise_for_the_target(saved):
    model = morrow.load(saved)
    rows = [{"text": "make it 21", "time": time} for time in ("2024-07-04", None, "2024-01-15")]
    july, undated, january = model.predict_proba(rows)
    np.testing.assert_allclose(undated, january)
    np.testing.assert_allclose(july, model.predict_proba("make it 21", time="2024-07")[0], atol=1e-6)
    assert np.abs(july - january).max() > 0.05


def test_odd_and_rare_labels_survive_and_data_without_times_trains_pooled(encoder, tmp_path):
    words = {"01": "apple", "1": "brick", "NA": "cloud", "None": "drum", "ü": "eagle"}
    rows = [
        {"text": f"{word} {n}", "label": label}
        for label, word in words.items()
        for n in range(1 if label == "ü" else 10)
    ]
    morrow.train(rows, encoder=encoder, out=tmp_path)
    model = morrow.load(tmp_path)
    assert [each["label"] for each in model.predict(list(words.values()))] == list(words)
    assert "no times" in model.manifest["backtest"]["reason"]


def test_the_folder_holds_no_rows(saved, traffic):
    content = b"".join(path.read_bytes() for path in saved.iterdir())
    assert not any(row["text"].encode() in content for row in traffic if len(row["text"]) > 20)
    assert b"site-packages" not in content


def test_the_config_remakes_the_model(traffic_file, encoder, tmp_path):
    model = morrow.train(traffic_file, encoder=encoder, until="2023", strategy="label-forecast", out=tmp_path)
    assert morrow.train(traffic_file, config=tmp_path / "config.toml").id == model.id


def test_the_hash_seed_changes_nothing(traffic_file, encoder, saved, tmp_path, python):
    command = ["-m", "morrow", "train", traffic_file, "--encoder", encoder, "--out", tmp_path, "--json"]
    first, second = (json.loads(python(*command, PYTHONHASHSEED=seed).stdout) for seed in "12")
    assert first == second
    assert len(first["backtest"]["comparison"]) == 2


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("head.safetensors", lambda raw: raw[:-1], "head.safetensors is missing, cut short or altered"),
        ("encoder.onnx", lambda raw: raw[:-1] + b"?", "encoder.onnx is missing, cut short or altered"),
        ("manifest.json", lambda raw: raw.replace(b"PlayMusic", b"PlayMuzak"), "manifest.json is missing, cut"),
        ("manifest.json", lambda raw: raw.replace(b'"format_version": ', b'"format_version": 9'), "Upgrade Morrow"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(name, damage, message, saved, tmp_path):
    copy = shutil.copytree(saved, tmp_path / "copy")
    (copy / name).write_bytes(damage((copy / name).read_bytes()))
    with pytest.raises(morrow.InputError, match=message):
        morrow.load(copy)


def test_a_failed_save_leaves_the_old_model_whole(saved, tmp_path, monkeypatch):
    model = morrow.load(saved)
    model.save(tmp_path / "model")

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("tomli_w.dumps", full_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(tmp_path / "model")
    assert morrow.load(tmp_path / "model").id == model.id
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_place_that_cannot_be_written_is_refused_before_the_data_is_read(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with pytest.raises(morrow.InputError, match="Cannot write into"):
        morrow.train("absent.csv", out=tmp_path / "file" / "model")
    monkeypatch.setattr("os.path.ismount", lambda path: path.name == "volume")
    with pytest.raises(morrow.InputError, match="mount point"):
        morrow.train("absent.csv", out=tmp_path / "volume")
