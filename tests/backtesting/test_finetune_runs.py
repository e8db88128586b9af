"""What fine-tuning from scratch costs: the budget, shared runs, early stopping and resuming."""

import pandas as pd
import pytest
import torch

import morrow
from morrow.backtesting.candidates import affordable
from morrow.backtesting.timeline import Fold
from morrow.learners.finetune import trainer, training
from morrow.learners.finetune.stepper import Stepper
from morrow.settings import Settings
from morrow.strategies import STRATEGIES
from morrow.workflows.setup import open_backtesters

ROWS = morrow.simulate(months=4, rows_per_month=60)


@pytest.fixture
def runs(monkeypatch, tmp_path):
    """The plan of each run that was trained, starting from an empty cache."""
    monkeypatch.setenv("MORROW_CACHE", str(tmp_path))
    plans, train = [], trainer.train
    monkeypatch.setattr(
        trainer, "train", lambda torch_model, *rest: plans.append(torch_model.dataset.plan) or train(torch_model, *rest)
    )
    return plans


@pytest.mark.parametrize(
    ("seconds", "names", "folds"),
    [
        (15, ["pooled"], []),
        (22, ["pooled", "replay"], [2]),
        (32, ["pooled", "replay", "decay"], [2]),
        (53, ["pooled", "replay", "decay"], [1, 2]),
    ],
)
def test_the_budget_buys_strategies_first_and_then_folds(seconds, names, folds):
    def cost(name, period):
        return {f"{name} {period}": 10} if name != "replay" else {f"pooled {period}": 10, f"replay {period}": 1}

    assert affordable(["pooled", "decay", "replay"], [1, 2], 3, cost, seconds) == (names, folds)


def test_with_no_budget_auto_trains_pooled_and_says_so(encoder, runs, capsys):
    backtester = open_backtesters(ROWS, Settings(encoder=encoder, epochs=1, budget=0, from_scratch=True)).latest
    target = int(backtester.timeline.corpus.periods[-1]) + 1
    backtester.prepare(["auto"], [target], scored=False)
    choice = backtester.choose("auto", target)
    assert (backtester.learner.name, choice.strategy, runs) == ("finetune", "pooled", [])
    assert "--budget" in choice.reason
    assert "Fine-tuning takes about" in capsys.readouterr().err


@pytest.mark.parametrize("blank", ["label", "spans"])
def test_early_periods_may_lack_labels_or_spans(blank, encoder):
    rows = [row if row["time"] > "2023-03" else {**row, blank: None} for row in ROWS]
    summary = morrow.backtest(rows, encoder=encoder, epochs=1, recent_epochs=1, folds=2, budget=0.02).summary
    assert summary["periods"][0]["new_labels" if blank == "label" else "new_slots"]


def test_one_run_serves_the_strategies_that_start_from_it(encoder, runs):
    backtester = open_backtesters(ROWS, Settings(encoder=encoder, epochs=1, recent_epochs=1, from_scratch=True)).latest
    backtester.prepare(["replay", "label-forecast", "finetune-recent"], backtester.timeline.folds()[-1:], scored=True)
    backtester.finish()
    assert [plan.second_pass and plan.second_pass.older_share for plan in runs] == [None, 0, 0.5]


def test_each_rule_keeps_its_own_best_epoch_and_training_stops_when_neither_gains(encoder, monkeypatch, tmp_path):
    script = iter([(5, 5), (3, 4), (4, 2), (4, 3), (4, 3), (0, 0)])
    monkeypatch.setattr(
        training, "_validation_losses", lambda *_: dict(zip(["all", "recent"], next(script), strict=True))
    )
    backtester = open_backtesters(ROWS, Settings(encoder=encoder, epochs=8, patience=2)).latest
    situation, own = backtester.timeline.situation(backtester.timeline.folds()[0]), backtester.learner.trainer
    torch_model = own.initialise(own.dataset(situation, STRATEGIES["pooled"].plan(situation)))
    best = training.train(torch_model, "semer", tmp_path / "run.pt", lambda share: None)
    assert {rule: epoch for rule, (epoch, _) in best.items()} == {"all": 1, "recent": 2}
    assert not best["all"][1]["crf.end"].equal(best["recent"][1]["crf.end"])
    assert next(script) == (0, 0)


def test_a_killed_backtest_resumes_to_the_same_result_and_cleans_up(encoder, monkeypatch, tmp_path):
    monkeypatch.setenv("MORROW_CACHE", str(tmp_path))
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    steps, step, kill_at = [], Stepper.step, None

    def counted(*arguments):
        if len(steps) == kill_at:
            raise KeyboardInterrupt
        steps.append(step(*arguments))

    def backtest(device="cpu"):
        steps.clear()
        options = {"encoder": encoder, "epochs": 3, "folds": 2, "from_scratch": True, "device": device}
        return morrow.backtest(ROWS, strategies="month-task", **options)

    monkeypatch.setattr(Stepper, "step", counted)
    whole, total = backtest(), len(steps)
    kill_at = total - 3
    morrow.store.clear()
    with pytest.raises(KeyboardInterrupt):
        backtest()
    assert list(tmp_path.glob("runs/*/*.pt")) and len(list(tmp_path.glob("scores/*.npz"))) == 4
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    pd.testing.assert_frame_equal(backtest("auto").predictions, whole.predictions)
    assert len(steps) == trainer.PACE_STEPS + 4  # the last epoch of the last run, which is on the oldest fold
    assert not list(tmp_path.glob("runs/*"))


def test_a_damaged_result_of_a_stopped_run_is_computed_again(encoder, runs, tmp_path):
    def predictions():
        runs.clear()
        backtester = open_backtesters(ROWS, Settings(encoder=encoder, epochs=1, folds=3, from_scratch=True)).latest
        backtester.prepare(["pooled"], folds := backtester.timeline.folds(), scored=True)
        return [[list(column) for column in backtester.predictions("pooled", Fold(fold))] for fold in folds]

    whole = predictions()
    assert predictions() == whole and not runs
    altered, cut, _ = tmp_path.glob("scores/*.npz")
    content = bytearray(altered.read_bytes())
    content[len(content) // 2] ^= 1
    altered.write_bytes(content)
    cut.write_bytes(cut.read_bytes()[:200])
    assert predictions() == whole and len(runs) == 2
