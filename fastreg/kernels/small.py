"""The whole direct solve in one call, for problems on which Python would take most of the time."""

import math

import numpy as np

from fastreg.kernels.gram import Flat, add_products, centre, sample_means
from fastreg.kernels.jit import kernel
from fastreg.kernels.normal import equilibrate
from fastreg.kernels.pack import scratch
from fastreg.kernels.residual import add_gradient, advance, centred_gradient
from fastreg.kernels.simd import LANES

MEAN, LOW, USED_MEAN, SCALE, COEF, TOTALS, ROWS = range(7)  # of the table of results


@kernel
def solve_small(
    x: Flat,
    y: Flat,
    weights: np.ndarray,
    n: int,
    l2: float,
    fit_intercept: bool,
    cross: np.ndarray,
    factor: np.ndarray,
    table: np.ndarray,
) -> tuple[float, float, float]:
    """Moments, Cholesky and one refinement for one target. N D^2 + 26 N D flops, two reads of X.

    `table` starts as zeros, ROWS x (D + 2); its TOTALS are the intercept, RSS and TSS. Returns the
    weight, the condition, which is infinite if the problem needs more care, and the largest ratio
    of a column's mean to its standard deviation.
    """
    d, zero = len(factor), np.intp(0)
    mean, used, scale = table[MEAN, : d + 1], table[USED_MEAN, : d + 1], table[SCALE, :d]
    panels = (d + 1) // LANES + 1
    products = scratch((panels * LANES) ** 2).reshape(panels * LANES, panels * LANES)
    sample_means(x, n, weights, mean[:d])
    sample_means(y, n, weights, mean[d:])
    add_products(x, y, weights, (n, d, zero + 1), mean, (zero, panels), products)
    weight = products[d + 1, d + 1]
    if not centre(products, mean, table[LOW, : d + 1], cross) <= 16:
        return weight, np.inf, np.inf
    uncentring, offset = 0.0 if fit_intercept else weight, 0.0
    for i in range(d + 1):
        used[i] = mean[i] if fit_intercept else 0.0
        if not weight * used[i] ** 2 < 1e8 * cross[i, i]:  # constant, or nearly so
            return weight, np.inf, np.inf
        offset = max(offset, abs(used[i]) * math.sqrt(weight / cross[i, i]))
        for j in range(d + 1):
            products[i, j] = cross[i, j] + uncentring * mean[i] * mean[j]
    equilibrate(products, l2 * weight, factor, scale)
    inverse = np.zeros((d, d))
    condition = _factor_and_invert(factor, inverse)
    if not condition < np.inf:
        return weight, np.inf, np.inf

    theta, step, gradient = np.zeros((2, d + 1)), np.zeros(d), np.zeros(d)
    _solve(inverse, scale, products[d, :d], step)
    advance(theta, gradient, step, used, used[d])
    sums = scratch((d + 2) * 2 * LANES).reshape(1, d + 2, 2 * LANES)
    add_gradient(x, y, weights, n, theta, sums[0])
    total, squares = centred_gradient(sums, used, l2 * weight, theta[0, :d], gradient)
    level = total / weight if fit_intercept else 0.0
    _solve(inverse, scale, gradient, step)
    change, gain = advance(theta, gradient, step, used, level)
    for j in range(d):
        table[COEF, j] = theta[0, j]
    table[TOTALS, 0], table[TOTALS, 2] = theta[0, d], products[d, d]
    table[TOTALS, 1] = max(0.0, squares - total * level - gain)
    return weight, condition if change * condition <= 1 else np.inf, offset


@kernel
def _factor_and_invert(upper: np.ndarray, inverse: np.ndarray) -> float:
    """Overwrite A by R with R'R = A, and fill in R'^-1. Returns the trace of A^-1, or NaN."""
    d, trace = len(upper), 0.0
    for k in range(d):
        inverse[k, k] = 1.0
    for k in range(d):
        pivot = 1 / math.sqrt(upper[k, k])
        for j in range(k, d):
            upper[k, j] *= pivot
        for j in range(k + 1):
            inverse[k, j] *= pivot
            trace += inverse[k, j] ** 2
        for i in range(k + 1, d):
            share = upper[k, i]
            for j in range(np.uintp(i), np.uintp(d)):
                upper[i, j] -= share * upper[k, j]
            for j in range(k + 1):
                inverse[i, j] -= share * inverse[k, j]
    return trace


@kernel
def _solve(inverse: np.ndarray, scale: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(out)):
        out[j] = 0.0
    for i in range(len(out)):
        half = 0.0
        for j in range(i + 1):
            half += inverse[i, j] * scale[j] * right[j]
        for j in range(i + 1):
            out[j] += half * inverse[i, j] * scale[j]
