"""Unsupervised alignment beside skada's, on the same 100,000 x 768 float32 rows: the best of three runs each."""

import time
import tracemalloc

import numpy as np
from common import print_table
from skada import SubspaceAlignmentAdapter

from morrow.alignment import SubspaceAlignment

ROWS, WIDTH, COMPONENTS = 100_000, 768, 100


def measure(work):
    times = []
    for _ in range(3):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return min(times), peak / 1e6


if __name__ == "__main__":
    rows = (
        np.random.default_rng(0).standard_normal((ROWS, WIDTH), np.float32) / np.arange(1, WIDTH + 1, dtype="f") ** 0.5
    )
    steps = np.arange(ROWS) * 2 // ROWS
    results = {
        "skada": measure(lambda: SubspaceAlignmentAdapter(COMPONENTS).fit_transform(rows, sample_domain=1 - 3 * steps)),
        "Morrow": measure(lambda: SubspaceAlignment(COMPONENTS).fit_transform(rows, steps=steps)),
    }
    print_table(
        ["", "seconds", "extra MB"], [[name, f"{each[0]:.2f}", f"{each[1]:.0f}"] for name, each in results.items()]
    )
