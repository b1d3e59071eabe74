"""Races a workload: fastreg at its defaults, and users' solvers, against each peer at its best."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from fastreg.data.catalogue import NamedProblem
from fastreg.measure.jobs import Goal
from fastreg.measure.race.entrants import TIGHT_TOL, Entrant
from fastreg.measure.race.harness import Harness, Measurement
from fastreg.measure.recorder import Rows
from fastreg.measure.status import RunStatus
from fastreg.measure.workloads import EIGHT_DIGITS, WORKLOADS, Workload
from fastreg.studies.compare.races import measurement_rows

PATIENCE = 1.25
"""Only the fastest peer decides the speed-up, so a peer is cut off at this factor behind it."""
ORDER_EFFECT = 2.0
"""A peer this many times the cut-off, or never verified, is not tried in the second order."""
_MIN_TIME = 0.005


def select(patterns: tuple[str, ...]) -> list[Workload]:
    """Find the workloads whose name or origin matches any pattern, in the list's order."""

    def matches(workload: Workload, pattern: str) -> bool:
        return pattern in ("all", workload.origin) or fnmatchcase(workload.name, pattern)

    for pattern in patterns:
        if not any(matches(workload, pattern) for workload in WORKLOADS):
            names = ", ".join(workload.name for workload in WORKLOADS)
            raise ValueError(f"--workload {pattern!r} matches none of: {names}")
    return [w for w in WORKLOADS if any(matches(w, pattern) for pattern in patterns)]


def workload_rows(
    workload: Workload,
    problem: NamedProblem,
    entrants: Sequence[Entrant],
    harness: Harness,
    seed: int,
    fit_intercept: bool = True,
) -> Rows:
    """Race a workload in both memory orders."""
    goal = workload.goal(problem, seed, fit_intercept)
    subjects = [entrant for entrant in entrants if entrant.user or entrant.library == "fastreg"]
    peers = [entrant for entrant in entrants if entrant not in subjects]
    if goal.target <= EIGHT_DIGITS:  # no looser tolerance gives so many
        peers = [replace(peer, tuning=TIGHT_TOL) if peer.tuning else peer for peer in peers]
    context = {"part": "workload", "problem": workload.name, "model": workload.job}
    columns = {"n": problem.n, "d": problem.d, "group": workload.group, "measure": goal.measure}
    columns |= {"origin": workload.origin, "counted": workload.counted, "target": goal.target}
    for order, measurement in race_both_orders(goal, subjects, peers, harness):
        yield from measurement_rows(measurement, {**context, **columns, "order": order})


def race_both_orders(
    goal: Goal, subjects: Sequence[Entrant], peers: Sequence[Entrant], harness: Harness
) -> Iterator[tuple[str, Measurement]]:
    """Yield each order's measurements. The second order starts from what the first has found."""
    repeats = harness.repeats
    harness = replace(harness, patience=PATIENCE, min_time=_MIN_TIME, repeats=max(repeats, 2))
    harness = replace(harness, short_repeats=2 * repeats)
    earlier: list[Measurement] = []
    for order, laid_out in _memory_orders(goal):
        hopeless = [m for m in earlier if m.fastest >= ORDER_EFFECT * harness.cutoff(earlier)]
        dropped = [measurement.entrant for measurement in hopeless]
        entrants = [*subjects, *(peer for peer in peers if peer not in dropped)]
        measurements = harness.race(laid_out, entrants, earlier, subjects=subjects)
        for before in hopeless:
            measurement = Measurement(harness.workers, before.entrant, laid_out)
            status = RunStatus.OUTPACED if before.converged else before.status
            measurement.fail(status, "judged in the other memory order")
            measurements.append(measurement)
        yield from ((order, measurement) for measurement in measurements)
        earlier = measurements[len(subjects) :]


def _memory_orders(goal: Goal) -> list[tuple[str, Goal]]:
    """The goal with X stored by columns, and then by rows."""
    X = goal.instance.X
    if isinstance(X, np.ndarray):
        layouts = {"F": np.asfortranarray(X), "C": np.ascontiguousarray(X)}
    else:
        layouts = {"CSC": X.tocsc(), "CSR": X.tocsr()}
    return [
        (order, replace(goal, instance=replace(goal.instance, X=laid_out)))
        for order, laid_out in layouts.items()
    ]
