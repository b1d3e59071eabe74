"""Stochastic gradient steps for the squared loss, one row at a time.

A run is a record of scalars, `SCALARS`, and a matrix whose rows are the vectors named below, padded
with zeros to whole vectors. Each kernel visits the rows in `order` and returns the sum of s r^2,
each r taken just before its row's step. An empty `weights` means that all are 1.
"""

import math
from typing import Any

import numpy as np

from fastreg.kernels.jit import reassociating_kernel, uncounted_kernel
from fastreg.kernels.simd import LANES, fma, load, load_first, prefetch, splat, store, total

# TOTAL sums the iterates to be averaged. CHARGED is the L1 shrinkage that each weight has had.
COEF, VELOCITY, TOTAL, CHARGED = range(4)

_SETTINGS = "eta power decay l1 l2 momentum fit_intercept average_from"
_PROGRESS = "steps intercept intercept_velocity intercept_total averaged owed"
SCALARS = np.dtype([(name, np.float64) for name in f"{_SETTINGS} {_PROGRESS}".split()])

_AHEAD = 512  # elements by which prefetching leads


@uncounted_kernel
def shuffle(order: np.ndarray, seed: int) -> None:
    """Fisher-Yates, on the top 53 bits of a 64-bit congruential generator (Knuth's constants)."""
    state = np.uint64(seed)
    for i in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        j = np.uintp(np.int64(state >> np.uint64(11)) * 2.0**-53 * (i + 1))
        order[i], order[j] = order[j], order[i]


@reassociating_kernel
def mean_loss(residual: np.ndarray, weights: np.ndarray) -> float:
    """The mean of s r^2 / 2."""
    squares = 0.0
    for i in range(len(residual)):
        squares += residual[i] * (residual[i] * weights[i] if len(weights) else residual[i])
    return squares / (2 * len(residual))


@reassociating_kernel
def penalty(coef: np.ndarray, l1: float, l2: float) -> float:
    paid = 0.0
    for j in range(len(coef)):
        paid += abs(coef[j]) * (l1 + l2 / 2 * abs(coef[j]))
    return paid


@uncounted_kernel
def dense_steps(
    x: tuple[np.ndarray, int, int],
    y: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    scalars: np.ndarray,
    vectors: np.ndarray,
) -> float:
    """`x` is (row-major values, row step, columns). 5 D flops a row, which is read once."""
    (xs, row_step, d), run = x, scalars[0]
    width, lead, squares = vectors.shape[1], _AHEAD // d + 1, 0.0
    for k in range(len(order)):
        i, later = order[k], order[min(k + lead, len(order) - 1)]
        at, coming, dot = i * row_step, later * row_step, splat(0.0)
        prefetch(y, later)
        prefetch(xs, coming + d - 1)
        for j in range(0, d, LANES):
            prefetch(xs, coming + j)
            dot = fma(load_first(xs, at + j, d - j), load(vectors, j), dot)
        eta, r = _next_rate(run), total(dot) + (run.intercept - y[i])
        weighted = r * weights[i] if len(weights) else r
        squares += weighted * r
        step, kept = splat(-eta * weighted), splat(max(0.0, 1 - eta * run.l2))
        for j in range(0, d, LANES):
            w = load(vectors, j)
            moved = fma(load_first(xs, at + j, d - j), step, w * kept)
            if run.momentum:
                moved = fma(load(vectors, VELOCITY * width + j), splat(run.momentum), moved)
                store(vectors, VELOCITY * width + j, moved - w)
            store(vectors, j, moved)
        averaging = _finish_step(run, eta, weighted)
        if run.l1:
            for j in range(d):
                change = _truncation(vectors[COEF, j], run.owed, vectors[CHARGED, j])
                vectors[COEF, j] += change
                vectors[CHARGED, j] += change
        if averaging:
            for j in range(0, d, LANES):
                summed = load(vectors, TOTAL * width + j) + load(vectors, j)
                store(vectors, TOTAL * width + j, summed)
    return squares


@reassociating_kernel
def sparse_steps(
    x: tuple[np.ndarray, np.ndarray, np.ndarray],
    y: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    scalars: np.ndarray,
    vectors: np.ndarray,
) -> float:
    """`x` is CSR (data, indices, indptr). A step costs only as much as its row's entries.

    For that, the weights are held as scale * COEF and their running sum as TOTAL + share * COEF.
    """
    (values, columns, starts), run = x, scalars[0]
    scale, share, squares, last = 1.0, 0.0, 0.0, len(order) - 1
    for k in range(len(order)):
        i, soon, later = order[k], order[min(k + 4, last)], order[min(k + 8, last)]
        prefetch(starts, later)
        prefetch(y, later)
        for e in range(np.intp(starts[soon]), np.intp(starts[soon + 1]), LANES):
            prefetch(values, e)
            prefetch(columns, e)
        entries, dot = range(np.uintp(starts[i]), np.uintp(starts[i + 1])), 0.0
        for e in entries:
            dot += values[e] * vectors[COEF, np.uintp(columns[e])]
        eta, r = _next_rate(run), scale * dot + (run.intercept - y[i])
        weighted = r * weights[i] if len(weights) else r
        squares += weighted * r
        scale *= max(0.0, 1 - eta * run.l2)
        if scale < 1e-4:
            _apply_scale(vectors, scale, share)
            scale, share = 1.0, 0.0
        averaging, step = _finish_step(run, eta, weighted), -eta * weighted / scale
        for e in entries:
            j = np.uintp(columns[e])
            before = vectors[COEF, j]
            after = before + step * values[e]
            if run.l1:
                change = _truncation(scale * after, run.owed, vectors[CHARGED, j])
                vectors[CHARGED, j] += change
                after = 0.0 if change == -scale * after else after + change / scale
            vectors[COEF, j] = after
            if share:
                vectors[TOTAL, j] -= share * (after - before)
        share += scale * averaging
    _apply_scale(vectors, scale, share)
    return squares


@uncounted_kernel
def _apply_scale(vectors: np.ndarray, scale: float, share: float) -> None:
    """Multiply out the scale and share that `sparse_steps` keeps apart."""
    for j in range(vectors.shape[1]):
        vectors[TOTAL, j] += share * vectors[COEF, j]
        vectors[COEF, j] *= scale


@uncounted_kernel
def _next_rate(run: Any) -> float:
    """Count a step t, and return eta / t^power or, with no power, eta / (1 + decay (t - 1))."""
    run.steps += 1
    if run.power == 0.25:  # the default, for which a general power would cost as much as the step
        return run.eta / math.sqrt(math.sqrt(run.steps))
    if run.power:
        return run.eta / run.steps**run.power
    return run.eta / (1 + run.decay * (run.steps - 1))


@uncounted_kernel
def _finish_step(run: Any, eta: float, weighted: float) -> bool:
    """Update the intercept and the cumulative L1 penalty. Return whether averaging has begun."""
    step = eta * run.fit_intercept * weighted
    run.intercept_velocity = run.momentum * run.intercept_velocity - step
    run.intercept += run.intercept_velocity
    if run.l1:
        run.owed += eta * run.l1 / (1 - run.momentum)
    averaging = run.steps >= run.average_from
    if averaging:
        run.averaged += 1
        run.intercept_total += run.intercept
    return averaging


@uncounted_kernel
def _truncation(w: float, owed: float, charged: float) -> float:
    """Return the L1 shrinkage still due to a weight (Tsuruoka, Tsujii and Ananiadou, 2009)."""
    if w > 0:
        return -min(w, owed + charged)
    return min(-w, owed - charged) if w < 0 else 0.0
