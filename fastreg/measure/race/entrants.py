"""What an entrant is, and fastreg's own entrants. Workers import this, so it needs only NumPy."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from operator import attrgetter

from fastreg.measure.calls import (
    BETA,
    STEP,
    STEPS,
    Answer,
    Call,
    Instance,
    library_call,
    read_answer,
)

SMOOTH, L1, L1_SEARCH = ("ols", "ridge"), ("lasso", "enet"), ("lasso-cv", "enet-cv")
DENSE, TALL = attrgetter("dense"), attrgetter("tall")


@dataclass(frozen=True)
class Tuning:
    """The parameter that trades time for accuracy, and the values to try, cheapest first."""

    parameter: str
    values: tuple[float, ...]

    def after(self, setting: float) -> list[float]:
        """List the values that are more accurate than `setting`."""
        if self.parameter == "tol":
            return [value for value in self.values if value < setting]
        return [value for value in self.values if value > setting]

    def between(self, cheap: float, accurate: float) -> float:
        """Find the midpoint of two settings on a logarithmic scale."""
        middle = (cheap * accurate) ** 0.5
        return middle if self.parameter == "tol" else round(middle)


TOL = Tuning("tol", tuple(10.0**-k for k in range(1, 18, 2)))
TIGHT_TOL = Tuning("tol", TOL.values[3:])  # from 1e-7
MAX_ITER = Tuning("max_iter", tuple(4**k for k in range(10)))


@dataclass(frozen=True, eq=False)
class Entrant:
    """One way to do some jobs. It is sent to a worker, so its functions must pickle.

    Parameters
    ----------
    name, library
        The entrants of one library share a worker. A peer's library is its top-level module.
    jobs, needs
        The jobs that it can do, and a condition that an instance must also meet.
    prepare
        Takes the instance and the tuned parameter by keyword, and returns the call to time.
        Imports and configuration belong here, off the clock.
    read
        Turns the call's result into an `Answer`, also off the clock.
    user
        A user's solver gets new arrays for each call.
    yields
        The call returns a generator of iterates, which the harness follows to the target.
    """

    name: str
    library: str
    jobs: Collection[str]
    prepare: Callable[..., Call]
    tuning: Tuning | None = None
    needs: Callable[[Instance], bool] | None = None
    read: Callable[[object], Answer] = read_answer
    user: bool = False
    yields: bool = False

    def takes(self, instance: Instance) -> bool:
        """Say whether it can do this job on this data."""
        return instance.job in self.jobs and (self.needs is None or self.needs(instance))

    def call_at(self, instance: Instance, setting: float | None) -> Call:
        """Prepare its call, with the tuned parameter at `setting`."""
        if self.tuning is None or setting is None:
            return self.prepare(instance)
        return self.prepare(instance, **{self.tuning.parameter: setting})


def estimator(
    name: str,
    module: str,
    jobs: Collection[str],
    tuning: Tuning | None = None,
    needs: Callable[[Instance], bool] | None = None,
    **options: object,
) -> Entrant:
    """Enter a module that follows scikit-learn's conventions.

    The option `model` names another class than the job's usual one. The others go to that class.
    """
    prepare = partial(_estimator_call, module, **options)
    return Entrant(name, module.partition(".")[0], jobs, prepare, tuning, needs)


def _estimator_call(module: str, instance: Instance, /, **options: object) -> Call:
    return library_call(import_module(module), instance, **options)


def solver(
    name: str,
    class_name: str | None,
    jobs: Collection[str],
    tuning: Tuning | None = None,
    **options: object,
) -> Entrant:
    """Enter `fastreg.solve` with the solver class of that name, or with its own choice."""
    return Entrant(name, "fastreg", jobs, partial(_solver_call, class_name, **options), tuning)


def _solver_call(class_name: str | None, instance: Instance, /, **options: object) -> Call:
    fastreg = import_module("fastreg")
    solve, problem = fastreg.solve, fastreg.Problem  # these load on first use
    chosen = getattr(fastreg, class_name)(**options) if class_name else None
    terms = {"l1": instance.l1, "l2": instance.l2, "fit_intercept": instance.fit_intercept}
    return lambda: solve(problem(instance.X, instance.y, **terms), chosen)


AUTOMATIC = solver("fastreg solve", None, SMOOTH + L1)

SOLVERS = (
    AUTOMATIC,
    solver("fastreg NormalEquations", "NormalEquations", SMOOTH),
    solver("fastreg QR", "QR", SMOOTH),
    solver("fastreg GradientDescent", "GradientDescent", SMOOTH, TOL),
    solver("fastreg Momentum", "Momentum", SMOOTH, TOL),
    solver("fastreg Nesterov", "Nesterov", SMOOTH, TOL),
    solver("fastreg AdaptiveMomentum", "AdaptiveMomentum", SMOOTH, TOL),
    solver("fastreg ConjugateGradient", "ConjugateGradient", SMOOTH, TOL),
    solver("fastreg SGD", "SGD", SMOOTH, Tuning("max_iter", MAX_ITER.values[:5]), tol=0),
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
