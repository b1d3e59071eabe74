"""The thread pool on which serial, GIL-free kernels run.

Numba's own parallel loops abort under concurrent callers or break forked children; a pool does
neither. fastreg takes as many threads as BLAS may, so whatever limits BLAS (threadpoolctl,
OMP_NUM_THREADS, joblib or Dask workers) limits fastreg too, as do NUMBA_NUM_THREADS and a
container's quota.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import pairwise
from numbers import Integral
from typing import TypeVar

import threadpoolctl
from numba import config
from threadpoolctl import LibController, ThreadpoolController

from fastreg.core.limits import usable_cores

T = TypeVar("T")
R = TypeVar("R")

_CORES: int = (
    vars(config)["NUMBA_NUM_THREADS"] if "NUMBA_NUM_THREADS" in os.environ else usable_cores()
)
_UNCAPPED = nullcontext()
_WORTH_A_THREAD = 150_000  # elements read in the time that it takes to wake one


def _limit_in_environment() -> int:
    """The limit that a user, or a joblib or Dask worker, set for Apple's Accelerate or OpenMP."""
    values = (os.environ.get(name, "") for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"))
    outermost = (value.partition(",")[0].strip() for value in values)
    return min((int(text) or _CORES for text in outermost if text.isdecimal()), default=_CORES)


class _BlasStandIn(LibController):
    """Receives `threadpool_limits` in place of a BLAS that threadpoolctl cannot see.

    threadpoolctl finds controllers by loaded libraries, so this one names Numba's compiler.
    """

    user_api, internal_api = "blas", "fastreg"
    filename_prefixes = ("libllvmlite", "llvmlite")
    limit = _limit_in_environment()

    def get_num_threads(self) -> int:
        return _BlasStandIn.limit

    def set_num_threads(self, num_threads: int) -> None:
        _BlasStandIn.limit = num_threads

    def get_version(self) -> None:
        return None


_LOADED = ThreadpoolController()
_NO_LIBRARY = _LOADED.select(user_api=[])
_BLAS_IS_HIDDEN = not _LOADED.select(user_api="blas").lib_controllers
if _BLAS_IS_HIDDEN:
    threadpoolctl.register(_BlasStandIn)


@functools.cache
def _libraries() -> list[LibController]:
    """The libraries whose limits fastreg follows: BLAS, and OpenMP too if BLAS is hidden."""
    found = ThreadpoolController().lib_controllers
    return [library for library in found if _BLAS_IS_HIDDEN or library.user_api == "blas"]


class _Local(threading.local):
    cap: int = _CORES


class _Shared:
    """What all callers in one process share."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(_CORES, thread_name_prefix="fastreg")
        self.local = _Local()
        # For each `serial_blas` in force, the libraries that it lowered and their limits before.
        self.lowered: list[dict[LibController, int]] = []


_shared = _Shared()


def _restart() -> None:
    """Give a forked child, which inherits no threads, a new pool and the user's BLAS limits."""
    global _shared
    for library, limit in _lowered_limits().items():
        with _controlling_blas():
            library.set_num_threads(limit)
    _shared = _Shared()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart)


def thread_count(work: float = float("inf")) -> int:
    """How many threads to use for a job that costs as much as reading `work` elements."""
    cap = min(work / _WORTH_A_THREAD, _shared.local.cap)
    if cap < 2:
        return 1
    lowered = _lowered_limits() if _shared.lowered else {}
    limits = [lowered.get(library) or library.num_threads for library in _libraries()]
    return int(min(cap, *limits or [_BlasStandIn.limit]))


def _lowered_limits() -> dict[LibController, int]:
    return {library: n for limits in _shared.lowered.copy() for library, n in limits.items()}


def split(n: int, parts: int) -> list[slice]:
    """At most `parts` nearly equal slices that cover range(n)."""
    if parts == 1:
        return [slice(0, n)]
    return [slice(a, b) for a, b in pairwise(n * k // parts for k in range(parts + 1)) if a < b]


def run(task: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    """[task(item) for item in items] on `threads` threads, the caller's among them.

    Inside a task `thread_count` is 1, so nested work never waits on the pool.
    """
    if threads == 1 or len(items) == 1:
        return [task(item) for item in items]
    results: dict[int, R] = {}
    pending = list(reversed(range(len(items))))

    def work() -> None:
        before, _shared.local.cap = _shared.local.cap, 1
        try:
            while (k := _take(pending)) is not None:
                results[k] = task(items[k])
        finally:
            pending.clear()  # after an error or Ctrl-C, the other threads stop too
            _shared.local.cap = before

    def assist() -> None:
        with serial_blas() if _shared.lowered else nullcontext():  # MKL's limit is per thread
            work()

    assistants = _submit(assist, min(threads, len(items)) - 1)
    work()
    for assistant in assistants:
        if not assistant.cancel():
            assistant.result()
    return [results[k] for k in range(len(items))]


def _submit(job: Callable[[], None], count: int) -> list[Future[None]]:
    """Give the pool `count` copies of a job, or fewer if Python closed it with the main thread."""
    futures = []
    try:
        for _ in range(count):
            futures.append(_shared.pool.submit(job))
    except RuntimeError as error:
        if "cannot schedule" not in str(error):
            raise
    return futures


def _take(pending: list[int]) -> int | None:
    try:
        return pending.pop()
    except IndexError:
        return None


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: around tasks that call it, or calls too small to gain from more.

    BLAS threads spin for a while after each use, which slows the kernel that runs next.

    A library's limit may belong to the process or to a thread, and OpenBLAS obeys only one thread
    at a time. So each caller restores exactly the limits that it lowered itself.
    """
    before = {library: n for library in _libraries() if (n := library.num_threads) > 1}
    if not before:
        yield
        return
    in_force = _shared.lowered
    with _controlling_blas():
        in_force.append(before)
        for library in before:
            library.set_num_threads(1)
        obeyed = [library for library in before if library.num_threads == 1]
        try:
            yield
        finally:
            for library in obeyed:
                library.set_num_threads(before[library])
            in_force.remove(before)


def _controlling_blas() -> AbstractContextManager[object]:
    """A block at whose end threadpoolctl lets other threads set OpenBLAS's limit again."""
    return _NO_LIBRARY.limit()


def at_most(n_jobs: int | None) -> AbstractContextManager[None]:
    """Cap this caller's threads, counted as scikit-learn does: -1 is all, -2 all but one."""
    if n_jobs is None:
        return _UNCAPPED
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}")
    return _capped(n_jobs if n_jobs > 0 else max(1, _CORES + 1 + n_jobs))


@contextmanager
def _capped(count: int) -> Iterator[None]:
    before = _shared.local.cap
    _shared.local.cap = min(before, count)
    try:
        with serial_blas() if count < _CORES else nullcontext():
            yield
    finally:
        _shared.local.cap = before
