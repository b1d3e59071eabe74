"""Verified solves in worker processes: the growth of users' solvers, and the fastest-solver map."""

import itertools
import timeit
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastreg.data.synthetic import conditioned, gaussian
from fastreg.measure.race.entrants import TOLERANCES, Entrant, Job
from fastreg.measure.race.entry import Contest, Entry, time_interleaved
from fastreg.measure.race.fits import own_solver
from fastreg.measure.race.workers import Workers
from fastreg.measure.recorder import Recorder, Task
from fastreg.measure.timing import settle
from fastreg.studies.complexity import ComplexitySettings
from fastreg.studies.complexity import operations as ops

DIRECT = ("NormalEquations", "QR")
ITERATIVE = ("ConjugateGradient", "Momentum", "Nesterov", "AdaptiveMomentum", "GradientDescent")
# X and its copies: in the generator, the scorer, the pipe and each worker.
COPIES_OF_X = 8


@dataclass(frozen=True)
class Races:
    settings: ComplexitySettings
    recorder: Recorder
    workers: Workers
    users: list[Entrant]

    def growth_tasks(self) -> list[Task]:
        """The smallest size is the first."""
        grid = itertools.product(sorted(self.settings.n), sorted(self.settings.d))
        return [
            Task(f"your solvers {n}x{d}", partial(self._growth, n, d), COPIES_OF_X * 8 * n * d)
            for n, d in grid
            if self.users and n >= 2 * d  # nearer to square, κ would grow with the size
        ]

    def map_tasks(self) -> list[Task]:
        grid = itertools.product(self.settings.map_n, self.settings.map_d, self.settings.kappa)
        return [
            Task(f"map {n}x{d} κ={k}", partial(self._cell, n, d, k), COPIES_OF_X * 8 * n * d)
            for n, d, k in grid
            if n > d
        ]

    def _growth(self, n: int, d: int) -> Iterator[ops.Row]:
        if not (users := self._surviving(n, d)):
            return
        contest = self._contest(*gaussian(n, d, seed=self.settings.seed))
        entries = [Entry(self.workers, user, contest).tune() for user in users]
        time_interleaved(entries, self.settings.repeats, self.recorder.rng)
        for entry in entries:
            yield from _rows(entry, ops.USER, n, d)
            if peak := entry.peak_bytes():
                yield ops.Row(ops.MEMORY, n, d, solver=entry.entrant.name, bytes=peak)

    def _cell(self, n: int, d: int, kappa: float) -> Iterator[ops.Row]:
        """The normal equations set the pace, and a solver left far behind is not waited for."""
        X, y = conditioned(n, d, kappa, seed=self.settings.seed)
        one_pass = min(timeit.repeat(lambda: y @ X, number=1, repeat=3))
        contest = self._contest(X, y)
        pacer, *others = map(_ours, DIRECT)
        entries = [Entry(self.workers, pacer, contest).tune()]
        pace = entries[0].best
        patience = ops.PATIENCE * pace.seconds if pace else self.settings.timeout
        cap = int(patience / one_pass) + 1
        others += [_ours(name, TOLERANCES, max_iter=cap) for name in ITERATIVE]
        for entrant in others + self._surviving(n, d):
            entry = Entry(self.workers, entrant, contest).tune(patience)
            if entry.status == "not converged" and not entrant.user:
                entry.status = "outpaced"  # by the cap
            entries.append(entry)
        time_interleaved(entries, self.settings.repeats, self.recorder.rng, patience)
        for entry in entries:
            yield from _rows(entry, ops.MAP, n, d, kappa)

    def _contest(self, X: np.ndarray, y: np.ndarray) -> Contest:
        contest = Contest.to_epsilon(Job(X, y), self.settings.epsilon)
        settle()
        return contest

    def _surviving(self, n: int, d: int) -> list[Entrant]:
        """The users' solvers that have not hung or died on a problem at most this large."""
        if not self.users or (table := self.recorder.table()).empty:
            return self.users
        lost = table[table.status.isin(["timeout", "crashed"]) & (table.n <= n) & (table.d <= d)]
        return [user for user in self.users if user.name not in set(lost.solver)]


def _ours(name: str, ladder: tuple[float, ...] = (), **options: Any) -> Entrant:
    return Entrant(name, "fastreg", partial(own_solver, name, **options), ladder)


def _rows(
    entry: Entry, operation: str, n: int, d: int, kappa: float | None = None
) -> list[ops.Row]:
    """A row for each verified run, or one that says why there are none."""
    row = partial(ops.Row, operation, n, d, solver=entry.entrant.name, kappa=kappa)
    if not entry.converged:
        return [row(status=entry.status, detail=entry.detail)]
    return [row(status=entry.status, seconds=run.seconds, epsilon=run.error) for run in entry.runs]
