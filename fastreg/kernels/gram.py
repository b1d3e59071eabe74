"""Shifted cross-products of the columns of [X, Y, 1], in one pass and with no copy of X.

A matrix arrives as (flat array, row step, column step), so one compilation serves every layout.
An empty `weights` means that all are 1.
"""

import math

import numpy as np

from fastreg.kernels.jit import kernel, uncounted_kernel
from fastreg.kernels.pack import pack_panel, scratch
from fastreg.kernels.simd import LANES, load, load_transposed, splat, store
from fastreg.kernels.sparse_line import add_entries
from fastreg.kernels.tile import WIDEST, add_tile

Flat = tuple[np.ndarray, int, int]

BLOCK = 128  # rows packed at a time: three panels of them fit in any level-1 cache
PANEL = (BLOCK + 1) * LANES  # the spare row keeps panels out of each other's cache sets
_SAMPLE = 16


@uncounted_kernel
def sample_means(matrix: Flat, n: int, weights: np.ndarray, out: np.ndarray) -> None:
    """Column means over 16 spread rows that have weight; exact for a constant column."""
    values, row_step, column_step = matrix
    first = -1
    for k in range(_SAMPLE):
        i = k * n // _SAMPLE
        while len(weights) and weights[i] == 0:
            i = (i + 1) % n
        if first < 0:
            first = i
        for j in range(len(out)):
            anchor = np.float64(values[first * row_step + j * column_step])
            out[j] += (values[i * row_step + j * column_step] - anchor) / _SAMPLE
            if k == _SAMPLE - 1:
                out[j] += anchor


@kernel
def padded_shift(origin: np.ndarray, size: int) -> np.ndarray:
    """`origin`, then a -1 that makes the column of ones from padding, then zeros."""
    shift = scratch(size + 1)
    for j in range(len(origin)):
        shift[j] = origin[j]
    shift[len(origin)] = -1.0
    return shift


@uncounted_kernel
def panel_ahead(matrix: Flat, top: int, left: int, d: int) -> tuple[int, int, int]:
    """What `add_tile` takes to prefetch the panel at this row and column, of a matrix d wide.

    It goes in memory order: a line from each row, or 16 lines from each of 8 columns. It names no
    column past the last: on some processors, prefetching unmapped memory costs a page walk.
    """
    _, row_step, column_step = matrix
    if left >= d or (column_step != 1 and d < LANES):
        return 0, 0, 0
    if column_step == 1:
        return top * row_step + left, row_step, 16 * row_step
    return top * row_step + min(left, d - LANES) * column_step, LANES * row_step, column_step


@kernel
def add_products(
    x: Flat,
    y: Flat,
    weights: np.ndarray,
    shape: tuple[int, int, int],
    origin: np.ndarray,
    stripe: tuple[int, int],
    out: np.ndarray,
) -> None:
    """Add the upper tiles of Z'SZ to `out`, where Z = [[X, Y] - origin, 1] and S = diag(weights).

    `shape` is (rows, columns of X, columns of Y), and only the column panels in `stripe` are
    computed. N D^2 flops and one read of X.
    """
    (xs, x_row, x_column), (ys, y_row, y_column) = x, y
    n, d, targets = shape
    first, last = stripe
    side = len(out)
    panels, shift = scratch(last * PANEL), padded_shift(origin, side)
    for top in range(0, n, BLOCK):
        rows = min(BLOCK, n - top)
        for p in range(last):
            j = p * LANES
            base = top * x_row + j * x_column
            pack_panel(xs, base, x_row, x_column, rows, d - j, shift, j, panels, p * PANEL)
        for j in range(d, min(d + targets, last * LANES)):
            base, at = top * y_row + (j - d) * y_column, j // LANES * PANEL + j % LANES
            level = shift[j]
            for i in range(rows):
                panels[np.uintp(at + i * LANES)] = ys[np.uintp(base + i * y_row)] - level
        for i in range(rows if len(weights) else 0):
            root = splat(math.sqrt(weights[top + i]))
            for at in range(i * LANES, last * PANEL, PANEL):
                store(panels, at, load(panels, at) * root)

        wanted = np.intp(0)  # each tile prefetches one panel of the next block
        for group in range(first, last, WIDEST):
            end = min(group + WIDEST, last)
            for p in range(end):
                q = max(group, p)
                add_tile(
                    panels,
                    (p * PANEL, q * PANEL, PANEL, rows, end - q),
                    out,
                    ((p * side + q) * LANES, side),
                    xs,
                    panel_ahead(x, top + BLOCK, wanted, d),
                )
                wanted += LANES


@uncounted_kernel
def mirror(matrix: np.ndarray, m: int) -> None:
    """Copy the upper triangle of the leading m x m block onto the lower, a tile at a time."""
    step, whole = matrix.shape[1], m // LANES * LANES
    for top in range(0, whole, LANES):
        for left in range(0, top, LANES):
            tile = load_transposed(matrix, left * step + top, step, LANES, LANES)
            for k in range(LANES):
                store(matrix, (top + k) * step + left, tile[k])
    for i in range(m):
        for j in range(i // LANES * LANES if i < whole else 0, i):
            matrix[i, j] = matrix[j, i]


@uncounted_kernel
def centre(products: np.ndarray, mean: np.ndarray, low: np.ndarray, cross: np.ndarray) -> float:
    """Turn shifted products into centred ones, and the shift in `mean` into mean + low.

    Returns the largest factor by which a diagonal entry cancelled; NaN if one is not finite or has
    underflowed. Reads the upper triangle and writes both: O(D^2).
    """
    m = len(mean)
    weight, worst = products[m, m], 1.0
    for i in range(m):
        low[i] = products[i, m] / weight
    for i in range(m):
        given, row, means, total = products[i, i:], cross[i, i:], low[i:], products[i, m]
        for j in range(m - i):
            row[j] = given[j] - total * means[j]
    mirror(cross, m)
    for i in range(m):
        square, shift = products[i, i], mean[i]
        if not square < np.inf or (square < 1e-280 * weight and 0 < abs(shift) < 1e-130):
            return np.nan
        if square > worst * cross[i, i]:
            worst = square / max(cross[i, i], 0.0)
        mean[i] = shift + low[i]
        low[i] -= mean[i] - shift
    return worst


@uncounted_kernel
def add_sparse_products(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    Y: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the upper triangle of Z'SZ to `out` for Z = [X, Y], X in CSR form with sorted columns.

    A row with k entries takes k^2 flops.
    """
    targets = Y.shape[1]
    d = len(out) - targets
    for i in range(len(Y)):
        weight, end = weights[i] if len(weights) else 1.0, np.uintp(starts[i + 1])
        for p in range(np.uintp(starts[i]), end):
            row, value = out[np.uintp(columns[p])], weight * values[p]
            add_entries(values, columns, p, end, value, row)
            for t in range(targets):
                row[np.uintp(d + t)] += value * Y[i, t]
        for s in range(targets):
            for t in range(s, targets):
                out[d + s, d + t] += weight * Y[i, s] * Y[i, t]
