"""Confidence falls on texts unlike the training texts, for every learner, and nothing else changes."""

import random
import string
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import morrow
from morrow.features import byte_grams
from morrow.features.byte_grams import SIZE, simplified
from morrow.learners import LEARNERS
from morrow.learners.calibration import Prior, calibrate
from morrow.learners.novelty import ONSET, fit_novelty
from morrow.learners.privacy import MIN_TEXTS
from morrow.learners.stacking import HeldOut
from morrow.model.novelty import MIN_SHARE, SMOOTHING, novelty

ROWS = morrow.simulate(months=3, rows_per_month=600, drift=False)
PAST, NEXT = ROWS[:1200], ROWS[1200:]
FOREIGN = [
    "was kostet ein Bitcoin",
    "xqjz vkwp fhgrd plmo",
    "who won yesterday's election",
    "今天的新闻是什么",
    "Сколько стоит хлеб",
]
OPTIONS = {"epochs": 3, "learning_rate": 0.01, "head_learning_rate": 0.01, "device": "cpu", "precision": "fp32"}


def detector_of(texts):
    return fit_novelty(morrow.read([{"text": text, "label": "a"} for text in texts]))


def novelty_among(text, others):
    """Novelty by its definition, with sets in place of hashes."""

    def grams(form):
        return {form[start : start + SIZE] for start in range(len(form) - SIZE + 1)}

    own, theirs = grams(simplified(text)), [grams(form) for form in set(map(simplified, others))]
    known = sum(sum(gram in each for each in theirs) >= MIN_TEXTS for gram in own)
    return -np.log(max((known + SMOOTHING) / (len(own) + 2 * SMOOTHING), MIN_SHARE))


def plain(model, texts):
    """The probabilities without the detector."""
    return replace(model.predictor, novelty=None).scores(morrow.read([{"text": each} for each in texts])).probabilities


@pytest.fixture(scope="module", params=LEARNERS)
def model(request, encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("novelty") / "model"
    morrow.train(PAST, encoder=encoder, learner=request.param, strategy="pooled", exact=True, out=folder, **OPTIONS)
    return morrow.load(folder)


def test_novelty_and_its_leave_one_out_onset_match_their_definitions(monkeypatch):
    monkeypatch.setattr(byte_grams, "CHUNK_TEXTS", 7)
    texts = list({simplified(row["text"]): row["text"] for row in PAST[:90]}.values())
    detector, asked = detector_of(texts), [*(row["text"] for row in NEXT[:20]), *FOREIGN, "", "?", "a"]
    found = novelty(byte_grams.byte_grams([simplified(text) for text in asked]), detector.grams)
    assert found == pytest.approx([novelty_among(text, texts) for text in asked])
    left_out = [novelty_among(text, set(texts) - {text}) for text in texts]
    assert detector.onset == pytest.approx(np.quantile(left_out, ONSET))


def test_foreign_texts_get_almost_uniform_probabilities_in_the_same_order(model):
    found, before, uniform = model.predict_proba(FOREIGN), plain(model, FOREIGN), 1 / len(model.labels)
    assert before.max() > 2 * uniform and found.max() < 1.2 * uniform
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert (found.argsort(axis=1) == before.argsort(axis=1)).all()
    assert all(each["abstained"] for each in model.predict(FOREIGN, abstain=2 * uniform))


def test_later_rows_keep_their_labels_and_nearly_all_their_confidence(model):
    texts = [row["text"] for row in NEXT]
    found, before = model.predict_proba(texts), plain(model, texts)
    assert (found.argmax(axis=1) == before.argmax(axis=1)).all()
    assert found.max(axis=1).mean() == pytest.approx(before.max(axis=1).mean(), abs=0.01)


@given(st.lists(st.text(max_size=30) | st.sampled_from([row["text"] for row in NEXT]), max_size=6))
def test_familiarity_does_not_depend_on_the_batch(texts):
    detector = morrow.load(Path(__file__).parent / "formats" / "4-frozen").predictor.novelty
    found = detector.familiarity(texts)
    assert found.tolist() == [detector.familiarity([text])[0] for text in texts]
    assert ((found > 0) & (found <= 1)).all()


def test_case_punctuation_and_the_values_of_digits_are_not_novel():
    assert simplified("Set  it to 21, NOW!") == simplified("set it to 97 now")


def test_a_learned_text_is_familiar_even_if_no_other_resembles_it():
    detector = detector_of([*(row["text"] for row in PAST), "Guten Abend allerseits"])
    learned, similar = detector.familiarity(["guten  abend allerseits", "Guten Morgen allerseits"])
    assert learned == 1 and similar < 0.05


def test_a_new_name_in_a_familiar_sentence_costs_little():
    detector = detector_of(row["text"] for row in PAST)
    renamed = [row["text"].replace("kitchen", "scullery") for row in NEXT if "kitchen" in row["text"]]
    assert renamed and np.median(detector.familiarity(renamed)) > 0.6


def test_a_script_without_spaces_needs_no_special_case():
    parts = (
        ["请打开", "帮我关闭", "麻烦调亮"],
        ["客厅的", "卧室的", "厨房的", "书房的"],
        ["台灯", "吊灯", "空调", "风扇"],
    )
    held_out, *texts = [verb + room + thing for verb in parts[0] for room in parts[1] for thing in parts[2]]
    familiar, foreign = detector_of(texts).familiarity([held_out, "比特币今天多少钱"])
    assert familiar > 0.9 and foreign < 0.05


@pytest.mark.parametrize("size", [1, 4, 20])
def test_a_tiny_past_does_not_make_later_rows_look_foreign(size):
    detector = detector_of(row["text"] for row in PAST[:size])
    assert np.median(detector.familiarity([row["text"] for row in NEXT])) > 0.9


def test_no_rare_n_gram_is_kept_however_often_its_text_is_copied():
    letters = random.Random(0).choices(string.ascii_lowercase, k=24)
    rare, common = "".join(letters[:12]), "".join(letters[12:])
    texts = [row["text"] for row in PAST] + [f"{common} {'ok ' * count}" for count in range(MIN_TEXTS)]
    texts += [f"{rare} {'ok ' * count}{end}" for count in range(MIN_TEXTS - 1) for end in ["", "!", "?", ""]]
    stored = detector_of(texts).grams
    kept = [np.isin(next(byte_grams.byte_grams([simplified(word)])).hashes, stored) for word in (rare, common)]
    assert not kept[0].any() and kept[1].all()


def test_a_model_without_labels_has_no_confidence_to_lower(encoder):
    model = morrow.train(PAST[:100], encoder=encoder, learner="frozen", task="spans", strategy="pooled")
    assert model.predictor.novelty and model.predictor.scores(morrow.read(PAST[:5])).familiarity is None


def test_calibration_does_not_discount_novel_rows_twice():
    """Half of the rows are novel and all wrong. Once they are flat, the others need no lower confidence."""
    logits, targets = np.tile(np.float32([3, 0, 0, 0]), (1, 400, 1)), np.arange(400) % 2
    part, priors = HeldOut(logits, np.zeros((0, 4)), targets), [Prior(1.0, 0.5)]
    aware = part._replace(familiarity=np.where(targets, 0.01, 1.0))
    assert calibrate([aware], priors).weights[0] > 1.3 * calibrate([part], priors).weights[0]


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_backtest_gives_novel_rows_the_saved_models_confidence(learner, encoder):
    """The scored period holds each foreign text often enough to make it familiar, were that period to leak."""
    foreign = [{**NEXT[0], "text": f"{text} {'x' * count}", "spans": []} for text in FOREIGN for count in range(6)]
    rows, options = [*ROWS, *foreign], {"encoder": encoder, "learner": learner, "exact": True, **OPTIONS, "epochs": 1}
    table = morrow.backtest(rows, strategies=["pooled"], folds=1, staleness="off", **options).predictions
    model = morrow.train(PAST, strategy="pooled", **options)
    np.testing.assert_allclose(
        model.predict_proba([rows[row] for row in table.row]).max(1), table.confidence, atol=2e-4
    )
    assert table.confidence[table.row >= len(ROWS)].max() < 1.2 / len(model.labels)


def test_a_repair_makes_its_new_texts_familiar_and_keeps_the_old_ones_so(encoder):
    coins = ["Bitcoin", "Dollar", "Euro", "Franken", "Pfund", "Yen", "Zloty", "Rubel"]
    added = [{**NEXT[0], "text": f"was kostet heute ein {coin}", "label": "Price", "spans": []} for coin in coins]
    dropped = [{**PAST[0], "text": f"wie steht der Wechselkurs zum {coin}", "spans": []} for coin in coins]
    old = morrow.train([*dropped, *PAST], encoder=encoder, task="label", strategy="pooled")
    new = morrow.adapt(old, [*NEXT, *added], PAST, method="refit", new_label="Price")
    asked = ["was kostet heute ein Peso", "wie steht der Wechselkurs zum Peso", FOREIGN[2]]
    assert (old.predictor.novelty.familiarity(asked) > 0.5).tolist() == [False, True, False]
    assert (new.predictor.novelty.familiarity(asked) > 0.5).tolist() == [True, True, False]
    assert new.predict(asked[0], abstain=0.5)["label"] == "Price" and new.predict(asked[2], abstain=0.5)["abstained"]


def test_a_repair_that_learns_no_rows_keeps_the_detector(encoder):
    old = morrow.train(PAST, encoder=encoder, task="label", strategy="pooled")
    unlabelled = [{"text": row["text"], "time": row["time"]} for row in NEXT]
    assert morrow.adapt(old, unlabelled, PAST, method="label-shift").predictor.novelty is old.predictor.novelty
