"""Kill a server with a journal under load and count the lost labels, then compare its throughput with and without one.

Each kill is a SIGKILL at a random moment while clients predict, label and correct. A label counts as lost if the server
acknowledged it and the journal has neither it nor a later one. The throughput runs alternate, to even out other load.
"""

import argparse
import asyncio
import itertools
import random
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import load
import numpy as np
from common import print_table

import morrow

CLIENTS, LABELLERS = 32, 8
ROUNDS = 3  # of each throughput measurement
LONGEST_RUN = 0.5  # seconds between the first acknowledged label and the kill


@contextmanager
def serving(model, *flags):
    command = [sys.executable, "-m", "morrow", "serve", model, "--port", "0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (line := process.stderr.readline()).startswith("Serving"):
                if not line:
                    raise SystemExit(said)
                said += line
            yield process, int(line.rpartition(":")[2])
        finally:
            process.terminate()


def label_until_killed(port, acknowledged, started):
    """Label each answer with `version 0` and then correct it, noting the last version that was acknowledged."""
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, verify=False, timeout=60)
    with client, suppress(httpx.TransportError):
        while True:
            answers = client.post("/predict", json={"texts": ["play some jazz"] * 4}).raise_for_status().json()
            row_id = answers["predictions"][0]["id"]
            for version in range(2):
                client.post("/feedback", json={"id": row_id, "label": f"version {version}"}).raise_for_status()
                acknowledged[row_id] = f"version {version}"
                started.set()


def kills(model, journal, number, flags):
    acknowledged, draw = {}, random.Random(0)
    for _ in range(number):
        with ThreadPoolExecutor(LABELLERS) as pool, serving(model, "--journal", journal, *flags) as (process, port):
            started = threading.Event()
            clients = [pool.submit(label_until_killed, port, acknowledged, started) for _ in range(LABELLERS)]
            if not started.wait(60):
                raise SystemExit("No label was acknowledged.")
            time.sleep(draw.uniform(0, LONGEST_RUN))
            process.kill()
            for client in clients:
                client.result()
    rows = morrow.read(journal)
    found = dict(zip(rows.ids, rows.labels, strict=True))
    lost = sum((found.get(row_id) or "") < label for row_id, label in acknowledged.items())
    with closing(sqlite3.connect(journal)) as database:
        (integrity,) = database.execute("PRAGMA integrity_check").fetchone()
    return [number, f"{len(acknowledged):,}", lost, integrity]


def throughput(model, flags, duration):
    texts = (f"play some jazz in room {number}" for number in itertools.count())
    with serving(model, *flags) as (_, port):
        asyncio.run(load.send(port, itertools.islice(texts, 4 * CLIENTS), CLIENTS))
        started = time.perf_counter()
        in_time = itertools.takewhile(lambda _: time.perf_counter() < started + duration, texts)
        seconds, failures = asyncio.run(load.send(port, in_time, CLIENTS))
        return len(seconds) / (time.perf_counter() - started), *np.percentile(seconds, [50, 99]) * 1000, failures


def comparison(model, journal, duration):
    sides = {"off": [], "on": ["--journal", journal]}
    runs = np.array([[throughput(model, flags, duration) for flags in sides.values()] for _ in range(ROUNDS)])
    medians, failures = np.median(runs, axis=0), runs[:, :, -1].sum(axis=0)
    for side, (rate, p50, p99, _), failed in zip(sides, medians, failures, strict=True):
        yield [side, f"{rate:,.0f}", f"{p50:.1f}", f"{p99:.1f}", int(failed), f"{rate / medians[0, 0]:.2f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a model's folder")
    parser.add_argument("--kills", type=int, default=50, help="0 skips the kills")
    parser.add_argument("--seconds", type=float, default=10, help="duration of each throughput run; 0 skips them")
    parser.add_argument("--history", help="the model's training rows, so that the killed server also learns")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.kills:
            line = kills(
                args.model, Path(folder) / "kills.db", args.kills, ["--history", args.history] * bool(args.history)
            )
            print_table(["kills", "rows with an acknowledged label", "lost", "integrity check"], [line])
        if args.seconds:
            lines = comparison(args.model, Path(folder) / "load.db", args.seconds)
            print_table(["journal", "requests/s", "p50 ms", "p99 ms", "failures", "ratio"], list(lines))
