"""Folds that follow from a row's number and a seed, so that no chunking can change them."""

from dataclasses import dataclass

import numpy as np


def scramble(numbers: np.ndarray, seed: int) -> np.ndarray:
    """Output number n of the SplitMix64 generator, for each n: random, yet needing no state."""
    z = (numbers.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15 + np.uint64(seed % 2**64)
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    return z ^ (z >> 31)


@dataclass(frozen=True)
class Folds:
    """`count` folds, or None for leave-one-out.

    Rows are summarised by slice. A slice is a fold, except that two folds are cut in two, so that
    a training set can itself be cross-validated, and that leave-one-out keeps five to choose alpha.
    """

    count: int | None = 5
    seed: int = 0

    def __post_init__(self) -> None:
        if self.count is not None and not 2 <= self.count <= 1000:
            raise ValueError(f"--cv takes from 2 to 1,000 folds, or 'loo', not {self.count}")

    @property
    def slices(self) -> int:
        return 4 if self.count == 2 else self.count or 5

    def slice_of(self, rows: np.ndarray) -> np.ndarray:
        """Return each row's slice. Rows go to the slices in turn, each turn from a random one."""
        run = rows // self.slices
        return (rows + (scramble(run, self.seed) >> 32).astype(np.int64)) % self.slices

    def fold_of(self, rows: np.ndarray) -> np.ndarray:
        return self.slice_of(rows) % self.count if self.count else np.zeros_like(rows)
