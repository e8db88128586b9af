"""Table 1 of Gaspers et al. for any data: eight methods by two validation rules, relative to pooled with all.

Each method is trained once a seed on everything before the last three months with enough rows, and is scored on
those months. The set `simulated` is generated traffic.
"""

import shutil
import uuid
from dataclasses import replace
from functools import partial

import numpy as np
from common import arguments, print_table, stored
from scipy import stats

import morrow
from morrow.backtesting.timeline import Timeline
from morrow.data.select import history
from morrow.learners.base import Workspace
from morrow.learners.finetune.dataset import RULES
from morrow.learners.finetune.fitted import FinetunedModel
from morrow.learners.finetune.learner import FinetuneLearner
from morrow.metrics.scores import METRICS
from morrow.settings import Settings
from morrow.strategies import STRATEGIES

SETS = ["home-assistant-de-dated", "simulated", "tweetner7"]
METHODS = [
    "pooled",
    "weight-previous",
    "weight-season",
    "weight-both",
    "finetune-recent",
    "month-token",
    "month-task",
    "month-invariant",
]


def run(data, settings):
    """Each method's score under each rule. The scored months are one target, and their rows keep their times."""
    corpus = history(morrow.read(data), settings)
    target = Timeline(corpus, replace(settings, folds=3)).folds()[0]
    timeline = Timeline(replace(corpus, periods=np.minimum(corpus.periods, target)), settings)
    learner, rows = FinetuneLearner(settings, timeline.metric), timeline.rows(target)
    situation, workspace = timeline.situation(target), Workspace(uuid.uuid4().hex)
    metric, scores = "semer" if corpus.label_names else "span-f1", {rule: [None] * len(METHODS) for rule in RULES}
    for name in dict.fromkeys(["pooled", "finetune-recent", *METHODS]):  # the second continues from the first
        strategy = STRATEGIES[name]
        runs = learner.planner.runs(situation, strategy.plan(situation))
        for rule in RULES:  # the trainer keeps each rule's best epoch, so the second rule needs no further run
            found = FinetunedModel(learner.trainer.from_scratch(runs, rule, workspace), strategy).scores(rows, target)
            outcomes = found.weighted(np.ones(1)).predictions.outcomes(rows)
            scores[rule][METHODS.index(name)] = METRICS[metric].score(outcomes)
    shutil.rmtree(workspace.folder, ignore_errors=True)
    return {"metric": metric, "rows": len(rows), "from": corpus.calendar.name(target), **scores}


def show(name, runs):
    """A star marks a change whose paired t-interval over seeds, corrected for the table's 15 cells, leaves out 0."""
    first, baseline = runs[0], np.array([each["all"][0] for each in runs])
    print(
        f"{name}: {first['rows']:,} rows from {first['from']}; pooled has {METRICS[first['metric']].title} "
        f"{100 * baseline.mean():.2f} ± {100 * baseline.std(ddof=1):.2f}.\n"
    )

    def cell(rule, place):
        changes = 100 * (np.array([each[rule][place] for each in runs]) / baseline - 1)
        margin = stats.t.ppf(1 - 0.025 / (2 * len(METHODS) - 1), len(runs) - 1) * stats.sem(changes)
        return f"{changes.mean():+.1f} ± {changes.std(ddof=1):.1f}{' *' * bool(abs(changes.mean()) > margin)}"

    print_table(["method", *RULES], [[each, *(cell(rule, at) for rule in RULES)] for at, each in enumerate(METHODS)])


if __name__ == "__main__":
    parser = arguments(__doc__, SETS)
    parser.add_argument("--encoder", default="google/bert_uncased_L-2_H-128_A-2")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    for name in args.sets:
        data = morrow.simulate() if name == "simulated" else args.data / f"{name}.jsonl.gz"
        settings = Settings(encoder=args.encoder, epochs=args.epochs, from_scratch=True)
        key = f"strategies-{name}-{args.encoder}-{args.epochs}"
        runs = [partial(run, data, replace(settings, seed=seed)) for seed in range(args.seeds)]
        show(name, [stored(f"{key}-{seed}", work) for seed, work in enumerate(runs)])
