"""One sweep of coordinate descent over chosen columns."""

import numpy as np

from fastreg.kernels.gap import Penalty
from fastreg.kernels.jit import kernel
from fastreg.kernels.residual import _two_sum
from fastreg.kernels.triangle import dot

Compressed = tuple[np.ndarray, np.ndarray, np.ndarray]  # values, indices and starts


@kernel
def _minimiser(coef: float, gradient: float, square: float, penalty: Penalty) -> float:
    """The best value of one coefficient, the others being fixed: a soft threshold."""
    l1, l2, positive = penalty
    free = gradient + square * coef
    if square > 0 and free > l1:
        return (free - l1) / (square + l2)
    if square > 0 and free < -l1 and not positive:
        return (free + l1) / (square + l2)
    return 0.0


@kernel
def sweep_dense(
    columns: np.ndarray,
    norms: np.ndarray,
    coef: np.ndarray,
    residual: np.ndarray,
    penalty: Penalty,
) -> None:
    """`columns` holds one centred column a row. At most 4 flops an element, and one read."""
    m, n = columns.shape
    for j in range(m):
        gradient = dot(columns, j * n, residual, j * 0, n)
        new = _minimiser(coef[j], gradient, norms[j] * norms[j], penalty)
        change, coef[j] = new - coef[j], new
        if change:
            for i in range(n):
                residual[i] -= change * columns[j, i]


@kernel
def sweep_sparse(
    columns: Compressed,
    means: np.ndarray,
    weight: float,
    norms: np.ndarray,
    coef: np.ndarray,
    residual: np.ndarray,
    penalty: Penalty,
) -> float:
    """Column j stands for itself less means[j] u, where u'u = weight. 4 flops a stored entry.

    `residual` must be orthogonal to u. Returns the multiple of u that it is then short of.
    """
    values, rows, starts = columns
    short = 0.0
    for j in range(len(coef)):
        gradient = means[j] * weight * short
        for at in range(starts[j], starts[j + 1]):
            gradient += values[at] * residual[rows[at]]
        new = _minimiser(coef[j], gradient, norms[j] * norms[j], penalty)
        change, coef[j] = new - coef[j], new
        if change:
            short += change * means[j]
            for at in range(starts[j], starts[j + 1]):
                residual[rows[at]] -= change * values[at]
    return short


@kernel
def sparse_gradient(columns: Compressed, residual: np.ndarray, out: np.ndarray) -> None:
    """Add X'r to `out` for a CSC matrix. Compensation keeps long sums accurate."""
    values, rows, starts = columns
    for j in range(len(out)):
        high, low = out[j], 0.0
        for at in range(starts[j], starts[j + 1]):
            high, error = _two_sum(high, values[at] * residual[rows[at]])
            low += error
        out[j] = high + low
