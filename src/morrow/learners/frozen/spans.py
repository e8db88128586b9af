"""Trains the frozen learner's span model on one past, under any row weights."""

import copy
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from morrow.data.corpus import Corpus
from morrow.features.lexical import lexical_features
from morrow.features.ngrams import positions_in
from morrow.features.precomputed import Features
from morrow.features.words import Offsets
from morrow.learners.frozen.tagger import TaggerTraining, Words
from morrow.learners.privacy import MIN_TEXTS
from morrow.model.heads import LabelHead
from morrow.model.network import FrozenNetwork
from morrow.settings.groups import LearnerSettings
from morrow.tasks import Spans

BLOCK_CHARACTERS = 200_000  # the amount of text in one block, whose word vectors are loaded together
BLOCK_BYTES = 300e6  # the memory for the blocks that are kept between epochs, though two always are
BATCH_WORDS = 256
MAX_LEXICON = 10_000  # the most lexical features that get an embedding; the rarest are dropped
STEPS = 4000  # the number of steps to aim at, within the following limits on the epochs
MIN_EPOCHS, MAX_EPOCHS = 3, 12
MIN_STEPS = 200  # a tiny data set gets more epochs to reach this
BRANCH_SHARE, BRANCH_RATE = 0.15, 0.3  # a weighted run's steps and learning rate, relative to the first run's


def tags_of(task: Spans, offsets: Sequence[Offsets], rows: Corpus) -> np.ndarray:
    """Return each word's tag, or -1 if its row's spans were not annotated."""
    pairs = zip(offsets, rows.spans, strict=True)
    tags = (task.targets(own, spans) if spans is not None else [-1] * len(own) for own, spans in pairs)
    return np.array([tag for own in tags for tag in own], np.int64)


class SpanTrainer:
    """Trains on all its rows alike. Unequal weights continue from that with a short run, so strategies cost little."""

    def __init__(self, features: Features, rows: Corpus, settings: LearnerSettings) -> None:
        """Every row must be annotated for spans, and some row must have one, and some a word."""
        self._features, self._rows, self._task = features, rows, Spans(rows.slot_names)
        self._lexicon, self._sizes = _lexicon_and_sizes(features, rows)
        blocks = min(-(-sum(map(len, rows.texts)) // BLOCK_CHARACTERS), int(np.count_nonzero(self._sizes)))
        order = np.random.default_rng(settings.seed).permutation(np.flatnonzero(self._sizes))
        self._members = np.array_split(order, blocks)
        self._sample = self._words(0)
        self._block = lru_cache(max(2, int(BLOCK_BYTES / self._sample.vectors.nbytes)))(self._words)

        per_epoch = -(-int(self._sizes.sum()) // BATCH_WORDS)
        usual = int(np.clip(round(STEPS / per_epoch), MIN_EPOCHS, MAX_EPOCHS))
        epochs = settings.epochs or max(usual, -(-MIN_STEPS // per_epoch))
        self._steps = epochs * per_epoch
        self._pooled = TaggerTraining(self._lexicon, self._sample.vectors, self._task.crf, settings.seed)
        ones = np.ones(len(rows))
        batches = (batch for _ in range(epochs) for batch in self._batches(ones, self._pooled.random))
        self._pooled.run(batches, self._steps)

    def network(self, weights: np.ndarray) -> FrozenNetwork:
        """Return a network without labels. `weights` has a positive number for each row."""
        training = self._pooled
        if np.ptp(weights):
            training, steps = copy.deepcopy(training), int(BRANCH_SHARE * self._steps) + 1
            draws = weights * steps * BATCH_WORDS / (weights @ self._sizes)
            training.run(self._batches(draws, training.random), steps, BRANCH_RATE)
        tagger, word_head, crf = training.result(self._sample)
        head = LabelHead.empty(self._features.width)
        return FrozenNetwork(self._features.encoder, head, word_head, Spans(self._task.slots, crf), (tagger,))

    def _batches(self, draws: np.ndarray, random: np.random.Generator) -> Iterator[Words]:
        """Yield shuffled batches in which each row occurs `draws` times on average."""
        for number in random.permutation(len(self._members)).tolist():
            block, members = self._block(number) if number else self._sample, self._members[number]
            counts = (draws[members] + random.random(len(members))).astype(int)
            texts, starts = random.permutation(np.repeat(np.arange(len(members)), counts)), np.cumsum(block.sizes)
            cuts = np.flatnonzero(np.diff((np.cumsum(block.sizes[texts]) - 1) // BATCH_WORDS)) + 1
            starts -= block.sizes
            yield from (block.take(part, starts) for part in np.split(texts, cuts) if len(part))

    def _words(self, block: int) -> Words:
        rows = self._rows.take(members := self._members[block])
        _, vectors, offsets = self._features.encoding(rows)
        embedding_rows = positions_in(self._lexicon, lexical_features(rows.texts, offsets))
        return Words(np.concatenate(vectors), embedding_rows, tags_of(self._task, offsets, rows), self._sizes[members])


def _lexicon_and_sizes(features: Features, rows: Corpus, chunk: int = 4096) -> tuple[np.ndarray, np.ndarray]:
    """Return the lexical features that enough distinct texts have, and the number of words in each row."""
    is_first = np.zeros(len(rows), bool)
    is_first[np.unique(rows.text_groups, return_index=True)[1]] = True
    sizes, found = [], []
    for start in range(0, len(rows), chunk):
        texts = rows.texts[start : start + chunk]
        offsets = features.encoder.offsets(list(texts))
        sizes.append(np.array([len(own) for own in offsets], np.int64))
        owners = np.repeat(np.arange(start, start + len(texts)), sizes[-1])
        pairs = owners[:, None] << 32 | lexical_features(texts, offsets)
        found.append(np.unique(pairs[is_first[owners]]).astype(np.uint32))
    hashes, counts = np.unique(np.concatenate(found), return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:MAX_LEXICON]
    return np.sort(hashes[commonest[counts[commonest] >= MIN_TEXTS]]), np.concatenate(sizes)
