"""The entries of a dense matrix that differ from their column's usual value."""

import numpy as np

from fastreg.kernels.gram import Flat
from fastreg.kernels.jit import kernel
from fastreg.kernels.simd import LANES, load_first, lowest_bit, prefetch, splat, unequal_lanes
from fastreg.kernels.sparse_line import Compressed

_WORD = 64  # entries whose comparisons fill one integer
_AHEAD = 256  # entries by which prefetching leads


@kernel
def compress(
    lines: Flat, length: int, usual: np.ndarray, usual_by_line: bool, out: Compressed
) -> bool:
    """Write `lines` - `usual` in compressed form, in one read. False if `out` is too short.

    `lines` are the rows of X, or with `usual_by_line` its columns. Each is contiguous.
    """
    (source, step, _), (values, places, starts) = lines, out
    count = 0
    for i in range(len(starts) - 1):
        if count + length > len(values):
            return False
        for first in range(0, length, _WORD):
            unequal, left = 0, length - first
            for k in range(0, min(_WORD, left), LANES):
                at = i * step + first + k
                own = splat(usual[i]) if usual_by_line else load_first(usual, first + k, left - k)
                unequal |= unequal_lanes(load_first(source, at, left - k), own) << k
                prefetch(source, at + _AHEAD)
            if left < _WORD:  # the lanes past the end hold no entry
                unequal &= (1 << left) - 1
            while unequal:
                j = first + lowest_bit(unequal)
                values[count] = source[i * step + j] - usual[i if usual_by_line else j]
                places[count] = j
                count += 1
                unequal &= unequal - 1
        starts[i + 1] = count
    return True
