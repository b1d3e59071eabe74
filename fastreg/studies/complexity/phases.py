"""Times the phases of fastreg's own solvers over the grid, and the machine's limits with them."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fastreg import CoordinateDescent, Problem, solve
from fastreg.measure import roofline
from fastreg.measure.memory import traced_peak
from fastreg.measure.recorder import Task
from fastreg.measure.timing import Clock, rounds, sample, settle
from fastreg.solvers.normal import cholesky
from fastreg.solvers.quadratic import Quadratic
from fastreg.studies.complexity import ComplexitySettings
from fastreg.studies.complexity import operations as ops
from fastreg.studies.complexity.clock import clocked

RIDGE = 1.0
FACTORISATION_ROWS = 100
BALLAST_BYTES = 100_000_000
PhaseRows = Iterator[ops.Row]


class Phases:
    """Every problem is a view of one array of random numbers.

    That lets each round visit all sizes in random order, with no time spent on making data and
    with the memory of the largest size alone.
    """

    def __init__(self, settings: ComplexitySettings, rng: np.random.Generator) -> None:
        self._settings, self._rng = settings, rng
        self._pool = np.empty(0)
        self._ballast = np.ones(BALLAST_BYTES // 8)

    def timing_tasks(self, turn: int) -> list[Task]:
        """List one round: every size once, so a slow spell spoils at most one repeat of each."""
        settings, task = self._settings, partial(_task, suffix=f", round {turn + 1}")
        sizes = itertools.product(settings.n, settings.d)
        passes = itertools.product(settings.pass_n, settings.pass_d)
        return [
            *(task(ops.TOTAL, self._normal_equations, n, d) for n, d in sizes),
            *(
                task(ops.FACTORISATION, self._factorisation, FACTORISATION_ROWS, d)
                for d in _factorisation_sizes(settings.d)
            ),
            *(task("passes", self._passes, n, d, copies=2) for n, d in passes),  # a sweep copies X
            task("roofline", self._roofline, roofline.STREAM_ROWS, roofline.ORDER),
        ]

    def memory_tasks(self) -> list[Task]:
        sizes = itertools.product(self._settings.n, self._settings.d)
        return [_task(ops.MEMORY, self._memory, *size) for size in sizes]

    def _normal_equations(self, n: int, d: int) -> PhaseRows:
        X, y = self._data(n, d)
        calls = {ops.GRAM: lambda: Problem(X, y).moments(), ops.TOTAL: lambda: _fit(X, y)}
        for operation in rounds(list(calls), 1, self._rng):
            yield self._timed(ops.Row(operation, n, d), calls[operation])

    def _factorisation(self, n: int, d: int) -> PhaseRows:
        call = partial(cholesky, Problem(*self._data(n, d)).moments(), RIDGE)
        yield self._timed(ops.Row(ops.FACTORISATION, n, d), call)

    def _passes(self, n: int, d: int) -> PhaseRows:
        """Time a gradient step on X stored by rows, and a sweep on X stored by columns."""
        X, y = self._data(n, d)
        loss = Quadratic.of(Problem(X, y))
        step = partial(loss.sweep, np.ones(d + 1), loss.spans())
        yield self._timed(ops.Row(ops.STEP, n, d), step, from_memory=True)
        lasso = Problem(X.reshape(d, n).T, y, l1=1e-9)  # so small that every coordinate moves
        sweeps = CoordinateDescent(working_sets=False, tol=0).states(lasso, None, each=False)
        next(sweeps)  # the starting point
        yield self._timed(ops.Row(ops.SWEEP, n, d), partial(next, sweeps), from_memory=True)

    def _timed(
        self, row: ops.Row, call: Callable[[], object], from_memory: bool = False
    ) -> ops.Row:
        """Time a second call. With `from_memory`, X is first pushed out of the cache.

        What the first call left there is a larger share of a small X, and would steepen the slope.
        """

        def measure(clock: Clock) -> float:
            if from_memory:
                return sample(call, 0, clock, before=self._empty_caches)
            return sample(call, clock=clock)

        call()
        settle()
        seconds, load = clocked(measure, self._settings.threads)
        return replace(row, seconds=seconds, load=load)

    def _empty_caches(self) -> None:
        self._ballast.max()
        settle()

    def _roofline(self, n: int, d: int) -> PhaseRows:
        probes = roofline.probes(self._data(n, d)[0])
        for name in rounds(list(probes), 2, self._rng):
            yield self._timed(ops.Row(name, n, d, work=probes[name].work), probes[name].call)

    def _memory(self, n: int, d: int) -> PhaseRows:
        """Trace the peak. The resident set moves in huge pages, which would swamp small sizes."""
        call = partial(_fit, *self._data(n, d))
        call()  # in a resumed run, the first call also loads the kernels
        yield ops.Row(ops.MEMORY, n, d, bytes=traced_peak(call))

    def _data(self, n: int, d: int) -> tuple[np.ndarray, np.ndarray]:
        if len(self._pool) < n * (d + 1):
            self._pool = np.empty(0)  # free the old one first
            self._pool = np.random.default_rng(self._settings.seed).random(n * (d + 1))
            self._pool -= 0.5
        return self._pool[: n * d].reshape(n, d), self._pool[n * d : n * (d + 1)]


def _task(
    name: str,
    rows: Callable[[int, int], PhaseRows],
    n: int,
    d: int,
    copies: int = 1,
    suffix: str = "",
) -> Task:
    needed = 8 * (copies * n * (d + 4) + 6 * d**2)
    return Task(f"{name} {n}x{d}{suffix}", partial(rows, n, d), needed)


def _fit(X: np.ndarray, y: np.ndarray) -> object:
    """Solve the D x D normal equations, even where `solve` would take the smaller N x N system."""
    problem = Problem(X, y, l2=RIDGE)
    return solve(problem.on(problem.rows.keeping_moments()))


def _factorisation_sizes(grid: tuple[int, ...]) -> list[int]:
    """Add half steps and twice the largest D: with only D to vary, an interval needs more sizes."""
    whole = [*sorted(grid), 2 * max(grid)]
    return sorted({*whole, *(math.isqrt(a * b) for a, b in itertools.pairwise(whole))})
