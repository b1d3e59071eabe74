"""The Cholesky factor of a problem's moments."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from fastreg.core.moments import Moments
from fastreg.core.triangular import scaled_cholesky


@dataclass(eq=False)
class Cholesky:
    """L L' = diag(scale) (X'SX + ridge I) diag(scale); a constant column has scale 0."""

    lower: np.ndarray
    scale: np.ndarray
    condition: float

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.scale))

    def solve(self, right: np.ndarray) -> np.ndarray:
        scale = self.scale if right.ndim == 1 else self.scale[:, None]
        return lapack.dpotrs(self.lower, right * scale, lower=1, overwrite_b=1)[0] * scale

    def inverse_root(self) -> np.ndarray:
        return lapack.dtrtri(self.lower, lower=1)[0].T * self.scale[:, None]

    def identifiable(self, mean: np.ndarray) -> np.ndarray:
        varies = self.scale > 0
        return np.append(not mean[~varies].any(), varies)

    def root(self) -> np.ndarray:
        """A matrix A with A A' the one that was factored."""
        return self.lower / np.where(self.scale > 0, self.scale, np.inf)[:, None]

    def singular_values(self) -> np.ndarray:
        return linalg.svdvals(self.root()[self.scale > 0])


def cholesky(moments: Moments, l2: float = 0.0) -> Cholesky:
    """The D^3 / 3 phase. The condition is infinite if the matrix is not positive definite."""
    return Cholesky(*scaled_cholesky(moments.cross, moments.d, l2 * moments.weight))
