"""A centred, weighted float64 copy of a matrix with more columns than rows."""

import math

import numpy as np

from fastreg.kernels.gram import Flat
from fastreg.kernels.jit import kernel

_COLUMNS = 128  # taken together, so that the second visit finds them in cache


@kernel
def centred_copy(
    x: Flat, weights: np.ndarray, anchor: int, mean: np.ndarray, out: np.ndarray, first: int
) -> bool:
    """out[:, first + j] = sqrt(weights) (X[:, j] - mean[j]); 4 N D flops, a read and a write.

    Row `anchor` is subtracted before the rest of the mean, which leaves a constant column exactly
    zero. With `anchor` < 0 the means stay zero. Returns whether every column can be squared.
    """
    values, row_step, column_step = x
    n, weight, usable = len(weights), 0.0, True
    for i in range(n):
        weight += weights[i]
    for left in range(0, len(mean), _COLUMNS):
        origin = mean[left : left + _COLUMNS]
        width, base = len(origin), left * column_step
        rest, size = np.zeros(width), np.zeros(width)
        for j in range(width if anchor >= 0 else 0):
            origin[j] = values[base + anchor * row_step + j * column_step]
        for i in range(n):
            row = out[i, first + left : first + left + width]
            share = weights[i] / weight if anchor >= 0 else 0.0
            for j in range(width):
                row[j] = values[np.uintp(base + i * row_step + j * column_step)] - origin[j]
                rest[j] += share * row[j]
        for i in range(n):
            row, root = out[i, first + left : first + left + width], math.sqrt(weights[i])
            for j in range(width):
                row[j] = (row[j] - rest[j]) * root
                size[j] += abs(row[j])
        for j in range(width):
            origin[j] += rest[j]
            usable &= size[j] == 0 or 1e-140 < size[j] < 1e150
    return usable
