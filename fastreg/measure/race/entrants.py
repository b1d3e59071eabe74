"""What an entrant is, and fastreg's own entrants. Workers import this, so it needs only NumPy."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from operator import attrgetter
from typing import TYPE_CHECKING

from fastreg.measure import calls
from fastreg.measure.calls import BETA, STEP, STEPS, Answer, Call, Instance

if TYPE_CHECKING:
    from fastreg.measure.race.user_calls import UserSolver

SMOOTH, L1, L1_SEARCH = ("ols", "ridge"), ("lasso", "enet"), ("lasso-cv", "enet-cv")
DENSE, TALL = attrgetter("dense"), attrgetter("tall")


@dataclass(frozen=True)
class TunedParameter:
    """The parameter that trades time for accuracy, and the values to try, cheapest first."""

    name: str
    values: tuple[float, ...]

    def after(self, setting: float) -> list[float]:
        """List the values that are more accurate than `setting`."""
        if self.name == "tol":
            return [value for value in self.values if value < setting]
        return [value for value in self.values if value > setting]

    def between(self, cheap: float, accurate: float) -> float:
        """Find the midpoint of two settings on a logarithmic scale."""
        middle = (cheap * accurate) ** 0.5
        return middle if self.name == "tol" else round(middle)


TOL = TunedParameter("tol", tuple(10.0**-k for k in range(1, 18, 2)))
TIGHT_TOL = TunedParameter("tol", TOL.values[3:])  # from 1e-7
MAX_ITER = TunedParameter("max_iter", tuple(4**k for k in range(10)))


@dataclass(frozen=True, eq=False)
class Entrant:
    """One way to do some `jobs`, on the instances that meet its `needs`.

    `prepare` takes the instance, and the tuned parameter by keyword, and returns the call to time.
    It and `read` run off the clock, in the worker that the entrants of a `library` share, so they
    must pickle. A peer's library is its top-level module.
    """

    name: str
    library: str
    jobs: Collection[str]
    prepare: Callable[..., Call]
    tuning: TunedParameter | None = None
    needs: Callable[[Instance], bool] | None = None
    read: Callable[[object], Answer] = calls.read_answer
    user: UserSolver | None = None

    @property
    def yields(self) -> bool:
        """Whether it is known beforehand to hand over its iterates, one by one."""
        return bool(self.user and self.user.yields)

    @property
    def restart_seconds(self) -> float:
        """The rough cost of a new worker. skglm keeps no compiled code on disk."""
        return 8.0 if self.library == "skglm" else 1.5

    def takes(self, instance: Instance) -> bool:
        """Say whether it can do this job on this data."""
        return not self.lacks(instance)

    def lacks(self, instance: Instance) -> str:
        """Say why it cannot do this job on this data; empty if it can."""
        if self.user:
            return self.user.lacks(instance)
        takes = instance.job in self.jobs and (self.needs is None or self.needs(instance))
        return "" if takes else "it does not take this penalty or this data"

    def call_at(self, instance: Instance, setting: float | None) -> Call:
        """Prepare its call, with the tuned parameter at `setting`."""
        if self.tuning is None or setting is None:
            return self.prepare(instance)
        return self.prepare(instance, **{self.tuning.name: setting})


def estimator(
    name: str,
    module: str,
    jobs: Collection[str],
    tuning: TunedParameter | None = None,
    needs: Callable[[Instance], bool] | None = None,
    **options: object,
) -> Entrant:
    """Enter a module that follows scikit-learn's conventions.

    The option `model` names another class than the job's usual one. The others go to that class.
    """
    prepare = partial(_in_module, calls.library_call, module, **options)
    return Entrant(name, module.partition(".")[0], jobs, prepare, tuning, needs)


def solver(
    name: str,
    class_name: str | None,
    jobs: Collection[str],
    tuning: TunedParameter | None = None,
    **options: object,
) -> Entrant:
    """Enter `fastreg.solve` with the solver class of that name, or with its own choice."""
    prepare = partial(_in_module, calls.solver_call, "fastreg", class_name=class_name, **options)
    return Entrant(name, "fastreg", jobs, prepare, tuning)


def _in_module(
    prepare: Callable[..., Call], module: str, instance: Instance, /, **options: object
) -> Call:
    return prepare(import_module(module), instance, **options)


AUTOMATIC = solver("fastreg solve", None, SMOOTH + L1)

AUTOMATIC_SOLVERS = AUTOMATIC, estimator("fastreg lasso_path", "fastreg", ["lasso-path"], TOL)
"""The entrants that choose their own method."""

SOLVERS = (
    *AUTOMATIC_SOLVERS,
    solver("fastreg NormalEquations", "NormalEquations", SMOOTH),
    solver("fastreg QR", "QR", SMOOTH),
    solver("fastreg GradientDescent", "GradientDescent", SMOOTH, TOL),
    solver("fastreg Momentum", "Momentum", SMOOTH, TOL),
    solver("fastreg Nesterov", "Nesterov", SMOOTH, TOL),
    solver("fastreg AdaptiveMomentum", "AdaptiveMomentum", SMOOTH, TOL),
    solver("fastreg ConjugateGradient", "ConjugateGradient", SMOOTH, TOL),
    solver("fastreg SGD", "SGD", SMOOTH, TunedParameter("max_iter", MAX_ITER.values[:5]), tol=0),
    solver("fastreg CoordinateDescent", "CoordinateDescent", L1, TOL),
)
"""fastreg's entrants in the races of solvers."""

PUBLIC_CALLS = (
    estimator("fastreg", "fastreg", SMOOTH + L1 + L1_SEARCH),
    estimator("fastreg lasso_path", "fastreg", ["lasso-path"]),
    estimator("fastreg RidgeCV", "fastreg", ["ridge-cv"]),
    estimator("fastreg cross_validate", "fastreg", ["cross-validate"]),
    estimator("fastreg SGDRegressor", "fastreg", ["sgd"]),
    estimator("fastreg partial_fit", "fastreg", ["partial-fit"]),
    estimator("fastreg predict", "fastreg", ["predict"]),
    solver(
        "fastreg Momentum", "Momentum", ["momentum"], beta=BETA, step=STEP, tol=0, max_iter=STEPS
    ),
)
"""fastreg's one entrant for each job of the workloads, at its defaults."""
