"""Texts and spans through fine-tuning, saving and loading."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import tiny

import morrow
from morrow.features.onnx_session import HIDDEN_STATES
from morrow.features.prepared import with_hidden_states
from morrow.features.words import tokenize_words
from morrow.settings import Settings
from morrow.workflows.setup import open_backtesters

FAST = {"learning_rate": 0.003, "head_learning_rate": 0.005, "head_width": 64, "patience": 0, "device": "cpu"}
MARKED = [
    ("👞 play [ABBA](artist)", "play"),
    ("play [abba](artist)", "play"),
    ("call [Perez](name)'s office", "call"),
    ("播放[周杰伦](artist)", "play"),
    ("northern food in the [north](area)", "food"),
    ("play [गाना](artist)", "play"),
    ("food at [cafe\u0301](area) now", "food"),
    ("hi", "greet"),
]


@pytest.fixture(scope="module")
def trained(encoder, tmp_path_factory):
    dice, rows = random.Random(0), []
    for month, intent in [("2024-01", "heat"), ("2024-07", "cool")]:
        long = [
            ("the " * dice.randrange(90) + "play [abba](artist)" + " the" * dice.randrange(30), "play")
            for _ in range(40)
        ]
        for text, label in 12 * [*MARKED, ("make it 21", intent), ("[DEC] make it 21", intent)] + long:
            rows.append({"text": text, "label": label, "time": f"{month}-15"})
    folder = tmp_path_factory.mktemp("tagger") / "model"
    morrow.train(rows, encoder=encoder, strategy="month-token", epochs=25, out=folder, **FAST)
    return folder


def places(prediction):
    return [(span["start"], span["end"], span["label"]) for span in prediction["spans"]]


def test_spans_are_learned_and_predicted_at_their_offsets(trained):
    gold = morrow.read([{"text": text, "label": label} for text, label in MARKED])
    predictions = morrow.load(trained).predict(list(gold.texts))
    assert [places(each) for each in predictions] == [list(spans) for spans in gold.spans]
    assert [each["label"] for each in predictions] == list(gold.labels)
    assert [places(predictions[row])[0][:2] for row in (0, 2, 3, 4)] == [(7, 11), (5, 10), (2, 5), (21, 26)]
    assert all(0.5 < span["confidence"] <= 1 for each in predictions for span in each["spans"])


def test_the_command_gives_the_same_offsets_without_torch(trained, python):
    done = python("-X", "importtime", "-m", "morrow", "predict", trained, "--text", "👞 play ABBA")
    prediction = json.loads(done.stdout)
    assert [prediction["text"][start:end] for start, end, _ in places(prediction)] == ["ABBA"]
    assert "onnxruntime" in done.stderr and " torch" not in done.stderr


def test_a_slot_after_600_words_is_found_and_counted(trained):
    text, model = "the " * 600 + "play abba", morrow.load(trained)
    assert places(model.predict(text)) == [(2405, 2409, "artist")]
    result = model.evaluate([{"text": text, "label": "play", "spans": [[2405, 2409, "artist"]], "time": "2024-08"}])
    assert (result["scores"]["semer"], result["slots"][0]["rows"]) == (0, 1)


def test_a_prediction_does_not_depend_on_its_batch(trained):
    model, texts = morrow.load(trained), ["", "hi", "play \u200b abba", "ho", "a b c d e f g h i j", "the " * 99]
    assert [places(each) for each in model.predict(texts)] == [places(model.predict(text)) for text in texts]
    np.testing.assert_allclose(model.predict_proba(texts), [model.predict_proba(text)[0] for text in texts], atol=1e-5)
    assert places(model.predict(texts[2])) == [(7, 11, "artist")]


def test_the_month_token_settles_the_intent_and_a_literal_one_sets_nothing(trained):
    model = morrow.load(trained)
    for text in ("make it 21", "[DEC] make it 21"):
        rows = [{"text": text, "time": time} for time in ("2025-01-03", "2025-07-03", "2025-12-03", None)]
        assert [each["label"] for each in model.predict(rows)] == ["heat", "cool", "heat", "cool"]
    text_encoder = model.predictor.network.encoder
    (split,) = tokenize_words(
        text_encoder.session.tokenizer, ["[DEC] make it 21"], text_encoder.limit, text_encoder.month_tokens[:1]
    )
    assert [token for token in split.windows[0].ids if token in text_encoder.month_tokens] == [
        text_encoder.month_tokens[0]
    ]


def test_a_model_whose_folder_was_replaced_never_takes_the_new_encoder(trained, tmp_path, monkeypatch):
    monkeypatch.setenv("MORROW_CACHE", str(tmp_path / "cache"))
    model = morrow.load(shutil.copytree(trained, tmp_path / "model"))
    (tmp_path / "model" / "tokenizer.json").write_text("{}")
    opened = with_hidden_states(model.predictor.network.encoder.session)
    assert (opened.folder / "tokenizer.json").read_bytes() == (trained / "tokenizer.json").read_bytes()


def test_the_graph_names_its_hidden_states_without_outputting_them(trained):
    graph = onnx.load(trained / "encoder.onnx", load_external_data=False).graph
    (pooling,) = [node for node in graph.node if node.output[0] == HIDDEN_STATES[0]]
    assert (pooling.op_type, pooling.input[0], len(graph.output)) == ("ReduceMax", HIDDEN_STATES[1], 2)


def test_new_slots_count_as_errors_and_are_reported(trained):
    result = morrow.evaluate(trained, [{"text": "play [abba](band)", "label": "play", "time": "2024-08"}])
    assert (result["scores"]["semer"], result["new_labels"]) == (1, ["band"])


@pytest.mark.parametrize(
    ("architecture", "task", "strategy"),
    [
        ("distilbert", "label", "month-task"),
        ("roberta", "spans", "month-invariant"),
        ("xlm-roberta", "both", "month-token"),
        ("modernbert", "both", "label-forecast"),
    ],
)
def test_the_saved_model_predicts_what_the_backtest_scored(architecture, task, strategy, tmp_path):
    rows = morrow.simulate(months=3, rows_per_month=60)
    encoder = tiny.encoder(tmp_path / "encoder", architecture)
    options = {"encoder": encoder, "learner": "finetune", "task": task, "epochs": 8, "batch_size": 8, **FAST}
    scored = morrow.backtest(rows, folds=1, strategies=strategy, out=tmp_path / "report", **options).predictions
    scored = scored[scored.strategy == strategy]
    morrow.train(rows, until="2023-02", strategy=strategy, out=tmp_path / "model", **options)
    predictions = morrow.load(tmp_path / "model").predict([rows[row] for row in scored.row])
    if task == "spans":
        assert {each["label"] for each in predictions} == {None}
    else:
        assert [each["label"] for each in predictions] == list(scored.predicted)
        np.testing.assert_allclose([each["confidence"] for each in predictions], scored.confidence, atol=1e-4)
    expected = [[]] * len(scored) if task == "label" else [places({"spans": each}) for each in scored.predicted_spans]
    assert [places(each) for each in predictions] == expected
    assert any(expected) == (task != "label")
    weights = onnx.load(tmp_path / "model" / "encoder.onnx").graph.initializer
    assert {each.name.partition(".")[0] for each in weights} & {"encoder", "month"} == {"encoder"}


def test_a_small_real_encoder_learns_intents_and_slots():
    rows = morrow.simulate(months=5, rows_per_month=250, drift=False)
    summary = morrow.backtest(
        rows, encoder="google/bert_uncased_L-2_H-128_A-2", folds=1, strategies="pooled", epochs=12
    ).summary
    scores = summary["strategies"][0]["scores"]
    assert scores["accuracy"] > 0.6 and scores["span-f1"] > 0.75


def test_the_papers_config_is_valid(encoder):
    settings = Settings.of(Path(__file__).parents[2] / "configs" / "gaspers.toml", encoder=encoder)
    assert (settings.schedule, settings.batch_size, settings.epochs) == ("noam", 32, 20)
    assert open_backtesters(morrow.simulate(months=2), settings).latest.learner.name == "finetune"
