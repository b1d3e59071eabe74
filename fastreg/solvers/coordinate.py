"""The lasso and the elastic net."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fastreg.core import checks
from fastreg.core.problem import Problem
from fastreg.solvers.iterative import Iterative, State
from fastreg.solvers.lasso.columns import Columns
from fastreg.solvers.lasso.record import MAX_ITER, TOL, Path
from fastreg.solvers.lasso.route import advance
from fastreg.solvers.lasso.sweeps import plain_sweeps


@dataclass(frozen=True)
class CoordinateDescent(Iterative):
    """Stops when the duality gap, over the loss of the intercept-only model, is at most `tol`.

    Work goes only to the columns that may be nonzero. Where their Gram matrix is affordable they
    are solved exactly, by active-set steps; otherwise by extrapolated sweeps. `precompute` demands
    or forbids the Gram matrix of all columns, and None decides by shape.

    `working_sets=False` is the textbook method: each iteration is one cyclic sweep over a centred
    copy of all columns, and one product with them for the gap.
    """

    tol: float = TOL
    max_iter: int = MAX_ITER
    precompute: bool | None = None
    working_sets: bool = True

    def __post_init__(self) -> None:
        checks.check_number("tol", self.tol)
        checks.check_count("max_iter", self.max_iter)
        checks.check_flag("working_sets", self.working_sets)
        if self.precompute is not None:
            checks.check_flag("precompute", self.precompute)
        if self.precompute and not self.working_sets:
            raise ValueError("working_sets=False sweeps over X: it cannot take precompute=True")

    def states(self, problem: Problem, start: np.ndarray | None, each: bool) -> Iterator[State]:
        coef = np.zeros(problem.d) if start is None else start
        coef = np.maximum(coef, 0.0) if problem.positive else coef
        yield State(coef, 0.0, 0, 0.0, _objective(problem, coef) if each else np.nan, np.inf)

        l1s, l2s = np.array([problem.l1]), np.array([problem.l2])
        if self.working_sets:
            path = Path(l1s, l2s, coef, problem.positive, float(self.tol), int(self.max_iter))
            rounds = advance(problem, path, self.precompute, each)
        else:  # only the driver ends these
            path = Path(l1s, l2s, coef, problem.positive, -1.0, int(self.max_iter))
            rounds = plain_sweeps(Columns(problem), path)
        for _ in rounds:
            counts = int(path.n_iter[0]), path.n_passes
            state = State(
                path.coefs[0], path.intercepts[0], *counts, path.loss(0), path.gaps[0].item()
            )
            yield state
        while True:  # `tol` is below rounding, and further iterations would change nothing
            state = replace(state, n_iter=state.n_iter + 1 if each else self.max_iter)
            yield state


def _objective(problem: Problem, coef: np.ndarray) -> float:
    columns, support = Columns(problem), coef.nonzero()[0]
    residual = columns.y - columns.take(support).predict(coef[support])
    penalty = problem.l1 * np.abs(coef).sum() + problem.l2 * np.square(coef).sum() / 2
    return float(np.square(residual).sum() / (2 * columns.weight) + penalty)
