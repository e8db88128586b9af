"""Intent and slot scores on SNIPS and MASSIVE. Dev chooses the epoch; the saved model is scored once on test."""

import gzip
import json
import re
from functools import partial

from common import RESULTS, arguments, print_table, stored

import morrow
from morrow.features.shortlist import MULTILINGUAL
from morrow.metrics.scores import METRICS

SETS = {"snips": "google-bert/bert-base-uncased", "de-DE": MULTILINGUAL.name, "pt-PT": MULTILINGUAL.name}
OPTIONS = {"snips": {"epochs": 10, "patience": 0}}  # as many epochs as JointBERT chooses among
PARTS = ("train", "dev", "test")
SCORES = ("accuracy", "span-f1", "exact-match", "semer")


def massive(folder, locale):
    """Each partition as a file, with MASSIVE's `[slot : value]` rewritten as inline markup."""
    with gzip.open(folder / "massive" / f"{locale}.jsonl.gz") as file:
        rows = [json.loads(line) for line in file]
    for part in PARTS:
        lines = [
            json.dumps({"text": re.sub(r"\[(\w+) : ([^\]]+)\]", r"[\2](\1)", row["annot_utt"]), "label": row["intent"]})
            for row in rows
            if row["partition"] == part
        ]
        path = RESULTS / f"{locale}-{part}.jsonl"
        path.write_text("\n".join(lines))
        yield path


def parts(folder, name):
    return [folder / "snips" / part for part in PARTS] if name == "snips" else list(massive(folder, name))


def fast(folder, name):
    train, _, test = parts(folder, name)
    return morrow.train(train, preset="fast").evaluate(test, all_periods=True)["scores"]


def crfsuite(folder, name):
    from crf_peer import predict

    train, _, test = map(morrow.read, parts(folder, name))
    outcomes = predict(train, test).outcomes(test)
    return {metric: METRICS[metric].score(outcomes) for metric in SCORES}


def measure(folder, name, encoder):
    train, dev, test = parts(folder, name)
    saved = RESULTS / f"model-{name}-{encoder.rpartition('/')[2]}"
    if not saved.exists():
        morrow.train(train, dev=dev, encoder=encoder, out=saved, **OPTIONS.get(name, {}))
    return morrow.evaluate(saved, test, all_periods=True)["scores"]


if __name__ == "__main__":
    parser = arguments(__doc__, SETS)
    parser.add_argument("--encoder", help="in place of each set's own")
    parser.add_argument("--fast", action="store_true", help="score the preset fast and CRFsuite instead")
    args, lines = parser.parse_args(), []
    for name in args.sets:
        encoder = args.encoder or SETS[name]
        ways = {"fast": fast, "CRFsuite": crfsuite} if args.fast else {encoder: partial(measure, encoder=encoder)}
        for title, way in ways.items():
            scores = stored(f"slu-{name}-{title}", partial(way, args.data / "formats", name))
            lines.append([name, title, *(f"{100 * scores[metric]:.2f}" for metric in SCORES)])
    print_table(["set", "model", "intent accuracy", "slot F1", "sentence accuracy", "SemER"], lines)
