"""Compare the throughput and latency of `morrow serve` with stock_server.py, then swap the model under load.

Both models are trained on the same rows with the same encoder, and the servers run one after the other. Each request
has one text, and no server sees a text twice. Memory is the resident set size of the idle server after load.
"""

import asyncio
import itertools
import pickle
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import load
import numpy as np
import pandas as pd
import psutil
import stock
from common import arguments, print_table

import morrow
from morrow.features.shortlist import MULTILINGUAL

CLIENTS = 32
WARM_UP = 4 * CLIENTS  # requests
SETTLE_SECONDS = 3  # for the server to free an old model


def distinct(texts):
    """Yield the texts in a random order. When they run out, repeat them with a number appended."""
    texts = pd.Series(texts).drop_duplicates().sample(frac=1, random_state=0).tolist()
    return itertools.chain(texts, (f"{text} {number}" for number in itertools.count() for text in texts))


@contextmanager
def running(*command):
    """Start a server with a free port as its last argument, and wait until it responds."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, *map(str, command), str(port)]) as process:
        try:
            while get(port, "/openapi.json") is None:
                if process.poll() is not None:
                    raise SystemExit(f"{command} did not start.")
                time.sleep(0.2)
            yield port, psutil.Process(process.pid)
        finally:
            process.terminate()


def get(port, path):
    try:
        return httpx.get(f"http://127.0.0.1:{port}{path}", timeout=120, trust_env=False).json()
    except httpx.ConnectError:
        return None


def rates(port, texts, duration):
    asyncio.run(load.send(port, itertools.islice(texts, WARM_UP), CLIENTS))
    for clients in (CLIENTS, 1):
        started = time.perf_counter()
        in_time = itertools.takewhile(lambda _, end=started + duration: time.perf_counter() < end, texts)
        seconds, failures = asyncio.run(load.send(port, in_time, clients))
        rate = len(seconds) / (time.perf_counter() - started)
        yield clients, (rate, *np.percentile(seconds, [50, 99]) * 1000, failures)


def long_run(port, process, texts, requests, folder, newer):
    """Save the new model halfway through the requests, and keep sending until the server has swapped it in."""

    def megabytes():
        time.sleep(SETTLE_SECONDS)
        return f"{process.memory_info().rss / 1e6:,.0f}"

    def swap():
        newer.save(folder)
        while (health := get(port, "/health"))["model"] != newer.id:
            if health["status"] != "ok":
                raise RuntimeError("The server rejected the new model.")
            time.sleep(0.5)

    async def second_half():
        swapping = asyncio.create_task(asyncio.to_thread(swap))
        more = itertools.takewhile(lambda _: not swapping.done(), texts)
        result = await load.send(port, itertools.chain(itertools.islice(texts, requests - half), more), CLIENTS)
        await swapping
        return result

    half, sizes = requests // 2, [megabytes()]
    seconds, failures = asyncio.run(load.send(port, itertools.islice(texts, half), CLIENTS))
    sizes.append(megabytes())
    later, more_failures = asyncio.run(second_half())
    seconds, failures = seconds + later, failures + more_failures
    return [f"{len(seconds) + failures:,}", failures, f"{max(seconds) * 1000:,.0f}", *sizes, megabytes()]


def measure(rows, args, folder):
    sample, ours, theirs = rows.sample(min(args.rows, len(rows)), random_state=0), folder / "model", folder / "peer"
    options = {"encoder": args.encoder, "learner": "frozen", "strategy": "pooled"}
    morrow.train(sample, out=ours, **options)
    newer = morrow.train(sample.iloc[10:], **options)
    vectors = stock.open_encoder().encode(sample.text.tolist())
    theirs.write_bytes(pickle.dumps(stock.fit(sample, vectors)))

    with running(Path(__file__).with_name("stock_server.py"), theirs, args.encoder) as (port, _):
        peer = dict(rates(port, distinct(rows.text), args.seconds))
    with running("-m", "morrow", "serve", ours, "--port") as (port, process):
        texts = distinct(rows.text)
        own = dict(rates(port, texts, args.seconds))
        swapped = long_run(port, process, texts, args.requests, ours, newer)
    lines = [
        [clients, side, f"{rate:,.0f}", f"{p50:.1f}", f"{p99:.1f}", failures, f"{rate / peer[clients][0]:.1f}"]
        for clients in own
        for side, (rate, p50, p99, failures) in [("Morrow", own[clients]), ("peer", peer[clients])]
    ]
    return lines, swapped


if __name__ == "__main__":
    parser = arguments(__doc__, ["home-assistant-de-dated"])
    parser.add_argument("--encoder", default=MULTILINGUAL.name)
    parser.add_argument("--rows", type=int, default=2000, help="training rows for both models")
    parser.add_argument("--seconds", type=float, default=20, help="duration of each measurement")
    parser.add_argument("--requests", type=int, default=50_000, help="requests in the run with a swap")
    args, speeds, swaps = parser.parse_args(), [], []
    stock.ENCODER = args.encoder
    for name in args.sets:
        rows = pd.read_json(args.data / f"{name}.jsonl.gz", lines=True, dtype=False)[["text", "label", "time"]]
        with tempfile.TemporaryDirectory() as folder:
            lines, swapped = measure(rows, args, Path(folder))
        speeds += [[name, *line] for line in lines]
        swaps.append([name, *swapped])
    print_table(["set", "clients", "server", "requests/s", "p50 ms", "p99 ms", "failures", "ratio"], speeds)
    print_table(["set", "requests", "failures", "slowest ms", "MB at start", "MB before swap", "MB at end"], swaps)
