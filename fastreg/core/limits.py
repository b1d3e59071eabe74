"""Limits on conditioning, on memory and on the size of input, each with its reason.

The command line imports this at start-up, so it imports nothing slow.
"""

import functools
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

EPS = 2.0**-52  # the spacing of float64 numbers at 1
SINGLE_EPS = 2.0**-23  # and of float32 numbers

# A condition is the norm of the inverse of a Gram matrix that is scaled to a unit diagonal: the
# factor by which a solve magnifies the rounding of that matrix.
UNREFINED_CONDITION = 200.0  # an error of so many units in the last place is not worth a pass
SAFE_CONDITION = 1e5  # up to here, a Cholesky factor is as good as a QR factor to 1e-11
MAX_CONDITION = 1e7  # up to here Cholesky keeps nine digits, and one correction restores the rest
MAX_CANCELLATION = 16.0  # centring that shrinks a sum of squares by more has cost a digit

MAX_KEPT_COLUMNS = 256  # above this, a model from `fit` stores no D x D matrix

# Limits on a user's table, which docs/limits.md lists.
MAX_COLUMNS = 200_000  # ten times the human genes; each column costs kilobytes before any row
MAX_SPARSE_COLUMNS = 5_000_000  # of a libsvm file; its model must stay within MAX_JSON_BYTES
MAX_CELL_CHARACTERS = 1 << 24  # also of a line of text, which must have room for MAX_COLUMNS
MAX_HEADER_ROW = 10_000  # the rows above the header are held in memory
MAX_LEVELS = 1000  # each level is a column of a dense summary
# A workbook is read whole, empty cells included, so these bound what a small file can cost.
MAX_SHEET_CELLS = 10_000_000  # or one for each byte of the file
MAX_WORKBOOK_MEMORY, MAX_WORKBOOK_RATIO = 640 << 20, 64  # bytes, or times the file's if more
MAX_UNPACKED_BYTES, MAX_UNPACKED_RATIO = 1 << 27, 200  # refused only if past both
# Parquet tells a cell's size only after unpacking it, but a row group's size before.
MAX_GROUP_BYTES, MAX_MEAN_CELL_BYTES = 1 << 27, 1 << 14  # refused only if past both

MAX_JSON_BYTES = 1 << 28  # a model of five million coefficients fits
MAX_JSON_DEPTH = 64  # fastreg, asv and pytest-benchmark write fewer than ten levels

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
_SUMMARY_COPIES = 4  # the sums, the cross-products, a factor and a merge's result


@functools.cache
def machine_memory() -> int:
    """The bytes of memory in this machine, or its container's limit if that is lower."""
    import psutil

    return min([psutil.virtual_memory().total, *(limit for limit, _ in _memory_limits())])


def available_memory() -> int:
    """The bytes that this process can still take, within its container's and its own limits."""
    import psutil

    room = [psutil.virtual_memory().available, *(limit - used for limit, used in _memory_limits())]
    process = psutil.Process()
    if psutil.LINUX and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        room.append(cap - process.memory_info().vms)
    return max(min(room), 0)


def usable_cores() -> int:
    """The logical cores that this process may run on, or its container's quota if that is lower."""
    cores = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    for group in _control_groups("cpu"):
        quota = _words(group, "cpu.max") or _words(group, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if quota and quota[0].isdigit():  # "max" and "-1" mean no quota
            cores.append(math.ceil(int(quota[0]) / int(quota[1])))
    return min(count or 1 for count in cores)


def _memory_limits() -> Iterator[tuple[int, int]]:
    """Each control group's limit and the bytes in use there, apart from the page cache."""
    for group in _control_groups("memory"):
        limit = _words(group, "memory.max") or _words(group, "memory.limit_in_bytes")
        if limit and limit[0].isdigit():
            words = _words(group, "memory.stat")
            usage = dict(zip(words[::2], words[1::2], strict=True))
            yield int(limit[0]), int(usage.get("anon", usage.get("total_rss", 0)))


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control groups (version 1 or 2) and of all their parents."""
    with suppress(OSError):  # only Linux has them
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                mount = _CGROUPS / controller if controllers else _CGROUPS
                group = Path(path.lstrip("/"))
                yield from (mount / folder for folder in (group, *group.parents))


def _words(group: Path, *files: str) -> list[str]:
    """The words in these files of a control group, or none if it lacks one of them."""
    try:
        return [word for name in files for word in (group / name).read_text().split()]
    except OSError:
        return []


def check_copy_fits(n: int, d: int) -> None:
    """Refuse, before any work, a dense copy of the rows that this machine cannot hold."""
    needed = 8 * n * d
    if needed > 1 << 28 and needed > machine_memory():
        raise ValueError(
            f"this solver needs a dense copy of {n:,} x {d:,} entries, {needed / 1e9:,.1f} GB, and "
            f"this machine has {machine_memory() / 1e9:,.1f} GB: use an iterative solver"
        )


def check_summary_fits(columns: int, count: int = 1, worker_memory: int | None = None) -> None:
    """Refuse, before any work, `count` summaries that this machine, or a worker, cannot hold."""
    needed = 8 * columns**2 * (_SUMMARY_COPIES + count - 1)
    if needed > 1 << 28 and needed > (memory := worker_memory or machine_memory()):
        holder = "a worker" if worker_memory else "this machine"
        raise ValueError(
            f"summarising {columns:,} columns needs {needed / 1e9:,.1f} GB of memory, and {holder} "
            f"has {memory / 1e9:,.1f} GB: use fewer columns or an iterative solver"
        )
