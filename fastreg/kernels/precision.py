"""The precision that each column was rounded to, read from its values.

A float32 column keeps its rounding when pandas, SciPy or Parquet converts it to float64, so the
values say more than the dtype does.
"""

import math

import numpy as np

from fastreg.kernels.gram import Flat
from fastreg.kernels.jit import kernel

# A column has the highest of its entries'. Only `mark_printed` tells PRINTED from DOUBLE.
EXACT, SINGLE, PRINTED, DOUBLE = range(4)

_ROWS, _NONZEROS = 256, 16  # a dense column is judged by so many, whichever comes first
_DIGITS = 7  # significant ones; the rounding of more is as small as a hidden offset's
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


@kernel
def _fraction(value: float) -> float:
    """The distance from the nearest whole number."""
    return abs(value - np.rint(value))


@kernel
def _is_short(value: float) -> bool:
    """Whether this is the float64 nearest to a decimal of a few significant digits."""
    digits = abs(value) * 10.0 ** (_DIGITS - 1 - math.floor(math.log10(abs(value))))
    return _fraction(digits) < 1e-8


@kernel
def _on_a_grid(values: np.ndarray) -> bool:
    """Whether distinct values lie whole steps apart, as short decimals do once standardised.

    Each value's place in their range is expanded as a continued fraction. The common denominator
    is the number of steps.
    """
    low, steps = min(values), 1.0
    for value in values:
        place = (value - low) / (max(values) - low) * steps % 1.0
        previous, denominator, rest = 0.0, 1.0, place
        while rest and _fraction(place * denominator) > 1e-14 * steps * denominator:
            term, rest = divmod(1 / rest, 1.0)
            previous, denominator = denominator, term * denominator + previous
            if steps * denominator > 10**_DIGITS:
                return False
        steps *= denominator
    return True


@kernel
def mark_printed(x: Flat, n: int, codes: np.ndarray) -> None:
    """Change DOUBLE to PRINTED for each column that was written as text with few digits."""
    values, row_step, column_step = x
    distinct = np.empty(8)
    for j in range(len(codes)):
        if codes[j] != DOUBLE:
            continue
        count, short, whole = 0, True, True
        for k in range(min(n, _ROWS)):
            value = np.float64(values[k * _STRIDE % n * row_step + j * column_step])
            if value != 0 and count < len(distinct) and value not in distinct[:count]:
                distinct[count] = value
                count += 1
                short, whole = short and _is_short(value), whole and not _fraction(value)
        if count and (short or (count > 4 and not whole and _on_a_grid(distinct[:count]))):
            codes[j] = PRINTED
