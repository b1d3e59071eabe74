"""What this machine can do at best: arithmetic, and reading main memory."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastreg.core import threads
from fastreg.kernels.peak import VALUES, multiply_add

STEPS = 5_000_000
ORDER = 1_000
STREAM_ROWS = 50_000
"""With ORDER columns, 400 MB: far more than a core's share of any cache."""


@dataclass(frozen=True)
class Probe:
    """A call, and the work that it does in flops or bytes."""

    call: Callable[[], object]
    work: float


def gemm(left: np.ndarray, right: np.ndarray) -> Probe:
    """Probe BLAS's product of two square matrices. They must differ, or NumPy halves the work."""
    product = np.empty_like(left)
    return Probe(lambda: np.matmul(left, right, out=product), 2 * len(left) ** 3)


def probes(X: np.ndarray) -> dict[str, Probe]:
    """Make the probes from X of STREAM_ROWS x ORDER. `stream` counts bytes, others flops."""
    count = threads.thread_count()
    starts = [np.full(VALUES, -0.5)] * count  # they creep towards zero, and never underflow

    def fma() -> None:
        threads.run(lambda start: multiply_add(start, STEPS), starts, count)

    return {
        "fma": Probe(fma, 2 * VALUES * STEPS * count),
        "gemm": gemm(X[:ORDER], X[-ORDER:]),
        "stream": Probe(lambda: X @ X[0], X.nbytes),
    }
