"""Times solvers over a grid of problems, in worker processes: whole solves, or one iteration."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fastreg.core.wording import counted
from fastreg.data.catalogue import Synthetic
from fastreg.measure.calls import Instance
from fastreg.measure.jobs import Goal
from fastreg.measure.monitor import MonitoredInstance
from fastreg.measure.objective import Centred
from fastreg.measure.race.entrants import L1, MAX_ITER, SMOOTH, Entrant
from fastreg.measure.race.harness import Measurement
from fastreg.measure.race.serve import Failure
from fastreg.measure.race.workers import Workers
from fastreg.measure.recorder import Recorder, Task
from fastreg.measure.status import RunStatus
from fastreg.measure.timing import SAMPLER, Clock, sample, settle
from fastreg.studies.complexity import ComplexitySettings
from fastreg.studies.complexity import operations as ops
from fastreg.studies.complexity.clock import clocked
from fastreg.studies.complexity.worker import ClockedAnswer, Laps, time_call, time_iterates

KAPPA = 10.0  # of dense smooth problems, lest a solver's iterations change with N / D
L1_SHARE, RIDGE = 0.05, 0.001
CHECKED_SHAPE = 1000, 50
BYTES_AN_ENTRY = 8 * 8  # X and its copies: in the generator, the scorer, the pipe and each worker
_EXTRA_ITERATIONS = (4, 16, 64, 256)


def instance_of(problem: Synthetic, model: str, seed: int) -> Instance:
    """Draw the data, and set the model's penalties. Sparse X gets no intercept, and no centring."""
    X, y = problem.draw(seed)
    dense = problem.density is None
    l1 = L1_SHARE * Centred(X, y, dense).l1_max if model in L1 else 0.0
    return Instance(model, X, y, l1, {"ridge": RIDGE, "enet": l1}.get(model, 0.0), dense)


def surviving(entrants: list[Entrant], recorder: Recorder, n: int, d: int) -> list[Entrant]:
    """The solvers that have not hung or died on a problem at most this large."""
    if not entrants or (table := recorder.table()).empty:
        return entrants
    fatal = table.status.isin([RunStatus.TIMEOUT, RunStatus.CRASHED])
    lost = set(table.solver[fatal & (table.n <= n) & (table.d <= d)])
    return [entrant for entrant in entrants if entrant.name not in lost]


def _takes_max_iter(entrant: Entrant) -> bool:
    return bool(entrant.user and "max_iter" in entrant.user.declared)


@dataclass(frozen=True)
class SolverGrid:
    """The tasks that time some solvers on one model."""

    settings: ComplexitySettings
    recorder: Recorder
    workers: Workers
    threads: int
    model: str
    entrants: list[Entrant]

    def check(self) -> None:
        """Refuse a solver that cannot do what is asked, before anything is timed."""
        settings = self.settings
        problem = Synthetic(*CHECKED_SHAPE, density=0.2 if settings.densities else None)
        goal = Goal.of_epsilon(instance_of(problem, self.model, settings.seed), settings.epsilon)
        for entrant in self.entrants:
            if lacking := entrant.lacks(goal.instance):
                raise ValueError(f"{entrant.name} cannot fit --model {self.model}: {lacking}")
            if entrant.user and entrant.user.needs_dense_copy(goal.instance):
                advice = "If it takes sparse X, set its attribute `sparse = True`."
                self.recorder.note(f"{entrant.name} is given a dense copy of X. {advice}")
            if settings.per_iteration:
                self._check_iterations(entrant, goal)

    def stages(self) -> list[list[Task]]:
        """List the tasks in groups, each of which may be shuffled.

        The smallest size comes first: a solver that hangs there is spared the others. An iteration
        is timed in rounds, so a slow spell spoils one repeat of a size. A whole solve is repeated
        at once, since its tuning and its verified optimum cost more than the repeats.
        """
        rounds = self.settings.repeats if self.settings.per_iteration else 1
        first, *later = (self._tasks(turn) for turn in range(rounds))
        return [first[:1], first[1:], *later]

    def _tasks(self, turn: int) -> list[Task]:
        settings, tasks, wide = self.settings, [], 0
        for n, d, density, kappa in itertools.product(
            sorted(settings.n),
            sorted(settings.d),
            tuple(sorted(settings.densities)) or (None,),
            settings.kappas or (None,),
        ):
            if n < 2 * d and (kappa or self._needs_tall):
                wide += 1
                continue
            place = ops.Row(self._operation, n, d, kappa=kappa, model=self.model, sampler=SAMPLER)
            chosen = KAPPA if self._needs_tall and not density else None
            problem = Synthetic(n, d, kappa=kappa or chosen, density=density)
            key = f"{self.model} {n}x{d}" + f" density {density}" * bool(density)
            key += f" κ={kappa}" * bool(kappa) + f", round {turn + 1}" * settings.per_iteration
            tasks.append(Task(key, partial(self._rows, problem, place), self._bytes(problem)))
        if wide:
            reason = "nearer to square, κ would grow with the size"
            self.recorder.skip(f"{self.model} at {counted(wide, 'size')} with N < 2D", reason)
        return tasks

    def _check_iterations(self, entrant: Entrant, goal: Goal) -> None:
        """A few iterations give no answer to verify, so one whole solve is verified instead."""
        solve = Measurement(self.workers, entrant, goal)
        solve.tune()
        if not (entrant.yields or solve.yielded or _takes_max_iter(entrant)):
            raise ValueError(f"--per-iteration needs {entrant.name} to yield, or to take max_iter")
        if not solve.converged:
            raise ValueError(
                f"{entrant.name} ended as '{solve.status}' on a small {self.model} problem "
                f"({solve.detail}), so its iterations are not timed"
            )

    @property
    def _operation(self) -> str:
        return ops.ITERATION if self.settings.per_iteration else ops.USER

    @property
    def _needs_tall(self) -> bool:
        return self.model in SMOOTH and not self.settings.per_iteration

    def _bytes(self, problem: Synthetic) -> float:
        dense_copy = any(each.user and not each.user.sparse for each in self.entrants)
        return BYTES_AN_ENTRY * (problem.n * problem.d if dense_copy else problem.entries)

    def _rows(self, problem: Synthetic, place: ops.Row) -> Iterator[ops.Row]:
        """A row for each repeat of each solver, or one that says why it has none."""
        if not (entrants := surviving(self.entrants, self.recorder, problem.n, problem.d)):
            return
        instance = instance_of(problem, self.model, self.settings.seed)
        place = replace(place, nnz=None if instance.dense else instance.X.size)
        if self.settings.per_iteration:
            timed = partial(self._iteration, MonitoredInstance(**vars(instance), monitor=Laps()))
        else:
            timed = partial(self._solves, Goal.of_epsilon(instance, self.settings.epsilon))
        place = replace(place, entry_seconds=self._entry_seconds(instance))
        settle()
        for entrant in entrants:
            copied = entrant.user and entrant.user.needs_dense_copy(instance)
            row = replace(place, solver=entrant.name, detail=ops.DENSE_COPY if copied else None)
            try:
                if lacking := entrant.lacks(instance):
                    raise Failure(RunStatus.UNSUPPORTED, lacking)
                yield from list(timed(entrant, replace(row, status=RunStatus.CONVERGED)))
            except Failure as failure:
                yield replace(row, status=failure.status, detail=failure.detail)

    def _entry_seconds(self, instance: Instance) -> float:
        """Time a plain product with X, which shows where a size outgrows a cache."""

        def fastest(clock: Clock) -> float:
            return min(sample(lambda: instance.y @ instance.X, clock=clock) for _ in range(3))

        return clocked(fastest, self.threads)[0] / max(instance.X.size, 1)

    def _solves(self, goal: Goal, entrant: Entrant, row: ops.Row) -> Iterator[ops.Row]:
        """Time verified solves at the cheapest setting that meets the target, and their memory."""
        tuned = Measurement(self.workers, entrant, goal)
        tuned.tune()
        if tuned.best is None:
            raise Failure(tuned.status, tuned.detail)
        instance = goal.monitored if entrant.user else goal.instance
        for _ in range(self.settings.repeats):
            run = self._call(instance, entrant, tuned.best.setting)
            if not (error := goal.error(run.answer)) <= goal.target:
                raise Failure(RunStatus.NOT_CONVERGED, f"on a repeat, error {error:.2g}")
            yield replace(row, seconds=run.seconds, load=run.load, epsilon=error)
        if peak := tuned.peak_bytes():
            yield replace(row, operation=ops.MEMORY, bytes=peak, status=None, entry_seconds=None)

    def _iteration(self, instance: Instance, entrant: Entrant, row: ops.Row) -> Iterator[ops.Row]:
        run: ClockedAnswer
        if entrant.yields or not _takes_max_iter(entrant):
            run = self.workers.call(entrant.library, instance, time_iterates, entrant, self.threads)
        else:
            run = self._by_difference(instance, entrant)
        if not np.isfinite(run.answer.values).all():
            raise Failure(RunStatus.WRONG, "its iterate was not finite")
        if run.seconds > 0:  # noise can outweigh a difference
            yield replace(row, seconds=run.seconds, load=run.load, status=RunStatus.STOPPED)

    def _by_difference(self, instance: Instance, entrant: Entrant) -> ClockedAnswer:
        """Time a solver at two values of max_iter: the difference holds no set-up."""
        assert entrant.user
        never_stop = {"tol": 0.0} if "tol" in entrant.user.declared else {}
        limited = replace(entrant, tuning=MAX_ITER, prepare=partial(entrant.prepare, **never_stop))
        run = partial(self._call, instance, limited)
        first, found = run(1), None
        for extra in _EXTRA_ITERATIONS:
            longer = run(1 + extra)
            if np.array_equal(longer.answer.values, run(extra).answer.values):
                break  # it may have stopped by itself
            found = replace(longer, seconds=(longer.seconds - first.seconds) / extra)
            if longer.seconds > 2 * first.seconds:
                break
        if found is None:
            raise Failure(RunStatus.UNSUPPORTED, "it ended too soon to time an iteration")
        return found

    def _call(self, instance: Instance, entrant: Entrant, setting: float | None) -> ClockedAnswer:
        arguments = entrant, setting, self.threads
        return self.workers.call(entrant.library, instance, time_call, *arguments)
