"""Held-out errors, gathered in bounded memory and whatever the order of the rows."""

from dataclasses import dataclass, field

import numpy as np

from fastreg.selection.metrics import median

EXACT_ROWS = 250_000
SKETCH_BITS = 9
SKETCH_ERROR = 2.0 ** -(SKETCH_BITS + 1)
PLOTTED_ROWS = 2000
_DROPPED_BITS = 52 - SKETCH_BITS


@dataclass
class Errors:
    """Absolute errors: their sums, and enough of them for a median.

    If `sketched`, each is rounded to SKETCH_BITS binary places and equal ones are counted
    together. That moves the median by at most SKETCH_ERROR of itself, and leaves 512 counters
    for each power of two that the errors span.
    """

    sketched: bool
    count: int = 0
    total: float = 0.0
    squares: float = 0.0
    values: np.ndarray = field(default_factory=lambda: np.empty(0))
    repeats: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, residuals: np.ndarray, sketched: bool) -> "Errors":
        size = np.abs(residuals)
        return cls(sketched, len(size), size.sum(), np.square(size).sum(), size, np.ones(len(size)))

    def add(self, other: "Errors") -> None:
        self.count += other.count
        self.total += other.total
        self.squares += other.squares
        self.values = np.concatenate([self.values, other.values])
        self.repeats = np.concatenate([self.repeats, other.repeats])
        if self.sketched:
            self._round()

    def _round(self) -> None:
        # Non-negative floats sort as their bit patterns do, so leading bits make a log scale.
        bins = (self.values.view(np.int64) + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS
        lowest = bins.min()
        repeats = np.bincount(bins - lowest, self.repeats)
        filled = np.flatnonzero(repeats > 0)
        self.values = ((filled + lowest) << _DROPPED_BITS).view(np.float64)
        self.repeats = repeats[filled]

    def median(self) -> float:
        return median(self.values, self.repeats if self.sketched else None)


@dataclass
class Scatter:
    """Actual and predicted values of a uniform sample: the rows with the lowest random keys."""

    keys: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    actual: np.ndarray = field(default_factory=lambda: np.empty(0))
    predicted: np.ndarray = field(default_factory=lambda: np.empty(0))

    def add(self, other: "Scatter") -> None:
        new = other.keys < self.keys[-1] if len(self.keys) == PLOTTED_ROWS else slice(None)
        keys = np.concatenate([self.keys, other.keys[new]])
        keep = np.argsort(keys)[:PLOTTED_ROWS]
        self.keys = keys[keep]
        self.actual = np.concatenate([self.actual, other.actual[new]])[keep]
        self.predicted = np.concatenate([self.predicted, other.predicted[new]])[keep]
