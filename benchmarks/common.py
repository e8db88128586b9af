"""What the benchmarks share: their arguments, stored results, and Markdown tables."""

import argparse
import gc
import hashlib
import json
import subprocess
import sys
import time
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

# A process's peak memory counts from its parent's, so a small one starts it.
STARTER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL)
print(status, time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def arguments(description, sets=()):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder of NAME.jsonl.gz files")
    parser.add_argument("--sets", nargs="+", default=list(sets))
    return parser


def code_version():
    """Return a hash of the Morrow that is imported, of the benchmark scripts, and of every installed version."""
    package = Path(find_spec("morrow").origin).parent
    files = [path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    content = [path.read_bytes() for path in sorted([*files, *Path(__file__).parent.glob("*.py")])]
    versions = sorted(f"{each.name} {each.version}" for each in distributions())
    return hashlib.sha256(repr([content, versions]).encode()).hexdigest()[:12]


RESULTS = Path(__file__).parent / "results" / code_version()
RESULTS.mkdir(parents=True, exist_ok=True)


def stored(name, work):
    """Return `work()`, which is stored so that a stopped run resumes. Any change to the code measures it again."""
    path = RESULTS / f"{name.replace('/', '--')}.json"
    if not path.exists():
        path.write_text(json.dumps(work()))
    return json.loads(path.read_text())


def print_table(headings, lines):
    for line in [headings, ["---"] * len(headings), *lines]:
        print("| " + " | ".join(map(str, line)) + " |")
    print()


def process(*words):
    """The seconds and the peak megabytes of a Python process, and the last line that it wrote to stderr."""
    done = subprocess.run([sys.executable, "-S", "-c", STARTER, *map(str, words)], capture_output=True, text=True)
    status, seconds, kibibytes = map(float, done.stdout.split())
    if status not in (0, 1) or "Traceback" in done.stderr:
        raise RuntimeError(done.stderr)
    return seconds, kibibytes * 1024 / 1e6, done.stderr.rstrip().rpartition("\n")[2]


def seconds(work, repeats=1, collect=True):
    if collect:  # or the garbage of earlier work may be collected during this. It also empties the processor's caches.
        gc.collect()
    started = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - started) / repeats
