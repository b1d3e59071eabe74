"""Which columns are combinations of others, to within the rounding of their own entries."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from .fit import EPS


def noise(spread: np.ndarray, mean: np.ndarray, weight: float, n: int) -> np.ndarray:
    """The norm of the rounding error that each centred column, of norm `spread`, may carry.

    One part is from storing its entries, and grows with their offset: b + 1000 is a copy of b only
    to 1e-13. The other is from the factorisation. Both scale with the column, so units do not matter.
    """
    return EPS * ((32 + min(n, len(spread)) + n**0.5) * spread + 2 * weight**0.5 * np.abs(mean))


@dataclass(frozen=True, eq=False)
class Dependence:
    """X[:, dependent] = X[:, basis] @ combination, and the basis columns are independent."""

    basis: np.ndarray
    dependent: np.ndarray
    combination: np.ndarray


def dependence(root: np.ndarray, errors: np.ndarray) -> Dependence:
    """Pivoted QR of a root of X'X, with each column measured in units of its own `noise`."""
    unit = np.where(errors > 0, errors, 1.0)
    d = len(unit)
    if not len(root):
        return Dependence(np.arange(0), np.arange(d), np.empty((0, d)))
    triangle, order = linalg.qr(root / unit, mode="r", pivoting=True, check_finite=False)
    rank = int(np.count_nonzero(np.abs(triangle.diagonal()) > 1))
    while True:
        # A pivot alone can overstate a column's independence. Row i of the inverse gives the
        # smallest change to the other columns, in units of their noise, that makes i dependent.
        inverse = linalg.solve_triangular(triangle[:rank, :rank], np.eye(rank), check_finite=False)
        if not rank or np.linalg.norm(inverse[:, -1]) < 1:
            break
        rank -= 1
    combination = inverse @ triangle[:rank, rank:]
    # An entry that noise alone could explain is zero; left in, it would tie unrelated columns.
    combination[np.abs(combination) < np.linalg.norm(inverse, axis=1)[:, None] / 2] = 0.0
    basis, dependent = order[:rank], order[rank:]
    return Dependence(basis, dependent, combination * unit[dependent] / unit[basis, None])
