"""What a solver is given, how a library is called on it, and how its answer is read.

Workers import this file, so it needs only NumPy. The benchmark suites load it from the checkout,
so it reaches a library, fastreg included, only through the module that it is handed.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import signature
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from ..data.synthetic import Matrix

CHUNKS = 10
EPOCHS = 5
STEPS, STEP, BETA = 60, 0.5, 0.9  # of the momentum job
TRAINING_ROWS = 500  # of the model whose predictions are timed

Call = Callable[[], object]

_ESTIMATORS = {
    "ols": "LinearRegression",
    "ridge": "Ridge",
    "lasso": "Lasso",
    "enet": "ElasticNet",
    "lasso-cv": "LassoCV",
    "enet-cv": "ElasticNetCV",
    "ridge-cv": "RidgeCV",
    "sgd": "SGDRegressor",
    "cross-validate": "LinearRegression",
    "partial-fit": "LinearRegression",
    "predict": "LinearRegression",
}
_FOLD_SCORES = {
    "mse": "neg_mean_squared_error",
    "mae": "neg_mean_absolute_error",
    "medae": "neg_median_absolute_error",
}


@dataclass(frozen=True, eq=False)
class Instance:
    """One job, such as "ridge" or "lasso-path", with its data and penalties.

    A single fit has `l1` and `l2`. A path or a search has `alphas` and `l1_ratio`, and
    cross-validation has `folds`.
    """

    job: str
    X: Matrix
    y: np.ndarray
    l1: float = 0.0
    l2: float = 0.0
    fit_intercept: bool = True
    alphas: tuple[float, ...] = ()
    l1_ratio: float = 1.0
    folds: int = 10

    @property
    def dense(self) -> bool:
        return isinstance(self.X, np.ndarray)

    @property
    def tall(self) -> bool:
        """Whether X is dense with more rows than columns, so that a Gram matrix pays."""
        return self.dense and self.X.shape[0] > self.X.shape[1]


@dataclass(frozen=True)
class Answer:
    """The `values` that a call returned: coefficients, predictions or the folds' errors.

    A search also gives the `alpha` that it chose and, if it can, the `held_out` errors behind that.
    """

    values: np.ndarray
    intercept: float | np.ndarray | None = None
    iterations: int | None = None
    alpha: float | np.ndarray | None = None
    held_out: np.ndarray | None = None


def solver_call(
    fastreg: ModuleType, instance: Instance, class_name: str | None = None, **options: object
) -> Callable[..., object]:
    """Prepare `solve` with the solver of that name, or its own choice. Keywords go to `solve`."""
    solve, problem = fastreg.solve, fastreg.Problem  # these load on first use
    solver = getattr(fastreg, class_name)(**options) if class_name else None
    terms = {"l1": instance.l1, "l2": instance.l2, "fit_intercept": instance.fit_intercept}
    terms["positive"] = instance.job == "non-negative"
    return lambda **keywords: solve(problem(instance.X, instance.y, **terms), solver, **keywords)


def library_call(library: ModuleType, instance: Instance, **options: Any) -> Call:
    """Prepare the call that does the job, in a library that follows scikit-learn's conventions."""
    X, y = instance.X, instance.y
    if instance.job == "lasso-path":
        return partial(library.lasso_path, X, y, alphas=np.array(instance.alphas), **options)
    new_estimator = _estimator_factory(library, instance, **options)
    match instance.job:
        case "partial-fit":
            return partial(_fit_in_chunks, new_estimator, X, y)
        case "predict":
            return partial(new_estimator().fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS]).predict, X)
        case "cross-validate" if hasattr(library, "cross_validate"):
            return partial(library.cross_validate, new_estimator(), X, y, cv=instance.folds)
        case "cross-validate":
            from sklearn.model_selection import cross_validate

            scoring = {"r2": "r2"} | _FOLD_SCORES  # RMSE follows from MSE, so a peer is spared it
            return partial(
                cross_validate, new_estimator(), X, y, cv=instance.folds, scoring=scoring
            )
    return partial(new_estimator().fit, X, y)


def _estimator_factory(
    library: ModuleType, instance: Instance, model: str | None = None, **options: object
) -> Callable[[], Any]:
    """The job's estimator class, or the one that `model` names, with its parameters bound."""
    estimator = getattr(library, model or _ESTIMATORS[instance.job])
    # An estimator is spared its copy of X if it need not centre.
    offered = _job_parameters(instance)
    offered |= {"fit_intercept": instance.fit_intercept, "copy_X": instance.fit_intercept}
    if "tol" in options:  # scikit-learn's LinearRegression has it only from version 1.7
        offered["tol"] = options.pop("tol")
    taken = {name: offered[name] for name in signature(estimator).parameters if name in offered}
    return partial(estimator, **taken | options)


def _job_parameters(instance: Instance) -> dict[str, object]:
    l1, l2 = instance.l1, instance.l2
    match instance.job:
        case "lasso" | "enet":
            return {"alpha": l1 + l2, "l1_ratio": l1 / (l1 + l2)}
        case "lasso-cv" | "enet-cv":
            alphas = np.array(instance.alphas)
            return {"alphas": alphas, "cv": instance.folds, "l1_ratio": instance.l1_ratio}
        case "ridge-cv":
            return {"alphas": np.array(instance.alphas), "alpha_per_target": instance.y.ndim > 1}
        case "sgd":
            return {"max_iter": EPOCHS, "tol": None, "random_state": 0}
    return {"alpha": l2 * len(instance.y)}


def _fit_in_chunks(new_estimator: Callable[[], Any], X: Matrix, y: np.ndarray) -> object:
    model, rows = new_estimator(), -(-len(y) // CHUNKS)
    for start in range(0, len(y), rows):
        model.partial_fit(X[start : start + rows], y[start : start + rows])
    model.predict(X[:1])  # an estimator may put off solving until it is used
    return model


def read_answer(result: Any) -> Answer:
    """Read what a call returned: an estimator, a `Solution`, a path, fold scores or an array."""
    if isinstance(result, Answer):
        return result
    if hasattr(result, "coef_"):
        count = getattr(result, "n_iter_", None)
        return Answer(
            np.ravel(result.coef_),
            np.ravel(result.intercept_),
            None if count is None else int(np.max(count)),
            getattr(result, "alpha_", None),
            getattr(result, "mse_path_", getattr(result, "best_score_", None)),
        )
    if hasattr(result, "coef"):
        return Answer(result.coef, result.intercept, result.n_iter or None)
    if isinstance(result, tuple):  # the alphas, then a column of coefficients for each
        return Answer(result[1].T)
    if hasattr(result, "keys"):
        prefix = "test_" if "test_mse" in result else ""
        return Answer(np.abs([result[prefix + name] for name in _FOLD_SCORES]))
    return Answer(np.asarray(result, float))
