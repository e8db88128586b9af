"""Static vectors: their sums, their words, and their distillation from an encoder."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from morrow.features import distil, ngrams
from morrow.features.prepared import pretrained_encoder, static_encoder
from morrow.features.source import locate
from morrow.features.static import STATIC_TOKENIZER, StaticVectors, Table, unit_rows
from morrow.features.words import tokenize_words
from morrow.settings import Settings

TEXTS = ["play some jazz", "", "​", "Wake me at 6, please", "播放周杰伦", "play " * 300]
VECTORS = np.random.default_rng(0).normal(0, [1, 2, 0.1, 5], (3000, 4))
WEIGHTS = np.random.default_rng(1).uniform(0.5, 2, len(VECTORS))


def test_four_bits_keep_the_vectors():
    restored = Table.of(VECTORS, WEIGHTS).sums([[token] for token in range(len(VECTORS))]) / WEIGHTS[:, None]
    assert (np.square(restored - VECTORS).mean(axis=0) < 0.015 * VECTORS.var(axis=0)).all()


@pytest.mark.parametrize("many", [0, 1000])
@given(st.lists(st.lists(st.integers(0, 20), max_size=6), min_size=1, max_size=5))
def test_a_sequence_gets_the_sum_of_its_tokens(many, sequences):
    table = Table.of(VECTORS, WEIGHTS)
    alone = table.sums([[token] for token in range(21)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ngrams, "MANY", many)
        np.testing.assert_allclose(table.sums(sequences), [alone[each].sum(axis=0) for each in sequences], atol=1e-4)


@pytest.mark.parametrize("words", [False, True])
def test_a_text_is_encoded_alike_in_any_batch(words, encoder):
    static = static_encoder(Settings(encoder=encoder), words)
    together, alone = static.encode(TEXTS, [0] * len(TEXTS)), [static.encode([text], [0]) for text in TEXTS]
    np.testing.assert_allclose(together.vectors, [each.vectors[0] for each in alone], atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(together.vectors, axis=1), [1, 0, 0, 1, 1, 1], atol=1e-5)
    if words:
        np.testing.assert_allclose(np.vstack(together.words), np.vstack([each.words[0] for each in alone]), atol=1e-6)
        assert together.offsets == [each.offsets for each in tokenize_words(static.session.tokenizer, TEXTS, 32)]
        assert [*map(len, together.words)] == [3, 0, 0, 6, 5, 300]


@pytest.mark.parametrize("encoded", [1000, 100])
def test_tokens_are_as_similar_as_the_encoder_finds_them(encoded, encoder, tmp_path, monkeypatch):
    """That holds too for the tokens beyond those that were encoded, whose vectors are regressed."""
    monkeypatch.setattr(distil, "MAX_OPERATIONS", 0)
    monkeypatch.setattr(distil, "MIN_TOKENS", encoded)
    session = pretrained_encoder(Settings(encoder=encoder)).session
    distil.write_table(locate(encoder), session, tmp_path)
    (tmp_path / STATIC_TOKENIZER).write_bytes(session.read("tokenizer.json"))
    tokens = range(100, session.tokenizer.get_vocab_size())
    ours = StaticVectors(tmp_path).table.sums([[token] for token in tokens])
    theirs = session.embed_ids([[0, token, 2] for token in tokens])
    similarities = [(unit := unit_rows(each - each.mean(axis=0))) @ unit.T for each in (ours, theirs)]
    assert np.corrcoef(*(each[np.triu_indices(len(tokens), 1)] for each in similarities))[0, 1] > 0.9


def test_a_large_vocabulary_gets_narrower_vectors(encoder, tmp_path, monkeypatch):
    session = pretrained_encoder(Settings(encoder=encoder)).session
    monkeypatch.setattr(distil, "MAX_BYTES", 5 * session.tokenizer.get_vocab_size())
    distil.write_table(locate(encoder), session, tmp_path)
    assert StaticVectors(tmp_path, {name: {"bytes": 0} for name in StaticVectors.names}).table.codes.shape[1] == 5
