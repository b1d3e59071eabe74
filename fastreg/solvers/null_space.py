"""The null space of an X too large to factor."""

from collections.abc import Callable

import numpy as np

from fastreg.core import threads
from fastreg.solvers.quadratic import Quadratic

Operator = Callable[[np.ndarray], np.ndarray]

RESOLVED = 1e-7  # a ridge above this share of a column's variance fixes its null directions
_TIER = 1e3  # columns whose norms lie within this ratio need no scaling
_TIED = 1e-7  # a unit column that a random null vector moves by more than this is in a dependence


class NullSpace:
    """Projects on the null space of the centred X, by conjugate gradients on X'X."""

    def __init__(self, f: Quadratic, max_iter: int) -> None:
        self.f, self.spans, self.max_iter = f, f.spans(), max_iter
        self.norms = np.sqrt(f.variance[:-1])
        self.passes, self.converged = 0, True

    @threads.serial_blas()
    def removed_from(self, coef: np.ndarray) -> np.ndarray:
        """The slopes of least norm that fit as `coef` does; `coef` itself if there are no others.

        Small columns have large slopes, whose rounding hides those of much larger columns. So each
        round fixes the smallest tier of columns, and the next looks again at the rest.
        """
        movable, rng = self.norms > 0, np.random.default_rng(0)
        while movable.sum() > 1:
            unit = np.divide(1, self.norms, out=np.zeros(len(coef)), where=movable)
            tied = np.abs(self._project(unit, rng.standard_normal(len(coef)) * movable)) > _TIED
            if not (self.norms[tied] ** 2 * RESOLVED > self.f.problem.l2).any():
                break
            ceiling = _TIER * self.norms[tied].min()
            coef = self._shortened(coef, tied, min(ceiling, self.norms[tied].max()))
            movable = tied & (self.norms > ceiling)
        return coef

    def _shortened(self, coef: np.ndarray, tied: np.ndarray, ceiling: float) -> np.ndarray:
        """Minimise |coef - t z| over null vectors z, where t scales columns down to `ceiling`.

        With P the projection, z solves P t^2 z = P t coef. Where no column is scaled, the right
        side is the answer; each scaled one adds at most one step.
        """
        t = tied * (ceiling / np.maximum(self.norms, ceiling))

        def project(vector: np.ndarray) -> np.ndarray:
            return self._project(t / ceiling, vector)

        right = project(t * coef)
        steps = 20 + 2 * int((self.norms[tied] > ceiling).sum())
        z = _solve(
            lambda z: z + project((t * t - tied) * z), right, right, 1e-9 * _norm(right), steps
        )[0]
        return coef - t * z

    def _project(self, scale: np.ndarray, vector: np.ndarray) -> np.ndarray:
        """The part of `vector` in the null space of X diag(scale), whose columns are at most 1."""
        f = self.f

        def hessian(direction: np.ndarray) -> np.ndarray:
            self.passes += 1
            return scale * f.sweep(np.append(scale * direction, 0.0), self.spans)[0][: len(scale)]

        if not vector.any():
            return vector
        # An eigenvalue that the rounding of X could give counts as zero.
        least = f.weight * max(1e-13, f.problem.n * f.rounding**2)
        found, done = _solve(hessian, hessian(vector), None, least * _norm(vector), self.max_iter)
        self.converged &= done
        return vector - found


def _solve(
    times: Operator, right: np.ndarray, start: np.ndarray | None, residual: float, steps: int
) -> tuple[np.ndarray, bool]:
    """Conjugate gradients, and whether they brought the residual's norm down to `residual`."""
    from scipy.sparse.linalg import LinearOperator, cg

    matrix = LinearOperator((len(right), len(right)), times, dtype=np.float64)
    found, failed = cg(matrix, right, start, rtol=0.0, atol=residual, maxiter=steps)
    return found, not failed


def _norm(vector: np.ndarray) -> float:
    return float(np.linalg.norm(vector))
