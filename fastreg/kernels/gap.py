"""A bound on the duality gap of |y - Xw|^2 / 2 + l1 |w|_1 + l2 |w|^2 / 2 that allows for rounding.

The ridge counts as extra rows of X. For the residual r and any θ with |X'θ| <= l1, the gap is
|r - θ|^2 / 2 + l1 |w|_1 - w'X'θ. Here θ is a point near r, shrunk until it is feasible. The terms
are kept apart, so that a caller who knows of further columns can shrink it more.

`gradient` is X'r, the direction of descent, and `norms` holds the lengths of the columns.
"""

import math
from typing import NamedTuple

import numpy as np

from fastreg.kernels.jit import uncounted_kernel

Penalty = tuple[float, float, bool]  # l1 and l2, both times the total weight, and `positive`

SMOOTH = 0  # at least |r|^2 / 2
PENALTY = 1  # l1 |w|_1
ALIGNMENT = 2  # at most w'X'θ, before θ is shrunk
LARGEST = 3  # at least the largest |X'θ|, likewise
DISTANCE = 4  # at least |r - θ|, likewise; it includes the intercept's rounding
NOISE = 5  # at least the error of a computed gradient as X'θ, for a column of length 1
INTERCEPT = 6
GAP = 7  # relative to y'y / 2
TERMS = 8

RESOLUTION = 2.0**-50  # the share of `magnitude` below which a step cannot cut a violation


class Totals(NamedTuple):
    """What the gap needs to know of the rows, besides the columns."""

    yy: float
    y_mean: float
    weight: float
    rounding: float  # of the product of two columns, as a share of their lengths


@uncounted_kernel
def magnitude(coef: np.ndarray, norms: np.ndarray, yy: float) -> float:
    """|y| + sum_j |w_j| |x_j|: the size of what cancels in the residual."""
    size = math.sqrt(yy)
    for j in range(len(coef)):
        size += abs(coef[j]) * norms[j]
    return size


@uncounted_kernel
def fit_intercept(coef: np.ndarray, means: np.ndarray, totals: Totals, terms: np.ndarray) -> float:
    """Set the intercept in `terms`, and bound the norm of its rounding over the rows."""
    intercept, sizes = 0.0, abs(totals.y_mean)
    for j in range(len(coef)):
        if coef[j]:
            intercept -= coef[j] * means[j]
            sizes += abs(intercept) + 2 * abs(coef[j] * means[j])
    terms[INTERCEPT] = totals.y_mean + intercept
    return 2.0**-52 * sizes * math.sqrt(totals.weight)


@uncounted_kernel
def _violation(coef: float, gradient: float, penalty: Penalty) -> float:
    """The distance of one column's gradient from the subdifferential of its penalty."""
    l1, l2, positive = penalty
    if coef:
        return abs(gradient - l2 * coef - math.copysign(l1, coef))
    return max((gradient if positive else abs(gradient)) - l1, 0.0)


@uncounted_kernel
def worst_violation(
    coef: np.ndarray, gradient: np.ndarray, norms: np.ndarray, penalty: Penalty
) -> float:
    """The largest violation of a column, over that column's length."""
    worst = 0.0
    for j in range(len(coef)):
        violation = _violation(coef[j], gradient[j], penalty)
        if violation > worst * norms[j]:
            worst = violation / norms[j]
    return worst


@uncounted_kernel
def measure(
    point: tuple[np.ndarray, np.ndarray, np.ndarray],
    squares: tuple[float, float],
    penalty: Penalty,
    errors: tuple[float, float],
    correction: tuple[np.ndarray, float],
    terms: np.ndarray,
) -> None:
    """Fill `terms` for `point` (coefficients, gradient, norms), given `squares` (y'y, r'r).

    `errors` bound the rounding of a unit column's gradient, and of the residual. `correction` is
    (a mask of columns, a bound on the norm of their scaled Gram matrix's inverse, or 0 for none).
    θ is r moved within their span until they meet the optimality conditions exactly. Their rounding
    then enters the gap squared, and not beside l1, which it may exceed.
    """
    (coef, gradient, norms), (corrected, condition) = point, correction
    (l1, l2, positive), (noise, distance) = penalty, errors
    if condition:
        breach = 0.0
        for j in range(len(coef)):
            if corrected[j]:
                breach += (_violation(coef[j], gradient[j], penalty) / norms[j] + noise) ** 2
        move = math.sqrt(condition * breach)
        noise, distance = noise + move, distance + move
    absolute = square = alignment = largest = 0.0
    for j in range(len(coef)):
        absolute += abs(coef[j])
        square += coef[j] * coef[j]
        if condition and corrected[j]:
            alignment += l1 * abs(coef[j])
        else:
            net, error = gradient[j] - l2 * coef[j], noise * norms[j]
            alignment += coef[j] * net - abs(coef[j]) * error
            largest = max(largest, (net if positive else abs(net)) + error)
    terms[SMOOTH], terms[PENALTY] = (squares[1] + l2 * square) / 2, l1 * absolute
    terms[ALIGNMENT], terms[LARGEST] = alignment, largest
    terms[DISTANCE], terms[NOISE] = distance, noise
    terms[GAP] = relative_gap(terms, l1, squares[0])


@uncounted_kernel
def measure_residual(
    point: tuple[np.ndarray, np.ndarray, np.ndarray],
    data: tuple[np.ndarray, tuple[float, float, float, float]],
    residual: tuple[float, float],
    penalty: Penalty,
    correction: tuple[np.ndarray, float],
    terms: np.ndarray,
) -> bool:
    """`measure`, for a gradient taken from a stored residual. True if sweeps can gain no more.

    `data` is (the columns' means, `Totals`), and `residual` is (r'r, its drift as a share of
    `magnitude`). θ starts from the residual as it is stored, so that drift is only a distance.
    """
    (coef, gradient, norms), (square, drift), totals = point, residual, Totals(*data[1])
    scale = magnitude(coef, norms, totals.yy)
    distance = drift * scale + fit_intercept(coef, data[0], totals, terms)
    errors = totals.rounding * math.sqrt(square), distance
    measure(point, (totals.yy, square), penalty, errors, correction, terms)
    return worst_violation(coef, gradient, norms, penalty) <= RESOLUTION * scale


@uncounted_kernel
def relative_gap(terms: np.ndarray, l1: float, yy: float) -> float:
    """(primal - dual) / f(0), as a sum in which nothing large cancels."""
    if terms[SMOOTH] == terms[PENALTY] == 0:  # a constant y, fitted by its intercept
        return 0.0
    shrink = l1 / terms[LARGEST] if terms[LARGEST] > l1 else 1.0
    distance = (1 - shrink) * math.sqrt(2 * terms[SMOOTH]) + terms[DISTANCE]
    gap = distance * distance / 2 + max(terms[PENALTY] - shrink * terms[ALIGNMENT], 0.0)
    return gap / (yy / 2) if gap < np.inf else np.inf


@uncounted_kernel
def include_columns(
    gradients: np.ndarray,
    norms: np.ndarray,
    outside: np.ndarray,
    penalties: tuple[np.ndarray, bool],
    yy: float,
    terms: np.ndarray,
) -> None:
    """Extend the gaps to the columns in the mask `outside`, whose coefficients are zero.

    `penalties` is (l1s, positive), and `gradients` and `terms` have a row for each l1.
    """
    l1s, positive = penalties
    for t in range(len(terms)):
        gradient, noise, violators = gradients[t], terms[t, NOISE], 0
        for j in range(len(norms)):  # a count vectorises, and a maximum does not
            violators += (abs(gradient[j]) + noise * norms[j] > l1s[t]) & outside[j]
        if violators:
            for j in range(len(norms)):
                bound = (gradient[j] if positive else abs(gradient[j])) + noise * norms[j]
                if bound > terms[t, LARGEST] and outside[j]:
                    terms[t, LARGEST] = bound
            terms[t, GAP] = relative_gap(terms[t], l1s[t], yy)
