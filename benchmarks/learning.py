"""Times a server that learns: an update against `train`, the delay until feedback shows, throughput, and a swap.

The model is trained on all but the set's last rows, which are the feedback. Their embeddings are not in the cache.
"""

import asyncio
import itertools
import os
import shutil
import tempfile
import threading
import time
from pathlib import Path

import httpx
import load
import numpy as np
import pandas as pd
from common import arguments, print_table, seconds
from journal import CLIENTS, serving

import morrow
from morrow.features.precomputed import Features
from morrow.learners.online import OnlineModel
from morrow.learners.online.model import REFERENCE_ROWS

LABELS, ROUNDS, SECONDS, LABELS_PER_SECOND = 100, 2, 8, 10
MANY, PART = 100_000, 10_240


def unseen(texts):
    """Yield texts that no cache has."""
    return (f"{text} {time.time_ns()}" for text in itertools.cycle(texts))


def update_seconds(model, history, rows):
    reference = history.latest(REFERENCE_ROWS)
    online = OnlineModel(model.predictor, reference, Features(model.predictor.network.encoder, [reference]))
    new = morrow.read(
        [{"text": text, "label": label} for text, label in zip(unseen(rows.texts), rows.labels, strict=False)]
    )

    def update():
        online.update(new, Features(model.predictor.network.encoder, [new]))
        online.predictor()

    return seconds(update)


def growth(model, history):
    """Yield the seconds for each 100 labels and the process's memory, as the latest rows are sent repeatedly."""
    reference, encoder = history.latest(REFERENCE_ROWS), model.predictor.network.encoder
    online, done = OnlineModel(model.predictor, reference, Features(encoder, [reference])), 0
    rows = history.latest(PART)
    features = Features(encoder, [rows])
    while done < MANY:
        taken, done = seconds(lambda: online.update(rows, features)), done + len(rows)
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        yield [f"{done:,}", f"{taken * LABELS / len(rows):.3f}", f"{resident / 1e6:,.0f}"]


def under_load(port, texts, meanwhile):
    """Return the requests per second, the slowest request's seconds, and what `meanwhile(stop)` yielded."""
    stop, found = threading.Event(), []
    thread = threading.Thread(target=lambda: found.extend(meanwhile(stop)))
    thread.start()
    started = time.perf_counter()
    in_time = itertools.takewhile(lambda _: time.perf_counter() < started + SECONDS, unseen(texts))
    taken, failures = asyncio.run(load.send(port, in_time, CLIENTS))
    rate = len(taken) / (time.perf_counter() - started)
    stop.set()
    thread.join()
    assert not failures
    return rate, max(taken), found


def server_lines(folder, data, rows):
    short = [" ".join(text.split()[:8]) for text in rows.texts]  # as in the other benchmarks of serving
    flags = ["--journal", folder / "journal.db", "--history", data]
    with serving(folder / "model", *flags) as (_, port), httpx.Client(trust_env=False, timeout=60) as client:
        url, labelled = f"http://127.0.0.1:{port}", zip(unseen(rows.texts), itertools.cycle(rows.labels), strict=False)

        def learned():
            (line,) = (
                each for each in client.get(f"{url}/metrics").text.splitlines() if each.startswith("morrow_online_rows")
            )
            return float(line.split()[1])

        def feedback(stop):
            """Send labels at a steady rate, and yield how long each second's worth took to show."""
            sent, pending = learned(), []
            while not stop.is_set():
                items = [
                    {"text": text, "label": label} for text, label in itertools.islice(labelled, LABELS_PER_SECOND)
                ]
                client.post(f"{url}/feedback", json=items).raise_for_status()
                sent, posted = sent + len(items), time.perf_counter()
                pending.append((sent, posted))
                while time.perf_counter() < posted + 1 or (stop.is_set() and pending):
                    time.sleep(0.1)
                    shown = learned()
                    yield from (time.perf_counter() - at for count, at in pending if count <= shown)
                    pending = [each for each in pending if each[0] > shown]

        def swap(_):
            (folder / "model").unlink()
            (folder / "model").symlink_to(folder / "second")
            return ()

        under_load(port, short, lambda _: ())
        runs = [[under_load(port, short, each) for each in (lambda _: (), feedback)] for _ in range(ROUNDS)]
        idle, busy = (np.mean([run[side][0] for run in runs]) for side in range(2))
        yield ["requests/s without feedback", f"{idle:,.0f}"]
        yield [f"with {LABELS_PER_SECOND} labels/s", f"{busy:,.0f} ({busy / idle:.0%})"]
        yield ["longest wait until a label is served, s", f"{max(each for run in runs for each in run[1][2]):.1f}"]
        yield ["slowest request without a swap, s", f"{max(run[0][1] for run in runs):.2f}"]
        yield ["slowest request with a swap, s", f"{under_load(port, short, swap)[1]:.2f}"]
        assert client.get(f"{url}/health").json()["model"].startswith(morrow.load(folder / "second").id)


if __name__ == "__main__":
    parser = arguments(__doc__, ["thunderbird-support"])
    parser.add_argument("--until", help="the last period to use")
    args = parser.parse_args()
    for name in args.sets:
        path, folder = args.data / f"{name}.jsonl.gz", Path(tempfile.mkdtemp())
        rows = morrow.read(path, task="label")
        rows = rows.take(rows.periods <= rows.calendar.find(args.until, "--until")) if args.until else rows
        history, latest = rows.take(slice(-LABELS)), rows.take(slice(-LABELS, None))
        data = folder / "history.parquet"
        pd.DataFrame({"text": history.texts, "label": history.labels, "time": history.times}).to_parquet(data)
        morrow.train(history, strategy="pooled", out=folder / "second")  # which also fills the cache of embeddings
        training = seconds(lambda history=history, folder=folder: morrow.train(history, out=folder / "first"))
        (folder / "model").symlink_to(folder / "first")
        model = morrow.load(folder / "first")
        update = update_seconds(model, history, latest)
        lines = [[f"train on {len(history):,} rows, embeddings cached, s", f"{training:.1f}"]]
        lines.append([f"update with {LABELS} labels, s", f"{update:.2f} ({training / update:.0f} times as fast)"])
        print_table(["measure", name], [*lines, *server_lines(folder, data, latest)])
        print_table(["labels", f"seconds for {LABELS}", "memory, MB"], list(growth(model, history)))
        shutil.rmtree(folder)
