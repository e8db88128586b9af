"""Which rows `suggest` picks."""

import journals
import numpy as np
import pandas as pd
import pytest

import morrow
from morrow.adaptation.suggestions import _cosines, _covering, _uncertainty
from morrow.model.scores import Scores
from morrow.tasks import SingleLabel


@pytest.mark.parametrize("seed", range(5))
def test_the_lazy_search_picks_what_a_full_greedy_search_does(seed):
    random = np.random.default_rng(seed)
    similarity, weights = _cosines(random.normal(size=(60, 8))), random.random(60)
    covered, picked = np.zeros(60), []
    for _ in range(20):
        picked.append(int((np.maximum(similarity, covered) @ weights).argmax()))
        covered = np.maximum(covered, similarity[picked[-1]])
    assert _covering(similarity, weights, 20) == picked


def test_doubt_about_a_rare_label_comes_before_doubt_between_common_ones():
    logits = np.array([*[[9.0, 0, 0], [0, 9, 0]] * 20, [5, 5, 0], [5, 0, 4]])
    scores = Scores(SingleLabel(["a", "b", "rare"]), logits, [], np.full(42, np.inf))
    assert np.argsort(-_uncertainty(scores, np.ones(42)))[:2].tolist() == [41, 40]


def test_a_shorter_sheet_is_the_top_of_a_longer_one(saved, traffic):
    short, long = (morrow.suggest(saved, traffic[600:], size).text.tolist() for size in (10, 30))
    assert short == long[:10]


def test_a_journals_texts_are_known_only_if_they_got_feedback(saved, tmp_path):
    (folder := tmp_path / "data").mkdir()
    served = [{"text": text, "time": "2024-01-15"} for text in ("quokka", "zebra", "wombat")]
    journal = journals.write(folder / "served.db", [{**served[0], "label": "PlayMusic"}, *served[1:]])
    pd.DataFrame([{**served[1], "label": "PlayMusic"}]).to_csv(folder / "old.csv", index=False)
    assert set(morrow.suggest(saved, journal, 5).text) == {"zebra", "wombat"}
    assert set(morrow.suggest(saved, served, 5, history=journal).text) == {"zebra", "wombat"}
    assert set(morrow.suggest(saved, served, 5, history=folder).text) == {"wombat"}
