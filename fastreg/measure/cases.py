"""The one list of benchmark cases, behind both asv and pytest-benchmark.

The suites load this file from the checkout and hand it the build under test as `build`, which it
reaches by public names only. So a commit cannot look faster by changing a case or its scoring.
Imports must stay relative, and must not lead to a solver.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from types import ModuleType
from typing import Any

import numpy as np

from ..data.synthetic import gaussian
from .objective import Centred
from .scoring import Scorer, Trace

DIRECT = ("NormalEquations", "QR", "NonNegative")
_MODELS = {"CoordinateDescent": "lasso", "NonNegative": "non-negative"}
_SGD_EPOCHS = 5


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
    def target(self) -> float:
        """The ε that an answer must reach. A few epochs of SGD end at its noise floor."""
        return 1e-2 if self.solver == "SGD" else 1e-8

    @property
    def scorer(self) -> Scorer:
        return _scorer(self.n, self.d, self.model)

    def prepare(self, build: ModuleType) -> Callable[..., Any]:
        """The call to time: input checks, set-up and solve. Its keywords go to `solve`."""
        X, y, l1 = _data(self.n, self.d, self.model)
        solver = getattr(build, self.solver)(**self._options)
        terms = {"positive": True} if self.model == "non-negative" else {"l1": l1}
        return lambda **keywords: build.solve(build.Problem(X, y, **terms), solver, **keywords)

    def verify(self, solution: Any) -> float:
        """The ε achieved. Raises AssertionError if it misses the target or did not converge."""
        if not solution.converged and self.solver != "SGD":
            raise AssertionError(f"{self.name} did not converge: {solution.status}")
        epsilon = self.scorer.epsilon(solution.coef, solution.intercept)
        if epsilon > self.target:
            raise AssertionError(f"{self.name} ended at ε = {epsilon:.3g}, above {self.target:g}")
        return epsilon

    def iterations(self, build: ModuleType) -> int:
        """Iterations until ε first meets the target. Raises AssertionError if it never does."""
        trace = Trace(self.scorer)
        self.prepare(build)(callback=trace)
        count = trace.first(self.target)
        if count is None:
            raise AssertionError(f"{self.name} never reached ε = {self.target:g}")
        return count

    @property
    def model(self) -> str:
        return _MODELS.get(self.solver, "least squares")

    @property
    def _options(self) -> dict[str, float]:
        if self.solver == "SGD":
            return {"max_iter": _SGD_EPOCHS, "tol": 0}
        return {} if self.beta is None else {"beta": self.beta}


@lru_cache(maxsize=2)
def _data(n: int, d: int, model: str) -> tuple[np.ndarray, np.ndarray, float]:
    """X, y and l1. Neighbouring columns correlate by 0.7, which keeps κ near 30 at every size."""
    lasso = model == "lasso"
    X, y = gaussian(n, d, correlation=0.7, support=min(d // 2, 20) if lasso else None)
    if model == "non-negative":  # with these signs the free optimum is feasible, and so the same
        X = X * np.sign(Scorer(X, y).coef)
    return X, y, Centred(X, y).l1_max / 50 if lasso else 0.0


@lru_cache(maxsize=2)
def _scorer(n: int, d: int, model: str) -> Scorer:
    return Scorer(*_data(n, d, model))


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
