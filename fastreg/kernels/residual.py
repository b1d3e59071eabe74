"""The least-squares gradient in doubled precision: each number is a pair, high + low."""

from typing import Any

import numpy as np

from fastreg.kernels.gram import Flat
from fastreg.kernels.jit import kernel
from fastreg.kernels.pack import pack_panel, scratch
from fastreg.kernels.simd import LANES, fma, load, load_first, prefetch, product_error, splat, store


@kernel
def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded a + b and its exact error (Knuth)."""
    rounded = a + b
    part = rounded - a
    return rounded, (a - (rounded - part)) + (b - part)


@kernel
def _add_product(high: Any, low: Any, a: Any, b: Any, b_low: Any) -> tuple[Any, Any]:
    product = a * b
    high, error = two_sum(high, product)
    return high, low + (error + fma(a, b_low, product_error(a, b, product)))


@kernel
def add_gradient(
    x: Flat,
    y: Flat,
    weights: np.ndarray,
    n: int,
    theta: np.ndarray,
    sums: np.ndarray,
) -> None:
    """With r = y - [X, 1] (theta[0] + theta[1]), add [X, 1, r]' S r to `sums`.

    `sums` is (D + 2) x 2 x 8: a high and a low vector for each entry, whose lanes are rows.
    About 26 N D flops and one read of X.
    """
    (xs, x_row, x_column), (ys, y_row, _) = x, y
    d = theta.shape[1] - 1
    zeros = (d + LANES + 2) * LANES  # where a shift of zero is kept
    panel = scratch(zeros + LANES)
    ahead = LANES if x_column == 1 else x_column
    zero = splat(0.0)
    for top in range(0, n, LANES):
        rows = min(LANES, n - top)
        pack_panel(xs, top * x_row, x_column, x_row, d, rows, panel, zeros, panel, np.intp(0))
        for i in range(LANES):
            panel[d * LANES + i] = 1.0 if i < rows else 0.0
        if y_row == 1:
            high = zero - load_first(ys, top, rows)
        else:
            for i in range(LANES):
                panel[(d + 1) * LANES + i] = ys[(top + i) * y_row] if i < rows else 0.0
            high = zero - load(panel, (d + 1) * LANES)
        low = zero
        for j in range(d + 1):
            prefetch(xs, (top + 4 * LANES) * x_row + j * ahead)
            column = load(panel, j * LANES)
            high, low = _add_product(high, low, column, splat(theta[0, j]), splat(theta[1, j]))
        high, low = two_sum(zero - high, zero - low)
        store(panel, (d + 1) * LANES, high)
        if len(weights):
            high, low = _add_product(zero, zero, load_first(weights, top, rows), high, low)
        for j in range(d + 2):
            at, column = 2 * j * LANES, load(panel, j * LANES)
            pair = _add_product(load(sums, at), load(sums, at + LANES), column, high, low)
            store(sums, at, pair[0])
            store(sums, at + LANES, pair[1])


@kernel
def _collapse(sums: np.ndarray, j: int) -> float:
    """The sum of sums[:, j, :], rounded once."""
    high = low = 0.0
    for part in range(sums.shape[0]):
        for k in range(sums.shape[2]):
            high, error = two_sum(high, sums[part, j, k])
            low += error
    return high + low


@kernel
def centred_gradient(
    sums: np.ndarray, mean: np.ndarray, ridge: float, coef: np.ndarray, out: np.ndarray
) -> tuple[float, float]:
    """out = (X - mean)' S r - ridge coef, from each thread's `sums`. Returns 1' S r and r' S r."""
    d = len(out)
    level = _collapse(sums, d)
    for j in range(d):
        out[j] = _collapse(sums, j) - level * mean[j] - ridge * coef[j]
    return level, _collapse(sums, d + 1)


@kernel
def advance(
    theta: np.ndarray, gradient: np.ndarray, step: np.ndarray, mean: np.ndarray, level: float
) -> tuple[float, float]:
    """Add `step` to the slopes in `theta`, and fit its intercept to the mean residual `level`.

    Returns the largest relative change of a slope, and gradient . step.
    """
    d, largest, gain = len(step), 0.0, 0.0
    for j in range(d + 1):
        change = step[j] if j < d else level
        theta[0, j], theta[1, j] = two_sum(theta[0, j], change + theta[1, j])
        if j < d and change:
            level -= mean[j] * change
            gain += gradient[j] * change
            largest = max(largest, abs(change / theta[0, j]))
    return largest, gain
