"""The O(D^2) work before and after a Cholesky factorisation."""

import math

import numpy as np

from fastreg.kernels.jit import uncounted_kernel
from fastreg.kernels.precision import SINGLE


@uncounted_kernel
def equilibrate(gram: np.ndarray, ridge: float, out: np.ndarray, scale: np.ndarray) -> None:
    """Scale the leading block of gram + ridge I to a unit diagonal; zero its lower triangle."""
    d = len(scale)
    for i in range(d):
        scale[i] = 1 / math.sqrt(gram[i, i] + ridge) if gram[i, i] > 0 else 0.0
    for i in range(d):
        given, row, own, later = gram[i, i:], out[i], scale[i], scale[i:]
        for j in range(i):
            row[j] = 0.0
        for j in range(d - i):
            row[np.uintp(i + j)] = given[j] * own * later[j]
        out[i, i] = 1.0


@uncounted_kernel
def assess(
    cross: np.ndarray,
    mean: np.ndarray,
    weight: float,
    precision: np.ndarray,
    scale: np.ndarray,
    coef: np.ndarray,
    intercept: np.ndarray,
    rss: np.ndarray,
) -> tuple[float, float]:
    """Fill in each target's intercept and residual sum of squares, in O(D) each.

    Returns the factor by which cancellation in those two magnifies errors, and the largest share
    of a column's spread that the rounding of its entries could account for.
    """
    d = len(scale)
    cancellation, rounding = 1.0, 0.0
    for j in range(d):
        unit = 2.0**-23 if precision[j] == SINGLE else 2.0**-52
        rounding = max(rounding, unit * abs(mean[j]) * math.sqrt(weight) * scale[j])
    for t in range(len(coef)):
        level, terms, total = mean[d + t], 0.0, cross[d + t, d + t]
        left = total
        for j in range(d):
            level -= mean[j] * coef[t, j]
            terms += (mean[j] * coef[t, j]) ** 2
            left -= cross[d + t, j] * coef[t, j]
        intercept[t], rss[t] = level, max(left, 0.0)
        if total > 0:
            cancellation = max(cancellation, math.sqrt(terms / (level**2 + total / weight)))
            if left < 1e-8 * total:  # fewer than 8 digits of the residual are left
                cancellation = np.inf
    return cancellation, rounding
