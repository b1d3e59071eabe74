"""Arithmetic with no memory traffic, to find the processor's peak rate."""

import numpy as np

from fastreg.kernels.jit import kernel
from fastreg.kernels.simd import fma, load, total

# Two units with a latency of four cycles need eight independent vectors to stay busy.
VALUES = 64


@kernel
def multiply_add(start: np.ndarray, steps: int) -> float:
    """The sum of the VALUES numbers after `steps` of x = x² + x: 2 flops each, no bytes."""
    a, b, c, d = load(start, 0), load(start, 8), load(start, 16), load(start, 24)
    e, f, g, h = load(start, 32), load(start, 40), load(start, 48), load(start, 56)
    for _ in range(steps):
        a, b, c, d = fma(a, a, a), fma(b, b, b), fma(c, c, c), fma(d, d, d)
        e, f, g, h = fma(e, e, e), fma(f, f, f), fma(g, g, g), fma(h, h, h)
    return total(a + b + c + d + e + f + g + h)
