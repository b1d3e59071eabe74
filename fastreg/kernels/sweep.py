"""Sweeps of coordinate descent over chosen columns, and their extrapolation."""

import numpy as np

from fastreg.kernels.gap import Penalty
from fastreg.kernels.jit import reassociating_kernel, uncounted_kernel
from fastreg.kernels.residual import two_sum
from fastreg.kernels.sparse_line import Compressed, add_line, line_dot
from fastreg.kernels.triangle import dot


@uncounted_kernel
def _minimiser(coef: float, gradient: float, square: float, penalty: Penalty) -> float:
    """The best value of one coefficient, the others being fixed: a soft threshold."""
    l1, l2, positive = penalty
    free = gradient + square * coef
    if square > 0 and free > l1:
        return (free - l1) / (square + l2)
    if square > 0 and free < -l1 and not positive:
        return (free + l1) / (square + l2)
    return 0.0


@uncounted_kernel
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


@uncounted_kernel
def sweep_sparse(
    columns: Compressed,
    centring: tuple[np.ndarray, np.ndarray, float],
    norms: np.ndarray,
    coef: np.ndarray,
    residual: np.ndarray,
    penalty: Penalty,
) -> None:
    """4 flops a stored entry. `centring` is (means, u, u'u), and `residual` is orthogonal to u.

    Column j stands for itself less means[j] u. The residual gets its multiples of u at the end.
    """
    means, roots, weight = centring
    short = 0.0
    for j in range(len(coef)):
        gradient = means[j] * weight * short + line_dot(columns, j, residual)
        new = _minimiser(coef[j], gradient, norms[j] * norms[j], penalty)
        change, coef[j] = new - coef[j], new
        if change:
            short += change * means[j]
            add_line(columns, j, -change, residual)
    if short:
        for i in range(len(residual)):
            residual[i] += short * roots[i]


@reassociating_kernel
def extrapolate(
    iterates: np.ndarray, norms: np.ndarray, system: np.ndarray, guess: np.ndarray
) -> bool:
    """Anderson's guess: the mean of the iterates whose moves cancel best. False if none moved.

    A coefficient that would change sign is zero. `system` is room for the normal equations of the
    shares: a row a move, and one more column.
    """
    depth, trace = len(system), 0.0
    for a in range(depth):
        for b in range(a + 1):
            product = 0.0
            for j in range(len(norms)):
                first = (iterates[a + 1, j] - iterates[a, j]) * norms[j]
                product += first * ((iterates[b + 1, j] - iterates[b, j]) * norms[j])
            system[a, b] = system[b, a] = product
        trace += system[a, a]
    if not trace > 0:
        return False
    for a in range(depth):
        system[a, a] += 1e-14 * trace
        system[a, depth] = trace
    for a in range(depth):  # Gauss-Jordan elimination, which a definite matrix lets go unpivoted
        for b in range(depth):
            factor = system[b, a] / system[a, a] if b != a else 0.0
            for c in range(depth + 1):
                system[b, c] -= factor * system[a, c]
    total = 0.0
    for a in range(depth):
        system[a, depth] /= system[a, a]
        total += system[a, depth]
    for j in range(len(guess)):
        value = 0.0
        for a in range(depth):
            value += system[a, depth] / total * iterates[a + 1, j]
        guess[j] = value if value * iterates[depth, j] > 0 else 0.0
    return True


@reassociating_kernel
def change_in_loss(
    coef: np.ndarray, guess: np.ndarray, residual: np.ndarray, shift: np.ndarray, penalty: Penalty
) -> float:
    """What a move to `guess`, which takes `shift` from the residual, adds to the objective.

    It is summed from differences, so that its sign is right long after the losses look equal.
    """
    (l1, l2, _), change = penalty, 0.0
    for i in range(len(shift)):
        change += shift[i] * (shift[i] / 2 - residual[i])
    for j in range(len(coef)):
        old, new = abs(coef[j]), abs(guess[j])
        change += (new - old) * (l1 + l2 * (new + old) / 2)
    return change


@uncounted_kernel
def sparse_gradient(columns: Compressed, residual: np.ndarray, out: np.ndarray) -> None:
    """Add X'r to `out` for a CSC matrix. Compensation keeps long sums accurate."""
    values, rows, starts = columns
    for j in range(len(out)):
        high, low = out[j], 0.0
        for at in range(starts[j], starts[j + 1]):
            high, error = two_sum(high, values[at] * residual[rows[at]])
            low += error
        out[j] = high + low
