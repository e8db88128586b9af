"""The encoders that Morrow chooses among, by the language of the texts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

SAMPLE_TEXTS, SAMPLE_CHARACTERS = 400, 300  # how much text the language is judged from
# The share of that text that must be detected as English, for an English encoder and for no multilingual rival to it.
# Up to a fifth of English data is detected as something else if its texts are short.
MOSTLY_ENGLISH, ALL_ENGLISH = 0.7, 0.9


class Candidate(NamedTuple):
    name: str
    parameters: float  # without the embeddings, so that a token costs twice as many operations


MULTILINGUAL = Candidate("ibm-granite/granite-embedding-107m-multilingual", 10.6e6)
ENGLISH = Candidate("sentence-transformers/all-MiniLM-L6-v2", 10.6e6)
LARGE_ENGLISH = Candidate("sentence-transformers/all-mpnet-base-v2", 85e6)


def shortlist(texts: Sequence[str] | np.ndarray) -> list[Candidate]:
    """Return the default for these texts, and then its rivals, from the quickest."""
    if (share := english_share(texts)) < MOSTLY_ENGLISH:
        return [MULTILINGUAL]
    return [ENGLISH, *[MULTILINGUAL] * (share < ALL_ENGLISH), LARGE_ENGLISH]


def english_share(texts: Sequence[str] | np.ndarray) -> float:
    """Return the share of a sample's characters that are in English texts."""
    import chardet

    sample = [text[:SAMPLE_CHARACTERS] for text in texts[:: 1 + len(texts) // SAMPLE_TEXTS]]
    english = sum(len(text) for text in sample if chardet.detect(text.encode())["language"] == "en")
    return english / max(sum(map(len, sample)), 1)
