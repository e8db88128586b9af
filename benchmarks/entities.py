"""What an entity list gains on names that the model has not seen, and what it costs elsewhere and in time.

The rival is a blind override, which takes every listed value that it finds, longest first, over the model's spans.
"""

import csv
import random
import statistics
import string
import time
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

from common import RESULTS, arguments, print_table
from slu import PARTS, massive

import morrow
from morrow.data.corpus import normalised
from morrow.metrics.scores import span_keys

OTHERS = 10  # for each unseen name, the number of listed values that are wrong for every scored row
COMMON_WORDS = 500
LONG = 100_000


def values_of(rows):
    return {
        (slot, normalised(text[start:end]))
        for text, spans in zip(rows.texts, rows.spans, strict=True)
        for start, end, slot in spans or ()
    }


def lists_for(train, scored, seed):
    """Return the unseen names, and three lists of (slot, value) that hold them among values that can only mislead."""
    chance, seen, true = random.Random(seed), values_of(train), values_of(scored)
    names, others = sorted(true - seen), sorted(seen - true)
    slots = [slot for slot, _ in names]
    words, outside = defaultdict(list), Counter()
    for slot, value in sorted(seen):
        words[slot] += value.split()
    for text, spans in zip(train.texts, train.spans, strict=True):
        for start, end, _ in reversed(spans or ()):
            text = f"{text[:start]} {text[end:]}"
        outside.update(normalised(text).split())

    def filled(listed, size):
        """Add invented names, each made of one to four words from the training values of its slot."""
        listed, usable = dict.fromkeys(listed), [slot for slot in slots if words[slot]]
        while len(listed) < size:
            slot = chance.choice(usable)
            if (entry := (slot, " ".join(chance.choices(words[slot], k=chance.randint(1, 4))))) not in true:
                listed[entry] = None
        return list(listed)

    mixed = filled(names + chance.sample(others, min(OTHERS * len(names), len(others))), (1 + OTHERS) * len(names))
    common = [(chance.choice(slots), word) for word, _ in outside.most_common(COMMON_WORDS)]
    return set(names), {
        f"{OTHERS} times as many others": mixed,
        f"and {COMMON_WORDS} everyday words": mixed + [entry for entry in common if entry not in true],
        f"filled up to {LONG:,}": filled(mixed, LONG),
    }


def with_rare_values(listed, seed):
    """Fill a list up with strings of random letters, which stand for a catalogue's names that no text mentions."""
    chance = random.Random(seed)

    def word():
        return "".join(chance.choices(string.ascii_lowercase, k=chance.randint(4, 9)))

    return listed + [(chance.choice(listed)[0], f"{word()} {word()}") for _ in range(LONG - len(listed))]


def overridden(text, spans, slots_of):
    """A value that is listed for several slots keeps the model's slot if that is one of them."""
    starts = [at for at in range(len(text)) if text[at].strip() and not text[at - 1 : at].isalnum()]
    ends = [at for at in range(1, len(text) + 1) if text[at - 1].strip() and not text[at : at + 1].isalnum()]
    listed = []
    for start, end in sorted(((a, b) for a in starts for b in ends if a < b), key=lambda pair: pair[0] - pair[1]):
        if slots := slots_of.get(normalised(text[start:end])):
            listed.append((start, end, next((slot for slot in slots if (start, end, slot) in spans), slots[0])))
    kept = set()
    for span in [*listed, *spans]:
        if not overlaps(span, kept):
            kept.add(span)
    return kept


def overlaps(span, others):
    return any(span[0] < end and start < span[1] for start, end, _ in others)


def score(rows, predictions, names):
    """Return the unseen names that were missed, their number, F1 on the spans away from them, and F1 on all spans."""
    sums = Counter()
    for text, spans, found in zip(rows.texts, rows.spans, predictions, strict=True):
        true = set(spans or ())
        unseen = {span for span in true if (span.label, normalised(text[span.start : span.end])) in names}
        elsewhere = {span for span in found if not overlaps(span, unseen)}
        sums.update(
            missed=len(unseen - found), unseen=len(unseen), hits=len(true & found), spans=len(true) + len(found)
        )
        sums.update(other_hits=len(true & elsewhere), other_spans=len(true - unseen) + len(elsewhere))
    f1s = 200 * sums["other_hits"] / sums["other_spans"], 200 * sums["hits"] / sums["spans"]
    return sums["missed"], sums["unseen"], *f1s


def spans_of(model, rows):
    return [span_keys(row["spans"]) for row in model.predict(list(rows.texts))]


def written(listed):
    with (path := RESULTS / "entities.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("slot", "value"), *listed])
    return path


def accuracy(model, rows, names, lists):
    plain = spans_of(model, rows)
    results = [("none", "", plain)]
    for title, listed in lists.items():
        slots_of = defaultdict(list)
        for slot, value in sorted(listed):
            slots_of[value].append(slot)
        title = f"{title} ({len(listed):,})"
        results.append((title, "evidence", spans_of(model.with_entities(written(listed)), rows)))
        results.append(
            (title, "override", list(map(partial(overridden, slots_of=slots_of), rows.texts, plain, strict=True)))
        )
    lines = []
    for title, method, predictions in results:
        missed, unseen, *f1s = score(rows, predictions, names)
        lines.append([title, method, f"{missed} of {unseen}", *(f"{f1:.2f}" for f1 in f1s)])
    print_table(["list", "method", "unseen names missed", "F1 elsewhere", "F1"], lines)


def cost(folder, rows, title, listed, repeats):
    """Time the model with and without the list in turns, by the CPU time of this process, and print the medians."""
    path, texts, plain = written(listed), list(rows.texts), morrow.load(folder)
    models = plain, plain.with_entities(path)
    tasks = {
        "open the model": [partial(morrow.load, folder), lambda: morrow.load(folder).with_entities(path)],
        f"predict {len(texts):,} texts at once": [partial(each.predict, texts) for each in models],
        "predict 200 texts one by one": [lambda model=each: list(map(model.predict, texts[:200])) for each in models],
    }
    lines = []
    for task, pair in tasks.items():
        times = [[cpu_seconds(work) for work in pair] for _ in range(repeats)]
        without, with_list = map(statistics.median, zip(*times, strict=True))
        lines.append([task, f"{without:.3f}", f"{with_list:.3f}", f"{with_list / without - 1:+.1%}"])
    print_table(["CPU seconds", "no list", f"{len(listed):,} {title}", "change"], lines)


def cpu_seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


if __name__ == "__main__":
    parser = arguments(__doc__, ["snips"])
    parser.add_argument("--model", type=Path, help="a model that was trained on the set, in place of a new one")
    parser.add_argument("--learner", default="auto")
    parser.add_argument("--part", choices=PARTS[1:], default="test", help="the rows to score")
    parser.add_argument("--repeats", type=int, default=5, help="of each timing; 0 times nothing")
    parser.add_argument("--seed", type=int, default=0, help="of the lists")
    args = parser.parse_args()
    for name in args.sets:
        formats = args.data / "formats"
        paths = [formats / "snips" / part for part in PARTS] if name == "snips" else list(massive(formats, name))
        folder = args.model or RESULTS / f"model-{name}-{args.learner}"
        if not folder.exists():
            morrow.train(paths[0], dev=paths[1], learner=args.learner, out=folder)
        rows = morrow.read(paths[PARTS.index(args.part)])
        names, lists = lists_for(morrow.read(paths[0]), rows, args.seed)
        print(f"{name}, {args.part}: {len(names):,} distinct unseen names\n")
        accuracy(morrow.load(folder), rows, names, lists)
        if args.repeats:
            mixed, _, dense = lists.values()
            cost(folder, rows, "mostly rare values", with_rare_values(mixed, args.seed), args.repeats)
            cost(folder, rows, "values of training words", dense, args.repeats)
