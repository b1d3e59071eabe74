"""The residual and the gradient of least squares in one pass over X, centred on the way.

`rows` is (X, y, weights, mean), where `mean` has the D means of X and then that of y, and an empty
`weights` means that all are 1. For a `probe` (p, t) of D + 1 numbers the residual is
r = (X - mean) p - t (y - mean): t = 1 gives the gradient at p, and t = 0 the Hessian times p.
Each kernel adds (X - mean)' S r over a `span` of rows to `out`, which has 8 spare places, and
returns r' S r. A dense pass is 6 N D flops and one read of X.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from fastreg.kernels.gram import Flat, sample_means
from fastreg.kernels.jit import kernel, uncounted_kernel
from fastreg.kernels.pack import pack_panel, scratch
from fastreg.kernels.simd import LANES, fma, load, load_first, prefetch, splat, store, total
from fastreg.kernels.sparse_line import add_line, line_dot
from fastreg.kernels.triangle import dot

Rows = tuple[Any, np.ndarray, np.ndarray, np.ndarray]
Span = tuple[int, int]

BLOCK = 512  # the most rows of a column-major X that are read twice before moving on
_BLOCK_ELEMENTS = 1 << 16  # such a block stays in the cache, and a smaller one has too short runs
_AHEAD = 128  # elements by which prefetching leads along a row
_BEYOND_CACHE = 1 << 23  # elements: twice what a large level-3 cache holds
TILE = 4 * LANES  # rows
_ONES = np.ones(LANES)


@kernel
def sweep(rows: Rows, span: Span, probe: np.ndarray, out: np.ndarray, r: np.ndarray) -> float:
    """The pass for any layout of X. `r` is scratch of `BLOCK` places."""
    return _by_layout(rows, span, probe, out, r)


@kernel
def fresh_sweep(rows: Rows, span: Span, probe: np.ndarray) -> tuple[np.ndarray, float]:
    """`sweep` into a new `out`, which a thread thus allocates without holding the GIL."""
    out = scratch(len(probe) + LANES)
    return out, sweep(rows, span, probe, out, scratch(BLOCK))


def _by_layout(*arguments: Any) -> float:
    raise NotImplementedError("only kernels call this")


@overload(_by_layout)
def _(rows, span, probe, out, r):  # type: ignore[no-untyped-def]
    """Chosen by type while compiling, so a dense X compiles no sparse code."""
    if isinstance(rows[0][1], types.Array):
        return lambda rows, span, probe, out, r: by_entries(rows, span, probe, out)

    def dense(rows, span, probe, out, r):  # type: ignore[no-untyped-def]
        d = len(probe) - 1
        if rows[0][2] != 1:
            return by_columns(rows, span, probe, out, r)
        if d > _AHEAD // 2 and d * (span[1] - span[0]) > _BEYOND_CACHE:
            return by_rows(rows, span, probe, out, _AHEAD + d // 2)
        return by_rows(rows, span, probe, out, None)

    return dense


@kernel
def by_rows(rows: Rows, span: Span, probe: np.ndarray, out: np.ndarray, lead: int | None) -> float:
    """Row-major X, four rows at a time: they are still in the cache for their second use.

    Each comes from its own quarter of the span, as four streams draw more from memory than one.
    Each of the two loops over a row prefetches two of the streams. Long rows would then come from
    memory in bursts, and the time an entry would rise with D. So with a `lead`, both loops prefetch
    all four streams by turns, at half the pace. In the cache, that would only cost time.
    """
    (xs, step, _), y, weights, mean = rows
    d, last = len(mean) - 1, span[1] - 1
    factor, level, squares = probe[d], mean[d], 0.0
    q = (span[1] - span[0] + 3) // 4
    for i in range(span[0], span[0] + q):
        i1, i2, i3 = min(i + q, last), min(i + 2 * q, last), min(i + 3 * q, last)
        a0, a1, a2, a3 = i * step, i1 * step, i2 * step, i3 * step
        t0 = t1 = t2 = t3 = splat(0.0)
        for j in range(0, d, LANES):
            m, p = load_first(mean, j, d - j), load_first(probe, j, d - j)
            t0 = fma(load_first(xs, a0 + j, d - j) - m, p, t0)
            t1 = fma(load_first(xs, a1 + j, d - j) - m, p, t1)
            t2 = fma(load_first(xs, a2 + j, d - j) - m, p, t2)
            t3 = fma(load_first(xs, a3 + j, d - j) - m, p, t3)
            if lead is None:
                prefetch(xs, a0 + j + _AHEAD)
                prefetch(xs, a1 + j + _AHEAD)
            else:
                prefetch(xs, (a2 if j & LANES else a0) + (j >> 1) + lead)
                prefetch(xs, (a3 if j & LANES else a1) + (j >> 1) + lead)
        r0 = total(t0) - factor * (y[np.uintp(i)] - level)
        r1 = total(t1) - factor * (y[np.uintp(i1)] - level) if i + q <= last else 0.0
        r2 = total(t2) - factor * (y[np.uintp(i2)] - level) if i + 2 * q <= last else 0.0
        r3 = total(t3) - factor * (y[np.uintp(i3)] - level) if i + 3 * q <= last else 0.0
        s0, s1, s2, s3 = r0, r1, r2, r3
        if len(weights):
            s0, s1, s2, s3 = r0 * weights[i], r1 * weights[i1], r2 * weights[i2], r3 * weights[i3]
        squares += (s0 * r0 + s1 * r1) + (s2 * r2 + s3 * r3)
        for j in range(0, d, LANES):
            m = load_first(mean, j, d - j)
            part = (load_first(xs, a0 + j, d - j) - m) * splat(s0)
            part = fma(load_first(xs, a1 + j, d - j) - m, splat(s1), part)
            part = fma(load_first(xs, a2 + j, d - j) - m, splat(s2), part)
            part = fma(load_first(xs, a3 + j, d - j) - m, splat(s3), part)
            store(out, j, load(out, j) + part)
            if lead is None:
                prefetch(xs, a2 + j + _AHEAD)
                prefetch(xs, a3 + j + _AHEAD)
            else:
                prefetch(xs, (a0 if j & LANES else a2) + ((d + j) >> 1) + lead)
                prefetch(xs, (a1 if j & LANES else a3) + ((d + j) >> 1) + lead)
    return squares


@kernel
def by_columns(rows: Rows, span: Span, probe: np.ndarray, out: np.ndarray, r: np.ndarray) -> float:
    """Column-major X, in blocks of rows, four columns at a time. `r` is scratch for a block."""
    (xs, _, step), y, weights, mean = rows
    d = len(mean) - 1
    large = d * (span[1] - span[0]) > 1_000_000
    # The processor can follow a few columns at once as streams from memory, if turns are short.
    height = 32 if large and d <= 16 else min(max(_BLOCK_ELEMENTS // d // 32 * 32, 32), BLOCK)
    # A shorter first block puts the others on cache lines.
    early = (np.intp(xs.ctypes.data) // xs.itemsize + span[0]) % LANES if large else 0
    squares = splat(0.0)
    for edge in range(span[0] - early, span[1], height):
        top = max(edge, span[0])
        n = min(edge + height, span[1]) - top
        for i in range(0, n, LANES):
            store(r, i, (splat(mean[d]) - load_first(y, top + i, n - i)) * splat(probe[d]))
        for j in range(0, d, 4):
            a0, a1, a2, a3, m0, m1, m2, m3 = _four_columns(j, top, step, mean)
            p0, p1 = splat(probe[j]), splat(probe[j + 1] if j + 1 < d else 0.0)
            p2 = splat(probe[j + 2] if j + 2 < d else 0.0)
            p3 = splat(probe[j + 3] if j + 3 < d else 0.0)
            for i in range(0, n, LANES):
                part = fma(load_first(xs, a0 + i, n - i) - m0, p0, load(r, i))
                part = fma(load_first(xs, a1 + i, n - i) - m1, p1, part)
                part = fma(load_first(xs, a2 + i, n - i) - m2, p2, part)
                store(r, i, fma(load_first(xs, a3 + i, n - i) - m3, p3, part))
                prefetch(xs, a0 + i + height)
                prefetch(xs, a1 + i + height)
        for i in range(0, n, LANES):
            plain = load_first(r, i, n - i)
            weighted = plain * load_first(weights, top + i, n - i) if len(weights) else plain
            squares = fma(plain, weighted, squares)
            store(r, i, weighted)
        for j in range(0, d, 4):
            a0, a1, a2, a3, m0, m1, m2, m3 = _four_columns(j, top, step, mean)
            t0 = t1 = t2 = t3 = splat(0.0)
            for i in range(0, n, LANES):
                weighted = load(r, i)
                t0 = fma(load_first(xs, a0 + i, n - i) - m0, weighted, t0)
                t1 = fma(load_first(xs, a1 + i, n - i) - m1, weighted, t1)
                t2 = fma(load_first(xs, a2 + i, n - i) - m2, weighted, t2)
                t3 = fma(load_first(xs, a3 + i, n - i) - m3, weighted, t3)
                prefetch(xs, a2 + i + height)
                prefetch(xs, a3 + i + height)
            out[j] += total(t0)
            out[j + 1] += total(t1)
            out[j + 2] += total(t2)
            out[j + 3] += total(t3)
    return total(squares)


@kernel
def _four_columns(j: int, top: int, step: int, mean: np.ndarray) -> tuple[Any, ...]:
    """Where columns j to j + 3 start, and their means. Past the end, the last one repeats."""
    last = len(mean) - 2
    k, m, n = min(j + 1, last), min(j + 2, last), min(j + 3, last)
    starts = top + j * step, top + k * step, top + m * step, top + n * step
    return (*starts, splat(mean[j]), splat(mean[k]), splat(mean[m]), splat(mean[n]))


@kernel
def tiled(rows: Rows) -> np.ndarray:
    """A copy of the centred, weighted [X, y] for `by_tiles`: `TILE` rows at a time, by columns."""
    (xs, row_step, column_step), y, weights, mean = rows
    n, d = len(y), len(mean) - 1
    count = (n + TILE - 1) // TILE
    tiles = scratch(count * (d + 1) * TILE).reshape(count, d + 1, TILE)
    zeros, roots, panel = scratch(LANES), scratch(LANES), scratch((d + LANES) * LANES)
    start = np.intp(0)
    for top in range(0, n, LANES):
        left, base = min(n - top, LANES), top * row_step
        pack_panel(xs, base, column_step, row_step, d, left, zeros, start, panel, start)
        store(panel, d * LANES, load_first(y, top, left))
        for i in range(LANES):
            weight = weights[top + i] if i < left and len(weights) else 1.0
            roots[i] = math.sqrt(weight) if i < left else 0.0
        root, at = load(roots, 0), top // TILE * (d + 1) * TILE + top % TILE
        for j in range(d + 1):
            store(tiles, at + j * TILE, (load(panel, j * LANES) - splat(mean[j])) * root)
    return tiles


@kernel
def by_tiles(tiles: np.ndarray, probe: np.ndarray, out: np.ndarray, sums: np.ndarray) -> float:
    """The pass over a `tiled` copy, in 4 N D flops. `sums` is scratch of 8 D places.

    A small X stays in the cache, where centring and partial vectors would take most of the time.
    """
    d, squares = len(probe) - 1, splat(0.0)
    for j in range(d):
        store(sums, j * LANES, splat(0.0))
    for top in range(0, tiles.size, (d + 1) * TILE):
        r0 = r1 = r2 = r3 = splat(0.0)
        for j in range(d + 1):
            at, p = top + j * TILE, splat(probe[j] if j < d else -probe[d])
            r0 = fma(load(tiles, at), p, r0)
            r1 = fma(load(tiles, at + LANES), p, r1)
            r2 = fma(load(tiles, at + 2 * LANES), p, r2)
            r3 = fma(load(tiles, at + 3 * LANES), p, r3)
        squares = squares + (fma(r0, r0, r1 * r1) + fma(r2, r2, r3 * r3))
        for j in range(d):
            at = top + j * TILE
            part = fma(load(tiles, at), r0, load(sums, j * LANES))
            part = fma(load(tiles, at + LANES), r1, part)
            part = fma(load(tiles, at + 2 * LANES), r2, part)
            store(sums, j * LANES, fma(load(tiles, at + 3 * LANES), r3, part))
    for j in range(d):
        out[j] += total(load(sums, j * LANES))
    return total(squares)


@uncounted_kernel
def by_entries(rows: Rows, span: Span, probe: np.ndarray, out: np.ndarray) -> float:
    """CSR X as (data, indices, indptr), centred by algebra: 4 flops and one read an entry."""
    X, y, weights, mean = rows
    d = len(mean) - 1
    offset, residuals, squares = dot(mean, d * 0, probe, d * 0, d), 0.0, 0.0
    for i in range(span[0], span[1]):
        r = line_dot(X, i, probe) - offset - probe[d] * (y[i] - mean[d])
        weighted = r * weights[i] if len(weights) else r
        residuals += weighted
        squares += weighted * r
        add_line(X, i, weighted, out)
    for j in range(d):
        out[j] -= mean[j] * residuals
    return squares


@kernel
def add_powers(
    x: Flat, span: Span, weights: np.ndarray, shift: np.ndarray, out: np.ndarray
) -> None:
    """Add each column's sums of s z and s z^2, z = x - shift, to the two padded rows of `out`."""
    xs, row_step, column_step = x
    d, width = len(shift), out.shape[1]
    if row_step == 1:
        for j in range(d):
            first = second = splat(0.0)
            for i in range(span[0], span[1], LANES):
                left = span[1] - i
                z = load_first(xs, j * column_step + i, left) - splat(shift[j])
                s = load_first(weights, i, left) if len(weights) else load_first(_ONES, 0, left)
                first, second = fma(s, z, first), fma(s * z, z, second)
            out[0, j] += total(first)
            out[1, j] += total(second)
        return
    for top in range(span[0], span[1], LANES):
        for j in range(0, d, LANES):
            first = second = splat(0.0)
            for i in range(top, min(top + LANES, span[1])):
                z = load_first(xs, i * row_step + j, d - j) - load_first(shift, j, d - j)
                s = splat(weights[i] if len(weights) else 1.0)
                first, second = fma(s, z, first), fma(s * z, z, second)
                prefetch(xs, (i + 2 * LANES) * row_step + j)
            store(out, j, load(out, j) + first)
            store(out, width + j, load(out, width + j) + second)


@kernel
def describe(
    x: Flat,
    n: int,
    weights: np.ndarray,
    weight: float,
    centre: bool,
    mean: np.ndarray,
    variance: np.ndarray,
) -> None:
    """`core.columns.mean_and_variance` in one call, on one thread. `mean` starts as zeros."""
    sums = np.zeros((2, len(mean) + LANES))
    if centre:
        sample_means(x, n, weights, mean)
    add_powers(x, (np.intp(0), n), weights, mean, sums)
    finish_powers(sums, weight, centre, mean, variance)


@kernel
def finish_powers(
    sums: np.ndarray, weight: float, centre: bool, mean: np.ndarray, variance: np.ndarray
) -> None:
    """Turn the sums about the shift in `mean` into means and variances."""
    for j in range(len(mean)):
        first, second = sums[0, j] / weight, sums[1, j] / weight
        if second == 0 and first != 0:  # the squares underflowed
            second = np.nan
        variance[j] = second
        if centre:
            mean[j] += first
            variance[j] = 0.0 if second - first**2 < 1e-14 * second else second - first**2
