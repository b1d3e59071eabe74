"""What each job asks of a solver, and how the harness scores the answer.

The benchmark suites load this file from the checkout, so its imports are relative.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Self

import numpy as np

from ..data.synthetic import Matrix
from .calls import (
    BETA,
    STEP,
    STEPS,
    TRAINING_ROWS,
    Answer,
    Instance,
    library_call,
    read_answer,
)
from .monitor import Monitor, MonitoredInstance, Score
from .objective import Centred
from .scoring import RidgeScorer, Scorer

EXACT = 1e-20
"""ε of ten correct digits: what an iterative peer must reach to be as good as a direct solve."""
GAP = 1e-6
RIDGE_RANGE = 1e-3, 1e3
SGD_ALLOWANCE = 2.0
"""Another shuffle of the rows moves SGD's final excess loss by up to about this factor."""

_FOLD_TOLERANCE = 1e-4  # of a held-out error, as a share of the variance of y
# Sparse columns can be equal in the training rows alone. The optimum is then not unique, and
# equally right answers predict the held-out rows differently.
_SPARSE_FOLD_TOLERANCE = 1e-3
_ALL_FOLDS_UP_TO = 250_000  # entries of X; above that, only the first fold is solved again


@dataclass(frozen=True)
class JobOptions:
    """What a workload may choose of its job.

    Parameters
    ----------
    penalty
        The l1 penalty, or the last of a path, as a share of the least that zeroes all coefficients.
    l1_ratio
        The l1 penalty's share of an elastic net's.
    alphas, folds
        The number of penalties in a path or a search, and of folds in cross-validation.
    epsilon
        The ε that OLS or ridge must reach, if not `EXACT`; or one lasso fit, in place of `GAP`.
    fit_intercept
        Whether a single fit has an intercept. A path has none, and a search has one.
    """

    penalty: float = 0.05
    l1_ratio: float = 0.5
    alphas: int = 100
    folds: int = 10
    epsilon: float | None = None
    fit_intercept: bool = True


class WrongShape(ValueError):
    """An answer cannot be scored, because it has the wrong number of coefficients."""


@dataclass(frozen=True)
class Goal:
    """An instance, the `error` of an answer to it, and the `target` that the error must meet.

    `measure` says what the error is. If that is ε, `scorer` holds a single target's optimum.
    `scores` gives the error of bare coefficients: one function, or one for each penalty of a path.
    `test_error` is their mean squared error on rows that are held out.
    """

    instance: Instance
    error: Callable[[Answer], float]
    target: float
    measure: str
    scorer: Scorer | None = None
    scores: Sequence[Score] = ()
    test_error: Score | None = None
    certificate: float | None = None  # a bound on the ε of the harness's own optimum

    @cached_property
    def monitored(self) -> Instance:
        """The instance, with the means to judge a solver's iterates if the job has any."""
        if not self.scores:
            return self.instance
        monitor = Monitor(self.scores, self.target, self.test_error)
        return MonitoredInstance(**vars(self.instance), monitor=monitor)

    @classmethod
    def of_epsilon(cls, instance: Instance, target: float) -> Self:
        """Ask for a single fit with an ε of at most `target`."""
        scorer = Scorer(instance.X, instance.y, instance.l1, instance.l2, instance.fit_intercept)
        d = scorer.data.d

        def error(answer: Answer) -> float:
            intercept = None if answer.intercept is None else np.ravel(answer.intercept)[0]
            return scorer.epsilon(_coefficients(answer, d), intercept)

        return cls(instance, error, target, "ε", scorer, [scorer.epsilon], None, scorer.certificate)

    @classmethod
    def of_path(cls, instance: Instance, target: float) -> Self:
        """Ask for a lasso path, with no intercept and an ε of at most `target` at every penalty."""
        scorers = [Scorer(instance.X, instance.y, l1, 0.0, False) for l1 in instance.alphas]
        scores = [scorer.epsilon for scorer in scorers]

        def error(answer: Answer) -> float:
            return max(
                score(coef) for score, coef in zip(scores, _path(answer, instance), strict=True)
            )

        certificate = max(scorer.certificate for scorer in scorers)
        return cls(instance, error, target, "worst ε", scores=scores, certificate=certificate)

    @classmethod
    def of_values(cls, instance: Instance, expected: np.ndarray) -> Self:
        """Ask for the expected values to ten digits. Further columns of an answer go unchecked."""

        def error(answer: Answer) -> float:
            values = answer.values[..., : expected.shape[-1]]
            return float(np.sum((values - expected) ** 2) / np.sum(expected**2))

        return cls(instance, error, EXACT, "squared relative error")


def _coefficients(answer: Answer, d: int) -> np.ndarray:
    if answer.values.size != d:
        raise WrongShape(f"it returned shape {answer.values.shape}, not {d} coefficients")
    return answer.values.ravel()


def _least_squares(job: str, X: Matrix, y: np.ndarray, options: JobOptions) -> Goal:
    """Ridge is at scikit-learn's default, alpha = 1."""
    alpha, target = float(job == "ridge"), options.epsilon or EXACT
    instance = Instance(job, X, y, l2=alpha / len(y), fit_intercept=options.fit_intercept)
    if y.ndim == 1:
        return Goal.of_epsilon(instance, target)
    epsilon = RidgeScorer(X, y).epsilon
    return Goal(instance, lambda it: epsilon(it.values, it.intercept, alpha), target, "worst ε")


def _lasso(job: str, X: Matrix, y: np.ndarray, options: JobOptions) -> Goal:
    data = Centred(X, y, options.fit_intercept)
    l1 = options.penalty * data.l1_max
    l2 = l1 * (1 / options.l1_ratio - 1) if job == "enet" else 0.0
    instance = Instance(job, X, y, l1, l2, options.fit_intercept)
    if options.epsilon:
        return Goal.of_epsilon(instance, options.epsilon)
    scores = [partial(data.gap, l1=l1, l2=l2)]
    return Goal(instance, partial(_gap, data, l1, l2), GAP, "gap", scores=scores)


def _gap(data: Centred, l1: float, l2: float, answer: Answer) -> float:
    """The relative duality gap, with the excess loss of the answer's intercept."""
    gap = float(data.gap(_coefficients(answer, data.d), l1, l2))
    if answer.intercept is None:
        return gap
    miss = np.ravel(answer.intercept)[0] - data.intercept(answer.values)
    return gap + miss**2 / (2 * data.null_loss)


def _lasso_path(job: str, X: Matrix, y: np.ndarray, options: JobOptions) -> Goal:
    """Path functions fit no intercept, so y comes centred, and so does X unless it is sparse."""
    data = Centred(X, y)
    data = Centred(data.X, data.y, fit_intercept=False)
    alphas = data.l1_max * np.geomspace(1, options.penalty, options.alphas)
    instance = Instance(job, data.X, data.y, fit_intercept=False, alphas=tuple(alphas))
    scores = [partial(data.gap, l1=alpha) for alpha in alphas]

    def error(answer: Answer) -> float:
        return data.gap(_path(answer, instance), alphas).max()

    return Goal(instance, error, GAP, "worst gap", scores=scores)


def _path(answer: Answer, instance: Instance) -> np.ndarray:
    """The answer's coefficients, a row for each penalty."""
    shape = len(instance.alphas), instance.X.shape[1]
    if answer.values.shape != shape:
        raise WrongShape(f"it returned shape {answer.values.shape}, not {shape}")
    return answer.values


def _lasso_cv(job: str, X: Matrix, y: np.ndarray, options: JobOptions) -> Goal:
    """The error is the final fit's gap, if the chosen alpha and its held-out errors are right."""
    data, l1_ratio = Centred(X, y), options.l1_ratio if job == "enet-cv" else 1.0
    alphas = data.l1_max / l1_ratio * np.geomspace(1, options.penalty, options.alphas)
    tolerance = _FOLD_TOLERANCE if isinstance(X, np.ndarray) else _SPARSE_FOLD_TOLERANCE
    fold_errors = cache(partial(_fold_errors, X, y, options.folds))

    def error(answer: Answer) -> float:
        chosen = int(_positions(alphas, answer.alpha)[0])
        l1, l2 = alphas[chosen] * l1_ratio, alphas[chosen] * (1 - l1_ratio)
        gap = _gap(data, l1, l2, answer)
        if gap > GAP or answer.held_out is None:
            return gap
        mse_path, expected = np.squeeze(answer.held_out), fold_errors(l1, l2)[0]
        if (means := mse_path.mean(axis=1))[chosen] > means.min() * (1 + 1e-9):
            return np.inf
        miss = np.abs(mse_path[chosen, : len(expected)] - expected).max() / (2 * data.null_loss)
        return gap if miss <= tolerance else miss

    instance = Instance(job, X, y, alphas=tuple(alphas), l1_ratio=l1_ratio, folds=options.folds)
    return Goal(instance, error, GAP, "gap")


def _ridge_cv(job: str, X: Matrix, y: np.ndarray, options: JobOptions) -> Goal:
    """The error is ε at each target's chosen alpha, if that has the least leave-one-out error."""
    scorer, alphas = RidgeScorer(X, y), np.geomspace(*RIDGE_RANGE, options.alphas)
    errors = np.array([scorer.held_out(alpha) for alpha in alphas])

    def error(answer: Answer) -> float:
        chosen = _positions(alphas, answer.alpha)
        true = errors[chosen, np.arange(errors.shape[1])]
        reported = true if answer.held_out is None else np.abs(answer.held_out)
        if not all(np.allclose(it, true, 1e-6, 0) for it in (errors.min(axis=0), reported)):
            return np.inf
        return scorer.epsilon(answer.values, answer.intercept, alphas[chosen])

    return Goal(Instance(job, X, y, alphas=tuple(alphas)), error, options.epsilon or EXACT, "ε")


def _positions(alphas: np.ndarray, chosen: float | np.ndarray | None) -> np.ndarray:
    return np.abs(alphas - np.array(chosen, float).reshape(-1, 1)).argmin(axis=1)


def _cross_validate(job: str, X: Matrix, y: np.ndarray, options: JobOptions) -> Goal:
    expected = _fold_errors(X, y, options.folds, 0.0, 0.0)
    return Goal.of_values(Instance(job, X, y, folds=options.folds), expected)


def _fold_errors(X: Matrix, y: np.ndarray, folds: int, l1: float, l2: float) -> np.ndarray:
    """The optimum's mean squared, mean absolute and median absolute error: a column a fold."""
    rows, errors = np.arange(len(y)), []
    for test in np.array_split(rows, folds)[: folds if np.prod(X.shape) <= _ALL_FOLDS_UP_TO else 1]:
        train = np.delete(rows, test)
        misses = np.abs(y[test] - Scorer(X[train], y[train], l1, l2).predict(X[test]))
        errors.append([np.mean(misses**2), np.mean(misses), np.median(misses)])
    return np.transpose(errors)


def _sgd(job: str, X: Matrix, y: np.ndarray, options: JobOptions) -> Goal:
    from sklearn import linear_model

    instance = Instance(job, X, y)
    epsilon = Goal.of_epsilon(instance, EXACT).error
    models = (library_call(linear_model, instance, random_state=seed)() for seed in range(3))
    reference = float(np.mean([epsilon(read_answer(model)) for model in models]))
    measure = "ε over scikit-learn's mean"
    return Goal(instance, lambda answer: epsilon(answer) / reference, SGD_ALLOWANCE, measure)


def _momentum(job: str, X: Matrix, y: np.ndarray, options: JobOptions) -> Goal:
    gram, target = X.T @ X / len(y), X.T @ y / len(y)
    coef, velocity = np.zeros((2, X.shape[1]))
    for _ in range(STEPS):
        velocity = BETA * velocity - STEP * (gram @ coef - target)
        coef = coef + velocity
    return Goal.of_values(Instance(job, X, y, fit_intercept=False), coef)


def _predict(job: str, X: Matrix, y: np.ndarray, options: JobOptions) -> Goal:
    expected = Scorer(X[:TRAINING_ROWS], y[:TRAINING_ROWS]).predict(X)
    return Goal.of_values(Instance(job, X, y), expected)


JOBS: dict[str, Callable[[str, Matrix, np.ndarray, JobOptions], Goal]] = {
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
"""The function that sets each job's goal, from the job's name, X, y and a workload's options."""
