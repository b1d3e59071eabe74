"""Stochastic gradient steps for the squared loss, one row at a time.

A run is a record of scalars, `WALK`, and a matrix whose rows are the vectors named below, padded
with zeros to whole vectors. Each kernel visits the rows in `order` and returns the sum of s r^2,
each r taken just before its row's step. An empty `weights` means that all are 1.
"""

import math
from typing import Any

import numpy as np

from fastreg.kernels.jit import kernel, reassociating_kernel
from fastreg.kernels.simd import LANES, fma, load, load_first, prefetch, splat, store, total

# TOTAL sums the iterates to be averaged. CHARGED is the L1 shrinkage that each weight has had.
COEF, VELOCITY, TOTAL, CHARGED = range(4)

_SETTINGS = "eta power decay l1 l2 momentum fit_intercept average_from"
_PROGRESS = "steps intercept intercept_velocity intercept_total averaged owed"
WALK = np.dtype([(name, np.float64) for name in f"{_SETTINGS} {_PROGRESS}".split()])

_AHEAD = 512  # elements by which prefetching leads


@kernel
def shuffle(order: np.ndarray, seed: int) -> None:
    """Fisher-Yates, on the top 53 bits of a 64-bit congruential generator (Knuth's constants)."""
    state = np.uint64(seed)
    for i in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        j = np.uintp(np.int64(state >> np.uint64(11)) * 2.0**-53 * (i + 1))
        order[i], order[j] = order[j], order[i]


@kernel
def dense_steps(
    x: tuple[np.ndarray, int, int],
    y: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    walks: np.ndarray,
    vectors: np.ndarray,
) -> float:
    """`x` is (row-major values, row step, columns). 5 D flops a row, which is read once."""
    (xs, row_step, d), walk = x, walks[0]
    width, lead, squares = vectors.shape[1], _AHEAD // d + 1, 0.0
    for k in range(len(order)):
        i, later = order[k], order[min(k + lead, len(order) - 1)]
        at, coming, dot = i * row_step, later * row_step, splat(0.0)
        prefetch(y, later)
        prefetch(xs, coming + d - 1)
        for j in range(0, d, LANES):
            prefetch(xs, coming + j)
            dot = fma(load_first(xs, at + j, d - j), load(vectors, j), dot)
        eta, r = _next_rate(walk), total(dot) + (walk.intercept - y[i])
        weighted = r * weights[i] if len(weights) else r
        squares += weighted * r
        push, kept = splat(-eta * weighted), splat(max(0.0, 1 - eta * walk.l2))
        for j in range(0, d, LANES):
            w = load(vectors, j)
            moved = fma(load_first(xs, at + j, d - j), push, w * kept)
            if walk.momentum:
                moved = fma(load(vectors, VELOCITY * width + j), splat(walk.momentum), moved)
                store(vectors, VELOCITY * width + j, moved - w)
            store(vectors, j, moved)
        averaging = _finish_step(walk, eta, weighted)
        for j in range(d if walk.l1 else 0):
            change = _truncation(vectors[COEF, j], walk.owed, vectors[CHARGED, j])
            vectors[COEF, j] += change
            vectors[CHARGED, j] += change
        for j in range(0, d if averaging else 0, LANES):
            store(vectors, TOTAL * width + j, load(vectors, TOTAL * width + j) + load(vectors, j))
    return squares


@reassociating_kernel
def sparse_steps(
    x: tuple[np.ndarray, np.ndarray, np.ndarray],
    y: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    walks: np.ndarray,
    vectors: np.ndarray,
) -> float:
    """`x` is CSR (data, indices, indptr). A step costs only as much as its row's entries.

    For that, the weights are held as scale * COEF and their running sum as TOTAL + share * COEF.
    """
    (values, columns, starts), walk = x, walks[0]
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
        eta, r = _next_rate(walk), scale * dot + (walk.intercept - y[i])
        weighted = r * weights[i] if len(weights) else r
        squares += weighted * r
        scale *= max(0.0, 1 - eta * walk.l2)
        if scale < 1e-4:
            _settle(vectors, scale, share)
            scale, share = 1.0, 0.0
        averaging, push = _finish_step(walk, eta, weighted), -eta * weighted / scale
        for e in entries:
            j = np.uintp(columns[e])
            before = vectors[COEF, j]
            after = before + push * values[e]
            if walk.l1:
                change = _truncation(scale * after, walk.owed, vectors[CHARGED, j])
                vectors[CHARGED, j] += change
                after = 0.0 if change == -scale * after else after + change / scale
            vectors[COEF, j] = after
            if share:
                vectors[TOTAL, j] -= share * (after - before)
        share += scale * averaging
    _settle(vectors, scale, share)
    return squares


@kernel
def _settle(vectors: np.ndarray, scale: float, share: float) -> None:
    for j in range(vectors.shape[1]):
        vectors[TOTAL, j] += share * vectors[COEF, j]
        vectors[COEF, j] *= scale


@kernel
def _next_rate(walk: Any) -> float:
    """Count a step t, and return eta / t^power or, with no power, eta / (1 + decay (t - 1))."""
    walk.steps += 1
    if walk.power == 0.25:  # the default, for which a general power would cost as much as the step
        return walk.eta / math.sqrt(math.sqrt(walk.steps))
    if walk.power:
        return walk.eta / walk.steps**walk.power
    return walk.eta / (1 + walk.decay * (walk.steps - 1))


@kernel
def _finish_step(walk: Any, eta: float, weighted: float) -> bool:
    """Move the intercept and the L1 debt. True if this iterate joins the average."""
    push = eta * walk.fit_intercept * weighted
    walk.intercept_velocity = walk.momentum * walk.intercept_velocity - push
    walk.intercept += walk.intercept_velocity
    if walk.l1:
        walk.owed += eta * walk.l1 / (1 - walk.momentum)
    averaging = walk.steps >= walk.average_from
    if averaging:
        walk.averaged += 1
        walk.intercept_total += walk.intercept
    return averaging


@kernel
def _truncation(w: float, owed: float, charged: float) -> float:
    """The move towards zero that a weight still owes (Tsuruoka, Tsujii and Ananiadou, 2009)."""
    if w > 0:
        return -min(w, owed + charged)
    return min(-w, owed - charged) if w < 0 else 0.0
