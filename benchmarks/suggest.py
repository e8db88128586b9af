"""Fifty rows from `suggest` against fifty random ones and the fifty least certain, after the default repair.

Each period is split at random, several times, into a pool to pick from and a half to score.
"""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
import repair
from common import arguments, print_table, stored

from morrow.adaptation.suggestions import suggested, worth_labelling
from morrow.backtesting.labelling import halves
from morrow.backtesting.method_selection import MethodSelection
from morrow.backtesting.repair_choice import choose, with_test
from morrow.backtesting.shots import Shots
from morrow.metrics.scores import METRICS
from morrow.model.scores import Predictions
from morrow.settings import Settings
from morrow.workflows.setup import open_backtesters

SETS = {name: {**options, "shots": ()} for name, options in repair.SETS.items()} | {
    "rasa-demo-dated": {"period": "quarter", "folds": 3, "task": "label"},
    "thunderbird-support": {"period": "quarter", "folds": 2},
    "home-assistant-de-dated": {"period": "year", "folds": 1, "task": "label"},
}
ROWS, SPLITS = 50, 4


def picks(case, pool):
    """Return the rows that each way picks, without a look at their labels."""
    texts, copies = worth_labelling(pool.with_labels_on(np.zeros(len(pool), bool)), set(), 0)
    grams = case.old.network.head.grams
    return {
        "random": pool.rows[:ROWS],  # the pool is shuffled
        "least margin": texts.rows[np.argsort(case.scores(case.old, texts).margins)[:ROWS]],
        "suggested": texts.rows[suggested(case.features, case.old, texts, copies, grams, ROWS, 0)],
    }


def measure(path, options):
    backtesters = open_backtesters(path, Settings.of(**options))
    folds, predictions, scored = backtesters.folds, defaultdict(list), defaultdict(list)
    backtesters.prepare(["auto"], folds)
    passed = defaultdict(list)
    for fold in folds:
        base, _ = Shots(backtesters, folds, "auto").case_of(fold)
        selection = MethodSelection(base, base.history)
        for split in range(SPLITS):
            pool, rows = halves(backtesters.timeline.rows(fold), split)
            scored[split].append(rows)
            predictions["no repair", split].append(base.scores(base.old, rows).predictions)
            for way, picked in picks(base, pool).items():
                case = replace(base, new=pool.with_labels_on(np.isin(pool.rows, picked)))
                decision = with_test(case, choose(case, selection), case.new.annotated, may_keep=True)
                predictions[way, split].append(case.scores(decision.apply(case), rows).predictions)
                passed[way].append(not decision.test or decision.test.passed)
    found = {name: defaultdict(list) for name in ("macro-f1", "accuracy")}
    for (way, split), parts in predictions.items():
        outcomes = Predictions.joined(parts).outcomes(scored[split][0].followed_by(*scored[split][1:]))
        for name, scores in found.items():
            scores[way].append(100 * METRICS[name].score(outcomes))
    return found | {"passed": passed}


if __name__ == "__main__":
    args, found = arguments(__doc__, SETS).parse_args(), {}
    for name in args.sets:
        found[name] = stored(f"suggest-{name}", partial(measure, args.data / f"{name}.jsonl.gz", SETS[name]))
    for metric in ("macro-f1", "accuracy"):
        print(metric)
        columns = {name: {way: np.mean(each) for way, each in own[metric].items()} for name, own in found.items()}
        repair.show(
            {name: own | {"gain over random": own["suggested"] - own["random"]} for name, own in columns.items()}
        )
    passed = {way: [each for own in found.values() for each in own["passed"][way]] for way in ("random", "suggested")}
    print_table(
        ["rows", "repairs", "failed their test"], [[way, len(own), own.count(False)] for way, own in passed.items()]
    )
