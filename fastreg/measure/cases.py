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

from ..data.synthetic import gaussian, sparse_gaussian
from .objective import Centred, Matrix
from .scoring import Scorer, Trace

DIRECT = ("NormalEquations", "QR", "NonNegative")
_MODELS = {"CoordinateDescent": "lasso", "NonNegative": "non-negative"}
_SGD_EPOCHS = 5
_TARGET = 1e-8
_FOLDS = 5
_CHUNKS = 10
_TARGETS = 50
_PATH_LENGTH = 30
_PATH_END = 1e-2  # the last alpha of a path, as a share of the first
_RIDGE_ALPHAS = np.geomspace(0.1, 1000, 10)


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
        return 1e-2 if self.solver == "SGD" else _TARGET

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


@dataclass(frozen=True)
class ModelCase:
    """An estimator's `fit`, by its public name, on a seeded N x D problem.

    `variant` is "dependent" (a fifth of the columns are sums of others), "sparse", "targets" (many
    of them), "partial_fit" (the rows come in chunks), or empty. Subclasses time other calls.
    """

    public_name: str
    n: int
    d: int
    variant: str = ""

    @property
    def name(self) -> str:
        """Such as `Lasso-5000x2000-sparse`."""
        return f"{self.public_name}-{self.n}x{self.d}-{self.variant}".removesuffix("-")

    def prepare(self, build: ModuleType) -> Callable[[], Any]:
        """The call to time, which makes the estimator and fits it."""
        X, y = _model_data(self)
        estimator, options = getattr(build, self.public_name), self._options()

        def fit_in_chunks() -> Any:
            model = estimator(**options)
            for chunk in zip(np.split(X, _CHUNKS), np.split(y, _CHUNKS), strict=True):
                model.partial_fit(*chunk)
            model.predict(X[:1])  # an estimator may put off solving until it is used
            return model

        if self.variant == "partial_fit":
            return fit_in_chunks
        return lambda: estimator(**options).fit(X, y)

    def verify(self, model: Any) -> float:
        """The ε achieved on the worst target. Raises AssertionError if the answer is wrong."""
        return self._verify_fit(model, self._options().get("alpha", 0.0))

    def _options(self) -> dict[str, Any]:
        if self.public_name == "Lasso":
            return {"alpha": Centred(*_model_data(self)).l1_max / 20}
        return {"alpha": 10.0} if self.public_name == "Ridge" else {}

    def _verify_fit(self, model: Any, alpha: float) -> float:
        X, y = _model_data(self)
        l1, l2 = (alpha, 0.0) if "Lasso" in self.public_name else (0.0, alpha / self.n)
        coefs, intercepts = np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)
        fits = zip(y.reshape(self.n, -1).T, coefs, intercepts, strict=True)
        epsilon = max(Scorer(X, target, l1, l2).epsilon(w, b) for target, w, b in fits)
        if self.variant == "dependent":  # ε is blind to slopes that cancel
            self._require_close("slopes", model.coef_, np.linalg.lstsq(Centred(X, y).X, y)[0])
        return self._require_target(epsilon)

    def _require_target(self, epsilon: float) -> float:
        if not epsilon <= _TARGET:
            raise AssertionError(f"{self.name} ended at ε = {epsilon:.3g}, above {_TARGET:g}")
        return epsilon

    def _require_close(self, quantity: str, actual: Any, expected: Any) -> None:
        np.testing.assert_allclose(actual, expected, 1e-6, err_msg=f"{self.name}: wrong {quantity}")

    def _fold_errors(self, l1: float) -> list[float]:
        """The held-out mean squared error of the certified optimum, in each unshuffled fold."""
        X, y = _model_data(self)
        errors = []
        for test in np.array_split(np.arange(self.n), _FOLDS):
            optimum = Scorer(np.delete(X, test, axis=0), np.delete(y, test), l1)
            predicted = optimum.data.y_mean + (X[test] - optimum.data.x_mean) @ optimum.coef
            errors.append(float(np.mean((y[test] - predicted) ** 2)))
        return errors


class PathCase(ModelCase):
    """`lasso_path`, verified by the relative duality gap at every alpha, which bounds ε."""

    def prepare(self, build: ModuleType) -> Callable[[], Any]:
        X, y = _model_data(self)
        return lambda: build.lasso_path(X, y, alphas=_PATH_LENGTH, eps=_PATH_END, tol=_TARGET / 2)

    def verify(self, path: Any) -> float:
        data = Centred(*_model_data(self), fit_intercept=False)
        alphas, coefs, _ = path
        self._require_close("alphas", alphas, _path_alphas(data))
        return self._require_target(float(data.gap(coefs.T, alphas).max()))


class LassoCVCase(ModelCase):
    """`LassoCV`, verified by its grid, the fold errors at the alpha it chose, and its refit."""

    def _options(self) -> dict[str, Any]:
        return {"alphas": _PATH_LENGTH, "eps": _PATH_END, "cv": _FOLDS}

    def verify(self, model: Any) -> float:
        best = model.mse_path_.mean(axis=1).argmin()
        self._require_close("alphas", model.alphas_, _path_alphas(Centred(*_model_data(self))))
        self._require_close("alpha", model.alpha_, model.alphas_[best])
        self._require_close("fold errors", model.mse_path_[best], self._fold_errors(model.alpha_))
        return self._verify_fit(model, model.alpha_)


class RidgeCVCase(ModelCase):
    """`RidgeCV`, verified by the closed form of the leave-one-out error, and by its refit."""

    def _options(self) -> dict[str, Any]:
        return {"alphas": _RIDGE_ALPHAS}

    def verify(self, model: Any) -> float:
        data = Centred(*_model_data(self))
        left, singular, _ = np.linalg.svd(data.X, full_matrices=False)
        shrinkage = singular**2 / (singular**2 + _RIDGE_ALPHAS[:, None])
        residuals = data.y - (shrinkage * (data.y @ left)) @ left.T
        leverages = 1 / self.n + shrinkage @ left.T**2
        errors = np.mean((residuals / (1 - leverages)) ** 2, axis=1)
        self._require_close("alpha", model.alpha_, _RIDGE_ALPHAS[errors.argmin()])
        self._require_close("leave-one-out error", -model.best_score_, errors.min())
        return self._verify_fit(model, model.alpha_)


class CrossValidateCase(ModelCase):
    """`cross_validate` of least squares, verified by the mean squared error of each fold."""

    def prepare(self, build: ModuleType) -> Callable[[], Any]:
        X, y = _model_data(self)
        return lambda: build.cross_validate(build.LinearRegression(), X, y, cv=_FOLDS)

    def verify(self, scores: Any) -> float:
        """The largest relative error of a fold's score, since no slopes are returned."""
        expected = self._fold_errors(l1=0.0)
        self._require_close("fold errors", scores["mse"], expected)
        return float(np.abs(scores["mse"] / expected - 1).max())


@lru_cache(maxsize=2)
def _model_data(case: ModelCase) -> tuple[Matrix, np.ndarray]:
    n, d = case.n, case.d
    support = min(d // 2, 20) if "lasso" in case.public_name.lower() else None
    if case.variant == "sparse":
        return sparse_gaussian(n, d, density=0.02, support=support)
    X, y = gaussian(n, d, correlation=0.7, support=support)
    if case.variant == "dependent":
        count = d // 5
        X[:, -count:] = X[:, :count] + X[:, count : 2 * count]
    if case.variant == "targets":
        y = y[:, None] + gaussian(n, _TARGETS, seed=1)[0]
    return X, y


def _path_alphas(data: Centred) -> np.ndarray:
    return data.l1_max * np.geomspace(1, _PATH_END, _PATH_LENGTH)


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
    ModelCase("LinearRegression", 100, 5),
    ModelCase("LinearRegression", 40_000, 100),
    ModelCase("LinearRegression", 5_000, 50, "dependent"),
    ModelCase("LinearRegression", 5_000, 200, "sparse"),
    ModelCase("LinearRegression", 5_000, 50, "partial_fit"),
    ModelCase("Ridge", 200, 2_000),
    ModelCase("Ridge", 2_000, 20, "targets"),
    ModelCase("Lasso", 100, 10),
    ModelCase("Lasso", 5_000, 2_000, "sparse"),
    PathCase("lasso_path", 100, 1_000),
    LassoCVCase("LassoCV", 2_000, 50),
    RidgeCVCase("RidgeCV", 2_000, 50),
    CrossValidateCase("cross_validate", 5_000, 50),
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
