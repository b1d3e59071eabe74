"""What this machine can do at best: arithmetic, and reading main memory."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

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


@dataclass(frozen=True)
class Roofline:
    """The best rates that the probes reached. `gemm_gflops` is what BLAS makes of the peak."""

    gflops: float
    gemm_gflops: float
    gigabytes_per_second: float

    @classmethod
    def of(cls, rates: Mapping[str, float]) -> Self:
        """Build it from each probe's best work per second."""
        gemm = rates["gemm"] / 1e9
        return cls(max(rates["fma"] / 1e9, gemm), gemm, rates["stream"] / 1e9)

    def ceiling(self, flops_per_byte: np.ndarray) -> np.ndarray:
        """The GFLOP/s attainable by code that does so much arithmetic per byte from memory."""
        return np.minimum(self.gflops, flops_per_byte * self.gigabytes_per_second)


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
