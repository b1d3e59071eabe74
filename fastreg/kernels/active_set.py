"""The exact lasso and elastic net on a Gram matrix G, by a primal active-set method.

With the support and its signs fixed, the objective is quadratic, and a Newton step through a
Cholesky factor R of the support's Gram matrix minimises it. A step stops where a coefficient
reaches zero, and that column leaves; columns whose gradient X'r exceeds l1 then enter. R is
updated, at k^2 flops a column. `order[:size]` lists the support, of which R covers the first k.
"""

import math

import numpy as np

from fastreg.kernels.gap import (
    GAP,
    RESOLUTION,
    Penalty,
    Totals,
    fit_intercept,
    magnitude,
    measure,
    worst_violation,
)
from fastreg.kernels.jit import uncounted_kernel
from fastreg.kernels.simd import LANES, fma, load, splat, store
from fastreg.kernels.triangle import (
    border,
    dot,
    remove_column,
    solve_transposed,
    solve_upper,
    subtract_rows,
)

XY, NORMS, MEANS, COEF, SIGN, GRADIENT, EARLIER, SCORE, STEP, COUNTED = range(
    10
)  # rows of `vectors`
VECTORS = 10

_LEAST_BATCH = 4  # fewer columns than this enter R faster one by one
_DEPENDENT = 1e-9  # a column with less of its square outside the support may only enter alone
_SMALLEST_PIVOT = 1e-14
_PATIENCE = 24  # steps that do not lower the objective, after which a penalty is given up
_CHEAP_FACTOR = 400  # a larger R is kept when l2 falls: extra steps cost less than a new one
_WORK_PER_CALL = 1e9  # a fraction of a second, so that Ctrl-C is heard


@uncounted_kernel
def _update_gradient(
    gram: np.ndarray, m: int, vectors: np.ndarray, order: np.ndarray, size: int
) -> None:
    """gradient = X'y - G w, in 2 m size flops."""
    step, w = gram.shape[1], vectors[COEF]
    for j in range(m):
        vectors[GRADIENT, j] = vectors[XY, j]
    for i in range(0, size, 4):
        left = size - i
        a, b = order[i], order[i + (left > 1)]
        c, d = order[i + 2 * (left > 2)], order[i + 3 * (left > 3)]
        factors = (w[a], w[b] * (left > 1), w[c] * (left > 2), w[d] * (left > 3))
        starts = (a * step, b * step, c * step, d * step)
        subtract_rows(vectors, GRADIENT * vectors.shape[1], gram, starts, factors, m)


@uncounted_kernel
def _nominate(
    vectors: np.ndarray,
    m: int,
    order: np.ndarray,
    size: int,
    penalty: Penalty,
    noise: float,
    ahead: float,
) -> int:
    """Append the most promising violators to `order`, best first; returns the new size.

    The gradient is piecewise linear in l1, so it is extrapolated `ahead` times its last change.
    """
    l1, _, positive = penalty
    score, end = vectors[SCORE], size
    for j in range(m):
        gradient = vectors[GRADIENT, j] + ahead * (vectors[GRADIENT, j] - vectors[EARLIER, j])
        excess = (gradient if positive else abs(gradient)) - l1 - noise * vectors[NORMS, j]
        if excess > 0 and vectors[SIGN, j] == 0 and vectors[NORMS, j] > 0:
            order[end], score[j] = j, math.copysign(excess / vectors[NORMS, j], gradient)
            end += 1
    grown = min(end, size + max(8, size // 2))
    for i in range(size, grown):
        best = i
        for other in range(i + 1, end):
            if abs(score[order[other]]) > abs(score[order[best]]):
                best = other
        order[i], order[best] = order[best], order[i]
        vectors[SIGN, order[i]] = math.copysign(1.0, score[order[i]])
    return grown


@uncounted_kernel
def _extend(
    gram: np.ndarray,
    ridge: float,
    R: np.ndarray,
    panel: np.ndarray,
    vectors: np.ndarray,
    order: np.ndarray,
    k: int,
    size: int,
    forced: int,
) -> tuple[int, int]:
    """Bring a batch of the support into R, dropping dependent columns; returns k and size.

    Column `forced` enters even if dependent, with a tiny pivot. The next step then runs along the
    null direction, which changes only the penalty, until another column leaves in exchange.
    """
    first, count = k, min(LANES, size - k) if size - k >= _LEAST_BATCH else 1
    schur = first * LANES  # where the panel holds what R leaves of the batch's Gram matrix
    if count == 1:
        row = gram[order[k]]
        for i in range(k):
            panel[i] = row[np.uintp(order[i])]
        solve_transposed(R, k, panel)
        for i in range(k):
            R[i, np.uintp(k)] = panel[i]
        panel[schur] = row[order[k]] - dot(panel, k * 0, panel, k * 0, k)
    else:
        for i in range(k + LANES):
            store(panel, i * LANES, splat(0.0))
        for c in range(count):
            row = gram[order[k + c]]
            for i in range(k + count):
                panel[np.uintp(i * LANES + c)] = row[np.uintp(order[i])]
        border(R, k, panel)
    for c in range(count):
        j = order[first + c]
        square, pivot = gram[j, j] + ridge, panel[schur + c * LANES + c] + ridge
        if j == forced or pivot > square * (_SMALLEST_PIVOT if vectors[COEF, j] else _DEPENDENT):
            root = math.sqrt(max(pivot, square * _SMALLEST_PIVOT))
            if k < first + c:
                for i in range(k):
                    R[i, k] = R[i, first + c]
            if c + 1 < count:
                lanes = load(panel, schur + c * LANES) * splat(1 / root)
                store(R, k * R.shape[1] + first, lanes)
                for later in range(c + 1, count):
                    at = schur + later * LANES
                    store(panel, at, fma(splat(-R[k, first + later]), lanes, load(panel, at)))
            R[k, k], order[k] = root, j
            k += 1
        else:
            vectors[COEF, j] = vectors[SIGN, j] = 0.0
    for i in range(first + count, size):
        order[k + i - first - count] = order[i]
    return k, k + size - first - count


@uncounted_kernel
def _descend(
    R: np.ndarray,
    panel: np.ndarray,
    vectors: np.ndarray,
    order: np.ndarray,
    k: int,
    penalty: Penalty,
) -> int:
    """Minimise over the support, which loses each column that reaches zero; returns its size."""
    l1, l2, positive = penalty
    w, sign, step, z = vectors[COEF], vectors[SIGN], vectors[STEP], panel
    for i in range(k):
        z[i] = vectors[GRADIENT, order[i]] - l2 * w[order[i]] - l1 * sign[order[i]]
    solve_transposed(R, k, z)
    for _ in range(int(_WORK_PER_CALL) // (k * k + 1) + 4):  # the next step can go on from here
        solve_upper(R, k, z, step)
        length, blocker = 1.0, -1
        for i in range(k if l1 > 0 or positive else 0):
            j = order[i]
            if sign[j] * (w[j] + length * step[i]) < 0:
                length, blocker = -w[j] / step[i], i
        for i in range(k):
            w[order[i]] += length * step[i]
            z[i] *= 1 - length
        if blocker < 0:
            break
        for i in range(k - 1, -1, -1):
            j = order[i]
            if i == blocker or (sign[j] * w[j] <= 0 and sign[j] * step[i] < 0):
                w[j] = sign[j] = vectors[COUNTED, j] = 0.0
                remove_column(R, k, i, z)
                k -= 1
                for later in range(i, k):
                    order[later] = order[later + 1]
    return k


@uncounted_kernel
def _count_condition(
    R: np.ndarray, panel: np.ndarray, vectors: np.ndarray, order: np.ndarray, k: int
) -> float:
    """What the columns not yet counted add to the trace of the scaled inverse of R'R.

    That trace bounds the inverse's norm, and goes on doing so when columns leave.
    """
    added, unit, column = 0.0, panel, vectors[STEP]
    for i in range(k):
        if not vectors[COUNTED, order[i]]:
            vectors[COUNTED, order[i]] = 1.0
            for p in range(len(column)):
                unit[p], column[p] = p == i, 0.0
            solve_upper(R, i + 1, unit, column)
            for p in range(i + 1):
                added += (column[p] * vectors[NORMS, order[p]]) ** 2
    return added


@uncounted_kernel
def follow(
    data: tuple[np.ndarray, int, tuple[float, float, float, float]],
    space: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    state: tuple[int, int, int, float, float],
    penalties: tuple[np.ndarray, np.ndarray, bool],
    limits: tuple[float, int, bool],
    out: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> tuple[int, int, int, float, float]:
    """Solve penalty after penalty, for a bounded time; call again with the returned state.

    `data` is (G, its columns in use, `Totals`). `state` is (the penalty reached, k, size, the l2 in
    R, the condition counted). `limits` is (the gap that is enough, steps a penalty, whether to
    return after each). `out` has a row a penalty of (coefficients, terms of the gap, steps).
    """
    (gram, m, sums), (R, panel, vectors, order), (t, k, size, ridge, condition) = data, space, state
    (l1s, l2s, positive), (tol, max_steps, pause), (coefs, terms, steps) = penalties, limits, out
    w, gradient, norms = vectors[COEF][:m], vectors[GRADIENT][:m], vectors[NORMS][:m]
    point, means, signs = (w, gradient, norms), vectors[MEANS], vectors[SIGN]
    totals, first, work, idle, lowest = Totals(*sums), t, 0.0, 0, np.inf
    noise = RESOLUTION * magnitude(w, norms, totals.yy)
    _update_gradient(gram, m, vectors, order, size)
    while t < len(l1s) and work < _WORK_PER_CALL:
        l1, l2 = l1s[t], l2s[t]
        penalty, forced = (l1, l2, positive), -1
        if l2 > ridge or (l2 < ridge and (k < _CHEAP_FACTOR or steps[t] > k // 64)):
            k, ridge, condition = 0, l2, 0.0
            for j in range(m):
                vectors[COUNTED, j] = 0.0
        ahead = 0.0
        if steps[t] == 0 and t > first + 1 and l1s[t - 1] < l1s[t - 2]:
            ahead = min((l1 - l1s[t - 1]) / (l1s[t - 1] - l1s[t - 2]), 2.0)
        support = size
        if k == size or size < _CHEAP_FACTOR:
            size = _nominate(vectors, m, order, size, penalty, noise, ahead)
        if steps[t] == 0:
            for j in range(m):
                vectors[EARLIER, j] = gradient[j]
        elif size > support:
            forced = order[support]
        rebuilt = k < support
        while k < size:
            if work > _WORK_PER_CALL:
                return t, k, size, ridge, condition
            work += k * k
            k, size = _extend(gram, ridge, R, panel, vectors, order, k, size, forced)
        if rebuilt:  # dependent columns may have lost their coefficients
            _update_gradient(gram, m, vectors, order, size)
        k = _descend(R, panel, vectors, order, k, penalty)
        work += (size - k) * k * k + 2 * (k + 8) * m + 1000
        # Where G's rounding exceeds the whole objective, further steps could diverge.
        scale = magnitude(w, norms, totals.yy)
        lost = not RESOLUTION * scale * scale <= totals.yy
        if lost:
            for j in order[:k]:
                w[j] = vectors[SIGN, j] = vectors[COUNTED, j] = 0.0
            k, condition, scale = 0, 0.0, math.sqrt(totals.yy)
        size = k
        _update_gradient(gram, m, vectors, order, size)
        steps[t] += 1

        residual_square, penalties_paid = totals.yy, 0.0
        for i in range(size):
            j = order[i]
            residual_square -= w[j] * (vectors[XY, j] + gradient[j])
            penalties_paid += l1 * abs(w[j]) + l2 * w[j] * w[j] / 2
        residual_square = max(residual_square, 0.0)
        loss = residual_square / 2 + penalties_paid
        idle, lowest = (0, loss) if loss < lowest else (idle + 1, lowest)
        noise = RESOLUTION * scale
        optimal = worst_violation(w, gradient, norms, penalty) <= noise
        stuck = lost or (idle >= _PATIENCE and ridge == l2)
        ended = optimal or stuck or steps[t] >= max_steps
        if not (ended or pause):
            continue

        for j in range(m):
            coefs[t, j] = w[j]
        row, error = terms[t], totals.rounding * scale
        errors = error, error + fit_intercept(w, means, totals, row)
        squares = totals.yy, residual_square + error * scale
        measure(point, squares, penalty, errors, (signs, 0.0), row)
        if optimal and row[GAP] > tol:  # try the dual point that is corrected on the support
            condition += _count_condition(R, panel, vectors, order, k)
            if condition * k * totals.rounding < 0.5:  # then rounding at most doubles the inverse
                bound = 2 * condition * (ridge / l2 if ridge > l2 else 1.0)
                measure(point, squares, penalty, errors, (signs, bound), row)
        if ended:
            t, idle, lowest = t + 1, 0, np.inf
        if pause:
            break
    return t, k, size, ridge, condition
