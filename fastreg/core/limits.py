"""Limits on conditioning, on memory and on the size of input, each with its reason.

The command line imports this at start-up, so it imports nothing slow.
"""

import functools

EPS = 2.0**-52  # the spacing of float64 numbers at 1

# A condition is the norm of the inverse of a Gram matrix that is scaled to a unit diagonal: the
# factor by which a solve magnifies the rounding of that matrix.
UNREFINED_CONDITION = 200.0  # an error of so many units in the last place is not worth a pass
SAFE_CONDITION = 1e5  # up to here, a Cholesky factor is as good as a QR factor to 1e-11
MAX_CONDITION = 1e7  # up to here Cholesky keeps nine digits, and one correction restores the rest

_SUMMARY_COPIES = 4  # the sums, the cross-products, a factor and a merge's result


@functools.cache
def machine_memory() -> int:
    import psutil

    return psutil.virtual_memory().total


def check_summary_fits(columns: int, count: int = 1, worker_memory: int | None = None) -> None:
    """Refuse, before any work, `count` summaries that this machine, or a worker, cannot hold."""
    needed = 8 * columns**2 * (_SUMMARY_COPIES + count - 1)
    if needed > 1 << 28 and needed > (memory := worker_memory or machine_memory()):
        holder = "a worker" if worker_memory else "this machine"
        raise ValueError(
            f"summarising {columns:,} columns needs {needed / 1e9:,.1f} GB of memory, and {holder} "
            f"has {memory / 1e9:,.1f} GB: use fewer columns or an iterative solver"
        )
