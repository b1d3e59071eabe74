"""Plans the study, and runs the races of the fastest-solver map."""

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
from fastreg.measure.race.entrants import AUTOMATIC, L1, TOL, Entrant, solver
from fastreg.measure.race.harness import Harness, Measurement
from fastreg.measure.race.user import user_entrants
from fastreg.measure.race.workers import Workers
from fastreg.measure.recorder import Recorder, Task
from fastreg.measure.status import RunStatus
from fastreg.measure.timing import SAMPLER, sample, settle
from fastreg.studies.complexity import ComplexitySettings
from fastreg.studies.complexity import operations as ops
from fastreg.studies.complexity.growth import BYTES_AN_ENTRY, SolverGrid, surviving
from fastreg.studies.complexity.imported import imported_rows
from fastreg.studies.complexity.phases import Phases

DIRECT = ("NormalEquations", "QR")
ITERATIVE = ("ConjugateGradient", "Momentum", "Nesterov", "AdaptiveMomentum", "GradientDescent")


def measure(settings: ComplexitySettings, recorder: Recorder) -> None:
    """Take the study's measurements, or read them from the file that --from names."""
    if settings.source is not None:
        defaults = ComplexitySettings()
        if any(vars(settings)[name] != vars(defaults)[name] for name in settings.unused()):
            recorder.note("--from measures nothing, so the preset's grid and repeats do not apply.")
        rows = imported_rows(Path(settings.source), settings.order, settings.reading)
        recorder.run([Task(settings.source, lambda: rows.to_dict("records"))])
        return
    threads = settings.threads or usable_cores()
    with Workers(threads, settings.timeout) as workers:
        solvers = _solvers_by_model(settings, workers)
        grids = [
            SolverGrid(settings, recorder, workers, threads, *each) for each in solvers.items()
        ]
        for grid in grids:
            grid.check()
        stages = [stage for grid in grids for stage in grid.stages()]
        if not settings.solvers_alone:
            phases = Phases(settings, recorder.rng)
            harness = Harness(workers, recorder.rng, settings.repeats)
            cells = SolverMap(settings, recorder, harness, solvers.get("ols", [])).tasks()
            first, *later = (phases.timing_tasks(turn) for turn in range(settings.repeats))
            # Repeats come last, so that a run cut short by its budget still covers the grid.
            stages = [first, phases.memory_tasks(), *stages, cells, *later]
        recorder.run([task for stage in stages for task in recorder.shuffled(stage)], shuffle=False)
    if len(table := recorder.table()) and table.seconds.isna().all():
        row = table.iloc[0]
        raise ValueError(
            f"nothing could be timed: {row.solver} ended as '{row.status}' ({row.detail})"
        )


def _solvers_by_model(settings: ComplexitySettings, workers: Workers) -> dict[str, list[Entrant]]:
    """Load the user's solvers. If there are none, a claim is put to fastreg's own."""
    if settings.solvers_alone and not settings.solver:
        model, own = settings.model or "ols", AUTOMATIC
        if settings.per_iteration:
            name = "CoordinateDescent" if model in L1 else "GradientDescent"
            spec = f"{__package__}.own:{'sweeps' if model in L1 else 'steps'}"
            own = replace(user_entrants([spec], workers)[0], name=f"fastreg {name}")
        return {model: [own]}
    solvers: dict[str, list[Entrant]] = {}
    for entrant in user_entrants(settings.solver, workers):
        if entrant.name in (*DIRECT, *ITERATIVE, *ops.OPERATIONS):
            raise ValueError(f"--solver: {entrant.name} is a name that the study uses; rename it")
        takes_l1 = entrant.user and "l1" in entrant.user.penalties
        solvers.setdefault(settings.model or ("lasso" if takes_l1 else "ols"), []).append(entrant)
    return solvers


@dataclass(frozen=True)
class SolverMap:
    """The races that find the fastest solver of least squares at each N, D and κ."""

    settings: ComplexitySettings
    recorder: Recorder
    harness: Harness
    users: list[Entrant]

    def tasks(self) -> list[Task]:
        """List a task for each cell of the fastest-solver map."""
        grid = itertools.product(self.settings.map_n, self.settings.map_d, self.settings.kappa)
        return [
            Task(f"map {n}x{d} κ={k}", partial(self._map_cell, n, d, k), BYTES_AN_ENTRY * n * d)
            for n, d, k in grid
            if n > d
        ]

    def _map_cell(self, n: int, d: int, kappa: float) -> Iterator[ops.Row]:
        goal = self._goal(Synthetic(n, d, kappa=kappa))
        direct = [solver(name, name, ["ols"]) for name in DIRECT]
        max_iter = self._iteration_limit(goal, direct[0])
        iterative = [solver(name, name, ["ols"], TOL, max_iter=max_iter) for name in ITERATIVE]
        harness = replace(self.harness, patience=ops.PATIENCE, grace=0)
        users = surviving(self.users, self.recorder, n, d)
        for measurement in harness.race(goal, direct + iterative + users):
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


def _rows(measurement: Measurement, place: ops.Row) -> list[ops.Row]:
    """A row for each verified run, or one that says why there are none."""
    row = replace(
        place, solver=measurement.entrant.name, status=measurement.status, sampler=SAMPLER
    )
    if not measurement.converged:
        return [replace(row, detail=measurement.detail)]
    return [replace(row, seconds=run.seconds, epsilon=run.error) for run in measurement.runs]
