"""The cases behind asv and pytest-benchmark: each solver, and a selection of the workloads.

The suites load this file from the checkout and hand it the build under test as `build`, which it
reaches by public names only. So a commit cannot look faster by changing a case or its scoring.
Imports must stay relative, and must not lead to a solver.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from types import ModuleType
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ..data.catalogue import Synthetic
from .calls import EPOCHS, Call, Instance, library_call, read_answer, solver_call
from .jobs import Goal
from .objective import Centred
from .scoring import Scorer, Trace
from .workloads import WORKLOADS

DIRECT = ("NormalEquations", "QR", "NonNegative")
_MODELS = {"CoordinateDescent": "lasso", "NonNegative": "non-negative"}
_TARGET = 1e-8


@dataclass(frozen=True)
class Case:
    """One solver, by its public name, on a seeded N x D problem. `beta` is Momentum's."""

    solver: str
    n: int
    d: int
    beta: float | None = None

    @property
    def name(self) -> str:
        """Such as `Momentum-5000x50-beta0.9`."""
        beta = "" if self.beta is None else f"-beta{self.beta}"
        return f"{self.solver}-{self.n}x{self.d}{beta}"

    @property
    def iterative(self) -> bool:
        return self.solver not in DIRECT

    @property
    def model(self) -> str:
        return _MODELS.get(self.solver, "least squares")

    def prepare(self, build: ModuleType) -> Callable[..., object]:
        """Prepare the call to time: input checks, set-up and solve. Its keywords go to `solve`."""
        options = {} if self.beta is None else {"beta": self.beta}
        if self.solver == "SGD":
            options = {"max_iter": EPOCHS, "tol": 0}
        return solver_call(build, _instance(self.n, self.d, self.model), self.solver, **options)

    def verify(self, solution: Any) -> float:
        """Return the ε achieved. Raises AssertionError if the answer is wrong or unconverged."""
        if not solution.converged and self.solver != "SGD":
            raise AssertionError(f"{self.name} did not converge: {solution.status}")
        return _verified_error(self.name, _solver_goal(self), solution)

    def iterations(self, build: ModuleType) -> int:
        """Count the iterations until ε meets the target. Raises AssertionError if it never does."""
        goal = _solver_goal(self)
        assert goal.scorer
        trace = Trace(goal.scorer)
        self.prepare(build)(callback=trace)
        if (count := trace.first(goal.target)) is None:
            raise AssertionError(f"{self.name} never reached ε = {goal.target:g}")
        return count


@lru_cache(maxsize=2)
def _instance(n: int, d: int, model: str) -> Instance:
    """Neighbouring columns correlate by 0.7, which keeps κ near 30 at every size."""
    lasso = model == "lasso"
    X, y = Synthetic(n, d, support=min(d // 2, 20) if lasso else None, correlation=0.7).draw()
    if model == "non-negative":  # with these signs the free optimum is feasible, and so the same
        X = X * np.sign(Scorer(X, y).coef)
    return Instance(model, X, y, l1=Centred(X, y).l1_max / 50 if lasso else 0.0)


@lru_cache(maxsize=2)
def _solver_goal(case: Case) -> Goal:
    """A few epochs of SGD end at its noise floor, so its target is loose."""
    target = 1e-2 if case.solver == "SGD" else _TARGET
    return Goal.of_epsilon(_instance(case.n, case.d, case.model), target)


@dataclass(frozen=True)
class ModelCase:
    """One of the `WORKLOADS`, under the name by which the suites' histories know it."""

    name: str
    workload: str
    tol: float | None = None

    @property
    def public_name(self) -> str:
        """The estimator or function of fastreg that the case times."""
        return self.name.partition("-")[0]

    def prepare(self, build: ModuleType) -> Call:
        """Prepare the call to time, as `fastreg compare` does."""
        options = {} if self.tol is None else {"tol": self.tol}
        return library_call(build, _workload_goal(self.workload).instance, **options)

    def verify(self, model: Any) -> float:
        """Return the workload's error. Raises AssertionError if the answer is wrong."""
        goal = _workload_goal(self.workload)
        if goal.scorer and goal.instance.job == "ols":  # ε is blind to slopes that cancel
            least_norm = np.linalg.lstsq(goal.scorer.data.dense(), goal.scorer.data.y)[0]
            np.testing.assert_allclose(model.coef_, least_norm, 1e-6, err_msg=self.name)
        return _verified_error(self.name, goal, model)


@lru_cache(maxsize=2)
def _workload_goal(name: str) -> Goal:
    workload = next(workload for workload in WORKLOADS if workload.name == name)
    assert isinstance(workload.data, Synthetic), "the build under test would read a real set"
    with threadpool_limits(1):  # or BLAS threads would be left spinning into the timing
        goal = workload.goal(workload.data)
    return replace(goal, target=min(goal.target, _TARGET))


def _verified_error(name: str, goal: Goal, result: object) -> float:
    error = float(goal.error(read_answer(result)))
    if not error <= goal.target:
        raise AssertionError(f"{name} ended at {goal.measure} = {error:.3g}, above {goal.target:g}")
    return error


_DESCENT = ("GradientDescent", "Nesterov", "ConjugateGradient", "AdaptiveMomentum")
_SHAPES = [(n, d) for n in (5_000, 20_000) for d in (10, 50)]

GATE = (
    Case("NormalEquations", 40_000, 100),
    Case("NormalEquations", 2_000, 400),
    Case("QR", 5_000, 50),
    Case("NonNegative", 5_000, 50),
    Case("Momentum", 5_000, 50, beta=0.9),
    *(Case(solver, 5_000, 50) for solver in (*_DESCENT, "SGD")),
    Case("CoordinateDescent", 40_000, 100),
    Case("CoordinateDescent", 200, 2_000),
)
"""The default selection: each solver at least once, a few milliseconds a call.

A threaded call under a millisecond is unfit: its time depends on where the system wakes a thread.
"""

MODELS = (
    ModelCase("LinearRegression-100x5", "ols-100x5"),
    ModelCase("LinearRegression-40000x100", "ols-40000x100"),
    ModelCase("LinearRegression-5000x50-dependent", "ols-5000x50"),
    ModelCase("LinearRegression-5000x200-sparse", "ols-5000x200"),
    ModelCase("LinearRegression-5000x50-partial_fit", "partial-fit-5000x50"),
    ModelCase("Ridge-200x2000", "ridge-200x2000"),
    ModelCase("Ridge-2000x20-targets", "ridge-2000x20"),
    ModelCase("Lasso-100x10", "lasso-100x10"),
    ModelCase("Lasso-5000x2000-sparse", "lasso-5000x2000"),
    ModelCase("lasso_path-100x1000", "lasso-path-100x1000", tol=_TARGET / 2),
    ModelCase("LassoCV-2000x50", "lasso-cv-2000x50"),
    ModelCase("RidgeCV-2000x50", "ridge-cv-2000x50"),
    ModelCase("cross_validate-5000x50", "cross-validate-5000x50"),
)
"""The rest of the default selection: the estimators, paths and cross-validation."""

GRID = tuple(
    Case("NormalEquations", n, d)
    for n in (5_000, 10_000, 20_000, 40_000)
    for d in (50, 100, 200, 400)
)
"""One solver over N x D, from which `fastreg complexity --from` can fit exponents."""

OVER_SHAPES = tuple(
    Case(solver, n, d)
    for solver in ("QR", *_DESCENT, "SGD", "CoordinateDescent")
    for n, d in _SHAPES
)
OVER_BETA = tuple(Case("Momentum", n, d, beta) for n, d in _SHAPES for beta in (0.5, 0.7, 0.9))

MEMORY = (Case("NormalEquations", 100_000, 50), Case("ConjugateGradient", 100_000, 50))
"""Large enough that one copy of X shows in the peak memory of a process that holds LLVM."""

CASES = tuple(dict.fromkeys(GATE + GRID + OVER_SHAPES + OVER_BETA))
