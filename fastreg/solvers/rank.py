"""Which columns are combinations of others, to within the precision that they came in.

Pivoted QR gives each column's distance from the span of those before it. A distance that float64
arithmetic could cause is no direction at all. One that the input's own rounding could cause is
doubtful: that of float32 entries, of printed decimals, or of an offset that centring has since
hidden. A doubtful direction is kept only if it explains y.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from fastreg.core.limits import EPS, SINGLE_EPS
from fastreg.core.moments import all_vanish
from fastreg.core.rows import Rows
from fastreg.core.triangular import inverse_norm, stack
from fastreg.kernels.precision import PRINTED, SINGLE
from fastreg.solvers.root import Root

# Standardising hides a column's offset but keeps its rounding. These shares of its norm allow for
# an offset of 1e8 standard deviations, and of 1e3 in float32, which is as coarse as five decimals.
_HIDDEN, HIDDEN_COARSE = 3e-7, 1e-4
# Such rounding stands far below the other distances. Those of polynomials fall step by step.
_CLIFF, _CLIFF_SINGLE = 1e4, 30.0
# The errors of all columns in a dependence add up. They follow the levels of a factor, as y does,
# so they can seem to explain it.
_SUMMED = 8.0
_FALSE_KEEPS = 1e-6  # the chance that a direction of pure rounding seems to explain y


@dataclass(frozen=True, eq=False)
class Dependence:
    """X[:, dependent] = X[:, basis] @ combination, and the basis columns are independent."""

    basis: np.ndarray
    dependent: np.ndarray
    combination: np.ndarray

    @cached_property
    def row_space(self) -> np.ndarray:
        """An orthonormal basis, d x rank, of the space that X's rows span."""
        tied = self.combination.any(axis=1)
        free, count = self.basis[~tied], int(tied.sum())
        space = np.zeros((len(self.basis) + len(self.dependent), len(self.basis)))
        space[free, count + np.arange(len(free))] = 1.0
        spanning = np.vstack([np.eye(count), self.combination[tied].T])
        # With the large rows first and pivoting, small columns of X keep their relative accuracy.
        order = np.argsort(-np.abs(spanning).max(axis=1, initial=0))
        found = linalg.qr(spanning[order], mode="economic", pivoting=True, check_finite=False)[0]
        space[np.concatenate([self.basis[tied], self.dependent])[order], :count] = found
        return space

    def least_norm(self, coefs: np.ndarray) -> np.ndarray:
        """Each row of `coefs` projected on the row space, with its fitted values kept.

        The projection is accurate only in norm, which is too coarse for the slope of a huge column.
        So it sets the dependent columns' slopes, and the basis makes up for their change.
        """
        moved, kept = coefs.copy(), coefs @ self.row_space @ self.row_space[self.dependent].T
        moved[:, self.basis] += (coefs[:, self.dependent] - kept) @ self.combination.T
        moved[:, self.dependent] = kept
        return moved


def double_errors(spread: np.ndarray, mean: np.ndarray, weight: float, n: int) -> np.ndarray:
    """The norm of the error that float64 may leave in each centred column, of norm `spread`.

    Storing an entry costs a share of its size, offset included: b + 1000 is a copy of b only to
    1e-13. Factoring costs a share of the centred column. Neither depends on the column's units.
    """
    return EPS * ((32 + min(n, len(spread)) + n**0.5) * spread + 2 * weight**0.5 * np.abs(mean))


def rounding_errors(root: Root) -> tuple[np.ndarray, np.ndarray]:
    """Each column's `double_errors`, and its errors at the precision that it came in."""
    spread, mean = root.spread, root.mean[: root.d]
    double = double_errors(spread, mean, root.weight, root.n)
    single = 2 * SINGLE_EPS * (spread + root.weight**0.5 * np.abs(mean))
    return double, np.where(root.precision == SINGLE, single, double)


def are_null(vectors: np.ndarray, spread: np.ndarray, mean: np.ndarray, rows: Rows) -> bool:
    """Whether X - mean takes each column of `vectors` to zero, to within float64's rounding."""
    errors = double_errors(spread, mean, rows.weight, rows.n)
    allowed = 2 * np.linalg.norm(vectors.T * errors, axis=1, keepdims=True)
    combinations = vectors.T / np.where(allowed > 0, allowed, 1.0)
    return all_vanish(combinations, mean, rows.X, rows.Y, rows.weights)


def find_dependence(root: Root) -> Dependence | None:
    """The dependent columns, or None if there are none."""
    arithmetic, errors = rounding_errors(root)
    spread, single = root.spread, root.precision == SINGLE
    hidden = spread * np.where(single | (root.precision == PRINTED), HIDDEN_COARSE, _HIDDEN)
    if _clearly_independent(root.X, np.maximum(errors, hidden)):
        return None
    unit = np.where(errors > 0, errors, 1.0)
    triangle, order = linalg.qr(root.X / unit, mode="r", pivoting=True, check_finite=False)
    leading = order[: min(triangle.shape)]
    distance = np.zeros(root.d)
    distance[leading] = np.abs(triangle.diagonal()) * unit[leading]

    doubtful = distance <= errors
    share = distance / np.where(spread > 0, spread, 1.0)
    for place in np.flatnonzero((~doubtful & (distance <= hidden))[order]):
        j, before = order[place], order[:place]
        slopes = linalg.solve_triangular(triangle[:place, :place], triangle[:place, place])
        involved = np.abs(slopes) * (spread / unit)[before] > 1e-2 * spread[j] / unit[j]
        previous = share[before].min(where=involved & ~doubtful[before], initial=1.0)
        doubtful[j] = share[j] * (_CLIFF_SINGLE if single[j] else _CLIFF) < previous
    basis = order[~doubtful[order]]
    candidates = order[(doubtful & (distance > _SUMMED * arithmetic))[order]]
    if len(candidates):
        basis = np.append(basis, candidates[_explain_y(root, unit, basis, candidates)])
    if len(basis) == root.d:
        return None
    if np.array_equal(basis, order[: len(basis)]):
        return _read_off(triangle, order, len(basis), unit)
    return _on_basis(root, basis, unit)


def earliest_dependence(root: Root, found: Dependence) -> Dependence:
    """The same rank, with the basis taken from the left, so that later columns get the blame.

    A column that needs a later one takes its place in the basis, by a pivot of the simplex method.
    There is at most one for each place, so the time is linear in the columns of a wide X.
    """
    errors = rounding_errors(root)[1]
    spread = np.where(root.spread > 0, root.spread, 1.0)
    tableau = found.combination * spread[found.basis, None] / spread[found.dependent]
    basis, places = found.basis.copy(), {j: k for k, j in enumerate(found.dependent.tolist())}
    for j in range(basis.max(initial=0)):
        if j not in places or not (later := basis > j).any():
            continue
        k = places.pop(j)
        column = tableau[:, k].copy()
        i = np.abs(column * later).argmax()
        if later[i] and abs(column[i]) > 1e-6 * np.abs(column).max(initial=1.0):
            tableau[:, k], tableau[i, k] = 0.0, 1.0
            row = tableau[i] / column[i]
            tableau = linalg.blas.dger(-1.0, column, row, a=tableau, overwrite_a=True)
            tableau[i] = row
            places[basis.item(i)], basis[i] = k, j
    return _on_basis(root, np.sort(basis), np.where(errors > 0, errors, 1.0))


def chance(degrees: int) -> float:
    """The t statistic that a direction of pure rounding all but never reaches."""
    from scipy.special import stdtrit

    return float(-stdtrit(degrees, _FALSE_KEEPS / 2))


def _clearly_independent(X: np.ndarray, errors: np.ndarray) -> bool:
    """A quick test, with no pivoting, that the columns are far from dependent."""
    rows, d = X.shape
    if rows < d or not errors.all():
        return False
    upper = stack(X) if linalg.bandwidth(X)[0] else X[:d]
    return bool(inverse_norm(upper / errors) * d < 1)


def _explain_y(
    root: Root, unit: np.ndarray, basis: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    """Whether each candidate fits more of a target than chance, or the basis's rounding, could."""
    if root.moments and not root.fit_intercept:
        # The rounding of a subtracted mean is a constant, which would fit the mean of y.
        mean = np.append(root.moments.mean[: root.d], np.zeros(root.Y.shape[1]))
        root = Root.of_moments(replace(root.moments, mean=mean), fit_intercept=False)
    columns = np.append(basis, candidates)
    rank, size = len(basis), len(columns)
    degrees = root.n - size - root.fit_intercept
    if degrees < 1:
        return np.zeros(len(candidates), dtype=bool)
    triangle = stack(np.hstack([root.X[:, columns] / unit[columns], root.Y]))
    deviation = np.linalg.norm(triangle[size:, size:], axis=0) / degrees**0.5
    slopes = linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank, size:])
    rounding = np.abs(slopes).sum(axis=0)  # each column's error is 1 in these units
    return (np.abs(triangle[rank:size, size:]) > chance(degrees) * deviation + rounding).any(axis=1)


def _on_basis(root: Root, basis: np.ndarray, unit: np.ndarray) -> Dependence:
    order = np.append(basis, np.delete(np.arange(root.d), basis))
    return _read_off(stack(root.X[:, order] / unit[order]), order, len(basis), unit)


def _read_off(triangle: np.ndarray, order: np.ndarray, rank: int, unit: np.ndarray) -> Dependence:
    """From a QR factor of the columns in this order, each in units of its rounding error."""
    upper, right = triangle[:rank, :rank], triangle[:rank, rank:]
    inverse = linalg.solve_triangular(upper, np.eye(rank), check_finite=False)
    combination = linalg.solve_triangular(upper, right, check_finite=False)
    # An entry that rounding alone could explain is zero; left in, it would tie unrelated columns.
    unfitted = np.linalg.norm(triangle[rank:, rank:], axis=0)
    noise = np.maximum(np.linalg.norm(combination, axis=0) + 1, 4 * unfitted)
    combination[np.abs(combination) < np.outer(np.linalg.norm(inverse, axis=1), noise) / 4] = 0.0
    # Nearly dependent basis columns have errors that cancel, unless only some of them became zero.
    for k in np.flatnonzero(np.linalg.norm(upper @ combination - right, axis=0) > noise):
        used = np.flatnonzero(combination[:, k])
        small = stack(np.column_stack([upper[:, used], right[:, k]]))[: len(used)]
        combination[used, k] = linalg.solve_triangular(small[:, :-1], small[:, -1])
    basis, dependent = order[:rank], order[rank:]
    return Dependence(basis, dependent, combination * unit[dependent] / unit[basis, None])
