"""The means and centred cross-products of two sets of rows together."""

import math

import numpy as np

from fastreg.kernels.jit import uncounted_kernel

Part = tuple[float, np.ndarray, np.ndarray, np.ndarray]  # weight, mean, its low part, products


@uncounted_kernel
def merge(a: Part, b: Part, vectors: np.ndarray, cross: np.ndarray) -> None:
    """Fill `cross`, and the rows of `vectors`: the mean, its low part and `between`.

    The products are those of both parts plus between between'. `a` is the heavier. 3 D^2 flops.
    """
    (a_weight, a_mean, a_low, a_cross), (b_weight, b_mean, b_low, b_cross) = a, b
    mean, low, between = vectors[0], vectors[1], vectors[2]
    share = b_weight / (a_weight + b_weight)
    for i in range(len(mean)):
        distance = (b_mean[i] - a_mean[i]) + (b_low[i] - a_low[i])
        move = a_low[i] + distance * share
        mean[i] = a_mean[i] + move
        low[i] = move - (mean[i] - a_mean[i])
        between[i] = distance * math.sqrt(a_weight * share)
    for i in range(len(mean)):
        for j in range(len(mean)):
            cross[i, j] = between[i] * between[j] + a_cross[i, j] + b_cross[i, j]
