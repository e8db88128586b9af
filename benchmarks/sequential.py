"""The three tables of Bjerva et al. with their models, beside controls and Morrow's own methods on the same rows."""

import gzip
import json
from functools import partial

import numpy as np
import pandas as pd
from common import arguments, print_table, stored
from scipy import stats
from sklearn.metrics import pairwise_distances_argmin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import morrow
from morrow.adaptation.mlp import EPOCHS, fit_mlp
from morrow.adaptation.points import words_of
from morrow.alignment import ClassAlignment, ClusteredAlignment, SubspaceAlignment
from morrow.backtesting.labelling import Quota, few_labelled, halves
from morrow.data.corpus import codes, objects
from morrow.metrics.scores import METRICS, Outcomes
from morrow.model.scores import Predictions
from morrow.settings import Settings
from morrow.tasks import Spans
from morrow.workflows.setup import open_backtesters

CLS = {"encoder": "google-bert/bert-base-uncased", "pooling": "cls"}
SETS = {
    "peerread-arxiv": {**CLS, "period": "year", "folds": 5, "shots": 10, "metric": "accuracy"},
    "btc": {"encoder": "google-bert/bert-base-cased", "period": "year", "folds": 2, "shots": 10, "metric": "span-f1"},
    "rumoureval": {**CLS, "period_col": "period", "folds": 7, "shots": 5, "metric": "macro-f1"},
}
ALIGNERS = {  # the estimator, and whether it gets all earlier periods
    "Unsup.": (SubspaceAlignment, False),
    "Semi-sup.": (ClassAlignment, False),
    "Unsup. Unb.": (SubspaceAlignment, True),
    "S. Unb.": (ClassAlignment, True),
    "S. Unb. w/Clst": (ClusteredAlignment, True),
    "Semi-sup., centred on labels": (partial(ClassAlignment, centre="labelled"), False),
}
OURS = ["centroid", "refit", "auto"]


def read(folder, name):
    """Without what the paper leaves out: one small event, and the tweets before 2012."""
    with gzip.open(folder / f"{name}.jsonl.gz") as file:
        rows = [json.loads(line) for line in file]
    return [row for row in rows if row.get("period") != "ebola-essien" and (name != "btc" or row["time"] >= "2012")]


def predicted(labels, spans):
    return Predictions(objects(labels), np.ones(len(labels)), objects(spans))


class Paper:
    """Rows as points: a [CLS] vector for each text, or a vector for each word."""

    def __init__(self, backtester, oversample):
        self.features, self.corpus, self.oversample = backtester.features, backtester.timeline.corpus, oversample
        self.settings = backtester.settings

    def points(self, rows):
        if self.corpus.has_spans:
            return words_of(self.features, rows, Spans(self.corpus.slot_names), rows.periods)[:3]
        return self.features.encoding(rows).vectors, codes(rows.labels, self.corpus.label_names), rows.periods

    def predict(self, vectors, classes, rows, theirs):
        """Train on the labelled points, and predict the rows from their points."""
        vectors, classes, slots = vectors[classes >= 0], classes[classes >= 0], self.corpus.slot_names
        if slots:
            head = fit_mlp(vectors, classes, 2 * len(slots) + 1, 0, EPOCHS)
            offsets = self.features.encoding(rows).offsets
            emissions = np.split(head.vector_logits(theirs), np.cumsum([len(each) for each in offsets])[:-1])
            spans, _ = Spans(slots).decode(list(rows.texts), offsets, emissions)
            return predicted([None] * len(rows), spans)
        sizes, gamma = np.bincount(classes), 1 / vectors.var(axis=0).sum()
        copies = (sizes.max() // sizes[classes]) ** self.oversample  # to an SVM, a weight is so many copies
        machine = SVC(kernel="precomputed").fit(rbf_kernel(vectors, gamma=gamma), classes, copies)
        return self.as_predictions(machine.predict(rbf_kernel(theirs, vectors, gamma=gamma)))

    def as_predictions(self, classes):
        return predicted([self.corpus.label_names[each] for each in classes], [[]] * len(classes))

    def plain(self, known, rows):
        return self.predict(*self.points(known)[:2], rows, self.points(rows)[0])

    def aligned(self, kind, source, new, rows):
        """The classifier learns from the aligned source alone."""
        (vectors, classes, steps), aligner = self.points(source.followed_by(new)), kind()
        joint, older = aligner.fit_transform(vectors, classes, steps=steps), steps < steps.max()
        return self.predict(joint[older], classes[older], rows, aligner.transform(self.points(rows)[0]))

    def neighbours(self, source, new, rows):
        """How often a source row's nearest scored row has its label, before and after class alignment."""
        (vectors, classes, steps) = self.points(source.followed_by(new))
        (theirs, truth, _) = self.points(rows)
        aligner = ClassAlignment()
        joint, older = aligner.fit_transform(vectors, classes, steps=steps), steps < steps.max()
        pairs = {"before": (vectors[older], theirs), "after": (joint[older], aligner.transform(theirs))}
        (example,) = np.flatnonzero(
            [text.startswith("France: 10 people dead after shooting") for text in source.texts]
        )[:1]
        for when, (ours, others) in pairs.items():
            nearest = np.argsort(np.square(others - ours[example]).sum(axis=1))[:2]
            same = (
                pd.Series(truth[pairwise_distances_argmin(ours, others)] == classes[older])
                .groupby(source.labels)
                .mean()
            )
            yield [
                when,
                "; ".join(f"{rows.labels[at]}: {rows.texts[at][:70]!r}" for at in nearest),
                same.round(2).to_dict(),
            ]


def one_period(paper, timeline, fold, name, draws):
    settings, past = paper.settings, timeline.past(fold)
    previous, (pool, rows) = timeline.rows(timeline.through(fold)), halves(timeline.rows(fold), settings.seed)
    others, found = timeline.corpus.take(timeline.corpus.periods != fold), {}
    for draw in range(draws):
        new = few_labelled(pool, Quota(np.inf, settings.shots[0]), [settings.seed, draw])
        few = new.take(new.annotated)
        if name == "rumoureval" or not draw:  # only there do the paper's baselines use the few labels
            found["All"] = paper.plain(
                past.followed_by(few) if name == "rumoureval" else others.followed_by(pool), rows
            )
            found["Same"] = paper.plain(few if name == "rumoureval" else pool, rows)
        if not draw:
            found["Prev"] = paper.plain(previous, rows)
        for title, (kind, unbounded) in ALIGNERS.items():
            if not draw or kind is not SubspaceAlignment:
                found[title] = paper.aligned(kind, past if unbounded else previous, new, rows)
        nothing = predicted([None] * len(rows), [[]] * len(rows))
        commonest = np.bincount(codes(past.labels, paper.corpus.label_names) + 1).argmax() - 1
        found["majority"] = nothing if past.has_spans else paper.as_predictions(np.full(len(rows), commonest))
        for title, predictions in found.items():
            yield scored(rows.calendar.name(fold), title, draw, predictions.outcomes(rows))


def scored(period, title, draw, outcomes):
    return {"period": period, "column": title, "draw": draw} | {
        name: 100 * (METRICS[name].score(outcomes) or 0) for name in ("accuracy", "macro-f1", "span-f1")
    }


def ours(rows, options):
    table = morrow.backtest(rows, methods=OURS, strategies="pooled", staleness="off", **options).predictions
    groups = table[table.method.isin(OURS)].groupby(["period", "method", "draw"])
    return [scored(period, method, int(draw), Outcomes.of(own)) for (period, method, draw), own in groups]


def show(name, lines, metric):
    table = pd.DataFrame(lines)
    by_period = table.pivot_table(metric, "column", "period", sort=False)
    by_draw = table.pivot_table(metric, "column", "draw", sort=False)
    reach = stats.t.ppf(0.975, by_draw.shape[1] - 1) * by_draw.sem(axis=1)
    means = [
        f"{mean:.1f}" + (f" ± {each:.1f}" if each > 1e-9 else "")
        for mean, each in zip(by_draw.mean(axis=1), reach, strict=True)
    ]
    print_table(
        [f"{name}, {metric}", *by_period.columns, "mean"],
        by_period.round(1).assign(mean=means).reset_index().to_numpy(),
    )


if __name__ == "__main__":
    parser = arguments(__doc__, SETS)
    parser.add_argument("--draws", type=int, default=5)
    args = parser.parse_args()
    for name in args.sets:
        rows, options = read(args.data, name), {**SETS[name], "learner": "frozen", "draws": args.draws}
        backtester = open_backtesters(rows, Settings.of(**options)).latest
        paper, timeline, lines = Paper(backtester, oversample=name == "rumoureval"), backtester.timeline, []
        for fold in timeline.folds():
            work = one_period(paper, timeline, fold, name, args.draws)
            lines += stored(f"sequential-{name}-{fold}-{args.draws}", partial(list, work))
        lines += stored(f"sequential-{name}-morrow-{args.draws}", partial(ours, rows, options))
        for metric in [options["metric"], *["accuracy"] * (name == "rumoureval")]:
            show(name, lines, metric)
        if name == "rumoureval":
            source, target = (
                timeline.rows(timeline.corpus.calendar.find(each, "")) for each in ("charliehebdo", "germanwings-crash")
            )
            pool, rest = halves(target, 0)
            looks = paper.neighbours(source, few_labelled(pool, Quota(np.inf, 5), [0, 0]), rest)
            print_table(["", "nearest to the paper's tweet", "rows whose nearest has their label"], looks)
