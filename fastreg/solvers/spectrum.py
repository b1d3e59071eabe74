"""The ends of the Hessian's spectrum: they set a step and β, and turn a gradient into an error."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from fastreg.core.triangular import blas_for
from fastreg.solvers.quadratic import Quadratic

# Where the least eigenvalue is not measured, the bound on ε assumes that the Hessian, scaled to a
# unit diagonal, has none between zero and this.
_ASSUMED_LEAST = 1e-14
_STEPS_FOR_HIGHEST, _STEPS_FOR_BOTH = 16, 100


class Spectrum(NamedTuple):
    lowest: float  # of those that are not zero
    highest: float
    passes: int = 0  # over X, to find them


def extremes(f: Quadratic, scale: np.ndarray, need_lowest: bool) -> Spectrum:
    """For diag(scale) H: exact from a root, and otherwise estimated, `highest` with a margin."""
    if not f.variance[:-1].any():
        only = f.problem.l2 * scale[0] or 1.0
        return Spectrum(only, only)
    if f.root is None:
        return _lanczos(f, scale, _STEPS_FOR_BOTH if need_lowest else _STEPS_FOR_HIGHEST)
    # Steps never enter the null space of X, unless they follow a rescaled ridge gradient.
    low, high = _from_root(f, f.root, scale, f.problem.l2 > 0 and np.ptp(scale) > 0)
    return Spectrum(low + f.problem.l2 * scale.min(), high + f.problem.l2 * scale.max())


def least_curvature(f: Quadratic, metric: np.ndarray) -> float:
    """A lower bound on the nonzero eigenvalues of diag(metric) H."""
    ridge = f.problem.l2 * metric.min()
    if f.root is None:
        return max(ridge, _ASSUMED_LEAST)
    return ridge + _from_root(f, f.root, metric, ridge > 0)[0]


def _from_root(
    f: Quadratic, root: np.ndarray, scale: np.ndarray, keep_zero: bool
) -> tuple[float, float]:
    d = f.problem.d
    with blas_for(d):
        values = linalg.svdvals(root[:, :d] * np.sqrt(scale / f.weight), check_finite=False) ** 2
    rank = len(f.dependence.basis) if f.dependence else np.count_nonzero(f.variance[:d])
    return 0.0 if keep_zero and rank < d else values[max(rank - 1, 0)], values[0]


def _lanczos(f: Quadratic, scale: np.ndarray, steps: int) -> Spectrum:
    """Ritz values from the coefficients of conjugate gradients on H x = H z, for a random z."""
    d, spans, root = f.problem.d, f.spans(), np.sqrt(scale)

    def times(vector: np.ndarray) -> np.ndarray:
        product = f.sweep(np.append(root * vector, 0.0), spans)[0][:d]
        return root * (product / f.weight + f.problem.l2 * root * vector)

    residual = times(np.random.default_rng(0).standard_normal(d))
    direction = residual = residual / np.abs(residual).max()
    size = first = np.square(residual).sum()  # not by BLAS, whose threads would then spin
    diagonal: list[float] = []
    beside, carried = [], 0.0
    while len(diagonal) < steps and size > 1e-12 * first:
        product = times(direction)
        curvature = (direction * product).sum() / size
        residual = residual - product / curvature
        beta = np.square(residual).sum() / size
        diagonal.append(curvature + carried)
        beside.append(curvature * beta**0.5)
        direction, size, carried = residual + beta * direction, beta * size, beta * curvature
    values = linalg.eigvalsh_tridiagonal(diagonal, beside[:-1])
    return Spectrum(max(values[0], 1e-16 * values[-1]), 1.03 * values[-1], len(diagonal) + 1)
