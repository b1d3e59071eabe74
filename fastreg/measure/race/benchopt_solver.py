"""Runs a solver class of benchopt's lasso benchmark, through benchopt's own interface.

That benchmark minimises |y - Xw|² / 2 + lmbd |w|₁. As in benchopt, only `run` is on the clock.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from fastreg.measure.calls import Instance
from fastreg.measure.monitor import MonitoredInstance
from fastreg.measure.race.serve import Failure
from fastreg.measure.status import RunStatus

if TYPE_CHECKING:
    from benchopt import BaseSolver

    from fastreg.data.synthetic import Matrix
    from fastreg.measure.race.user_calls import UserSolver

_set_up: WeakKeyDictionary[Instance, dict[str, list[BaseSolver]]] = WeakKeyDictionary()


def is_one(solver: object) -> bool:
    """Say whether this is a benchopt solver class. Its own file has then imported benchopt."""
    base = getattr(sys.modules.get("benchopt"), "BaseSolver", ())
    return isinstance(solver, type) and issubclass(solver, base)


def fits(
    user: UserSolver, instance: Instance, X: Matrix, y: np.ndarray, setting: float = 1
) -> Callable[[], list[BaseSolver]]:
    """Prepare the call that runs a solver for each penalty. Each is set up once for an instance."""
    known, key = _set_up.setdefault(instance, {}), repr(user.parameters)
    if key not in known:
        from scipy import sparse

        # The benchmark's sparse data sets are matrices, in which `*` is a product.
        X = deepcopy(X) if isinstance(X, np.ndarray) else sparse.csc_matrix(X, copy=True)
        penalties = instance.alphas or [instance.l1]
        known[key] = [_solver(user, X, y.copy(), l1) for l1 in penalties]
    runs = []
    for fit, solver in enumerate(known[key]):
        stop = _callback(solver, instance, fit) if user.yields else setting
        solver.pre_run_hook(stop)
        runs.append(partial(solver.run, stop))

    def call() -> list[BaseSolver]:
        for run in runs:
            run()
        return known[key]

    return call


def _solver(user: UserSolver, X: Matrix, y: np.ndarray, l1: float) -> BaseSolver:
    solver = user.code.load().get_instance(**user.parameters)
    objective = {"X": X, "y": y, "lmbd": float(l1 * len(y)), "fit_intercept": False}
    skip, reason = solver.skip(**objective)
    if skip:
        raise Failure(RunStatus.UNSUPPORTED, str(reason))
    solver.set_objective(**objective)
    solver.warm_up()
    return solver


def _callback(solver: BaseSolver, instance: Instance, fit: int) -> Callable[[], bool]:
    """Make the function that tells a solver to go on, for as long as it is short of the target."""
    assert isinstance(instance, MonitoredInstance)
    return lambda: not instance.monitor.done(lambda: np.ravel(solver.get_result()["beta"]), fit)
