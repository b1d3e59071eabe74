"""Which columns are combinations of others, to within the rounding of their own entries."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from fastreg.core.triangular import inverse_norm, stack
from fastreg.solvers.fit import EPS


def noise(spread: np.ndarray, mean: np.ndarray, weight: float, n: int) -> np.ndarray:
    """The norm of the rounding error that each centred column, of norm `spread`, may carry.

    One part is from storing its entries, and grows with their offset: b + 1000 is a copy of b only
    to 1e-13. The other is from the factorisation. Neither depends on the column's units.
    """
    return EPS * ((32 + min(n, len(spread)) + n**0.5) * spread + 2 * weight**0.5 * np.abs(mean))


@dataclass(frozen=True, eq=False)
class Dependence:
    """X[:, dependent] = X[:, basis] @ combination, and the basis columns are independent."""

    basis: np.ndarray
    dependent: np.ndarray
    combination: np.ndarray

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


def clearly_independent(root: np.ndarray, errors: np.ndarray) -> bool:
    """A quick test, with no pivoting, that the columns are far from dependent."""
    rows, d = root.shape
    return bool(rows >= d and errors.all() and inverse_norm(stack(root) / errors) * d < 1)


def dependence(root: np.ndarray, errors: np.ndarray) -> Dependence:
    """Pivoted QR of a root of X'X, with each column measured in units of its own `noise`."""
    unit = np.where(errors > 0, errors, 1.0)
    triangle, order = linalg.qr(root / unit, mode="r", pivoting=True, check_finite=False)
    return _read_off(triangle, order, int(np.count_nonzero(abs(triangle.diagonal()) > 1)), unit)


def earliest_dependence(root: np.ndarray, errors: np.ndarray) -> Dependence:
    """The same rank, with the basis taken from the left, so that later columns get the blame."""
    unit = np.where(errors > 0, errors, 1.0)
    found = dependence(root / unit, errors / unit)
    rank, chosen = len(found.basis), list[int]()
    spanned = np.zeros((rank, rank))
    for j, row in enumerate(found.row_space()):  # Gram-Schmidt, twice for orthogonality
        if len(chosen) == rank:
            break
        rest = row - (spanned @ row) @ spanned
        rest -= (spanned @ rest) @ spanned
        if (size := np.linalg.norm(rest)) > 1e-6 * np.linalg.norm(row):
            spanned[len(chosen)] = rest / size
            chosen.append(j)
    order = np.concatenate([chosen, np.delete(np.arange(len(unit)), chosen)]).astype(int)
    triangle = linalg.qr((root / unit)[:, order], mode="r", check_finite=False)[0]
    return _read_off(triangle, order, len(chosen), unit)


def _read_off(triangle: np.ndarray, order: np.ndarray, rank: int, unit: np.ndarray) -> Dependence:
    inverse = linalg.solve_triangular(triangle[:rank, :rank], np.eye(rank), check_finite=False)
    combination = inverse @ triangle[:rank, rank:]
    # An entry that noise alone could explain is zero; left in, it would tie unrelated columns.
    explained = np.outer(np.linalg.norm(inverse, axis=1), np.linalg.norm(combination, axis=0) + 1)
    combination[np.abs(combination) < explained / 4] = 0.0
    basis, dependent = order[:rank], order[rank:]
    return Dependence(basis, dependent, combination * unit[dependent] / unit[basis, None])
