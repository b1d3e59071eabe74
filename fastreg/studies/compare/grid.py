"""The grid of a study: data x models x penalties x targets x threads, and workloads x threads."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from fastreg.data.catalogue import NamedProblem
from fastreg.measure.calls import Instance
from fastreg.measure.machine import digest
from fastreg.measure.race.entrants import L1, SMOOTH, Entrant
from fastreg.measure.workloads import Workload
from fastreg.studies.compare import L1_MODELS, PATH, CompareSettings
from fastreg.studies.compare.problems import label

NO_INTERCEPT = "no intercept"


@dataclass(frozen=True)
class Race:
    """One point of the grid, at which all the entrants meet on one machine.

    A `workload` brings its own penalties and target. With no `threads`, a race has all the cores.
    """

    problem: NamedProblem
    model: str
    threads: int | None = None
    l1_share: float | None = None
    l2: float | None = None
    epsilon: float | None = None
    intercept: bool = True
    workload: Workload | None = None

    @property
    def name(self) -> str:
        """What the table's `problem` column holds."""
        return self.workload.name if self.workload else label(self.problem)

    @property
    def axes(self) -> dict[str, float | None]:
        """Its place on the grid's numeric axes, by the names of their columns."""
        return {name: getattr(self, name) for name in ("l1_share", "l2", "epsilon", "threads")}

    @cached_property
    def outline(self) -> Instance:
        """An instance with its job, shape and storage but no values, to ask entrants about."""
        shape = self.problem.n, self.problem.d
        X = sparse.coo_array(shape) if self.problem.sparse else np.broadcast_to(0.0, shape)
        return Instance(self.model, X, np.zeros(0), fit_intercept=self.intercept)

    def variant(self, settings: CompareSettings) -> str | None:
        """Say how its data or objective departs from the usual, if it does."""
        ways = [NO_INTERCEPT] if not self.intercept else []
        if not self.workload:
            ways += [] if settings.standardise else ["not standardised"]
            ways += [f"{100 * settings.holdout:g}% held out"] if settings.holdout else []
        return ", ".join(ways) or None

    def digest(self, settings: CompareSettings) -> str:
        """Identify all that its measurements depend on, but for entrants, threads and machine."""
        facts = [self.problem.digest, self.model, self.l1_share, self.l2, self.epsilon]
        facts += [self.variant(settings), settings.seed, settings.repeats, settings.timeout]
        if self.workload:
            facts += [self.workload.name, repr(self.workload.options)]
        else:
            facts += [
                settings.draws,
                settings.patience,
                self.model == PATH and settings.path_length,
            ]
        return digest(repr(facts))[:12]


def races(
    settings: CompareSettings,
    problems: Sequence[NamedProblem],
    workloads: Mapping[Workload, NamedProblem],
    users: Sequence[Entrant],
) -> list[Race]:
    """List the grid. A model has only the axes of the penalties that it has."""
    points = [Race(problem, each.job, workload=each) for each, problem in workloads.items()]
    points += [race for problem in problems for race in _on_problem(problem, settings)]
    return [
        replace(race, threads=threads, intercept=_has_intercept(race, users))
        for race in points
        for threads in settings.threads or [None]
    ]


def _on_problem(problem: NamedProblem, settings: CompareSettings) -> Iterator[Race]:
    for model in settings.model:
        shares = settings.l1_share if model in L1_MODELS else [None]
        ridges = settings.l2 if model == "ridge" else [None]
        for l1_share, l2, epsilon in itertools.product(shares, ridges, settings.epsilon):
            yield Race(problem, model, l1_share=l1_share, l2=l2, epsilon=epsilon)


def _has_intercept(race: Race, users: Sequence[Entrant]) -> bool:
    """Sparse X cannot be centred, so nobody fits an intercept if anybody takes it without one."""
    if not race.problem.sparse or race.model not in (*SMOOTH, *L1, PATH):
        return True
    if race.model == PATH:
        return race.workload is not None  # which never has one, and so is no variant
    bare = replace(race.outline, fit_intercept=False)
    return not any(each.user and each.user.sparse and each.takes(bare) for each in users)
