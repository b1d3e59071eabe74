"""Plans the study, and runs its races: users' solvers over the grid, and the fastest-solver map."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fastreg.core.limits import usable_cores
from fastreg.data.catalogue import Synthetic
from fastreg.measure.calls import Instance
from fastreg.measure.jobs import Goal
from fastreg.measure.race.entrants import TOL, Entrant, solver
from fastreg.measure.race.harness import Harness, Measurement
from fastreg.measure.race.user import user_entrants
from fastreg.measure.race.workers import Workers
from fastreg.measure.recorder import Recorder, Task
from fastreg.measure.status import RunStatus
from fastreg.measure.timing import SAMPLER, sample, settle
from fastreg.studies.complexity import ComplexitySettings
from fastreg.studies.complexity import operations as ops
from fastreg.studies.complexity.imported import imported_rows
from fastreg.studies.complexity.phases import Phases

DIRECT = ("NormalEquations", "QR")
ITERATIVE = ("ConjugateGradient", "Momentum", "Nesterov", "AdaptiveMomentum", "GradientDescent")
_BYTES_AN_ENTRY = 8 * 8  # X and its copies: in the generator, the scorer, the pipe and each worker


def measure(settings: ComplexitySettings, recorder: Recorder) -> None:
    """Take the study's measurements, or read them from the file that --from names."""
    if settings.source is not None:
        rows = imported_rows(Path(settings.source), settings.reading)
        recorder.run([Task(settings.source, lambda: rows.to_dict("records"))])
        return
    with Workers(settings.threads or usable_cores(), settings.timeout) as workers:
        users = user_entrants(settings.solver, workers)
        for user in users:
            if user.name in (*DIRECT, *ITERATIVE, *ops.OPERATIONS):
                raise ValueError(f"--solver: {user.name} is a name that the study uses; rename it")
        phases = Phases(settings, recorder.rng)
        races = Races(settings, recorder, Harness(workers, recorder.rng, settings.repeats), users)
        first, *later = (phases.timing_tasks(turn) for turn in range(settings.repeats))
        growth = races.growth_tasks()
        # Repeats come last, so that a run cut short by its budget still covers the grid. A user's
        # solver meets the smallest size first: if it hangs there, it is spared the others.
        stages = [first, phases.memory_tasks(), growth[:1], growth[1:], races.map_tasks(), *later]
        recorder.run([task for stage in stages for task in recorder.shuffled(stage)], shuffle=False)


@dataclass(frozen=True)
class Races:
    """The tasks that time verified solves in worker processes."""

    settings: ComplexitySettings
    recorder: Recorder
    harness: Harness
    users: list[Entrant]

    def growth_tasks(self) -> list[Task]:
        """List a task for the users' solvers at each size, the smallest first."""
        grid = itertools.product(sorted(self.settings.n), sorted(self.settings.d))
        return [
            Task(f"your solvers {n}x{d}", partial(self._growth, n, d), _BYTES_AN_ENTRY * n * d)
            for n, d in grid
            if self.users and n >= 2 * d  # nearer to square, κ would grow with the size
        ]

    def map_tasks(self) -> list[Task]:
        """List a task for each cell of the fastest-solver map."""
        grid = itertools.product(self.settings.map_n, self.settings.map_d, self.settings.kappa)
        return [
            Task(f"map {n}x{d} κ={k}", partial(self._map_cell, n, d, k), _BYTES_AN_ENTRY * n * d)
            for n, d, k in grid
            if n > d
        ]

    def _growth(self, n: int, d: int) -> Iterator[ops.Row]:
        if not (users := self._surviving(n, d)):
            return
        for measurement in self.harness.race(self._goal(Synthetic(n, d)), users):
            yield from _rows(measurement, ops.Row(ops.USER, n, d))
            if peak := measurement.peak_bytes():
                yield ops.Row(ops.MEMORY, n, d, solver=measurement.entrant.name, bytes=peak)

    def _map_cell(self, n: int, d: int, kappa: float) -> Iterator[ops.Row]:
        goal = self._goal(Synthetic(n, d, kappa=kappa))
        direct = [solver(name, name, ["ols"]) for name in DIRECT]
        max_iter = self._iteration_limit(goal, direct[0])
        iterative = [solver(name, name, ["ols"], TOL, max_iter=max_iter) for name in ITERATIVE]
        harness = replace(self.harness, patience=ops.PATIENCE, grace=0)
        for measurement in harness.race(goal, direct + iterative + self._surviving(n, d)):
            if measurement.status is RunStatus.NOT_CONVERGED and not measurement.entrant.user:
                measurement.status = RunStatus.OUTPACED  # by the iteration limit
            yield from _rows(measurement, ops.Row(ops.MAP, n, d, kappa=kappa))

    def _iteration_limit(self, goal: Goal, direct: Entrant) -> int:
        """The passes over X that fit in the patience with a direct solver's time.

        Ending a slow solver by this limit is far cheaper than killing its worker.
        """
        pace = Measurement(self.harness.workers, direct, goal)
        pace.tune()
        one_pass = sample(lambda: goal.instance.y @ goal.instance.X)
        settle()
        return math.ceil(min(ops.PATIENCE * pace.fastest, self.settings.timeout) / one_pass)

    def _goal(self, problem: Synthetic) -> Goal:
        instance = Instance("ols", *problem.draw(self.settings.seed))
        goal = Goal.of_epsilon(instance, self.settings.epsilon)
        settle()
        return goal

    def _surviving(self, n: int, d: int) -> list[Entrant]:
        """The users' solvers that have not hung or died on a problem at most this large."""
        if not self.users or (table := self.recorder.table()).empty:
            return self.users
        fatal = table.status.isin([RunStatus.TIMEOUT, RunStatus.CRASHED])
        lost = set(table.solver[fatal & (table.n <= n) & (table.d <= d)])
        return [user for user in self.users if user.name not in lost]


def _rows(measurement: Measurement, place: ops.Row) -> list[ops.Row]:
    """A row for each verified run, or one that says why there are none."""
    row = replace(
        place, solver=measurement.entrant.name, status=measurement.status, sampler=SAMPLER
    )
    if not measurement.converged:
        return [replace(row, detail=measurement.detail)]
    return [replace(row, seconds=run.seconds, epsilon=run.error) for run in measurement.runs]
