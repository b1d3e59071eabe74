"""What each job asks of a solver, and how the harness scores the answer.

The benchmark suites load this file from the checkout, so its imports are relative.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Self

import numpy as np

from ..data.synthetic import Matrix
from .calls import (
    BETA,
    FOLDS,
    STEP,
    STEPS,
    TRAINING_ROWS,
    Answer,
    Instance,
    library_call,
    read_answer,
)
from .objective import Centred
from .scoring import Scorer

EXACT = 1e-20
"""ε of ten correct digits: what an iterative peer must reach to be as good as a direct solve."""
GAP = 1e-6
PATH_LENGTH = 100
RIDGE_ALPHAS = np.geomspace(1e-3, 1e3, 30)
SGD_ALLOWANCE = 2.0
"""Another shuffle of the rows moves SGD's final excess loss by up to about this factor."""

_FOLD_TOLERANCE = 1e-4  # of a held-out error, as a share of the variance of y
_ALL_FOLDS_UP_TO = 250_000  # entries of X; above that, only the first fold is solved again


class WrongShape(ValueError):
    """An answer cannot be scored, because it has the wrong number of coefficients."""


@dataclass(frozen=True)
class Goal:
    """An instance, the `error` of an answer to it, and the `target` that the error must meet.

    `measure` says what the error is. If that is ε, `scorer` holds the (first target's) optimum.
    """

    instance: Instance
    error: Callable[[Answer], float]
    target: float
    measure: str
    scorer: Scorer | None = None

    @classmethod
    def of_epsilon(cls, instance: Instance, target: float) -> Self:
        """Ask for a single fit with an ε of at most `target`, for each column of y."""
        X, Y = instance.X, instance.y.reshape(len(instance.y), -1)
        scorers = [Scorer(X, y, instance.l1, instance.l2, instance.fit_intercept) for y in Y.T]
        k, d = len(scorers), X.shape[1]

        def error(answer: Answer) -> float:
            if answer.values.size != k * d:
                shape = answer.values.shape
                raise WrongShape(f"it returned shape {shape}, not {k * d} coefficients")
            intercepts = [None] * k if answer.intercept is None else np.ravel(answer.intercept)
            return max(map(Scorer.epsilon, scorers, answer.values.reshape(k, d), intercepts))

        return cls(instance, error, target, "ε", scorers[0])

    @classmethod
    def of_values(cls, instance: Instance, expected: np.ndarray) -> Self:
        """Ask for the expected values to ten digits. Further columns of an answer go unchecked."""

        def error(answer: Answer) -> float:
            values = answer.values[..., : expected.shape[-1]]
            return float(np.sum((values - expected) ** 2) / np.sum(expected**2))

        return cls(instance, error, EXACT, "squared relative error")


def _least_squares(job: str, X: Matrix, y: np.ndarray, penalty: float) -> Goal:
    """Ridge is at scikit-learn's default, alpha = 1."""
    return Goal.of_epsilon(Instance(job, X, y, l2=1 / len(y) if job == "ridge" else 0.0), EXACT)


def _lasso(job: str, X: Matrix, y: np.ndarray, penalty: float) -> Goal:
    data = Centred(X, y)
    l1 = penalty * data.l1_max
    l2 = l1 if job == "enet" else 0.0
    return Goal(Instance(job, X, y, l1, l2), partial(_gap, data, l1, l2), GAP, "gap")


def _gap(data: Centred, l1: float, l2: float, answer: Answer) -> float:
    """The relative duality gap, with the excess loss of the answer's intercept."""
    gap = float(data.gap(answer.values, l1, l2))
    if answer.intercept is None:
        return gap
    miss = np.ravel(answer.intercept)[0] - data.intercept(answer.values)
    return gap + miss**2 / (2 * data.null_loss)


def _lasso_path(job: str, X: Matrix, y: np.ndarray, penalty: float) -> Goal:
    """Path functions fit no intercept, so the data comes centred."""
    data = Centred(X, y)
    alphas = data.l1_max * np.geomspace(1, penalty, PATH_LENGTH)
    instance = Instance(job, data.dense(), data.y, fit_intercept=False, alphas=tuple(alphas))
    return Goal(instance, lambda answer: data.gap(answer.values, alphas).max(), GAP, "worst gap")


def _lasso_cv(job: str, X: Matrix, y: np.ndarray, penalty: float) -> Goal:
    """The error is the final fit's gap, if the chosen alpha and its held-out errors are right."""
    data, l1_ratio = Centred(X, y), 0.5 if job == "enet-cv" else 1.0
    alphas = data.l1_max / l1_ratio * np.geomspace(1, penalty, PATH_LENGTH)
    fold_errors = cache(partial(_fold_errors, X, y))

    def error(answer: Answer) -> float:
        chosen = _position(alphas, answer.alpha)
        l1, l2 = alphas[chosen] * l1_ratio, alphas[chosen] * (1 - l1_ratio)
        gap = _gap(data, l1, l2, answer)
        if gap > GAP or answer.held_out is None:
            return gap
        mse_path, expected = np.squeeze(answer.held_out), fold_errors(l1, l2)[0]
        if not _is_least(mse_path.mean(axis=1), chosen):
            return np.inf
        miss = np.abs(mse_path[chosen, : len(expected)] - expected).max() / (2 * data.null_loss)
        return gap if miss <= _FOLD_TOLERANCE else miss

    return Goal(Instance(job, X, y, alphas=tuple(alphas), l1_ratio=l1_ratio), error, GAP, "gap")


def _ridge_cv(job: str, X: Matrix, y: np.ndarray, penalty: float) -> Goal:
    """The error is ε at the chosen alpha, if that has the least leave-one-out error."""
    data = Centred(X, y)
    values, vectors = np.linalg.eigh(data.dense().T @ data.dense())
    rotated, inverse = data.dense() @ vectors, 1 / (values[:, None] + RIDGE_ALPHAS)
    residuals = data.y[:, None] - rotated @ (inverse * (data.y @ rotated)[:, None])
    leverages = 1 / data.n + rotated**2 @ inverse
    errors = ((residuals / (1 - leverages)) ** 2).mean(axis=0)
    refit = cache(lambda alpha: Goal.of_epsilon(Instance(job, X, y, l2=alpha / len(y)), EXACT))

    def error(answer: Answer) -> float:
        chosen = _position(RIDGE_ALPHAS, answer.alpha)
        reported = errors[chosen] if answer.held_out is None else abs(answer.held_out)
        if not (_is_least(errors, chosen) and np.isclose(reported, errors[chosen], 1e-6, 0)):
            return np.inf
        return refit(RIDGE_ALPHAS[chosen]).error(answer)

    return Goal(Instance(job, X, y, alphas=tuple(RIDGE_ALPHAS)), error, EXACT, "ε")


def _position(alphas: np.ndarray, alpha: float | None) -> int:
    return int(np.argmin(np.abs(alphas - alpha)))


def _is_least(errors: np.ndarray, chosen: int) -> bool:
    return errors[chosen] <= errors.min() * (1 + 1e-9)


def _cross_validate(job: str, X: Matrix, y: np.ndarray, penalty: float) -> Goal:
    return Goal.of_values(Instance(job, X, y), _fold_errors(X, y, 0.0, 0.0))


def _fold_errors(X: Matrix, y: np.ndarray, l1: float, l2: float) -> np.ndarray:
    """The optimum's mean squared, mean absolute and median absolute error: a column a fold."""
    rows, errors = np.arange(len(y)), []
    for test in np.array_split(rows, FOLDS)[: FOLDS if X.size <= _ALL_FOLDS_UP_TO else 1]:
        train = np.delete(rows, test)
        misses = np.abs(y[test] - Scorer(X[train], y[train], l1, l2).predict(X[test]))
        errors.append([np.mean(misses**2), np.mean(misses), np.median(misses)])
    return np.transpose(errors)


def _sgd(job: str, X: Matrix, y: np.ndarray, penalty: float) -> Goal:
    from sklearn import linear_model

    instance = Instance(job, X, y)
    epsilon = Goal.of_epsilon(instance, EXACT).error
    models = (library_call(linear_model, instance, random_state=seed)() for seed in range(3))
    reference = float(np.mean([epsilon(read_answer(model)) for model in models]))
    measure = "ε over scikit-learn's mean"
    return Goal(instance, lambda answer: epsilon(answer) / reference, SGD_ALLOWANCE, measure)


def _momentum(job: str, X: Matrix, y: np.ndarray, penalty: float) -> Goal:
    gram, target = X.T @ X / len(y), X.T @ y / len(y)
    coef, velocity = np.zeros((2, X.shape[1]))
    for _ in range(STEPS):
        velocity = BETA * velocity - STEP * (gram @ coef - target)
        coef = coef + velocity
    return Goal.of_values(Instance(job, X, y, fit_intercept=False), coef)


def _predict(job: str, X: Matrix, y: np.ndarray, penalty: float) -> Goal:
    expected = Scorer(X[:TRAINING_ROWS], y[:TRAINING_ROWS]).predict(X)
    return Goal.of_values(Instance(job, X, y), expected)


JOBS: dict[str, Callable[[str, Matrix, np.ndarray, float], Goal]] = {
    "ols": _least_squares,
    "ridge": _least_squares,
    "partial-fit": _least_squares,
    "lasso": _lasso,
    "enet": _lasso,
    "lasso-path": _lasso_path,
    "lasso-cv": _lasso_cv,
    "enet-cv": _lasso_cv,
    "ridge-cv": _ridge_cv,
    "cross-validate": _cross_validate,
    "sgd": _sgd,
    "momentum": _momentum,
    "predict": _predict,
}
"""The function that sets each job's goal, from the job's name, X, y and a workload's `penalty`."""
