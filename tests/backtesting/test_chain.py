"""The chain through time: where it restarts, what it costs, and that the cache never changes a model."""

import json
import shutil
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch

import morrow
from morrow.backtesting.timeline import Timeline
from morrow.data.select import history
from morrow.learners.finetune import trainer
from morrow.learners.finetune.chain import stages
from morrow.learners.finetune.steps import StepDataset, branch_schedule, step_schedule
from morrow.settings import Settings
from morrow.strategies import STRATEGIES
from morrow.workflows.setup import open_backtesters

ROWS = morrow.simulate(months=8, rows_per_month=40)
PAPER = {"weight-previous", "weight-season", "weight-both", "finetune-recent", "month-token", "month-task"}


@pytest.fixture
def options(encoder):
    return {"encoder": encoder, "epochs": 1, "device": "cpu", "batch_size": 64}


@pytest.fixture
def runs(monkeypatch, tmp_path, cache):
    """The dataset of each run that was trained, starting from a cache that has only the exported graphs."""
    for folder in (tmp_path / "cache", cache / "encoders"):
        folder.mkdir(exist_ok=True)
    (tmp_path / "cache" / "encoders").symlink_to(cache / "encoders")
    monkeypatch.setenv("MORROW_CACHE", str(tmp_path / "cache"))
    datasets, train = [], trainer.train
    monkeypatch.setattr(trainer, "train", lambda model, *rest: datasets.append(model.dataset) or train(model, *rest))
    return datasets


def situation_of(sizes, undated=0):
    times = [f"{2020 + month // 12}-{month % 12 + 1:02}-28" for month, size in enumerate(sizes) for _ in range(size)]
    rows = [
        {"text": f"text {at}", "label": "ab"[at % 2], "time": time} for at, time in enumerate(times + [None] * undated)
    ]
    corpus = history(morrow.read(rows), Settings())
    target = Timeline(corpus, Settings()).last_target
    return Timeline(corpus, Settings(), target).situation(target)


@pytest.mark.parametrize(
    ("sizes", "known"),
    [
        ([100], [100]),
        ([10, 100], [110]),  # too few rows to start from
        ([100, 100], [100, 200]),
        ([100, 100, 50], [200, 250]),  # the rows have doubled
        ([100, 50, 1, 1, 20, 1], [100, 150, 172, 173]),  # tiny periods wait for more rows, except at the end
    ],
)
def test_the_chain_restarts_when_the_rows_have_doubled(sizes, known):
    found = stages(situation_of(sizes))
    assert [len(stage.past) for stage, _ in found] == known
    assert [new.sum() for _, new in found] == list(np.diff(known, prepend=0))


@pytest.mark.parametrize("seed", range(5))
def test_a_longer_past_repeats_the_steps_of_a_shorter_one_or_restarts(seed):
    sizes = np.random.default_rng(seed).choice([1, 3, 40, 40, 300], 25).tolist()
    chains = [[len(stage.past) for stage, _ in stages(situation_of(sizes[:end]))] for end in range(1, 26)]
    for before, after in pairwise(chains):
        assert after[:-1] in (before, before[:-1], before[-1:])
    assert max(map(len, chains)) > 2


def test_undated_rows_are_a_last_step_so_that_the_folds_share_the_rest():
    *dated, (last, new) = stages(situation_of([100, 50, 20], undated=7))
    assert [list(stage.past.texts) for stage, _ in dated] == [
        list(stage.past.texts) for stage, _ in stages(situation_of([100, 50, 20]))
    ]
    assert np.isnat(last.past.times[new]).all() and new.sum() == 7


def test_each_epoch_of_a_step_replays_other_rows_and_favours_rare_labels():
    labels = ["rare"] * 2 + ["small"] * 300 + ["large"] * 19_698
    past, new = morrow.read([{"text": "a", "label": label} for label in labels]), np.arange(20_000) >= 19_700
    first, second, *_ = step_schedule(past, new, Settings()).draws
    assert set(np.flatnonzero(new)) <= set(first) & set(second)
    counts = Counter(past.labels[first[300:]])
    assert counts["small"] == pytest.approx(counts["large"], rel=0.25) and 10 < counts["rare"] < 40
    assert len(first) == 750 and len({row for row in set(first) & set(second) if 302 <= row < 19_700}) < 20


def test_a_branch_draws_rows_as_its_strategy_weights_them():
    situation, settings = situation_of([3000] * 4), Settings(weight=5, window=2)
    situation = replace(situation, settings=settings)

    def latest_share(name):
        drawn = np.concatenate(branch_schedule(STRATEGIES[name].plan(situation), settings).draws)
        return situation.previous[drawn].mean()

    found = [latest_share(name) for name in ("month-task", "weight-previous", "window", "replay", "finetune-recent")]
    assert found == pytest.approx([1 / 4, 5 / 8, 1 / 2, 1 / 2, 1], abs=0.06)


def test_the_default_backtest_compares_the_papers_strategies_on_shared_steps(options, runs, capsys):
    result = morrow.backtest(ROWS, folds=2, **options)
    names = {line["strategy"] for line in result.summary["strategies"]}
    assert len(names - {"auto"}) >= 7 and len(names & PAPER) >= 4
    starts = [len(each.rows) for each in runs if not isinstance(each, StepDataset)]
    assert [rows for rows in starts if rows > 40] == [160, 80]  # the one-month past has no chain to share
    confidences = result.predictions.query("strategy != 'auto'").groupby("strategy").confidence.sum()
    assert confidences.nunique() >= 6
    said = capsys.readouterr().err
    assert "Comparing pooled, " in said and "on this machine" in said


@pytest.mark.parametrize(("months", "starts", "folds"), [(7, [160, 80], 5), (8, [160], 3)])
def test_the_chain_before_is_trained_only_while_the_targets_own_has_few_folds(months, starts, folds, options, runs):
    backtester = open_backtesters(ROWS[: 40 * months], Settings(**options)).latest
    target = backtester.timeline.last_target
    backtester.prepare(["auto"], [target], scored=False)
    assert [len(each.rows) for each in runs if not isinstance(each, StepDataset) and len(each.rows) > 40] == starts
    assert len(backtester.comparison(target)[1]) >= folds and len(backtester.comparison(target)[0]) == 7


def test_next_month_pays_for_one_step_and_gives_the_model_of_an_empty_cache(options, runs, tmp_path):
    morrow.train(ROWS, until="2023-07", **options)
    assert len(list(tmp_path.glob("cache/chains/*"))) == 2
    runs.clear()
    cached = morrow.train(ROWS, **options)
    assert all(isinstance(each, StepDataset) for each in runs)
    assert {len(each.rows) for each in runs} == {280, 320}  # the branches of the new fold, and one step
    assert cached.manifest["expected"] and len(cached.manifest["backtest"]["comparison"]) >= 7
    shutil.rmtree(tmp_path / "cache" / "chains")
    shutil.rmtree(tmp_path / "cache" / "scores")
    fresh = morrow.train(ROWS, **options)
    assert (fresh.id, fresh.manifest["backtest"]) == (cached.id, cached.manifest["backtest"])


@pytest.mark.parametrize("change", ["a label", "a setting", "damage"])
def test_a_checkpoint_is_not_used_after(change, options, runs, tmp_path):
    options |= {"strategy": "pooled", "budget": 0}
    rows, first = ROWS, morrow.train(ROWS, **options)
    if change == "a label":
        rows = [{**ROWS[0], "label": "Other"}, *ROWS[1:]]
    elif change == "a setting":
        options["learning_rate"] = 0.01
    for path in tmp_path.glob("cache/chains/*") if change == "damage" else ():
        path.write_bytes(path.read_bytes()[:-2000] + bytes(1000) + path.read_bytes()[-1000:])
    runs.clear()
    second = morrow.train(rows, **options)
    assert not isinstance(runs[0], StepDataset) and (second.id == first.id) == (change == "damage")


def test_cached_scores_hold_no_text(options, runs, tmp_path):
    options |= {"epochs": 8, "learning_rate": 0.01, "head_learning_rate": 0.01, "from_scratch": True}
    table = morrow.backtest(ROWS, folds=1, strategies="pooled", **options).predictions
    (path,) = tmp_path.glob("cache/scores/*")
    with np.load(path) as saved:
        spans = [span for row in json.loads(saved["arr_0"].item())[2] for span in row]
    texts = {span["text"] for row in table.predicted_spans for span in row}
    assert texts and not any(texts & {*span.values()} for span in spans)
    again = morrow.backtest(ROWS, folds=1, strategies="pooled", **options).predictions
    assert len(runs) == 1 and list(again.predicted_spans) == list(table.predicted_spans)


def test_new_labels_and_slots_grow_the_heads_and_move_no_old_weight(options):
    marked = {"text": "book zorba", "label": "AAA", "spans": [[5, 10, "aaa"]], "time": "2023-08-20"}
    backtester = open_backtesters([*ROWS, marked], Settings(**options)).latest
    timeline, own = backtester.timeline, backtester.learner.trainer
    before, after = (
        own.dataset(situation, STRATEGIES["pooled"].plan(situation))
        for situation in map(timeline.situation, (timeline.last_target - 4, timeline.last_target))
    )
    old = own.initialise(before)
    for parameter in old.network.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    new = own.initialise(after, old.checkpoint(old.state()))
    assert after.labels[0] == "AAA" and after.slots[0] == "aaa" and len(new.tokens) > len(old.tokens)
    ids, labels = torch.tensor([old.tokens[:20]]), [after.labels.index(each) for each in before.labels]
    spans = [each.predictor().network.spans for each in (old, new)]
    tags = [spans[1].tags.index(each) for each in spans[0].tags]
    (old_logits, old_emissions, *_), (logits, emissions, *_) = old.network(ids), new.network(ids)
    torch.testing.assert_close((logits[:, labels], emissions[:, :, tags]), (old_logits, old_emissions))
    np.testing.assert_array_equal(spans[1].crf.transitions[np.ix_(tags, tags)], spans[0].crf.transitions)


def test_auto_finds_a_planted_season():
    rows = morrow.simulate(months=26, rows_per_month=150, trends=0, seasons=1.5, new_intents=False)
    options = {"encoder": "google/bert_uncased_L-2_H-128_A-2", "learner": "finetune", "task": "label"}
    model = morrow.train(rows, **options)
    assert model.manifest["strategy"] != "pooled"
