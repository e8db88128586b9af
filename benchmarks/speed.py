"""Seconds for each command, and for prediction in Python, beside stock.py with the same encoder.

Morrow's export of the encoder and its compiled solver are ready; its embeddings are not cached unless a line says so.
Morrow's backtest and train compare every strategy, and the peer fits one.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import stock
from common import arguments, print_table

import morrow
from morrow.encoders.cache import exported
from morrow.settings import DEFAULT_ENCODER


def seconds(work, repeats=1):
    started = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - started) / repeats


def command(*words):
    return seconds(lambda: subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True))


def measure(rows, folder):
    data, ours, theirs = folder / "rows.jsonl", folder / "model", folder / "peer.pickle"
    rows.to_json(data, orient="records", lines=True)
    texts, us, peer = rows.text.tolist(), ["-m", "morrow"], stock.__file__
    for title, own, other in [
        ("train", ["train", data, "--out", ours], ["train", data, theirs]),
        ("backtest", ["backtest", data, "--out", folder / "report"], ["backtest", data]),
        ("predict a file", ["predict", ours, data], ["predict", theirs, data]),
        ("predict one text", ["predict", ours, "--text", texts[0]], ["text", theirs, texts[0]]),
    ]:
        shutil.rmtree(folder / "embeddings", ignore_errors=True)
        yield f"command: {title}", command(*us, *own), (peers := command(peer, *other))
        if title == "backtest":
            yield "command: backtest again, embeddings cached", command(*us, *own), peers
    model, fitted, encode = morrow.load(ours), pickle.loads(theirs.read_bytes()), stock.open_encoder().encode
    for title, some, repeats in [("all texts", texts, 1), ("one text", texts[:1], 50)]:
        works = [lambda some=some: model.predict(some), lambda some=some: stock.predict(fitted, some, encode(some))]
        yield f"Python: predict {title}", *(seconds(work, repeats) for work in works)


if __name__ == "__main__":
    parser = arguments(__doc__, ["msha-injuries"])
    parser.add_argument("--rows", type=int, nargs="+", default=[300, 2000], help="a sample of the last 12 months")
    args, lines = parser.parse_args(), []
    morrow.train(morrow.simulate(months=2, rows_per_month=20), task="label")
    encoders = exported(DEFAULT_ENCODER, 256).folder.parent
    for name in args.sets:
        rows = pd.read_json(args.data / f"{name}.jsonl.gz", lines=True, dtype=False)[["text", "label", "time"]]
        rows = rows[rows.time.str[:7].isin(sorted(set(rows.time.str[:7]))[-12:])]
        for size in args.rows:
            with tempfile.TemporaryDirectory() as folder:
                os.environ["MORROW_CACHE"] = folder
                (Path(folder) / "encoders").symlink_to(encoders)
                for title, own, other in measure(rows.sample(size, random_state=0), Path(folder)):
                    lines.append([name, f"{size:,}", title, f"{own:.3g}", f"{other:.3g}", f"{other / own:.1f}"])
    print_table(["set", "rows", "job", "Morrow", "peer", "ratio"], lines)
