"""Decoding with bonuses for whole spans equals a sum and a search over every path."""

from collections import defaultdict
from itertools import combinations_with_replacement, pairwise, product

import numpy as np
import pytest
from scipy.special import log_softmax

from morrow.data.spans import chunks
from morrow.tasks import Spans
from morrow.tasks.crf import CrfParameters, find_spans

TASK = Spans(["0", "1"])


def every_path(crf, emissions, bonuses):
    """Return the spans of each legal path, and its log-probability."""
    spans, scores = [], []
    for path in product(range(5), repeat=len(emissions)):
        score = crf.start[path[0]] + crf.end[path[-1]] + sum(crf.transitions[move] for move in pairwise(path))
        if np.isfinite(score):
            spans.append([(first, last, int(slot)) for first, last, slot in chunks([TASK.tags[tag] for tag in path])])
            scores.append(score + emissions[range(len(path)), path].sum() + sum(bonuses[span] for span in spans[-1]))
    return spans, log_softmax(np.array(scores, float))


@pytest.mark.parametrize("seed", range(30))
def test_spans_confidences_and_log_odds_equal_brute_force(seed):
    random, words = np.random.default_rng(seed), 1 + seed % 5
    crf = CrfParameters(*(each + random.normal(size=each.shape).astype(np.float32) for each in TASK.crf))
    emissions = 2 * random.normal(size=(3, words, 5)).astype(np.float32)
    positions = product(range(3), combinations_with_replacement(range(words), 2), range(2))
    bonuses = {(text, *ends, slot): random.uniform(0.1, 7) for text, ends, slot in positions if random.random() < 0.3}
    expected, log_odds = [], []
    for text, own in enumerate(emissions):
        own_bonuses = defaultdict(float, {key[1:]: bonus for key, bonus in bonuses.items() if key[0] == text})
        spans, logs = every_path(crf, own, own_bonuses)
        for span in spans[logs.argmax()]:
            probability = sum(np.exp(log) for others, log in zip(spans, logs, strict=True) if span in others)
            expected.append((text, *span, pytest.approx(probability, abs=1e-5)))
        log_odds.append(logs.max() - np.log1p(-np.exp(logs.max())))
    found, margins = find_spans(emissions, crf, bonuses)
    assert found == expected
    assert margins == pytest.approx(log_odds, abs=1e-2)
