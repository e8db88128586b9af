"""Makes newly labelled texts familiar, so that the novelty detector stops lowering the confidence in their like."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morrow.features.byte_grams import byte_grams, simplified
from morrow.learners.privacy import MIN_TEXTS
from morrow.model.learned import fingerprints
from morrow.model.novelty import NoveltyDetector, is_in


class FamiliarityUpdate:
    def __init__(self, detector: NoveltyDetector) -> None:
        self._detector, self._seen, self._counts = detector, set[bytes](), Counter[int]()
        self._grams, self._texts = list[int](), list[int]()  # in the order in which they became familiar
        self._sizes = [(0, 0)]  # the lengths of those two lists after each number of rows

    def learn(self, texts: Sequence[str]) -> None:
        for text, familiarity in zip(texts, self._detector.familiarity(texts), strict=True):
            if familiarity < 1:
                self._texts.append(int(fingerprints([text])[0]))
            if familiarity < 1 and (simple := simplified(text)) not in self._seen:
                self._seen.add(simple)
                ((hashes, _),) = byte_grams([simple])
                self._counts.update(unknown := hashes[~is_in(hashes, self._detector.grams)].tolist())
                self._grams += [each for each in unknown if self._counts[each] == MIN_TEXTS]
            self._sizes.append((len(self._grams), len(self._texts)))

    def detector(self, known: int = -1) -> NoveltyDetector:
        """Return the detector as it was after this number of rows, by default after all."""
        (grams, texts), old = self._sizes[known], self._detector
        new = np.sort(np.array(self._grams[:grams], old.grams.dtype))
        learned = np.union1d(old.learned, np.array(self._texts[:texts], old.learned.dtype))
        return replace(old, grams=np.insert(old.grams, old.grams.searchsorted(new), new), learned=learned)

    def familiarity(self, texts: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Return each text's familiarity after its number of `known` rows. It never falls, so most need no update."""
        found = self._detector.familiarity(texts)
        for size in np.unique(known[found < 1]).tolist():
            rows = (known == size) & (found < 1)
            found[rows] = self.detector(size).familiarity(texts[rows])
        return found
