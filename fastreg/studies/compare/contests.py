"""What each job of a workload asks for, and how the harness checks an answer to it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from fastreg.data import synthetic
from fastreg.measure.objective import Centred, Matrix
from fastreg.measure.race import fits, tasks
from fastreg.measure.race.entrants import Answer, Entrant, Job
from fastreg.measure.race.entry import Contest
from fastreg.measure.scoring import Scorer
from fastreg.studies.compare.workloads import Workload

EXACT = 1e-20
"""ε of ten correct digits: what an iterative peer must reach to be as good as a direct solve."""
GAP = 1e-6
PATH_LENGTH = 100
RIDGE_ALPHAS = tuple(np.geomspace(1e-3, 1e3, 30))
SGD_ALLOWANCE = 2.0
"""Another shuffle of the rows moves SGD's final excess loss by up to about this factor."""
_FOLD_TOLERANCE = 1e-4


def _least_squares(alpha: float, X: Matrix, y: np.ndarray, penalty: float) -> Contest:
    return Contest.to_epsilon(Job(X, y, l2=alpha / len(y)), EXACT)


def _lasso(l2_per_l1: float, X: Matrix, y: np.ndarray, penalty: float) -> Contest:
    data = Centred(X, y)
    l1 = penalty * data.l1_max
    job = Job(X, y, l1, l1 * l2_per_l1)
    return Contest(job, lambda answer: float(data.gap(answer.values, l1, job.l2)), GAP)


def _path(X: Matrix, y: np.ndarray, penalty: float) -> Contest:
    """Path functions fit no intercept, so the data comes centred."""
    data = Centred(X, y)
    alphas = data.l1_max * np.geomspace(1, penalty, PATH_LENGTH)
    job = Job(data.dense(), data.y, fit_intercept=False, alphas=tuple(alphas))
    return Contest(job, lambda answer: float(data.gap(answer.values, alphas).max()), GAP)


def _first_fold_residuals(X: Matrix, y: np.ndarray, l1: float, l2: float) -> np.ndarray:
    held = -(-len(y) // tasks.FOLDS)
    exact = Scorer(X[held:], y[held:], l1, l2)
    return y[:held] - exact.data.y_mean - (X[:held] - exact.data.x_mean) @ exact.coef


def _lasso_cv(l1_ratio: float, X: Matrix, y: np.ndarray, penalty: float) -> Contest:
    """The final fit's gap, if the first fold's error at the chosen penalty is right."""
    data = Centred(X, y)
    alphas = data.l1_max / l1_ratio * np.geomspace(1, penalty, PATH_LENGTH)
    residuals = cache(partial(_first_fold_residuals, X, y))

    def judge(answer: Answer) -> float:
        assert answer.alpha is not None
        l1, l2 = answer.alpha * l1_ratio, answer.alpha * (1 - l1_ratio)
        gap = float(data.gap(answer.values, l1, l2))
        if gap > GAP or answer.fold_error is None:
            return gap
        miss = abs(answer.fold_error - np.mean(residuals(l1, l2) ** 2)) / (2 * data.null_loss)
        return gap if miss <= _FOLD_TOLERANCE else miss

    return Contest(Job(X, y, alphas=tuple(alphas), l1_ratio=l1_ratio), judge, GAP)


def _cross_validate(X: Matrix, y: np.ndarray, penalty: float) -> Contest:
    errors = np.abs(_first_fold_residuals(X, y, 0.0, 0.0))
    expected = np.array([np.mean(errors**2), np.mean(errors), np.median(errors)])
    return Contest(Job(X, y), lambda answer: _distance(answer.values[:, 0], expected), EXACT)


def _ridge_cv(X: Matrix, y: np.ndarray, penalty: float) -> Contest:
    """ε at the chosen alpha, if no other has a smaller leave-one-out error."""
    data, alphas = Centred(X, y), np.array(RIDGE_ALPHAS)
    values, vectors = np.linalg.eigh(data.dense().T @ data.dense())
    rotated, inverse = data.dense() @ vectors, 1 / (values[:, None] + alphas)
    residuals = data.y[:, None] - rotated @ (inverse * (data.y @ rotated)[:, None])
    errors = ((residuals / (1 - 1 / data.n - rotated**2 @ inverse)) ** 2).mean(axis=0)
    scorer = cache(lambda alpha: Scorer(X, y, l2=alpha / len(y)))

    def judge(answer: Answer) -> float:
        assert answer.alpha is not None
        if errors[np.argmin(np.abs(alphas - answer.alpha))] > errors.min() * (1 + 1e-9):
            return np.inf
        return scorer(answer.alpha).epsilon(answer.values, answer.intercept)

    return Contest(Job(X, y, alphas=RIDGE_ALPHAS), judge, EXACT)


def _sgd(X: Matrix, y: np.ndarray, penalty: float) -> Contest:
    job, scorer = Job(X, y), Scorer(X, y)
    peers = (
        fits.build("sklearn.linear_model", tasks.sgd, job, None, random_state=seed).fit(X, y)
        for seed in range(3)
    )
    reference = float(np.mean([scorer.epsilon(peer.coef_, peer.intercept_[0]) for peer in peers]))
    return Contest(job, lambda a: scorer.epsilon(a.values, a.intercept) / reference, SGD_ALLOWANCE)


def _momentum(X: Matrix, y: np.ndarray, penalty: float) -> Contest:
    gram, target = X.T @ X / len(y), X.T @ y / len(y)
    expected = tasks.heavy_ball(lambda coef: gram @ coef - target, X.shape[1])
    return Contest(Job(X, y, fit_intercept=False), lambda a: _distance(a.values, expected), EXACT)


def _predict(X: Matrix, y: np.ndarray, penalty: float) -> Contest:
    exact = Scorer(X[: tasks.TRAINING_ROWS], y[: tasks.TRAINING_ROWS])
    expected = X @ exact.coef + (exact.data.y_mean - exact.data.x_mean @ exact.coef)
    return Contest(Job(X, y), lambda answer: _distance(answer.values, expected), EXACT)


def _distance(values: np.ndarray, expected: np.ndarray) -> float:
    return float(np.sum((values - expected) ** 2) / np.sum(expected**2))


@dataclass(frozen=True)
class Kind:
    """How to set a job, who enters it (fastreg first), and what its error measures."""

    contest: Callable[[Matrix, np.ndarray, float], Contest]
    entrants: tuple[Entrant, ...]
    error: str


_DISTANCE = "squared relative error"
JOBS = {
    "ols": Kind(partial(_least_squares, 0.0), tasks.LEAST_SQUARES, "ε"),
    "ridge": Kind(partial(_least_squares, 1.0), tasks.LEAST_SQUARES, "ε"),
    "lasso": Kind(partial(_lasso, 0.0), tasks.LASSO, "gap"),
    "enet": Kind(partial(_lasso, 1.0), tasks.LASSO, "gap"),
    "lasso-path": Kind(_path, tasks.PATH, "worst gap"),
    "lasso-cv": Kind(partial(_lasso_cv, 1.0), tasks.LASSO_CV, "gap"),
    "enet-cv": Kind(partial(_lasso_cv, 0.5), tasks.LASSO_CV, "gap"),
    "cross-validate": Kind(_cross_validate, tasks.CROSS_VALIDATE, _DISTANCE),
    "ridge-cv": Kind(_ridge_cv, tasks.RIDGE_CV, "ε"),
    "sgd": Kind(_sgd, tasks.SGD, "ε over scikit-learn's mean"),
    "momentum": Kind(_momentum, tasks.MOMENTUM, _DISTANCE),
    "predict": Kind(_predict, tasks.PREDICT, _DISTANCE),
}


def contests(workload: Workload, seed: int, min_time: float) -> dict[str, Contest]:
    """The workload in each memory order, by column first."""
    n, d, support = workload.n, workload.d, workload.support
    X: Matrix
    if workload.density:
        X, y = synthetic.sparse_gaussian(n, d, density=workload.density, support=support, seed=seed)
    else:
        X, y = synthetic.gaussian(
            n, d, correlation=workload.correlation, support=support, seed=seed
        )
    contest = JOBS[workload.job].contest(X, y, workload.penalty)
    X = contest.job.X
    if isinstance(X, np.ndarray):
        layouts = {"F": np.asfortranarray(X), "C": np.ascontiguousarray(X)}
    else:
        layouts = {"CSC": X.tocsc(), "CSR": X.tocsr()}
    return {
        order: replace(contest, job=replace(contest.job, X=laid_out), min_time=min_time)
        for order, laid_out in layouts.items()
    }
