"""The precision that each column was rounded to, read from its values.

A float32 column keeps its rounding when pandas, SciPy or Parquet converts it to float64, so the
values say more than the dtype does.
"""

import math

import numpy as np

from fastreg.kernels.gram import Flat
from fastreg.kernels.jit import kernel

EXACT, SINGLE, DOUBLE = range(3)  # a column has the highest of its entries'

_ROWS, _NONZEROS = 256, 16  # a dense column is judged by so many, whichever comes first
_STRIDE = 2_654_435_761  # a prime, so that the visited rows are distinct and spread out


@kernel
def _precision(value: float) -> int:
    """EXACT for counts, halves and the like, which float32 holds with bits to spare."""
    single = np.float32(value)
    if single != value:
        return DOUBLE
    is_count = abs(value) < 2**24 and value == math.floor(value)
    return SINGLE if single.view(np.int32) & 0xFF and not is_count else EXACT


@kernel
def dense_precision(x: Flat, n: int, out: np.ndarray) -> None:
    """Raise each entry of `out` to its column's precision, reading at most 256 rows."""
    values, row_step, column_step = x
    stride = _STRIDE % n
    for j in range(len(out)):
        i = nonzeros = 0
        for _ in range(min(n, _ROWS)):
            value = np.float64(values[i * row_step + j * column_step])
            out[j] = max(out[j], _precision(value))
            nonzeros += value != 0
            if out[j] == DOUBLE or nonzeros == _NONZEROS:
                break
            i += stride if i + stride < n else stride - n
        if not nonzeros and values.itemsize == 4:  # a rare column: go by its dtype
            out[j] = SINGLE


@kernel
def sparse_precision(values: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """The same from the entries of a CSR matrix, until every column has shown its highest."""
    undecided = len(out)
    for at in range(len(values)):
        j = columns[at]
        if out[j] != DOUBLE and values[at] != 1:
            out[j] = max(out[j], _precision(values[at]))
            undecided -= out[j] == DOUBLE
            if not undecided:
                return
