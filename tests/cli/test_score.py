import json
from pathlib import Path

import journals
import pandas as pd
import pytest
from journals import MODEL

import morrow

FORMATS = Path(__file__).parents[1] / "model" / "formats"
EXPECTED = {"metric": "error", "value": 0.2, "low": 0.1, "high": 0.3, "level": 0.9}
FACTS = {"expected": EXPECTED, "task": "label", "labels": ["a", "b"], "slots": [], "columns": {}, "period": "month"}
OTHER = "morrow-ba9876543210"


def month(name, rows, wrong=0, day=28, **more):
    """Answers that all guess `a`, of which the first `wrong` are labelled `b`."""
    time = f"2024-{name}-{day:02}"
    return [{"text": f"{time} {n}", "time": time, "guess": "a", "label": "ab"[n < wrong], **more} for n in range(rows)]


@pytest.fixture
def score(tmp_path, run):
    def score(rows, *flags, models=None):
        path = journals.write(tmp_path / f"{len(list(tmp_path.glob('*.db')))}.db", rows, models or {MODEL: FACTS})
        status, out, error = run("score", path, "--json", *flags)
        return status, json.loads(out) if out else error

    return score


@pytest.mark.parametrize(
    ("rows", "status", "words"),
    [
        (month("01", 100, 20), 0, "as forecast"),
        (month("01", 100, 33), 1, "worse than forecast"),
        (month("01", 100, 2), 0, "better than forecast"),
        (month("01", 30, 10), 0, "sampling noise"),
        (month("01", 5, 5), 2, "5 labelled rows"),
        (month("01", 100, 90) + month("02", 40, 8), 0, "40 rows in 2024-02,"),
        (month("01", 100, 20) + month("02", 40, 30), 1, "40 rows in 2024-02,"),
        (month("01", 100, 60) + month("02", 35, 7, day=2), 1, "135 rows in 2024-01 to 2024-02"),
        (month("01", 20, 15) + month("02", 20, 15), 1, "40 rows in 2024-01 to 2024-02"),
        (month("01", 100, 20) + [row for m in "234" for row in month(f"0{m}", 9, label=None)], 2, "0 labelled rows"),
    ],
)
def test_the_exit_status(score, rows, status, words):
    found, result = score(rows)
    assert (found, result["passed"]) == (status, [True, False, None][status]) and words in result["verdict"]


def test_until_judges_an_earlier_period(score):
    assert score(month("01", 100, 90) + month("02", 40, 8), "--until", "2024-01")[0] == 1


def test_no_labels_and_no_forecast_are_not_a_pass(score):
    status, error = score(month("01", 50, label=None))
    assert status == 2 and "Send feedback" in error
    status, result = score(month("01", 50), models={MODEL: FACTS | {"expected": None}})
    assert status == 2 and "has no forecast" in result["verdict"] and result["scores"]["error"] == 0


def test_abstentions_count_their_top_label(score):
    _, result = score(month("01", 60, 6) + month("01", 40, 20, day=27, abstained=True) + month("02", 7, label=None))
    assert (result["scores"]["error"], result["coverage"], result["precision"]) == pytest.approx((0.26, 0.6, 0.9))
    assert [(line["period"], line["answers"], line["rows"]) for line in result["periods"]] == [
        ("2024-01", 100, 100),
        ("2024-02", 7, 0),
    ]
    assert [(line["label"], line["recall"]) for line in result["labels"]] == [("a", 1), ("b", 0)]


def test_each_model_is_judged_by_its_own_forecast_or_that_of_its_base(score):
    models = {MODEL: FACTS, OTHER: FACTS | {"expected": EXPECTED | {"value": 0.5, "low": 0.4, "high": 0.6}}}
    rows = month("01", 50, 10, 1) + month("01", 50, 25, 2, model=f"{MODEL}+online") + month("01", 50, 25, model=OTHER)
    status, result = score(rows, models=models | {f"{MODEL}+online": FACTS | {"expected": None}})
    assert [line["model"] for line in result["models"]] == [MODEL, f"{MODEL}+online", OTHER]
    assert (status, [check["status"] for check in result["checks"]]) == (1, ["within", "worse", "within"])
    _, result = score(month("01", 20, 4, 1) + month("01", 20, 10, model=OTHER), models=models)
    (check,) = result["checks"]
    assert (check["models"], check["expected"]["high"]) == ([MODEL, OTHER], pytest.approx(0.45))


def test_feedback_on_mistakes_alone(score):
    rows = month("01", 40, 40) + month("01", 160, day=27, label=None) + month("01", 9, 0, 1, label=None, abstained=True)
    status, result = score(rows)
    assert status == 1 and "--assume-correct" in result["verdict"]
    status, result = score(rows, "--assume-correct")
    assert (status, result["rows"], result["scores"]["error"]) == (0, 200, pytest.approx(0.2))


def test_spans_and_a_forecast_that_needs_them(score):
    facts = {MODEL: FACTS | {"task": "both", "slots": ["n[role=to]"], "expected": EXPECTED | {"metric": "semer"}}}
    found = [{"start": 0, "end": 4, "label": "n", "role": "to", "text": "2024"}]
    right, wrong = [(0, 4, "n[role=to]")], [(5, 7, "n[role=to]")]
    rows = month("01", 30, found=found, spans=right) + month("01", 10, 0, 1, found=found, spans=wrong)
    status, result = score(rows + month("01", 40, 40, 2), models=facts)
    assert (status, result["scores"]["span-f1"], result["checks"][0]["score"]) == (0, 0.75, pytest.approx(10 / 80))
    assert [line["label"] for line in result["slots"]] == ["n[role=to]"]
    status, result = score(month("01", 40, found=found), models=facts)
    assert status == 2 and "only rows with true spans" in result["verdict"]


def test_a_forecast_where_higher_is_better(score):
    facts = {MODEL: FACTS | {"expected": EXPECTED | {"metric": "accuracy", "value": 0.8, "low": 0.7, "high": 0.9}}}
    assert [score(month("01", 100, wrong), models=facts)[0] for wrong in (0, 50)] == [0, 1]


def test_a_label_map_renames_both_sides(score, tmp_path):
    (tmp_path / "map.json").write_text('{"a": "c", "b": "c"}')
    assert score(month("01", 40, 40), "--label-map", tmp_path / "map.json")[1]["scores"]["error"] == 0


def test_labels_join_by_id_and_else_by_text(tmp_path):
    texts = {1: "one", 2: "two", 3: "three", 4: "yes", 5: "five", 6: "six"}
    rows = [{"id": key, "text": text, "time": "2024-01-05", "guess": "a"} for key, text in texts.items()]
    path = journals.write(tmp_path / "a.db", rows, {MODEL: FACTS})
    labels = [
        {"id": 1.0, "text": "one", "label": "a"},
        {"id": "2", "text": "edited", "label": "b"},
        {"id": None, "text": " three ", "label": "a"},
        {"id": 99, "text": "yes", "label": "b"},  # another row with the same text
        *({"id": None, "text": "five", "label": label} for label in "ab"),
    ]
    result = morrow.score(path, labels=labels)
    assert list(result["join"].values()) == [2, 1, 1, 3, 3] and result["scores"]["error"] == pytest.approx(1 / 3)
    assert "3 labels without an answer, and 3 answers without a label" in " ".join(result["notes"])
    own_ids = morrow.score(path, labels=[{"id": "x", "text": "yes", "label": "b"}])["join"]
    no_texts = morrow.score(path, labels=[{"id": 6, "label": "a"}, {"id": 7, "label": "a"}])["join"]
    assert (own_ids["by_text"], no_texts["by_id"], no_texts["labels_without_answer"]) == (1, 1, 1)
    with pytest.raises(morrow.InputError, match="same ids or texts"):
        morrow.score(path, labels=[{"id": 7, "label": "a"}])


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".tsv", ".parquet"])
def test_predictions_score_as_evaluate_does(suffix, tmp_path, run):
    model, rows = FORMATS / "2-finetune", morrow.simulate(months=18, rows_per_month=40, seed=3)[-70:]
    pd.DataFrame(rows).to_json(labels := tmp_path / "labels.jsonl", orient="records", lines=True)
    pd.DataFrame(rows)[["text", "time"]].to_csv(new := tmp_path / "new.csv", index=False)
    out = tmp_path / f"out{suffix}"
    assert run("predict", model, new, "--abstain", 0.9, "--out", out)[0] == 0
    result = morrow.score(out, labels=labels, model=model)
    expected = morrow.evaluate(model, labels, abstain=0.9, all_periods=True)
    assert 0 < result["coverage"] == expected["abstention"]["coverage"] < 1
    assert expected["scores"].items() <= result["scores"].items() and result["checks"]
    assert (result["labels"], result["slots"]) == (expected["labels"], expected["slots"])
    assert [line["period"] for line in result["periods"]] == [line["period"] for line in expected["periods"]]

    status, shown, error = run("score", out, "--labels", labels)
    assert status == 2 and "give --model" in shown and "span F1" in shown and "abstentions as errors" in error


def test_a_table_may_hold_its_own_labels_and_other_input_is_refused(saved, traffic_file, tmp_path, run):
    for name in ("out.csv", "out.jsonl"):
        run("predict", saved, traffic_file, "--out", tmp_path / name)
    result = morrow.score(tmp_path / "out.csv", model=saved)
    assert result["scores"] == morrow.evaluate(saved, traffic_file, all_periods=True)["scores"]
    for words, message in [
        ([traffic_file], "line 2 is not a prediction"),
        ([tmp_path / "out.jsonl"], "give --labels"),
        ([tmp_path / "out.csv", "--labels", tmp_path / "out.jsonl"], "cannot be used as labels"),
        ([tmp_path / "out.jsonl", "--labels", traffic_file, "--model", FORMATS / "2-frozen"], "model that made them"),
    ]:
        status, _, error = run("score", *words)
        assert status == 2 and message in error


def test_an_updated_models_answers_are_not_labels_either():
    with pytest.raises(morrow.InputError, match="cannot be used as labels"):
        morrow.read([{"text": "a", "label": "b", "model": f"{MODEL}+online"}])
