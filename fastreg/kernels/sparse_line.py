"""Products with a line of a sparse matrix: a row of a CSR one, or a column of a CSC one."""

import numpy as np

from fastreg.kernels.jit import uncounted_kernel

Compressed = tuple[np.ndarray, np.ndarray, np.ndarray]  # values, indices and starts

_ONE, _TWO, _THREE, _FOUR = (np.uintp(k) for k in range(1, 5))  # unsigned, as the indices are


@uncounted_kernel
def line_dot(matrix: Compressed, line: int, vector: np.ndarray) -> float:
    """The line times a vector, in four sums that do not wait for each other."""
    values, places, starts = matrix
    at, end = np.uintp(starts[line]), np.uintp(starts[line + 1])
    a = b = c = d = 0.0
    is_long = end - at > 32  # a short one would lose more to a second mispredicted loop
    while is_long and at + _FOUR <= end:
        a += values[at] * vector[places[at]]
        b += values[at + _ONE] * vector[places[at + _ONE]]
        c += values[at + _TWO] * vector[places[at + _TWO]]
        d += values[at + _THREE] * vector[places[at + _THREE]]
        at += _FOUR
    for last in range(at, end):
        a += values[last] * vector[places[last]]
    return (a + b) + (c + d)


@uncounted_kernel
def add_entries(
    values: np.ndarray, places: np.ndarray, first: int, end: int, factor: float, out: np.ndarray
) -> None:
    """out[places[k]] += factor values[k], for k from `first` up to `end`.

    Four places are read before any is written. Some processors hold a read back until the addresses
    of all earlier writes are known, and then take over twice as long for the plain loop.
    """
    at, stop = np.uintp(first), np.uintp(end)
    while at + _FOUR <= stop:
        i, j, k, m = places[at], places[at + _ONE], places[at + _TWO], places[at + _THREE]
        a, b, c, d = values[at], values[at + _ONE], values[at + _TWO], values[at + _THREE]
        out[i] += factor * a
        out[j] += factor * b
        out[k] += factor * c
        out[m] += factor * d
        at += _FOUR
    for last in range(at, stop):
        out[places[last]] += factor * values[last]


@uncounted_kernel
def add_line(matrix: Compressed, line: int, factor: float, out: np.ndarray) -> None:
    """Add a multiple of the line to `out`."""
    values, places, starts = matrix
    add_entries(values, places, starts[line], starts[line + 1], factor, out)
