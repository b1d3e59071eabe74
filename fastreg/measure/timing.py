"""Wall times of rival calls: warmed up, interleaved in random order, one at a time."""

import gc
import math
import sys
import threading
import time
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np

K = TypeVar("K", bound=Hashable)
Clock = Callable[[], float]


def interleave(
    calls: Mapping[K, Callable[[], object]],
    repeats: int,
    rng: np.random.Generator,
    min_time: float = 0.002,
    clock: Clock = time.perf_counter,
) -> dict[K, list[float]]:
    """Seconds per call, `repeats` samples of each.

    Every round visits the calls in a new random order, so a drift in the machine's speed falls on
    all alike. A call shorter than `min_time` is repeated to fill it, and the sample is the mean.
    """
    keys = list(calls)
    for key in keys:
        calls[key]()  # compiles, and fills the allocator and the caches
    samples: dict[K, list[float]] = {key: [] for key in keys}
    previous = keys[-1] if keys else None
    for _ in range(repeats):
        for index in rng.permutation(len(keys)):
            key = keys[index]
            if key != previous:
                settle()
            samples[key].append(_sample(calls[key], min_time, clock))
            previous = key
    return samples


def clock_for(threads: int | None) -> Clock:
    """On one thread, a clock that stops while other programs have the processor; else wall time.

    They agree on an idle machine. On a busy one, a short call fits in one time slice and a long
    one has to wait, so wall time shows a steeper growth that no order of the runs can cancel.
    """
    fine = len({time.thread_time() for _ in range(1000)}) > 10  # some systems count in 10 ms ticks
    return time.thread_time if threads == 1 and fine else time.perf_counter


def settle(limit: float = 0.5) -> None:
    """Wait, for at most `limit` seconds, until this process's other threads are asleep.

    OpenBLAS and OpenMP workers spin for 0.1 to 0.2 s after a call. They would take cores from the
    next solver, unless it happens to use the same pool.
    """
    deadline = time.monotonic() + limit
    while _others_running() and time.monotonic() < deadline:
        time.sleep(0.001)


def _sample(call: Callable[[], object], min_time: float, clock: Clock) -> float:
    """One long call; or a batch of short ones, after a first that wakes threads and caches."""
    first = _mean(call, 1, clock)
    count = math.ceil(min_time / max(first, 1e-7))
    return first if count <= 1 else _mean(call, count, clock)


def _mean(call: Callable[[], object], count: int, clock: Clock) -> float:
    """Mean seconds of `count` calls. Collecting others' garbage is no part of a call's cost."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        start = clock()
        for _ in range(count):
            call()
        return (clock() - start) / count
    finally:
        if collecting:
            gc.enable()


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
