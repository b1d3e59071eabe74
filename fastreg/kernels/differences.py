"""The entries of a dense matrix that differ from their column's usual value."""

import numpy as np

from fastreg.kernels.jit import kernel
from fastreg.kernels.sweep import Compressed


@kernel
def compress(lines: np.ndarray, usual: np.ndarray, usual_by_line: bool, out: Compressed) -> bool:
    """Write `lines` - `usual` in compressed form, in one read. False if `out` is too short.

    `lines` is contiguous: the rows of X, or with `usual_by_line` its columns.
    """
    values, places, starts = out
    length, count = lines.shape[1], 0
    for i in range(len(lines)):
        if count + length > len(values):
            return False
        line, first = lines[i], count
        for j in range(length):  # with no branch, which would often be mispredicted
            places[np.uintp(count)] = j
            count += line[j] != usual[np.uintp(i if usual_by_line else j)]
        for at in range(first, count):
            j = places[at]
            values[at] = line[j] - usual[i if usual_by_line else j]
        starts[i + 1] = count
    return True
