"""Who can solve one OLS, ridge, lasso or elastic net problem, and how each is best called.

Every import is inside a `prepare` function, which runs in that library's worker.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np

from fastreg.measure.race.entrants import ITERATIONS, TOLERANCES, Answer, Call, Entrant, Job

UNLIMITED = 1_000_000
"""An iteration limit that never ends a peer's run before its tolerance does."""

Model = Callable[[Job], tuple[str, dict[str, Any]]]
"""Gives the class name and the parameters that mean a job in scikit-learn's conventions."""


def least_squares(job: Job) -> tuple[str, dict[str, Any]]:
    return ridge(job) if job.l2 else ("LinearRegression", {})


def ridge(job: Job) -> tuple[str, dict[str, Any]]:
    return "Ridge", {"alpha": job.l2 * len(job.y)}


def lasso(job: Job) -> tuple[str, dict[str, Any]]:
    if not job.l2:
        return "Lasso", {"alpha": job.l1}
    return "ElasticNet", {"alpha": job.l1 + job.l2, "l1_ratio": job.l1 / (job.l1 + job.l2)}


def _lars(job: Job) -> tuple[str, dict[str, Any]]:
    return "LassoLars", {"alpha": job.l1, "fit_path": False, "copy_X": True}


def build(module: str, model: Model, job: Job, tol: float | None, **options: Any) -> Any:
    """The module's estimator for the job. It is spared its copy of X if it need not centre."""
    name, parameters = model(job)
    estimator = getattr(import_module(module), name)
    offered = {"copy_X": job.fit_intercept} | ({} if tol is None else {"tol": tol})
    offered = {key: offered[key] for key in offered.keys() & signature(estimator).parameters}
    return estimator(fit_intercept=job.fit_intercept, **offered | parameters | options)


def _fit(module: str, model: Model, job: Job, tol: float | None, **options: Any) -> Call:
    return partial(build(module, model, job, tol, **options).fit, job.X, job.y)


def estimator(
    name: str,
    module: str,
    model: Model,
    takes: Callable[[Job], bool] = lambda job: True,
    ladder: tuple[float, ...] = (),
    **options: Any,
) -> Entrant:
    """An entrant that calls `fit` on an estimator of scikit-learn's kind."""
    prepare = partial(_fit, module, model, **options)
    return Entrant(name, module.partition(".")[0], prepare, ladder, takes=takes)


def own_solver(name: str | None, job: Job, setting: float | None, **options: Any) -> Call:
    """`fastreg.solve` with the solver class of that name, or with its own choice."""
    fastreg = import_module("fastreg")
    solve, problem = fastreg.solve, fastreg.Problem
    options |= {} if setting is None else {"tol": setting}
    if name == "SGD" and setting:
        options = {"max_iter": round(setting), "tol": 0}
    solver = getattr(fastreg, name)(**options) if name else None
    keywords = {"l1": job.l1, "l2": job.l2, "fit_intercept": job.fit_intercept}
    return lambda: solve(problem(job.X, job.y, **keywords), solver)


def _solver(name: str, takes: Callable[[Job], bool], ladder: tuple[float, ...] = ()) -> Entrant:
    return Entrant(f"fastreg {name}", "fastreg", partial(own_solver, name), ladder, takes=takes)


def centring(solve: Callable[[np.ndarray, np.ndarray], np.ndarray], job: Job) -> Call:
    """For a routine that knows no intercept: centre on its clock, if the job has one."""
    if not job.fit_intercept:
        return partial(solve, job.X, job.y)
    return lambda: solve(job.X - job.X.mean(axis=0), job.y - job.y.mean())


def _numpy_lstsq(job: Job, setting: None) -> Call:
    return centring(lambda X, y: np.linalg.lstsq(X, y)[0], job)


def _numpy_gram(job: Job, setting: None) -> Call:
    def solve(X: np.ndarray, y: np.ndarray) -> np.ndarray:
        gram = X.T @ X if job.tall else X @ X.T
        gram.flat[:: len(gram) + 1] += job.l2 * len(y)
        return np.linalg.solve(gram, X.T @ y) if job.tall else X.T @ np.linalg.solve(gram, y)

    return centring(solve, job)


def _scipy_lstsq(job: Job, setting: None) -> Call:
    from scipy.linalg import lstsq

    cutoff = max(job.X.shape) * np.finfo(float).eps
    options = {"cond": cutoff, "check_finite": False, "overwrite_a": job.fit_intercept}
    return centring(lambda X, y: lstsq(X, y, lapack_driver="gelsy", **options)[0], job)


def _statsmodels(job: Job, setting: None) -> Call:
    from statsmodels.regression.linear_model import OLS

    def solve(X: np.ndarray, y: np.ndarray) -> np.ndarray:
        model = OLS(y, X, hasconst=False)
        if job.l2:
            return model.fit_regularized(alpha=job.l2, L1_wt=0).params
        return model.fit(method="qr" if job.tall else "pinv").params

    return centring(solve, job)


def glmnet(job: Job, l1: np.ndarray, l2: np.ndarray, tol: float, **options: Any) -> Any:
    """glmnet on a path of penalties. It rescales y, which divides its l2 by sd(y)."""
    from glmnet import ElasticNet

    path = l1 + l2 * job.y.std()
    options = {"n_splits": 0, "fit_intercept": job.fit_intercept, "max_iter": UNLIMITED} | options
    return ElasticNet(l1[0] / path[0], lambda_path=path, standardize=False, tol=tol, **options)


def _glmnet(steps: int, job: Job, tol: float) -> Call:
    factors = 2.0 ** np.arange(steps)[::-1]
    model = glmnet(job, job.l1 * factors, job.l2 * factors, tol)
    return lambda: Answer(model.fit(job.X, job.y).coef_path_[:, -1], model.intercept_path_[-1])


def _smooth(job: Job) -> bool:
    return not job.l1


def _dense_smooth(job: Job) -> bool:
    return job.dense and not job.l1


def _dense_ols(job: Job) -> bool:
    return job.dense and not job.l1 and not job.l2


def _l1(job: Job) -> bool:
    return job.l1 > 0


_SKLEARN = "sklearn.linear_model"

AUTOMATIC = Entrant("fastreg solve", "fastreg", partial(own_solver, None))

OURS = (
    AUTOMATIC,
    _solver("NormalEquations", _smooth),
    _solver("QR", _smooth),
    _solver("GradientDescent", _smooth, TOLERANCES),
    _solver("Momentum", _smooth, TOLERANCES),
    _solver("Nesterov", _smooth, TOLERANCES),
    _solver("AdaptiveMomentum", _smooth, TOLERANCES),
    _solver("ConjugateGradient", _smooth, TOLERANCES),
    _solver("SGD", _smooth, ITERATIONS[:5]),
    _solver("CoordinateDescent", _l1, TOLERANCES),
)

RECIPES = (Entrant("numpy Gram + solve", "numpy", _numpy_gram, takes=_dense_smooth),)
"""What a user might write by hand: no input checks, and no guard against a singular matrix."""

# Likely winners come first, so that the sweeps of the others can stop early.
PEERS = (
    estimator("sklearn Ridge cholesky", _SKLEARN, ridge, _dense_smooth, solver="cholesky"),
    estimator("sklearnex fit", "sklearnex.linear_model", least_squares, _dense_smooth),
    *(
        estimator(
            f"sklearn Ridge {solver}",
            _SKLEARN,
            ridge,
            _smooth,
            TOLERANCES,
            solver=solver,
            max_iter=10_000,
        )
        for solver in ("lsqr", "sparse_cg")
    ),
    Entrant("scipy lstsq gelsy", "scipy", _scipy_lstsq, takes=_dense_ols),
    Entrant("numpy lstsq", "numpy", _numpy_lstsq, takes=_dense_ols),
    estimator(
        "sklearn LinearRegression",
        _SKLEARN,
        least_squares,
        lambda job: not job.l1 and not job.l2,
        TOLERANCES[3:],
    ),
    Entrant("statsmodels OLS", "statsmodels", _statsmodels, takes=_dense_smooth),
    estimator(
        "sklearn CD on Gram",
        _SKLEARN,
        lasso,
        lambda job: job.tall and _l1(job),
        TOLERANCES,
        precompute=True,
        max_iter=UNLIMITED,
    ),
    estimator("skglm CD", "skglm", lasso, _l1, TOLERANCES, max_iter=100),
    estimator("celer CD", "celer", lasso, _l1, TOLERANCES, max_iter=100),
    estimator("sklearn CD", _SKLEARN, lasso, _l1, TOLERANCES, max_iter=UNLIMITED),
    Entrant("glmnet CD", "glmnet", partial(_glmnet, 1), TOLERANCES, takes=_l1),
    Entrant("glmnet short path", "glmnet", partial(_glmnet, 5), TOLERANCES, takes=_l1),
    estimator(
        "sklearn LassoLars",
        _SKLEARN,
        _lars,
        lambda job: job.dense and _l1(job) and not job.l2,
        max_iter=UNLIMITED,
    ),
)
