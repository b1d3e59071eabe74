"""One sweep of coordinate descent over chosen columns."""

import numpy as np

from fastreg.kernels.gram import Flat
from fastreg.kernels.jit import kernel, reassociating_kernel
from fastreg.kernels.triangle import dot

Compressed = tuple[np.ndarray, np.ndarray, np.ndarray]  # values, indices and starts


@kernel
def _minimiser(
    coef: float, pull: float, square: float, penalty: tuple[float, float, bool]
) -> float:
    """The best value of one coefficient, the others being fixed: a soft threshold."""
    l1, l2, positive = penalty
    free = pull + square * coef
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
    penalty: tuple[float, float, bool],
) -> None:
    """`columns` holds one centred column a row. At most 4 flops an element, and one read."""
    m, n = columns.shape
    for j in range(m):
        pull = dot(columns, j * n, residual, j * 0, n)
        new = _minimiser(coef[j], pull, norms[j] * norms[j], penalty)
        change, coef[j] = new - coef[j], new
        for i in range(n if change else 0):
            residual[i] -= change * columns[j, i]


@kernel
def sweep_sparse(
    columns: Compressed,
    means: np.ndarray,
    weight: float,
    norms: np.ndarray,
    coef: np.ndarray,
    residual: np.ndarray,
    penalty: tuple[float, float, bool],
) -> float:
    """Column j stands for itself less means[j] u, where u'u = weight. 4 flops a stored entry.

    `residual` must be orthogonal to u. Returns the multiple of u that it is then short of.
    """
    values, rows, starts = columns
    short = 0.0
    for j in range(len(coef)):
        pull = means[j] * weight * short
        for at in range(starts[j], starts[j + 1]):
            pull += values[at] * residual[rows[at]]
        new = _minimiser(coef[j], pull, norms[j] * norms[j], penalty)
        change, coef[j] = new - coef[j], new
        if change:
            short += change * means[j]
            for at in range(starts[j], starts[j + 1]):
                residual[rows[at]] -= change * values[at]
    return short


@reassociating_kernel
def sweep_in_place(
    x: Flat,
    chosen: np.ndarray,
    statistics: tuple[np.ndarray, np.ndarray, np.ndarray, int],
    coef: np.ndarray,
    residual: np.ndarray,
    penalty: tuple[float, float, bool],
) -> None:
    """Column-major X, centred and weighted on the way: 8 flops an element, and one read.

    `statistics` is (means, norms, roots of the weights, anchor as in `gather`). A mean that is
    NaN is found, with its norm, while the column is in the cache anyway.
    """
    (values, _, step), (means, norms, roots, anchor), n = x, statistics, len(residual)
    for j in chosen:
        column = values[j * step : j * step + n]
        if np.isnan(means[j]):
            origin, rest, weight, square = np.float64(column[max(anchor, 0)]), 0.0, 0.0, 0.0
            for i in range(n):
                rest += roots[i] * roots[i] * (column[i] - origin)
                weight += roots[i] * roots[i]
            mean = means[j] = origin + rest / weight if anchor >= 0 else 0.0
            for i in range(n):
                square += (roots[i] * (column[i] - mean)) ** 2
            norms[j] = np.sqrt(square)
        mean, pull = means[j], 0.0
        for i in range(n):
            pull += (column[i] - mean) * roots[i] * residual[i]
        new = _minimiser(coef[j], pull, norms[j] * norms[j], penalty)
        change, coef[j] = new - coef[j], new
        for i in range(n if change else 0):
            residual[i] -= change * roots[i] * (column[i] - mean)
