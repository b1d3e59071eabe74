"""Two cheaper forms of `gram.add_products`: in float32, and without the products of Y with itself.

`add_products` packs its rows in line, because on narrow X a call for each block would show.
"""

import math

import numpy as np

from fastreg.kernels.gram import BLOCK, PANEL, Flat, padded_shift, panel_ahead
from fastreg.kernels.jit import kernel
from fastreg.kernels.pack import pack_panel, scratch
from fastreg.kernels.simd import LANES, fma, load, splat, store
from fastreg.kernels.tile import WIDEST, add_tile

_SINGLE_BLOCK = 2 * BLOCK  # as many bytes of a column
_SINGLE_PANEL = (_SINGLE_BLOCK + 1) * LANES


@kernel
def add_single_products(
    x: Flat,
    y: Flat,
    weights: np.ndarray,
    shape: tuple[int, int, int],
    origin: np.ndarray,
    stripe: tuple[int, int],
    out: np.ndarray,
    powers: np.ndarray,
) -> None:
    """`add_products` at twice the rate: Z is rounded to float32, and so are the sums of a block.

    Panels are 16 columns wide. Each column's sum and sum of squares are also added to the two rows
    of `powers`, in float64.
    """
    n, d, _ = shape
    first, last = stripe
    panels, panel = scratch(last * _SINGLE_PANEL).view(np.float32), scratch(_SINGLE_PANEL)
    roots, shift = scratch(_SINGLE_BLOCK if len(weights) else 0), padded_shift(origin, len(out))
    side, distance, zero, one = len(out), 2 * _SINGLE_PANEL, np.intp(0), np.intp(1)
    for top in range(0, n, _SINGLE_BLOCK):
        rows = min(_SINGLE_BLOCK, n - top)
        if len(weights):
            _take_roots(weights, top, rows, roots)
        for half in range(2 * last):
            j, at = half * LANES, half // 2 * distance + half % 2 * LANES
            _pack_columns(x, y, shape, shift, roots, (top, rows, half, one), panel, zero)
            for i in range(rows):
                store(panels, at + 2 * i * LANES, load(panel, i * LANES))
            if half >= 2 * first:
                _add_powers(panel, zero, rows, roots, powers, j)
        wanted = zero  # each tile prefetches 8 columns of the next block
        for group in range(first, last, WIDEST):
            end = min(group + WIDEST, last)
            for half in range(2 * end):
                p = half // 2
                q = max(group, p)
                add_tile(
                    panels,
                    (p * distance + half % 2 * LANES, q * distance, distance, rows, end - q),
                    out,
                    ((half * side + 2 * q) * LANES, side),
                    x[0],
                    panel_ahead(x, top + rows, wanted, d),
                )
                wanted += LANES


@kernel
def add_target_products(
    x: Flat,
    y: Flat,
    weights: np.ndarray,
    shape: tuple[int, int, int],
    x_origin: np.ndarray,
    y_origin: np.ndarray,
    out: np.ndarray,
    powers: np.ndarray,
) -> None:
    """Add X'SY to `out`, and Y's sums and sums of squares to `powers`, about the origins.

    Both are padded to whole panels. 2 N D K flops for K targets, and one read of X and Y.
    """
    n, d, targets = shape
    height, side = out.shape
    left, right = height // LANES, side // LANES
    panels, roots = scratch((left + WIDEST) * PANEL), scratch(BLOCK if len(weights) else 0)
    x_shift, y_shift = padded_shift(x_origin, height), padded_shift(y_origin, side)
    zero = np.intp(0)
    x_shape, y_shape = (n, d, zero), (n, targets, zero)
    for top in range(0, n, BLOCK):
        rows = min(BLOCK, n - top)
        if len(weights):
            _take_roots(weights, top, rows, roots)
        _pack_columns(x, y, x_shape, x_shift, roots, (top, rows, zero, left), panels, zero)
        for group in range(0, right, WIDEST):
            width = min(WIDEST, right - group)
            where = top, rows, group, width
            _pack_columns(y, y, y_shape, y_shift, roots, where, panels, left * PANEL)
            for q in range(width):
                _add_powers(panels, (left + q) * PANEL, rows, roots, powers, (group + q) * LANES)
            for p in range(left):  # the first tiles prefetch the next group
                wanted = (group + WIDEST + p) * LANES if p < WIDEST else targets
                add_tile(
                    panels,
                    (p * PANEL, left * PANEL, PANEL, rows, width),
                    out,
                    ((p * side + group) * LANES, side),
                    y[0],
                    panel_ahead(y, top, wanted, targets),
                )


@kernel
def _take_roots(weights: np.ndarray, top: int, rows: int, roots: np.ndarray) -> None:
    for i in range(rows):
        roots[i] = math.sqrt(weights[top + i])


@kernel
def _add_powers(
    panels: np.ndarray, at: int, rows: int, roots: np.ndarray, powers: np.ndarray, j: int
) -> None:
    """Add the weighted sums of a panel's columns, and of their squares, to `powers[:, j:]`."""
    first = second = splat(0.0)
    for i in range(rows):
        z = load(panels, at + i * LANES)
        first, second = fma(z, splat(roots[i] if len(roots) else 1.0), first), fma(z, z, second)
    store(powers[0], j, load(powers[0], j) + first)
    store(powers[1], j, load(powers[1], j) + second)


@kernel
def _pack_columns(
    x: Flat,
    y: Flat,
    shape: tuple[int, int, int],
    shift: np.ndarray,
    roots: np.ndarray,
    where: tuple[int, int, int, int],
    panels: np.ndarray,
    at: int,
) -> None:
    """Pack panels of the weighted Z. `where` is (first row, rows, first panel, panels)."""
    (xs, x_row, x_column), (ys, y_row, y_column) = x, y
    (_, d, targets), (top, rows, first, count) = shape, where
    start, end = first * LANES, (first + count) * LANES
    for p in range(count):
        j = start + p * LANES
        base = top * x_row + j * x_column
        pack_panel(xs, base, x_row, x_column, rows, d - j, shift, j, panels, at + p * PANEL)
    for j in range(max(start, d), min(end, d + targets)):
        base, level = top * y_row + (j - d) * y_column, shift[j]
        column = at + (j // LANES - first) * PANEL + j % LANES
        for i in range(rows):
            panels[np.uintp(column + i * LANES)] = ys[np.uintp(base + i * y_row)] - level
    for i in range(rows if len(roots) else 0):
        for row in range(at + i * LANES, at + i * LANES + count * PANEL, PANEL):
            store(panels, row, load(panels, row) * splat(roots[i]))
