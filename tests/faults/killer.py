"""Kills `train` and `adapt` over an existing model at random moments, and prints which model each kill left."""

import json
import os
import random
import select
import signal
import sys
import time
from pathlib import Path

import morrow
from morrow.model import folder

PATIENCE = 5  # seconds for a child to reach its save

encoder, place, kills = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
rows = morrow.simulate(months=2, rows_per_month=30)
options = {"encoder": encoder, "task": "label", "strategy": "pooled"}
old = morrow.train(rows[:30], **options)
base = morrow.train(rows[:30], seed=1, **options)
works = [
    lambda: morrow.train(rows, out=place, **options),
    lambda: morrow.adapt(base, rows[30:], rows, method="refit", out=place),
]
names = {old.id: "old", **{work().id: "new" for work in works}}
saving, write, spent = os.pipe(), folder.write, []


def announced(*given):
    os.write(saving[1], b".")
    started = time.perf_counter()
    write(*given)
    spent.append(time.perf_counter() - started)


draw, left = random.Random(0), []
for kill in range(kills):
    folder.write = announced
    old.save(place)
    os.read(saving[0], 1)
    if not (child := os.fork()):
        try:
            works[kill % 2]()
        finally:
            os._exit(0)
    if kill % 5:  # most kills come while the model is being written
        select.select([saving[0]], [], [], PATIENCE)
    time.sleep(draw.uniform(0, 3 * spent[-1]))
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    saving = os.pipe()
    model = morrow.load(place)
    left.append(names[model.id] if model.predict("play jazz")["label"] else None)
print(json.dumps(left))
