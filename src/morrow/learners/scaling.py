"""Standardises an encoder's vectors."""

from typing import NamedTuple

import numpy as np


class Scaler(NamedTuple):
    """Centres an encoder's vectors, and scales them to a root mean square norm."""

    centre: np.ndarray
    scale: np.float32

    @classmethod
    def of(cls, vectors: np.ndarray, norm: float) -> Scaler:
        centre = vectors.mean(axis=0)
        return cls(centre, np.float32(norm / max(np.sqrt(np.square(vectors - centre).sum(axis=1).mean()), 1e-3)))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.centre) * self.scale
