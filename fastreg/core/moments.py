"""`Moments`: all that least squares, ridge and the lasso need to know about a set of rows."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastreg.core import checks
from fastreg.core.columns import column_precision, with_printed
from fastreg.core.layout import Matrix, by_rows
from fastreg.core.limits import MAX_CANCELLATION, MAX_CONDITION, SAFE_CONDITION, check_summary_fits
from fastreg.core.predict import predict
from fastreg.core.products import guess_means, shifted_products
from fastreg.core.sample import ALL, Index
from fastreg.core.sparse import compressed_differences
from fastreg.core.triangular import (
    centred_root,
    scaled_cholesky,
    singular_root,
    updated,
)
from fastreg.kernels.gram import centre
from fastreg.kernels.merge import Part, merge


class IllConditioned(ValueError):
    """Moments with no root cannot give an accurate answer."""


@dataclass(eq=False)
class Moments:
    """The weight, means and centred cross-products of the columns of [X, Y].

    `a + b` describes the rows of both. Forming `cross` squares the condition number; where the rows
    cannot be read again to repair that, ask for `stable` moments, which also carry a `root`.

    Examples
    --------
    >>> import fastreg
    >>> first = fastreg.Moments.of([[1.0], [2.0]], [3.0, 5.0])
    >>> both = first + fastreg.Moments.of([[3.0]], [7.0])
    >>> fastreg.solve(fastreg.Problem(both)).coef
    array([2.])
    """

    n: int  # rows that have weight
    d: int  # columns of X; the targets follow them
    weight: float
    mean: np.ndarray
    mean_low: np.ndarray  # what rounding took from `mean`: merging large offsets needs it
    cross: np.ndarray  # the sum over rows of s (z - mean)(z - mean)'
    precision: np.ndarray  # of each feature: see `kernels.precision`
    root: np.ndarray | None = None  # root'root = cross, as accurate as a QR factor of the rows

    @classmethod
    def of(
        cls,
        X: checks.MatrixLike,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        stable: bool = False,
    ) -> "Moments":
        """Summarise rows in one pass.

        Parameters
        ----------
        X, y, weights
            As for `Problem`. The weights may all be zero.
        stable : bool
            Whether to add a `root`, which takes a second pass if the rows are ill-conditioned.

        Returns
        -------
        Moments
        """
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
        names: checks.Names | None = None,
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
        given = by_rows(X)
        X, usual = compressed_differences(given) or (given, None)
        shift, low, cross = guess_means(X, Y, weights), np.empty(m), np.empty((m, m))
        for _ in range(2):
            products, mean = shifted_products(X, Y, weights, shift), shift.copy()
            cancellation = centre(products, mean, low, cross)
            if math.isnan(cancellation):
                checks.refuse_values(given, Y, names)
            if cancellation <= MAX_CANCELLATION:  # else start again from the measured mean
                break
            # Only columns that cancelled move: the mostly empty ones of a sparse X never do.
            shift = np.where(products.diagonal()[:m] > 4 * cross.diagonal(), mean, shift)
        if usual is not None:
            low[:d] += mean[:d]
            mean[:d] = usual + low[:d]
            low[:d] -= mean[:d] - usual
        return cls(n, d, float(products[m, m]), mean, low, cross, column_precision(given))

    @property
    def n_targets(self) -> int:
        return len(self.mean) - self.d

    @property
    def rows(self) -> None:
        return None

    def moments(self) -> "Moments":
        return self

    def stable_moments(self) -> "Moments":
        return self if self.root is not None else replace(self, root=self.stable_root())

    def feature_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        return self.mean[: self.d], self.cross.diagonal()[: self.d] / self.weight

    def target_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        return self.mean[self.d :], self.cross.diagonal()[self.d :] / self.weight

    @classmethod
    def empty(cls, d: int, targets: int) -> "Moments":
        """The moments of no rows."""
        m = d + targets
        mean, precision = np.zeros(m), np.zeros(d, np.int8)
        return cls(0, d, 0.0, mean, mean, np.zeros((m, m)), precision, np.empty((0, m)))

    def with_root(self, X: Matrix, Y: np.ndarray, weights: np.ndarray | None) -> "Moments":
        """These moments made stable, given the rows that they summarise."""
        if self.root is not None:
            return self
        if self.n <= self.d:  # QR of so few rows costs less than any factor of `cross`
            return self.with_householder_root(X, Y, weights)
        root, condition = self.cholesky_root()
        if condition > SAFE_CONDITION:
            found = singular_root(self.cross, self.n)
            if not (found and all_vanish(found[1], self.mean, X, Y, weights)):
                return self.with_householder_root(X, Y, weights)
            root = found[0]
        return replace(self, root=root)

    def with_householder_root(
        self, X: Matrix, Y: np.ndarray, weights: np.ndarray | None
    ) -> "Moments":
        """`with_root` by a QR factorisation of the rows, which shows near dependences.

        It corrects the means too. A long sum of equal values drifts, and on merging, a drift that
        the columns do not share would look like a direction of their own.
        """
        root, drift = centred_root(X, Y, weights, self.mean)
        mean, precision = self.mean + drift, with_printed(self.precision, X)
        low = drift - (mean - self.mean)
        return replace(self, mean=mean, mean_low=low, precision=precision, root=root)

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

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Format 1 pickles hold no precision."""
        vars(self).update({"precision": np.zeros(state["d"], np.int8)} | state)

    def __add__(self, other: "Moments") -> "Moments":
        if (self.d, len(self.mean)) != (other.d, len(other.mean)):
            raise ValueError(
                f"cannot merge moments of {self.d} features and {self.n_targets} targets "
                f"with those of {other.d} and {other.n_targets}"
            )
        a, b = (self, other) if self.weight >= other.weight else (other, self)
        if not b.weight:
            return a
        vectors, cross = np.empty((3, len(a.mean))), np.empty(a.cross.shape)
        merge(a._as_part(), b._as_part(), vectors, cross)
        mean, low, between = vectors[0], vectors[1], vectors[2]
        root = None if a.root is None or b.root is None else updated(a.root, b.root, between)
        precision = np.maximum(a.precision, b.precision)
        return Moments(a.n + b.n, a.d, a.weight + b.weight, mean, low, cross, precision, root)

    def _as_part(self) -> Part:
        return self.weight, self.mean, self.mean_low, np.ascontiguousarray(self.cross)

    def select(self, features: Index = ALL, targets: Index = ALL) -> "Moments":
        """The moments of some of the features and targets, by index, slice or mask."""
        if features is ALL and targets is ALL:
            return self
        columns = np.arange(len(self.mean))
        chosen = columns[: self.d][features]
        keep = np.concatenate([chosen, columns[self.d :][targets]])
        return replace(
            self,
            d=len(chosen),
            mean=self.mean[keep],
            mean_low=self.mean_low[keep],
            cross=self.cross[np.ix_(keep, keep)],
            precision=self.precision[chosen],
            root=None if self.root is None else self.root[:, keep],
        )

    def widened(self, d: int, places: Index) -> "Moments":
        """The moments of an X of d columns: these at `places`, and zeros elsewhere."""
        m = self.n_targets + d
        at = np.concatenate([np.arange(d)[places], np.arange(d, m)])

        def spread(values: np.ndarray) -> np.ndarray:
            wide = np.zeros((*values.shape[:-1], m))
            wide[..., at] = values
            return wide

        precision = np.zeros(d, np.int8)
        precision[places] = self.precision
        return replace(
            self,
            d=d,
            mean=spread(self.mean),
            mean_low=spread(self.mean_low),
            cross=spread(spread(self.cross).T),
            precision=precision,
            root=None if self.root is None else spread(self.root),
        )

    def scaled(self, factors: np.ndarray) -> "Moments":
        """The moments of X * factors."""
        scale = np.concatenate([factors, np.ones(self.n_targets)])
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
        offset, zeros = np.sqrt(self.weight) * self.mean, np.zeros_like(self.mean)
        root = None if self.root is None else np.vstack([self.root, offset])
        cross = self.cross + np.outer(offset, offset)
        return replace(self, mean=zeros, mean_low=zeros, cross=cross, root=root)

    def intercept(self, coef: np.ndarray, target: int = 0) -> np.ndarray:
        """The best intercept for slopes of shape (..., d)."""
        return self.mean[self.d + target] - coef @ self.mean[: self.d]

    def mean_squared_error(
        self, coef: np.ndarray, intercept: float | np.ndarray, target: int = 0
    ) -> np.ndarray:
        d, y = self.d, self.d + target
        if self.root is not None:
            spread = np.square(self.root[:, y] - coef @ self.root[:, :d].T).sum(axis=-1)
        else:
            slope = coef @ self.cross[:d, :d] - 2 * self.cross[y, :d]
            spread = np.maximum(self.cross[y, y] + (slope * coef).sum(axis=-1), 0)
        return spread / self.weight + (self.intercept(coef, target) - intercept) ** 2


def all_vanish(
    combinations: np.ndarray, mean: np.ndarray, X: Matrix, Y: np.ndarray, weights: np.ndarray | None
) -> bool:
    """Whether each row combines the columns of X, or [X, Y], less `mean`, into a norm below 1.

    One pass tests an irregular mixture of them, in which no errors cancel.
    """
    count, d = len(combinations), X.shape[1]
    mixture = np.sqrt(np.arange(count, 2 * count) / (2 * count**2)) @ combinations
    values = predict(X, mixture[:d], -(mean[: len(mixture)] * mixture).sum())
    if len(mixture) > d:
        values += predict(Y, mixture[d:], 0.0)
    np.square(values, out=values)
    return bool((values if weights is None else values * weights).sum() < 0.5)
