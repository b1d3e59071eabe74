"""Copy a block of a matrix in any layout into panels that are eight columns wide."""

import numpy as np

from fastreg.kernels.jit import kernel
from fastreg.kernels.simd import LANES, load, load_first, load_transposed, store


@kernel
def scratch(size: int) -> np.ndarray:
    """Zeros that start on a cache line, allocated within a kernel."""
    spare = np.zeros(size + LANES)
    start = (LANES - np.intp(spare.ctypes.data) // 8 % LANES) % LANES
    return spare[start : start + size]


@kernel
def pack_panel(
    source: np.ndarray,
    base: int,
    row_step: int,
    column_step: int,
    rows: int,
    columns: int,
    shift: np.ndarray,
    shift_at: int,
    out: np.ndarray,
    at: int,
) -> None:
    """out[at + 8 i + j] = source[base + i row_step + j column_step] - shift[shift_at + j].

    For i < rows and j < 8; the source counts as zero from `columns` on. `out` needs room for `rows`
    rounded up to a multiple of 8. One flop and one read an element.
    """
    origin = load(shift, shift_at)
    if column_step == 1:
        for i in range(rows):
            store(out, at + LANES * i, load_first(source, base + i * row_step, columns) - origin)
    elif row_step == 1:
        for i in range(0, rows, LANES):
            tile = load_transposed(source, base + i, column_step, columns, rows - i)
            for k in range(LANES):
                store(out, at + LANES * (i + k), tile[k] - origin)
    else:
        for i in range(rows):
            for j in range(LANES):
                value = source[base + i * row_step + j * column_step] if j < columns else 0.0
                out[at + LANES * i + j] = value - shift[shift_at + j]
