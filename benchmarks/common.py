"""What the benchmarks share: their arguments, stored results, and Markdown tables."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RESULTS = Path(__file__).parent / "results"


def arguments(description, sets=()):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder of NAME.jsonl.gz files")
    parser.add_argument("--sets", nargs="+", default=list(sets))
    return parser


def stored(name, work):
    """`work()`, kept under `name` so that a stopped run resumes. Delete the results folder to measure again."""
    path = RESULTS / f"{name.replace('/', '--')}.json"
    if not path.exists():
        result = work()
        RESULTS.mkdir(exist_ok=True)
        path.write_text(json.dumps(result))
    return json.loads(path.read_text())


def print_table(headings, lines):
    for line in [headings, ["---"] * len(headings), *lines]:
        print("| " + " | ".join(map(str, line)) + " |")
    print()


def process(*words):
    """The seconds and the peak megabytes of a Python process, and the last line that it wrote to stderr."""
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        child = subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        errors.seek(0)
        said = errors.read().decode()
    if os.waitstatus_to_exitcode(status) > 1 or "Traceback" in said:
        raise RuntimeError(said)
    return seconds, usage.ru_maxrss * 1024 / 1e6, said.rstrip().rpartition("\n")[2]


def seconds(work, repeats=1):
    started = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - started) / repeats
