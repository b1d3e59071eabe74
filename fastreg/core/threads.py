"""The thread pool on which serial, GIL-free kernels run.

Numba's own parallel loops abort under concurrent callers or break forked children; a pool does
neither. fastreg takes as many threads as BLAS may, so whatever limits BLAS (threadpoolctl,
OMP_NUM_THREADS, joblib or Dask workers) limits fastreg too, as does NUMBA_NUM_THREADS.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import pairwise
from numbers import Integral
from typing import Any, TypeVar

from numba import config
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_CORES: int = vars(config)["NUMBA_NUM_THREADS"]  # the usable cores, unless the variable is set
_WORTH_A_THREAD = 150_000  # elements read in the time that it takes to wake one


class _Local(threading.local):
    cap: int = _CORES


class _Shared:
    """What all callers in one process share."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(_CORES, thread_name_prefix="fastreg")
        self.local = _Local()
        self.lock = threading.Lock()
        self.holders = 0
        self.limiter: Any = None
        self.threads_before = 1


_shared = _Shared()


def _restart() -> None:
    global _shared
    if _shared.holders:
        _shared.limiter.restore_original_limits()
    _shared = _Shared()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart)


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def thread_count(work: float = float("inf")) -> int:
    """How many threads to use for a job that costs as much as reading `work` elements."""
    cap = min(work / _WORTH_A_THREAD, _shared.local.cap)
    if cap < 2:
        return 1
    allowed = [_shared.threads_before] if _shared.holders else _blas_threads()
    return int(min([cap, *allowed]))


def _blas_threads() -> list[int]:
    return [library.num_threads for library in _blas().lib_controllers]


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
    results: list[Any] = [None] * len(items)
    pending = list(reversed(range(len(items))))

    def work() -> None:
        before, _shared.local.cap = _shared.local.cap, 1
        try:
            while (k := _take(pending)) is not None:
                results[k] = task(items[k])
        finally:
            pending.clear()  # after an error or Ctrl-C, the other threads stop too
            _shared.local.cap = before

    others = [_shared.pool.submit(work) for _ in range(min(threads, len(items)) - 1)]
    work()
    for other in others:
        if not other.cancel():
            other.result()
    return results


def _take(pending: list[int]) -> int | None:
    try:
        return pending.pop()
    except IndexError:
        return None


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: around tasks that call it, or calls too small to gain from more.

    BLAS threads spin for a while after each use, which slows the kernel that runs next.
    """
    shared = _shared
    with shared.lock:
        if not shared.holders:
            shared.threads_before = min(_blas_threads(), default=_CORES)
            shared.limiter = _blas().limit(limits=1)
        shared.holders += 1
    try:
        yield
    finally:
        with shared.lock:
            if shared.holders == 1:
                shared.limiter.restore_original_limits()
            shared.holders -= 1


def at_most(n_jobs: int | None) -> AbstractContextManager[None]:
    """Cap this caller's threads, counted as scikit-learn does: -1 is all, -2 all but one."""
    if n_jobs is None:
        return nullcontext()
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
