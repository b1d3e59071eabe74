"""What every solver is: a frozen set of options with a `run` method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fastreg.core.problem import Problem, UnsupportedProblem
from fastreg.core.solution import Solution


@dataclass(frozen=True)
class Request:
    """What the caller of `solve` wants besides the answer. Direct solvers have no use for it."""

    start: np.ndarray | None = None  # shaped as the answer
    history: bool = False
    callback: Callable[[np.ndarray], bool | None] | None = None

    @property
    def follows_each(self) -> bool:
        """Whether every iterate is wanted."""
        return self.history or self.callback is not None


def each_target(
    solve_one: Callable[[Problem, Request], Solution], problem: Problem, request: Request
) -> Solution:
    """Solve for the targets in turn, for a solver that takes one at a time."""
    count = problem.sample.n_targets
    if count == 1:
        return solve_one(problem, request)
    if request.follows_each:
        raise UnsupportedProblem(f"history and callback follow one target, but y has {count}")
    solutions = []
    for k in range(count):
        own = request if request.start is None else replace(request, start=request.start[k])
        solutions.append(solve_one(problem.for_targets(slice(k, k + 1)), own))
    return Solution.of_targets(solutions)


class Solver(ABC):
    @abstractmethod
    def run(self, problem: Problem, request: Request) -> Solution:
        """Minimise the problem's objective."""

    def require_smooth(self, problem: Problem) -> None:
        """Refuse an L1 penalty and a sign constraint."""
        if problem.l1 or problem.positive:
            what = f"the L1 penalty l1={problem.l1:g}" if problem.l1 else "positive=True"
            raise UnsupportedProblem(
                f"{type(self).__name__} cannot take {what}: use CoordinateDescent, "
                "or call solve(problem) to have a solver chosen"
            )
