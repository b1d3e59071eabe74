"""`Moments`: all that least squares, ridge and the lasso need to know about a set of rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastreg.core import checks
from fastreg.core.layout import Matrix, read_only
from fastreg.core.limits import MAX_CONDITION, SAFE_CONDITION, check_summary_fits
from fastreg.core.predict import predict
from fastreg.core.products import guess_means, shifted_products
from fastreg.core.triangular import (
    centred_root,
    scaled_cholesky,
    singular_root,
    updated,
)
from fastreg.kernels.gram import centre, merge

_MAX_CANCELLATION = 16.0  # beyond this the guessed shift has cost a digit: use the measured mean


class IllConditioned(ValueError):
    """Moments with no root cannot give an accurate answer."""


@dataclass(frozen=True, eq=False)
class Moments:
    """The weight, means and centred cross-products of the columns of [X, Y].

    `a + b` describes the rows of both. Forming `cross` squares the condition number; where the rows
    cannot be read again to repair that, ask for `stable` moments, which also carry a `root`.
    """

    n: int  # rows that have weight
    d: int  # columns of X; the targets follow them
    weight: float
    mean: np.ndarray
    mean_low: np.ndarray  # what rounding took from `mean`: merging large offsets needs it
    cross: np.ndarray  # the sum over rows of s (z - mean)(z - mean)'
    root: np.ndarray | None = None  # root'root = cross, as accurate as a QR factor of the rows

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any = None, *, stable: bool = False) -> "Moments":
        """Summarise rows in one pass; `stable` takes a second if they are ill-conditioned."""
        matrix = checks.as_matrix(X)
        n = matrix.shape[0]
        Y = checks.as_targets(y, matrix.shape).reshape(n, -1)
        weights = checks.as_weights(weights, n, allow_all_zero=True)
        moments = cls.of_checked(matrix, Y, weights, checks.column_names(X))
        return moments.with_root(matrix, Y, weights) if stable else moments

    @classmethod
    def of_checked(
        cls,
        X: Matrix,
        Y: np.ndarray,
        weights: np.ndarray | None,
        names: Sequence[Any] | None = None,
    ) -> "Moments":
        """`of`, for arrays that have passed the input checks. Y is 2-D."""
        n, d = X.shape
        m = d + Y.shape[1]
        check_summary_fits(m)
        if weights is not None:
            n = int(np.count_nonzero(weights))
        if not n:
            checks.check_finite(X, "X", names)
            checks.check_finite(Y, "y")
            return cls.empty(d, m - d)
        shift, low, cross = guess_means(X, Y, weights), np.empty(m), np.empty((m, m))
        for _ in range(2):
            products, mean = shifted_products(X, Y, weights, shift), shift.copy()
            cancellation = centre(products, mean, low, cross)
            if math.isnan(cancellation):
                checks.refuse_values(X, Y, names)
            if cancellation <= _MAX_CANCELLATION:
                break
            # Only columns that cancelled move: the mostly empty ones of a sparse X never do.
            shift = np.where(products.diagonal()[:m] > 4 * cross.diagonal(), mean, shift)
        return cls(n, d, float(products[m, m]), mean, low, cross)

    @classmethod
    def empty(cls, d: int, targets: int) -> "Moments":
        """The moments of no rows."""
        m = d + targets
        return cls(0, d, 0.0, np.zeros(m), np.zeros(m), np.zeros((m, m)), np.empty((0, m)))

    def with_root(self, X: Matrix, Y: np.ndarray, weights: np.ndarray | None) -> "Moments":
        """These moments made stable, given the rows that they summarise."""
        if self.root is not None:
            return self
        if self.n <= self.d:  # QR of so few rows costs less than any factor of `cross`
            return replace(self, root=centred_root(X, Y, weights, self.mean))
        root, condition = self.cholesky_root()
        if condition > SAFE_CONDITION:
            found = singular_root(self.cross, self.n)
            exact = found and all(self._vanishes(null, X, Y, weights) for null in found[1])
            root = found[0] if found and exact else centred_root(X, Y, weights, self.mean)
        return replace(self, root=root)

    def _vanishes(
        self, null: np.ndarray, X: Matrix, Y: np.ndarray, weights: np.ndarray | None
    ) -> bool:
        values = predict(X, null[: self.d], -(self.mean * null).sum())
        values += predict(Y, null[self.d :], 0.0)
        np.square(values, out=values)
        return bool((values if weights is None else values * weights).sum() < 1)

    def cholesky_root(self) -> tuple[np.ndarray, float]:
        """A root from `cross` alone, and the factor by which that magnifies rounding errors."""
        lower, _, condition = scaled_cholesky(self.cross, len(self.mean))
        return lower.T * np.sqrt(self.cross.diagonal()), condition

    def stable_root(self) -> np.ndarray:
        """`root`, or if there is none, one from `cross` provided that it is accurate."""
        root, condition = (self.root, 1.0) if self.root is not None else self.cholesky_root()
        if condition > MAX_CONDITION:
            raise IllConditioned(
                "the columns are too nearly dependent to work from cross-products alone: "
                "build the moments with stable=True"
            )
        return root

    def __add__(self, other: "Moments") -> "Moments":
        if (self.d, len(self.mean)) != (other.d, len(other.mean)):
            raise ValueError(
                f"cannot merge moments of {self.d} features and {len(self.mean) - self.d} targets "
                f"with those of {other.d} and {len(other.mean) - other.d}"
            )
        a, b = (self, other) if self.weight >= other.weight else (other, self)
        if not b.weight:
            return a
        weight = a.weight + b.weight
        distance = (b.mean - a.mean) + (b.mean_low - a.mean_low)
        move = a.mean_low + distance * (b.weight / weight)
        mean = a.mean + move
        between = distance * np.sqrt(a.weight * (b.weight / weight))
        cross = np.empty(a.cross.shape)
        merge(*(read_only(np.ascontiguousarray(part.cross)) for part in (a, b)), between, cross)
        root = None if a.root is None or b.root is None else updated(a.root, b.root, between)
        return Moments(a.n + b.n, a.d, weight, mean, move - (mean - a.mean), cross, root)

    def select(self, features: Any = slice(None), targets: Any = slice(None)) -> "Moments":
        """The moments of some of the features and targets, by index, slice or mask."""
        columns = np.arange(len(self.mean))
        chosen = columns[: self.d][features]
        keep = np.concatenate([chosen, np.atleast_1d(columns[self.d :][targets])])
        root = None if self.root is None else self.root[:, keep]
        cross = self.cross[np.ix_(keep, keep)]
        return Moments(
            self.n, len(chosen), self.weight, self.mean[keep], self.mean_low[keep], cross, root
        )

    def widened(self, d: int, places: Any) -> "Moments":
        """The moments of an X of d columns: these at `places`, and zeros elsewhere."""
        m = len(self.mean) - self.d + d
        at = np.concatenate([np.arange(d)[places], np.arange(d, m)])

        def spread(values: np.ndarray) -> np.ndarray:
            wide = np.zeros((*values.shape[:-1], m))
            wide[..., at] = values
            return wide

        root = None if self.root is None else spread(self.root)
        cross = spread(spread(self.cross).T)
        return Moments(
            self.n, d, self.weight, spread(self.mean), spread(self.mean_low), cross, root
        )

    def scaled(self, factors: np.ndarray) -> "Moments":
        """The moments of X * factors."""
        scale = np.concatenate([factors, np.ones(len(self.mean) - self.d)])
        return replace(
            self,
            mean=self.mean * scale,
            mean_low=self.mean_low * scale,
            cross=self.cross * scale * scale[:, None],
            root=None if self.root is None else self.root * scale,
        )

    def about(self, fit_intercept: bool) -> "Moments":
        """What a fit works on: these moments, or without an intercept, the products about zero."""
        if fit_intercept:
            return self
        lift, zeros = np.sqrt(self.weight) * self.mean, np.zeros_like(self.mean)
        root = None if self.root is None else np.vstack([self.root, lift])
        cross = self.cross + np.outer(lift, lift)
        return replace(self, mean=zeros, mean_low=zeros, cross=cross, root=root)

    def intercept(self, coef: np.ndarray, target: int = 0) -> Any:
        """The best intercept for slopes of shape (..., d)."""
        return self.mean[self.d + target] - coef @ self.mean[: self.d]

    def mean_squared_error(self, coef: np.ndarray, intercept: Any, target: int = 0) -> Any:
        """The weighted mean of (y - X coef - intercept)^2 on these rows, for coef (..., d)."""
        d, y = self.d, self.d + target
        if self.root is not None:
            spread = np.square(self.root[:, y] - coef @ self.root[:, :d].T).sum(axis=-1)
        else:
            slope = coef @ self.cross[:d, :d] - 2 * self.cross[y, :d]
            spread = np.maximum(self.cross[y, y] + (slope * coef).sum(axis=-1), 0)
        return spread / self.weight + (self.intercept(coef, target) - intercept) ** 2
