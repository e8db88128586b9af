"""What the online update makes of imperfect feedback: wrong labels, corrections alone, and examples of a new label.

A `pooled` model is trained on all but the latest rows. It gets feedback on the older half of those, and is scored on
the newer half. For a new label, the third commonest one is left out of training, and twenty of its rows are sent.
"""

from dataclasses import replace

import numpy as np
from common import arguments, print_table

import morrow
from morrow.data.corpus import objects
from morrow.features.precomputed import Features
from morrow.learners.online import OnlineModel
from morrow.learners.online.anchoring import FOR_FEEDBACK
from morrow.learners.online.model import REFERENCE_ROWS
from morrow.metrics.intervals import paired_change
from morrow.metrics.scores import METRICS
from morrow.report.words import change

ERROR = METRICS["error"]
SETS = ["konstanz-reports", "tweettopic", "mpv-commits"]
HALF, WRONG_SHARE, EXAMPLES = 600, 0.2, 20


def predictions(model, past, feedback, test, anchored):
    reference = past.latest(FOR_FEEDBACK.rows if anchored else REFERENCE_ROWS)
    features = Features(model.network.encoder, [reference, feedback, test])
    online = OnlineModel(model, reference, features, FOR_FEEDBACK if anchored else None)
    online.update(feedback, features)
    return online.predictor().scores(test, features).predictions


def cases(rows):
    """Yield each case's name, model, training rows and feedback."""
    past, later = rows.take(slice(-2 * HALF)), rows.take(slice(-2 * HALF, -HALF))
    model, random = morrow.train(past, strategy="pooled", exact=True).predictor, np.random.default_rng(0)
    yield "every label", model, past, later
    noise = np.where(random.random(HALF) < WRONG_SHARE, random.choice(objects(model.labels), HALF), later.labels)
    yield "a fifth at random", model, past, replace(later, labels=noise)
    predicted = model.scores(later, Features(model.network.encoder, [later])).predictions.labels
    yield "corrections alone", model, past, later.take(predicted != later.labels)
    names, sizes = np.unique(rows.labels[-HALF:], return_counts=True)
    is_new = past.labels == names[np.argsort(-sizes)[2]]
    model = morrow.train(past.take(~is_new), strategy="pooled", exact=True).predictor
    yield "a new label", model, past.take(~is_new), past.take(is_new).take(slice(-EXAMPLES, None))


if __name__ == "__main__":
    args, lines = arguments(__doc__, SETS).parse_args(), []
    for name in args.sets:
        rows = morrow.read(args.data / f"{name}.jsonl.gz", task="label")
        test = rows.take(slice(-HALF, None))
        for case, model, past, feedback in cases(rows):
            trained = model.scores(test, Features(model.network.encoder, [test])).predictions.outcomes(test)
            updated = (predictions(model, past, feedback, test, anchored).outcomes(test) for anchored in (False, True))
            changes = [change(paired_change(ERROR, trained, each, np.zeros(HALF), 0)._asdict()) for each in updated]
            lines.append([name, case, len(feedback), f"{100 * ERROR.score(trained):.1f}", *changes])
    print_table(["set", "feedback", "rows", "trained model", "as a fair sample", "anchored"], lines)
