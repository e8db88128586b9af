"""What the benchmarks share: their arguments, stored results, and Markdown tables."""

import argparse
import json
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
