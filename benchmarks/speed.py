"""Seconds and peak memory of each command, and seconds of its Python equivalent, beside stock.py with the same encoder.

The Python time leaves out imports on both sides. Morrow's export of the encoder and its compiled solver are ready. Its
cache holds the history's embeddings for `drift` and `adapt`, as after `train`, and nothing else.
"""

import os
import shutil
import tempfile
from pathlib import Path

import pandas as pd
from common import arguments, print_table, process, seconds
from stock import ENCODER

import morrow
from morrow.store import location

STOCK = Path(__file__).with_name("stock.py")
NEW_SHARE, LABELLED = 4, 50  # the new rows are a quarter as many as the history


def measure(rows, later, folder, commands):
    data, new, sheet, ours, theirs, out = (
        folder / name for name in ("rows.jsonl", "new.jsonl", "sheet.jsonl", "model", "peer", "out")
    )
    later = later.assign(label=later.label.where(later.label.isin(rows.label)))
    for path, own in [(data, rows), (new, later.drop(columns="label")), (sheet, later.dropna()[:LABELLED])]:
        own.to_json(path, orient="records", lines=True)
    text = rows.text.iloc[0]
    jobs = {  # the command, its Python call, and the peer
        "check": (["check", data], lambda: morrow.check(data), [data]),
        "backtest": (
            ["backtest", data, "--out", out / "report", "--encoder", ENCODER],
            lambda: morrow.backtest(data, out=out / "report", encoder=ENCODER),
            [data],
        ),
        "train": (
            ["train", data, "--out", ours, "--encoder", ENCODER],
            lambda: morrow.train(data, out=ours, encoder=ENCODER),
            [data, theirs],
        ),
        "predict": (["predict", ours, data], lambda: morrow.load(ours).predict(data), [theirs, data]),
        "text": (["predict", ours, "--text", text], lambda: morrow.load(ours).predict([text]), [theirs, text]),
        "evaluate": (
            ["evaluate", ours, data, "--all-periods"],
            lambda: morrow.evaluate(ours, data, all_periods=True),
            [theirs, data],
        ),
        "drift": (["drift", ours, new, "--history", data], lambda: morrow.drift(ours, new, data), [theirs, new, data]),
        "suggest": (
            ["suggest", ours, new, "--out", out / "sheet.csv"],
            lambda: morrow.suggest(ours, new),
            [theirs, new],
        ),
        "adapt": (
            ["adapt", ours, new, "--history", data, "--labels", sheet, "--out", out / "model"],
            lambda: morrow.adapt(ours, new, data, labels=sheet, out=out / "model"),
            [sheet, data, out / "peer"],
        ),
    }

    def reset(verb):
        shutil.rmtree(folder / "embeddings", ignore_errors=True)
        if verb in ("drift", "adapt"):
            shutil.copytree(folder / "after-train", folder / "embeddings")

    for verb, (command, python_call, files) in jobs.items():
        if commands and verb not in ("train", *commands):
            continue
        reset(verb)
        own, memory, _ = process("-m", "morrow", *command)
        reset(verb)
        inside = seconds(python_call)
        if verb == "train":
            shutil.copytree(folder / "embeddings", folder / "after-train")
        peer, peer_memory, peer_inside = process(STOCK, verb, *files)
        figures = [f"{own:.3g}", f"{peer / own:.1f}", f"{memory:,.0f}", f"{peer_memory:,.0f}"]
        yield [
            "predict --text" if verb == "text" else verb,
            *figures,
            f"{inside:.3g}",
            f"{float(peer_inside) / inside:.1f}",
        ]


if __name__ == "__main__":
    parser = arguments(__doc__, ["msha-injuries"])
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 1000], help="a sample of 12 months")
    parser.add_argument("--commands", nargs="+", help="time only these, and train")
    args, toy = parser.parse_args(), morrow.simulate(months=3, rows_per_month=40)
    model = morrow.train(toy * 5, task="label", encoder=ENCODER)  # this prepares the encoder and the solver
    (
        morrow.backtest(toy, task="label", encoder=ENCODER),
        morrow.adapt(model, toy[80:], toy[:80]),
        morrow.suggest(model, toy, 2),
    )
    encoders = location() / "encoders"
    print(f"morrow --help: {min(process('-m', 'morrow', '--help')[0] for _ in range(5)):.2f} s")
    for name in args.sets:
        rows = pd.read_json(args.data / f"{name}.jsonl.gz", lines=True, dtype=False)[["text", "label", "time"]]
        *months, last = sorted(set(rows.time.str[:7]))[-14:-1]
        for size in args.rows:
            history = rows[rows.time.str[:7].isin(months)].sample(size, random_state=0)
            with tempfile.TemporaryDirectory() as folder:
                os.environ["MORROW_CACHE"] = folder
                (Path(folder) / "encoders").symlink_to(encoders)
                lines = list(
                    measure(history, rows[rows.time.str[:7] == last][: size // NEW_SHARE], Path(folder), args.commands)
                )
            print_table(
                [f"{name}, {size:,} rows", "command, s", "ratio", "MB", "peer's MB", "Python, s", "ratio"], lines
            )
