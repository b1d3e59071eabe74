"""The duality gap of |y - Xw|^2 / 2 + l1 |w|_1 + l2 |w|^2 / 2, at the rescaled residual r.

`pull` is X'r and `norms` holds the lengths of the columns. The gap is kept as its separate terms,
so that a caller who knows of further columns can raise the largest pull.
"""

import math

import numpy as np

from fastreg.kernels.jit import kernel

SMOOTH, PENALTY, ALIGNMENT, LARGEST, NOISE = range(5)
TERMS = 5

_ROUNDING = 2.0**-50
_MAX_DOUBT = 1e-6


@kernel
def measure(
    coef: np.ndarray,
    pull: np.ndarray,
    norms: np.ndarray,
    m: int,
    squares: tuple[float, float],
    penalty: tuple[float, float, bool],
    terms: np.ndarray,
) -> None:
    """Fill `terms` from m columns, given `squares` (y'y, r'r) and `penalty` (l1, l2, positive).

    Rounding blurs pull j by norms[j] terms[NOISE]. Only what exceeds that counts as infeasible:
    otherwise no answer could be certified for an l1 that is itself as small as the blur.
    """
    l1, l2, positive = penalty
    size, absolute, square, alignment, largest = math.sqrt(squares[0]), 0.0, 0.0, 0.0, 0.0
    for j in range(m):
        size += abs(coef[j]) * norms[j]
        absolute += abs(coef[j])
        square += coef[j] * coef[j]
        alignment += coef[j] * (pull[j] - l2 * coef[j])
    for j in range(m):
        net = pull[j] - l2 * coef[j]
        blur = _ROUNDING * (size * norms[j] + l1 + l2 * abs(coef[j]))
        largest = max(largest, (net if positive else abs(net)) - blur)
    terms[SMOOTH], terms[PENALTY] = (squares[1] + l2 * square) / 2, l1 * absolute
    terms[ALIGNMENT], terms[LARGEST], terms[NOISE] = alignment, largest, _ROUNDING * size


@kernel
def relative_gaps(terms: np.ndarray, l1s: np.ndarray, yy: float, out: np.ndarray) -> None:
    """(primal - dual) / f(0) for each row of terms, as a sum in which nothing large cancels."""
    null = yy / 2 if yy > 0 else 1.0
    for t in range(len(out)):
        shrink = l1s[t] / terms[t, LARGEST] if terms[t, LARGEST] > l1s[t] else 1.0
        slack = max(terms[t, PENALTY] - shrink * terms[t, ALIGNMENT], 0.0)
        out[t] = ((1 - shrink) * (1 - shrink) * terms[t, SMOOTH] + slack) / null
        # Where huge coefficients cancel, the objective itself is blurred and nothing is certified.
        doubt = terms[t, NOISE] * terms[t, NOISE] / (8 * _ROUNDING * null)
        if doubt > _MAX_DOUBT:
            out[t] += doubt
