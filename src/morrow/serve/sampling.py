"""Decides whether feedback is a fair sample of the traffic, or mostly corrections and hand-picked examples.

An update that took corrections for a fair sample would conclude that the model is always wrong.
"""

from collections import deque
from pathlib import Path

import numpy as np

from morrow.data.journal.rows import labelled_share
from morrow.model.manifest import Manifest

RECENT_LABELS = 200  # the number of latest labels that decide
USUAL_ERROR = 0.3  # for a model that was not tested forward in time
TOLERANCE, MAX_NOISE = 0.1, 0.75  # how far above the usual error a fair sample of n may be: the first + the second / √n
MIN_COVERAGE = 0.7  # if this share of the served answers gets a label, the labels are a fair sample whatever they say


class SampleCheck:
    def __init__(self, manifest: Manifest, journal: Path) -> None:
        sizes, errors = ([each[key] for each in manifest.get("record", ())] for key in ("rows", "error"))
        self._usual_error = float(np.average(errors, weights=sizes)) if errors else USUAL_ERROR
        self._journal, self._numbers, self._wrong = (
            journal,
            deque[int]([], RECENT_LABELS),
            deque[bool]([], RECENT_LABELS),
        )
        self.is_fair = True

    def add(self, numbers: np.ndarray, wrong: np.ndarray) -> None:
        """Take in some labelled rows' numbers in the journal, and whether the trained model gets each one wrong."""
        self._numbers.extend(numbers.tolist())
        self._wrong.extend(wrong.tolist())
        limit = self._usual_error + TOLERANCE + MAX_NOISE / len(self._wrong) ** 0.5
        # The latest answers may still get their labels, so coverage is measured on the older half.
        first, last = np.quantile(self._numbers, [0.1, 0.5], method="lower").tolist()
        self.is_fair = (
            np.mean(self._wrong).item() <= limit or labelled_share(self._journal, first, last) >= MIN_COVERAGE
        )
