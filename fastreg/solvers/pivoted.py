"""Least squares on exactly dependent columns, such as full one-hot blocks, with no QR of the rows.

Cross-products cannot tell a dependence from a near one, so one pass over the rows confirms it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from fastreg.core.limits import EPS, MAX_CONDITION
from fastreg.core.moments import Moments
from fastreg.core.rows import Rows
from fastreg.core.triangular import blas_for, pivoted_cholesky, scaled_cholesky
from fastreg.solvers.cholesky import Cholesky
from fastreg.solvers.rank import are_null

MAX_RATIO = 1e4  # of the tied columns' norms: the projection loses as many digits


@dataclass(frozen=True, eq=False)
class PivotedCholesky:
    """A factor of the `basis` columns. `null` is an orthonormal basis of X's null space."""

    basis: np.ndarray
    factor: Cholesky
    null: np.ndarray
    scale: np.ndarray  # of all columns
    condition: float

    @property
    def rank(self) -> int:
        return self.factor.rank

    def solve(self, right: np.ndarray) -> np.ndarray:
        return self._spread(self.factor.solve(self._project(right)[self.basis]))

    def inverse_root(self) -> np.ndarray:
        return self._spread(self.factor.inverse_root())

    def identifiable(self, mean: np.ndarray) -> np.ndarray:
        known = (self.scale > 0) & ~self.null.any(axis=1)
        outside = np.append(mean @ self.null, mean[self.scale == 0])
        return np.append(np.linalg.norm(outside) <= 1e-9 * np.linalg.norm(mean[~known]), known)

    def singular_values(self) -> np.ndarray:
        root = np.zeros((len(self.scale), len(self.basis)))
        root[self.basis] = self.factor.root()
        # The dependent columns' rows are those that make it orthogonal to the null space.
        dependent = np.delete(np.arange(len(root)), self.basis)
        root[dependent] = -linalg.solve(self.null[dependent].T, self.null.T @ root)
        return linalg.svdvals(root)[: self.rank]

    def _spread(self, of_basis: np.ndarray) -> np.ndarray:
        """The slopes of least norm that fit as these slopes of the basis do."""
        slopes = np.zeros((len(self.scale), *of_basis.shape[1:]))
        slopes[self.basis] = of_basis
        return self._project(slopes)

    def _project(self, vectors: np.ndarray) -> np.ndarray:
        return vectors - self.null @ (self.null.T @ vectors)


def tied_columns(null: np.ndarray, condition: float) -> np.ndarray:
    """Which columns, scaled to equal norms, are in these null vectors by more than rounding."""
    sizes = np.abs(null)
    return (sizes > 16 * EPS * condition * sizes.max(axis=0)).any(axis=1)


def factor_dependent(used: Moments, rows: Rows) -> PivotedCholesky | None:
    """None unless the columns are exact combinations of a well-conditioned basis."""
    d, found = used.d, pivoted_cholesky(used.cross, used.d)
    if found is None or found.condition > MAX_CONDITION:
        return None
    null, scale = found.null_vectors(), found.scale
    tied = tied_columns(null, found.condition)
    null *= scale[:, None]
    if not tied.all():  # rounding ties the other columns faintly, so combine these alone
        null[found.basis], members = 0.0, found.basis[tied[found.basis]]
        own = Cholesky(*scaled_cholesky(used.cross[np.ix_(members, members)], len(members)))
        null[members] = own.solve(
            used.cross[np.ix_(members, found.dependent)] * scale[found.dependent]
        )
    if (ratio := scale[tied].max() / scale[tied].min()) > MAX_RATIO:
        return None
    with blas_for(d):
        if not are_null(null, np.sqrt(used.cross.diagonal()[:d]), used.mean[:d], rows):
            return None
        null[tied] = linalg.qr(null[tied], mode="economic", check_finite=False)[0]
    factor = Cholesky(found.lower, scale[found.basis], found.condition)
    return PivotedCholesky(found.basis, factor, null, scale, found.condition * ratio)
