"""The default backtest's time and peak memory on 40,000 and 400,000 distinct generated rows of about 30 words.

Each run starts with no embedding cached. The encoder has the default's width and no layers: its layers take a time that
is plainly linear, and would add most of an hour.
"""

import argparse
import json
import os
import random
import tempfile
from pathlib import Path

import transformers
from common import RESULTS, print_table, process

import morrow
from morrow.store import location

WORDS = 30


def shallow_encoder(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained("google/bert_uncased_L-2_H-128_A-2")
    tokenizer.save_pretrained(folder)
    transformers.BertModel(transformers.BertConfig(hidden_size=384, num_hidden_layers=0)).save_pretrained(folder)
    return str(folder)


def write(path, size):
    """Simulated requests, each followed by words from a vocabulary of 50,000 under Zipf's law."""
    draw = random.Random(0)
    vocabulary = ["".join(draw.choices("etaoinshrdlucmfw", k=draw.randint(2, 7))) for _ in range(50_000)]
    filler = iter(draw.choices(vocabulary, [1 / rank for rank in range(1, 50_001)], k=WORDS * size))
    with path.open("w") as file:
        for row in morrow.simulate(months=20, rows_per_month=size // 20):
            words = row["text"].split()
            words += [next(filler) for _ in range(WORDS - len(words))]
            file.write(json.dumps({"text": " ".join(words), "label": row["label"], "time": row["time"]}) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", help="in place of the one without layers")
    parser.add_argument("--rows", type=int, nargs="+", default=[40_000, 400_000])
    args, found = parser.parse_args(), []
    args.encoder = args.encoder or shallow_encoder(RESULTS / "shallow-encoder")
    morrow.train(morrow.simulate(months=2, rows_per_month=20), task="label", encoder=args.encoder)
    encoders = location() / "encoders"
    for size in args.rows:
        with tempfile.TemporaryDirectory() as name:
            folder, os.environ["MORROW_CACHE"] = Path(name), name
            (folder / "encoders").symlink_to(encoders)
            write(folder / "rows.jsonl", size)
            found.append(
                process(
                    "-m",
                    "morrow",
                    "backtest",
                    folder / "rows.jsonl",
                    "--encoder",
                    args.encoder,
                    "--out",
                    folder / "report",
                )[:2]
            )
    lines = [
        [f"{size:,}", f"{time:.0f}", f"{memory:,.0f}", f"{time / found[0][0]:.1f}", f"{memory / found[0][1]:.1f}"]
        for size, (time, memory) in zip(args.rows, found, strict=True)
    ]
    print_table(["rows", "seconds", "peak MB", "time, times the first", "memory, times the first"], lines)
