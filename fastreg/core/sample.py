"""`Sample`: what solvers and cross-validation ask of some rows, held whole or summarised."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, Self, TypeVar

import numpy as np

if TYPE_CHECKING:
    from fastreg.core.moments import Moments
    from fastreg.core.rows import Rows

Index = slice | np.ndarray | list[int]  # of rows or columns: positions, or a mask
ALL = slice(None)

_TARGETS_AT_ONCE = 48


class Sample(Protocol):
    """Weighted rows of [X, Y], with d features. `Rows` and `Moments` implement this."""

    @property
    def n(self) -> int: ...

    @property
    def d(self) -> int: ...

    @property
    def n_targets(self) -> int: ...

    @property
    def weight(self) -> float:
        """The sum of the rows' weights."""

    @property
    def rows(self) -> "Rows | None":
        """The rows themselves, if they can be read again."""

    def moments(self) -> "Moments":
        """The centred cross-products, whether or not the fit has an intercept: see `about`."""

    def stable_moments(self) -> "Moments":
        """Moments with a root. Raises `IllConditioned` if no accurate one can be had."""

    def feature_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """The weighted mean and variance of each column of X."""

    def target_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """The same of Y."""

    def mean_squared_error(
        self, coef: np.ndarray, intercept: float | np.ndarray, target: int = 0
    ) -> np.ndarray:
        """The weighted mean of (y - X coef - intercept)^2, for `coef` of shape (..., d)."""

    def select(self, features: Index = ..., targets: Index = ...) -> Self:
        """The same rows, with only these columns."""

    def scaled(self, factors: np.ndarray) -> Self:
        """The same rows, with each feature multiplied by its factor."""

    def __add__(self, other: Self) -> Self:
        """The rows of both."""


S = TypeVar("S", bound=Sample)


def merge(samples: Sequence[S]) -> S:
    """The rows of all. Merging by halves copies each row few times, and rounds little."""
    half = len(samples) // 2
    return merge(samples[:half]) + merge(samples[half:]) if half else samples[0]


def target_groups(sample: Sample) -> list[slice]:
    """Cut the targets into groups whose moments are not much larger than those of X alone.

    Moments hold the products of the targets with each other, which no fit needs.
    """
    count, size = sample.n_targets, max(_TARGETS_AT_ONCE, sample.d)
    if count <= size or sample.rows is None:
        return [ALL]
    return [slice(first, first + size) for first in range(0, count, size)]
