"""X w + b in float64, for any layout and either float type."""

import numpy as np

from fastreg.kernels.gram import Flat
from fastreg.kernels.jit import reassociating_kernel
from fastreg.kernels.simd import LANES, fma, load_first, prefetch, splat, total

_ROWS = 2048  # a stretch of the output that stays in the level-1 cache


@reassociating_kernel
def linear(x: Flat, coef: np.ndarray, intercept: float, out: np.ndarray) -> bool:
    """Fill `out`, and say whether all of it is finite. 2 N D flops and one read of X."""
    values, row_step, column_step = x
    d, poison = len(coef), 0.0
    for top in range(0, len(out), _ROWS):
        part = out[top : top + _ROWS]
        if column_step == 1:
            for i in range(len(part)):
                base, sums = (top + i) * row_step, splat(0.0)
                for j in range(0, d, LANES):
                    prefetch(values, base + j + 512)
                    sums = fma(
                        load_first(values, base + j, d - j), load_first(coef, j, d - j), sums
                    )
                part[i] = total(sums) + intercept
        else:
            for i in range(len(part)):
                part[i] = intercept
            for j in range(d):
                base, slope = top * row_step + j * column_step, coef[j]
                for i in range(len(part)):
                    part[i] += values[np.uintp(base + i * row_step)] * slope
        for i in range(len(part)):
            poison += part[i] * 0.0
    return poison == 0.0
