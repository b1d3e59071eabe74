"""Runs a study's tasks on a Dask cluster, each on one worker that runs no other beside it."""

from __future__ import annotations

import logging
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from fastreg.core import dask_client
from fastreg.measure import machine
from fastreg.measure.recorder import FinishedTask, NotMeasured, Outcome, Task, attempt

if TYPE_CHECKING:
    from distributed import Future

log = logging.getLogger(__name__)

_POLL = 0.5  # seconds between looks for workers that have come or gone
_alone = threading.Lock()  # held by the task that a worker is running, of whichever study


class Cluster(AbstractContextManager["Cluster"]):
    """A client of the scheduler at `address`. On leaving, `clean_up` is run on every worker.

    Dask would give a worker as many tasks as it has threads, and would run the task of a worker
    that died again, on a worker that it may kill too. So each task is pinned to an idle worker.
    """

    def __init__(
        self, address: str, clean_up: Callable[[], object], note: Callable[[str], object]
    ) -> None:
        self._client = dask_client.connect(address)
        self._clean_up, self._note = clean_up, note
        self._machines: dict[str, dict[str, object]] = {}
        self._sharing = False

    def __exit__(self, *exception: object) -> None:
        with self._client, suppress(OSError):
            self._client.run(self._clean_up, on_error="ignore")

    def run(self, tasks: list[Task], expired: Callable[[], bool]) -> Iterator[Outcome]:
        """Yield the tasks' outcomes as they end. None is started once `expired` says so."""
        waiting, told, ended = list(tasks), False, threading.Event()
        running: dict[str, tuple[Task, Future]] = {}
        while running or (waiting and not expired()):
            workers = self._workers()
            for worker, (task, future) in list(running.items()):
                if future.done() or worker not in workers:
                    yield task, self._outcome(worker, running.pop(worker)[1])
            for worker in workers:
                if worker not in running and waiting and not expired():
                    task = self._next(waiting, worker, workers)
                    running[worker] = task, (future := self._submit(task, worker))
                    future.add_done_callback(lambda _: ended.set())
            if waiting and not workers and not told:
                log.warning("Waiting for the cluster to have a worker.")
            told = not workers
            ended.wait(_POLL)
            ended.clear()

    def _workers(self) -> dict[str, str]:
        """The label of each worker's machine. Says once if some workers share their cores."""
        try:
            addresses = list(self._client.nthreads())
        except OSError as error:
            raise OSError(f"the scheduler is gone; the same command resumes ({error})") from None
        if new := [address for address in addresses if address not in self._machines]:
            replies = self._client.run(machine.identified, workers=new, on_error="return")
            for address, found in replies.items():
                if isinstance(found, dict):
                    self._machines[address] = found
                elif not isinstance(found, OSError):  # which means that it has just died
                    raise ValueError(f"worker {address} cannot run this fastreg: {found!r}")
        labels = {it: machine.label(self._machines[it]) for it in addresses if it in self._machines}
        if not self._sharing and max(Counter(labels.values()).values(), default=0) > 1:
            self._sharing = True
            self._note("Several workers share a machine, so their races can slow each other.")
        return labels

    @staticmethod
    def _next(waiting: list[Task], worker: str, workers: dict[str, str]) -> Task:
        """Take the first task that does not belong on another of the cluster's machines."""
        others = set(workers.values()) - {workers[worker]}
        return waiting.pop(next((k for k, it in enumerate(waiting) if it.machine not in others), 0))

    def _submit(self, task: Task, worker: str) -> Future:
        with warnings.catch_warnings():
            # Scattered data would be lost with its worker, so each task carries its own.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(_attempt_alone, task, workers=[worker], pure=False)

    def _outcome(self, worker: str, future: Future) -> FinishedTask | NotMeasured:
        from distributed import KilledWorker

        if future.done():
            try:
                found = future.result(dask_client.TIMEOUT)
            except (KilledWorker, TimeoutError, CancelledError):
                pass
            except ValueError as error:
                raise ValueError(f"on worker {worker}: {error}") from None
            else:
                measured = isinstance(found, FinishedTask)
                return replace(found, machine=self._machines[worker]) if measured else found
        future.cancel()
        return NotMeasured("its worker was lost; --reuse measures only what is missing")


def allotted_threads() -> int | None:
    """The threads of the Dask worker that is running this; None outside one."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            return distributed.get_worker().state.nthreads
    return None


def _attempt_alone(task: Task) -> FinishedTask | NotMeasured:
    with _alone:
        return attempt(task)
