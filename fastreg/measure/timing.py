"""The one way to time a call, and to interleave the samples of rival calls."""

import gc
import statistics
import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
Clock = Callable[[], float]

MIN_TIME = 0.002
SAMPLER = "burst mean"
"""Stored beside a race's times, so that `diff` never sets them against another sampler's."""


def sample(
    call: Callable[[], object],
    min_time: float = MIN_TIME,
    clock: Clock = time.perf_counter,
    before: Callable[[], object] = lambda: None,
    warm_up: float = 0.0,
) -> float:
    """Take one sample of a call's seconds, with the garbage collector off.

    A long call is its own sample. One shorter than `min_time` or `warm_up` only wakes threads and
    fills caches; it is then repeated for `min_time`, and the sample is the mean of the repeats.
    `before` runs ahead of every call, off the clock.
    """

    def seconds() -> float:
        before()
        start = clock()
        call()
        return clock() - start

    collecting = gc.isenabled()
    gc.disable()  # collecting others' garbage is no part of a call's cost
    try:
        first = seconds()
        if first >= max(min_time, warm_up):
            return first
        deadline = clock() + min_time
        repeats = [seconds()]
        while clock() < deadline:
            repeats.append(seconds())
        return statistics.fmean(repeats)
    finally:
        if collecting:
            gc.enable()


def rounds(rivals: Sequence[T], repeats: int, rng: np.random.Generator) -> Iterator[T]:
    """Yield every rival once a round, in a new random order each round."""
    for _ in range(repeats):
        for index in rng.permutation(len(rivals)):
            yield rivals[index]


def interleave(
    calls: Mapping[K, Callable[[], object]],
    repeats: int,
    rng: np.random.Generator,
    min_time: float = MIN_TIME,
    clock: Clock = time.perf_counter,
) -> dict[K, list[float]]:
    """Time rival calls in turns, so that a drift in the machine's speed falls on all alike.

    Parameters
    ----------
    calls
        The calls by name. Each runs once untimed, so that compilation is never in a sample.
    repeats, rng
        The number of rounds, and the source of each round's order.
    min_time, clock
        As for `sample`.

    Returns
    -------
    The `repeats` samples of each call, in seconds.

    Examples
    --------
    >>> samples = interleave({"sum": lambda: sum(range(1000))}, 3, np.random.default_rng(0))
    """
    samples: dict[K, list[float]] = {key: [] for key in calls}
    for call in calls.values():
        call()
    previous = next(reversed(samples), None)
    for key in rounds(list(calls), repeats, rng):
        if key != previous:
            settle()
        samples[key].append(sample(calls[key], min_time, clock))
        previous = key
    return samples


def clock_for(threads: int | None) -> Clock:
    """Choose the thread's own processor time if there is one thread, and otherwise wall time.

    They agree on an idle machine. On a busy one, a short call fits in one time slice and a long
    one has to wait, so wall time shows a steeper growth that no order of the runs can cancel.
    """
    fine = len({time.thread_time() for _ in range(1000)}) > 10  # some systems count in 10 ms ticks
    return time.thread_time if threads == 1 and fine else time.perf_counter


def settle() -> None:
    """Wait, for at most half a second, until this process's other threads are asleep.

    OpenBLAS and OpenMP workers spin for 0.1 to 0.2 s after a call. They would take cores from the
    next solver, unless it happens to use the same pool.
    """
    deadline = time.monotonic() + 0.5
    while _others_running() and time.monotonic() < deadline:
        time.sleep(0.001)


def _others_running() -> bool:
    if sys.platform != "linux":
        start = time.process_time()
        time.sleep(0.02)  # longer than a tick of the clock that charges other threads
        return time.process_time() - start > 0.005
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # the thread has ended
            state = (task / "stat").read_bytes().rpartition(b")")[2].split()[0]
            if state == b"R" and int(task.name) != threading.get_native_id():
                return True
    return False
