"""The one loop that drives every iterative solver: it owns stopping, history and the status."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fastreg.core.problem import Problem
from fastreg.core.solution import Solution, Status
from fastreg.solvers.base import Request, Solver, each_target


@dataclass(slots=True)
class State:
    """Where a run stands. `coef` may be overwritten by the next step."""

    coef: np.ndarray
    intercept: float
    n_iter: int
    n_passes: float
    loss: float  # the objective
    error: float  # relative, and compared with `tol`; NaN once the run has diverged


class Iterative(Solver):
    tol: float
    max_iter: int

    @abstractmethod
    def states(self, problem: Problem, start: np.ndarray | None, each: bool) -> Iterator[State]:
        """Yield the start, then later states, without end; never step past `max_iter`.

        With `each`, yield after every iteration. Otherwise run as many at a time as take a fraction
        of a second, but yield as soon as the error reaches `tol`.
        """

    @property
    def route(self) -> str:
        """What a step reads."""
        return "rows"

    def run(self, problem: Problem, request: Request) -> Solution:
        return each_target(self._run_one, problem, request)

    def _run_one(self, problem: Problem, request: Request) -> Solution:
        return self.follow(self.states(problem, request.start, request.follows_each), request)

    def follow(self, states: Iterator[State], request: Request) -> Solution:
        """Take states until one ends the run. If that is worse than the start, the start stands."""
        losses, start = [], None
        for state in states:
            if not state.n_iter:
                start = State(state.coef.copy(), state.intercept, 0, 0, state.loss, state.error)
            if request.history:
                losses.append(state.loss)
            if status := self._verdict(state, request):
                break
        answer = start if start and state.loss > start.loss else state
        return Solution(
            coef=answer.coef,
            intercept=float(answer.intercept),
            status=status or Status.MAX_ITER,
            solver=type(self).__name__,
            n_iter=state.n_iter,
            n_passes=state.n_passes,
            error=state.error,
            history=np.array(losses) if request.history else None,
            route=self.route,
        )

    def _verdict(self, state: State, request: Request) -> Status | None:
        stop = state.n_iter and request.callback and request.callback(state.coef.copy())
        if math.isnan(state.error):
            return Status.DIVERGED
        last = stop or state.n_iter >= self.max_iter
        if state.error <= self.tol and (self.tol > 0 or last):
            return Status.CONVERGED
        if last:
            return Status.STOPPED if stop else Status.MAX_ITER
        return None
