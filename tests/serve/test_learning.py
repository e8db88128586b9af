"""A server with --journal and --history learns from feedback."""

import errno
from itertools import groupby

import pytest

import morrow
from morrow.errors import InputError
from morrow.serve import learning, stream

ROWS = morrow.simulate(months=4, rows_per_month=100, drift=False)
PAST = ROWS[:300]
LATER = [{**row, "time": row["time"][:10], "label": row["label"].replace("Play", "")} for row in ROWS[300:]]
OPTIONS = {"learner": "frozen", "epochs": 2, "exact": True}
TEXT = "will it rain tomorrow"


@pytest.fixture(scope="module")
def trained(encoder):
    return morrow.train(PAST, encoder=encoder, strategy="pooled", **OPTIONS)


@pytest.fixture
def folder(trained, tmp_path):
    trained.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def learner(serve, journal, monkeypatch):
    monkeypatch.setattr(learning, "POLL_SECONDS", 0.005)
    monkeypatch.setattr(learning, "RETRY_SECONDS", 0.05)
    return lambda history=PAST, **options: serve(journal=journal, history=history, **options)


def learned(site):
    return site.samples("morrow_online_rows")[()]


def answers(site, rows=LATER[:20]):
    found = site.predict(texts=[row["text"] for row in rows]).json()["predictions"]
    return [(each["label"], pytest.approx(each["confidence"], abs=2e-3)) for each in found]


def teach(site, rows):
    items = [{key: row[key] for key in ("id", "text", "time", "label", "spans")} for row in rows]
    site.feedback(*items).raise_for_status()


def test_a_server_fed_the_same_stream_gives_the_backtests_answers(learner, encoder, until):
    result = morrow.backtest(PAST + LATER, encoder=encoder, strategies="pooled", folds=1, label_delay=0, **OPTIONS)
    expected = result.predictions.query("strategy == 'online'").set_index("row")
    site, done = learner(), 0
    for _, day in groupby(enumerate(LATER, len(PAST)), lambda pair: pair[1]["time"]):
        day = sorted(day, key=lambda pair: (pair[1]["text"], pair[1]["label"]))  # the backtest's order for tied times
        asked = [{key: row[key] for key in ("id", "text", "time")} for _, row in day]
        for (number, _), answer in zip(day, site.predict(texts=asked).json()["predictions"], strict=True):
            own = expected.loc[number]
            assert (answer["label"], answer["confidence"]) == (own.predicted, pytest.approx(own.confidence, abs=2e-3))
            assert [span["text"] for span in answer["spans"]] == [span["text"] for span in own.predicted_spans]
        site.feedback(*({key: row[key] for key in ("id", "label", "spans")} for _, row in day)).raise_for_status()
        done += len(day)
        until(lambda done=done: learned(site) == done)
    assert "Music" in set(expected.predicted) and "Music" in site.get("/model").json()["labels"]


def test_feedback_shows_and_can_be_corrected_and_deleted(learner, trained, until):
    site = learner()
    first = site.predict(text=TEXT, id="a").json()
    assert (first["model"], first["label"]) == (trained.id, "GetWeather")
    for label in ("SetAlarm", "AddToList"):
        site.feedback(id="a", label=label).raise_for_status()
        until(lambda label=label: site.predict(text=TEXT).json()["label"] == label)
    assert site.get("/health").json() == {
        "status": "ok",
        "model": f"{trained.id}+online",
        "journal": "ok",
        "learning": "ok",
    }
    site.post("/forget", json={"ids": ["a"]}).raise_for_status()
    until(lambda: site.predict(text=TEXT, id="a").json() == first)


def test_examples_of_a_new_label_change_only_texts_like_them(learner, until):
    site, dishes = learner(), ["soup", "rice", "bread", "pasta", "eggs", "tea", "fish", "beans", "cake", "toast"]
    recipes = [{"text": f"how long do i cook the {dish}", "label": "Recipe"} for dish in dishes]
    before = [label for label, _ in answers(site, LATER)]
    site.feedback(*recipes[1:]).raise_for_status()
    until(lambda: learned(site) == len(recipes) - 1)
    assert site.samples("morrow_online_anchored")[()] == 1 and answers(site, recipes[:1])[0][0] == "Recipe"
    assert sum(label != old for (label, _), old in zip(answers(site, LATER), before, strict=True)) < len(LATER) / 10


@pytest.mark.parametrize(("every", "anchored"), [(1, 0), (3, 1)])
def test_many_mistakes_are_a_fair_sample_only_if_most_answers_have_a_label(every, anchored, learner, until):
    site, rows = learner(), LATER[:60]
    site.predict(texts=[{"id": row["id"], "text": row["text"]} for row in rows]).raise_for_status()
    site.feedback(*({"id": row["id"], "label": "Other"} for row in rows[::every])).raise_for_status()
    until(lambda: learned(site) == len(rows[::every]))
    assert site.samples("morrow_online_anchored")[()] == anchored


def test_a_restart_comes_back_to_the_same_state(learner, until):
    site = learner()
    before = answers(site)
    for start in range(20, 100, 16):
        teach(site, LATER[start : start + 16])
        until(lambda start=start: learned(site) == start - 4)
    after = answers(site)
    site.stop()
    site.thread.join()
    assert before != after == answers(learner())


def test_a_retrained_model_takes_over_and_its_own_rows_are_not_learned_again(learner, folder, encoder, until):
    history = list(PAST)
    site = learner(history, watch=0.01)
    teach(site, LATER[:80])
    until(lambda: learned(site) == 80)
    history += LATER[:70]
    new = morrow.train(history, encoder=encoder, strategy="pooled", out=folder, **OPTIONS)
    until(lambda: site.get("/health").json()["model"] == f"{new.id}+online")
    assert 5 <= learned(site) <= 10


def test_labels_that_confirm_a_training_row_count_too(learner, until):
    site, row = learner(), next(row for row in reversed(PAST) if row["label"] == "GetWeather")
    again = {"text": row["text"], "spans": row["spans"], "time": "2023-03-31T23:59:59Z"}
    site.feedback(*({**again, "label": label} for label in ["GetWeather"] * 9 + ["SetAlarm"])).raise_for_status()
    until(lambda: learned(site) == 10)
    assert answers(site, [row])[0][0] == "GetWeather"


def test_rows_of_the_history_from_after_training_are_learned(learner):
    assert learned(learner(PAST + LATER)) == len(LATER)


def test_an_entity_list_stays_in_use(learner, tmp_path, until):
    (tmp_path / "list.csv").write_text("slot,value,canonical\nroom,kitchen,K1\n")
    site = learner(entities=tmp_path / "list.csv")
    teach(site, LATER)
    until(lambda: site.get("/health").json()["model"].endswith("+online"))
    found = site.predict(texts=[row["text"] for row in PAST if "kitchen" in row["text"]]).json()["predictions"]
    assert "K1" in {span["value"] for each in found for span in each["spans"]}


def test_predictions_go_on_while_learning_fails_and_it_recovers(learner, until, monkeypatch, capsys):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    site = learner()
    with monkeypatch.context() as patch:
        patch.setattr(stream, "Features", full)
        teach(site, LATER[:5])
        until(lambda: site.get("/health").json()["learning"] == "failing")
        assert site.predict(text=TEXT).status_code == 200
    until(lambda: learned(site) == 5 and site.get("/health").json()["learning"] == "ok")
    assert capsys.readouterr().err.count("No space left") == 1


def test_a_fine_tuned_model_of_the_first_format_learns(serve, put, journal, until):
    site = serve(put("finetune", "old"), journal=journal, history=PAST)
    teach(site, [{**row, "label": "Brand new", "time": "2030-01-01"} for row in LATER[:30]])
    until(lambda: "Brand new" in [label for label, _ in answers(site, LATER[30:])])


def test_the_history_needs_a_journal_and_must_be_readable(serve, journal, tmp_path):
    with pytest.raises(InputError, match="Give --journal too"):
        serve(history=PAST)
    with pytest.raises(InputError, match=r"nowhere\.csv"):
        serve(journal=journal, history=tmp_path / "nowhere.csv")


def test_two_models_with_one_encoder_share_it(folder):
    first, second = (morrow.load(folder).predictor.network.encoder.session for _ in range(2))
    assert first.tokenizer is second.tokenizer and first.read("encoder.onnx.data") is second.read("encoder.onnx.data")
