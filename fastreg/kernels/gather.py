"""Move chosen columns of X, and their products, into the slots of a working set."""

import numpy as np

from fastreg.kernels.gram import Flat
from fastreg.kernels.jit import kernel, reassociating_kernel
from fastreg.kernels.simd import LANES
from fastreg.kernels.sweep import Compressed


@reassociating_kernel
def gather(
    x: Flat,
    chosen: np.ndarray,
    slots: np.ndarray,
    roots: np.ndarray,
    anchor: int,
    out: np.ndarray,
    means: np.ndarray,
) -> None:
    """Copy columns into rows of `out`, less their means, times the weights' `roots`.

    Row `anchor` is subtracted first, which leaves a constant column exactly zero; if it is
    negative, nothing is centred. One read of the columns and 6 flops an element.
    """
    values, row_step, column_step = x
    n = len(roots)
    height = n if row_step == 1 else 2 * LANES  # few enough rows of X to stay in cache
    for top in range(0, n, height):
        for c in range(len(chosen)):
            base, row = chosen[c] * column_step, out[slots[c]]
            for i in range(top, min(top + height, n)):
                row[np.uintp(i)] = values[np.uintp(base + i * row_step)]
    for c in range(len(chosen)):
        row, rest, weight = out[slots[c]], 0.0, 0.0
        origin = row[anchor] if anchor >= 0 else 0.0
        for i in range(n):
            row[i] -= origin
            rest += roots[i] * roots[i] * row[i]
            weight += roots[i] * roots[i]
        rest = rest / weight if anchor >= 0 else 0.0
        means[slots[c]] = origin + rest
        for i in range(n):
            row[i] = (row[i] - rest) * roots[i]


@kernel
def scatter(products: np.ndarray, slots: np.ndarray, gram: np.ndarray) -> None:
    """Make column c of `products` both the column and the row `slots[c]` of `gram`."""
    m = len(products)
    for top in range(0, m, LANES):
        for c in range(len(slots)):
            j = np.uintp(slots[c])
            for i in range(top, min(top + LANES, m)):
                gram[j, np.uintp(i)] = gram[np.uintp(i), j] = products[np.uintp(i), c]


@kernel
def select_columns(
    matrix: Compressed, span: tuple[int, int], places: np.ndarray, out: Compressed
) -> int:
    """Rows of a CSR matrix as (values, rows, columns) triples, and how many there are.

    Column j becomes column places[j], or is left out if that is negative.
    """
    (values, columns, starts), (new_values, new_rows, new_columns) = matrix, out
    count = 0
    for i in range(span[0], span[1]):
        for at in range(starts[i], starts[i + 1]):
            place = places[columns[at]]
            if place >= 0:
                new_values[count], new_rows[count], new_columns[count] = values[at], i, place
                count += 1
    return count


@kernel
def add_rows(
    matrix: Compressed, span: tuple[int, int], factors: np.ndarray, out: np.ndarray
) -> None:
    """Add factors[i] times row i of a CSR matrix to `out`: 2 flops and one read an entry."""
    values, columns, starts = matrix
    for i in range(span[0], span[1]):
        factor = factors[i]
        for at in range(starts[i], starts[i + 1]):
            out[columns[at]] += factor * values[at]
