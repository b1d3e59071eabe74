"""The worker's side: times a solver's whole call, or a run of its iterations."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastreg.measure.calls import Answer, Call, Instance
from fastreg.measure.monitor import Monitor, MonitoredInstance
from fastreg.measure.race.entrants import Entrant
from fastreg.measure.race.serve import Failure, SolveTimer
from fastreg.measure.race.stopwatch import WAKE_UP
from fastreg.measure.status import RunStatus
from fastreg.measure.timing import Clock, sample
from fastreg.studies.complexity.clock import clocked

UNTIMED_ITERATIONS, TIMED_ITERATIONS = 2, 10


@dataclass(frozen=True)
class ClockedAnswer:
    """An answer, its seconds, and the load on the machine meanwhile."""

    answer: Answer
    seconds: float
    load: float


class Laps(Monitor):
    """Scores nothing: notes the time of each iterate, and stops the solver after a fixed number."""

    def __init__(self) -> None:
        super().__init__([], target=0.0)
        self.times: list[float] = []

    def done(self, read: Callable[[], np.ndarray], fit: int = 0) -> bool:
        self.times.append(self._clock())
        return len(self.times) == UNTIMED_ITERATIONS + TIMED_ITERATIONS

    def mean(self) -> float:
        """The mean seconds of an iteration. The first ones hold the set-up, and fill the caches."""
        if len(self.times) <= UNTIMED_ITERATIONS:
            raise Failure(RunStatus.UNSUPPORTED, "it ended too soon to time an iteration")
        return float(np.diff(self.times[UNTIMED_ITERATIONS - 1 :]).mean())


def time_call(
    instance: Instance, timer: SolveTimer, entrant: Entrant, setting: float | None, threads: int
) -> ClockedAnswer:
    """Take one sample of the whole call, each time on new arrays."""
    monitor = instance.monitor if isinstance(instance, MonitoredInstance) else Laps()
    calls, results = list[Call](), list[object]()

    def measure(clock: Clock) -> float:
        def prepare() -> None:
            results.clear()
            calls[:] = [entrant.call_at(instance, setting)]
            monitor.begin(clock)

        return sample(
            lambda: results.append(calls[0]()),
            clock=lambda: clock() - monitor.scoring_seconds,
            before=prepare,
            warm_up=WAKE_UP,
        )

    timer.start()
    seconds, load = clocked(measure, threads)
    return ClockedAnswer(entrant.read(results[0]), seconds, load)


def time_iterates(
    instance: MonitoredInstance, timer: SolveTimer, entrant: Entrant, threads: int
) -> ClockedAnswer:
    """Take the mean time between a solver's iterates."""
    laps = instance.monitor
    assert isinstance(laps, Laps)
    call = entrant.call_at(instance, None)

    def measure(clock: Clock) -> object:
        laps.begin(clock)
        laps.times.clear()
        return call()

    timer.start()
    result, load = clocked(measure, threads)
    return ClockedAnswer(entrant.read(result), laps.mean(), load)
