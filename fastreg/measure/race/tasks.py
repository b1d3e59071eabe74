"""Who can do the jobs that are more than one fit: paths, searches, fixed steps and prediction."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from fastreg.measure.race import fits
from fastreg.measure.race.entrants import TOLERANCES, Answer, Call, Entrant, Job, read_fit
from fastreg.measure.race.fits import UNLIMITED, centring, estimator

FOLDS = 10
EPOCHS = 5
STEPS, STEP, BETA = 60, 0.5, 0.9
TRAINING_ROWS = 500

_SKLEARN = "sklearn.linear_model"
_SKLEARNEX = "sklearnex.linear_model"


def _path(module: str, job: Job, tol: float | None, **options: Any) -> Call:
    lasso_path, alphas = import_module(module).lasso_path, np.array(job.alphas)
    options |= {} if tol is None else {"tol": tol}
    return lambda: lasso_path(job.X, job.y, alphas=alphas, **options)[1].T


def _celer_path(job: Job, tol: float) -> Call:
    from celer import celer_path

    options = {"alphas": np.array(job.alphas), "tol": tol, "prune": True, "max_iter": 100}
    return lambda: celer_path(job.X, job.y, "lasso", **options)[1].T


def _skglm_path(job: Job, tol: float) -> Call:
    from skglm import Lasso

    model = Lasso(tol=tol, max_iter=100, fit_intercept=False)
    return lambda: model.path(job.X, job.y, np.array(job.alphas))[1].T


def _glmnet_for_grid(job: Job, tol: float, **options: Any) -> Any:
    alphas = np.array(job.alphas)
    return fits.glmnet(job, alphas * job.l1_ratio, alphas * (1 - job.l1_ratio), tol, **options)


def _glmnet_path(job: Job, tol: float) -> Call:
    model = _glmnet_for_grid(job, tol)
    return lambda: model.fit(job.X, job.y).coef_path_.T


def _lars_path(job: Job, setting: None) -> Call:
    from scipy.interpolate import make_interp_spline
    from sklearn.linear_model import lars_path

    options = {"alpha_min": job.alphas[-1], "Gram": "auto", "max_iter": 10 * min(job.X.shape)}

    def call() -> np.ndarray:
        knots, _, coefs = lars_path(job.X, job.y, method="lasso", **options)
        return make_interp_spline(-knots, coefs.T, k=1)(np.negative(job.alphas))

    return call


_sklearn_path = partial(_path, _SKLEARN, max_iter=UNLIMITED)
PATH = (
    Entrant("fastreg lasso_path", "fastreg", partial(_path, "fastreg")),
    Entrant(
        "sklearn lasso_path on Gram", "sklearn", _sklearn_path, TOLERANCES, takes=lambda j: j.tall
    ),
    Entrant("sklearn lars_path", "sklearn", _lars_path, takes=lambda job: job.dense),
    Entrant("celer celer_path", "celer", _celer_path, TOLERANCES),
    Entrant("glmnet", "glmnet", _glmnet_path, TOLERANCES),
    Entrant("skglm path", "skglm", _skglm_path, TOLERANCES),
    Entrant("sklearn lasso_path", "sklearn", _sklearn_path, TOLERANCES, takes=lambda j: not j.tall),
)


def _lasso_cv(job: Job) -> tuple[str, dict[str, Any]]:
    parameters = {"alphas": np.array(job.alphas), "cv": FOLDS}
    if job.l1_ratio == 1:
        return "LassoCV", parameters
    return "ElasticNetCV", parameters | {"l1_ratio": job.l1_ratio}


def _read_search(model: Any) -> Answer:
    chosen = np.argmin(np.abs(np.ravel(model.alphas_) - model.alpha_))
    return replace(read_fit(model), fold_error=float(np.squeeze(model.mse_path_)[chosen, 0]))


def _search(name: str, module: str, ladder: tuple[float, ...] = (), **options: Any) -> Entrant:
    return replace(estimator(name, module, _lasso_cv, ladder=ladder, **options), read=_read_search)


def _glmnet_cv(job: Job, tol: float) -> Call:
    options = {"scoring": "mean_squared_error", "random_state": 0, "cut_point": 0, "n_jobs": -1}
    model = _glmnet_for_grid(job, tol, n_splits=FOLDS, **options)

    def call() -> Answer:
        chosen = model.fit(job.X, job.y).lambda_max_inx_
        return Answer(model.coef_path_[:, chosen], alpha=job.alphas[chosen])

    return call


LASSO_CV = (
    _search("fastreg", "fastreg"),
    _search("sklearn", _SKLEARN, TOLERANCES, max_iter=UNLIMITED),
    _search("sklearn, folds in threads", _SKLEARN, TOLERANCES, max_iter=UNLIMITED, n_jobs=-1),
    Entrant("glmnet", "glmnet", _glmnet_cv, TOLERANCES),
    _search("celer", "celer", TOLERANCES, max_iter=100),
)


def _ridge_cv(job: Job) -> tuple[str, dict[str, Any]]:
    return "RidgeCV", {"alphas": np.array(job.alphas)}


RIDGE_CV = (
    estimator("fastreg RidgeCV", "fastreg", _ridge_cv),
    estimator("sklearn RidgeCV svd", _SKLEARN, _ridge_cv, gcv_mode="svd"),
    estimator("sklearn RidgeCV", _SKLEARN, _ridge_cv),
)


def _our_cross_validate(job: Job, setting: None) -> Call:
    fastreg = import_module("fastreg")
    return partial(fastreg.cross_validate, fastreg.LinearRegression(), job.X, job.y, cv=FOLDS)


def _cross_validate(module: str, model: fits.Model, job: Job, tol: None, **options: Any) -> Call:
    from sklearn.model_selection import cross_validate

    # RMSE follows from MSE, so the peer is spared that scorer.
    errors = {"mae": "mean_absolute", "medae": "median_absolute", "mse": "mean_squared"}
    scoring = {"r2": "r2"} | {name: f"neg_{error}_error" for name, error in errors.items()}
    # Each fold is a copy already.
    fold_model = fits.build(module, model, job, None, copy_X=False, **options)
    return partial(cross_validate, fold_model, job.X, job.y, cv=FOLDS, scoring=scoring)


def _read_folds(prefix: str, scores: Any) -> Answer:
    return Answer(np.abs([scores[prefix + name] for name in ("mse", "mae", "medae")]))


def _validated(name: str, module: str, model: fits.Model, **options: Any) -> Entrant:
    prepare = partial(_cross_validate, module, model, **options)
    return Entrant(name, module.partition(".")[0], prepare, read=partial(_read_folds, "test_"))


CROSS_VALIDATE = (
    Entrant(
        "fastreg cross_validate", "fastreg", _our_cross_validate, read=partial(_read_folds, "")
    ),
    _validated("sklearn Ridge cholesky", _SKLEARN, fits.ridge, solver="cholesky"),
    _validated("sklearnex", _SKLEARNEX, fits.least_squares),
    _validated("sklearn LinearRegression", _SKLEARN, fits.least_squares),
)


def sgd(job: Job) -> tuple[str, dict[str, Any]]:
    return "SGDRegressor", {"max_iter": EPOCHS, "tol": None, "random_state": 0}


SGD = (
    estimator("fastreg SGDRegressor", "fastreg", sgd),
    estimator("sklearn SGDRegressor", _SKLEARN, sgd),
)


def _our_momentum(job: Job, setting: None) -> Call:
    fastreg = import_module("fastreg")
    solve, problem = fastreg.solve, fastreg.Problem
    solver = fastreg.Momentum(beta=BETA, step=STEP, tol=0, max_iter=STEPS)
    return lambda: solve(problem(job.X, job.y, fit_intercept=job.fit_intercept), solver)


def heavy_ball(gradient: Callable[[np.ndarray], np.ndarray], d: int) -> np.ndarray:
    """The fixed number of momentum steps, from zero."""
    coef, velocity = np.zeros(d), np.zeros(d)
    for _ in range(STEPS):
        velocity = BETA * velocity - STEP * gradient(coef)
        coef = coef + velocity
    return coef


def _numpy_momentum(job: Job, setting: None) -> Call:
    def descend(X: np.ndarray, y: np.ndarray) -> np.ndarray:
        residual = np.empty(len(y))

        def gradient(coef: np.ndarray) -> np.ndarray:
            np.subtract(np.dot(X, coef, out=residual), y, out=residual)
            return residual @ X / len(y)

        return heavy_ball(gradient, X.shape[1])

    return centring(descend, job)


MOMENTUM = (
    Entrant("fastreg Momentum", "fastreg", _our_momentum),
    Entrant("numpy loop", "numpy", _numpy_momentum),
)


def _predict(module: str, job: Job, setting: None) -> Call:
    model = fits.build(module, fits.least_squares, job, None)
    return partial(model.fit(job.X[:TRAINING_ROWS], job.y[:TRAINING_ROWS]).predict, job.X)


PREDICT = tuple(
    Entrant(f"{library} predict", library, partial(_predict, module))
    for library, module in {
        "fastreg": "fastreg",
        "sklearn": _SKLEARN,
        "sklearnex": _SKLEARNEX,
    }.items()
)

LEAST_SQUARES = (
    estimator("fastreg", "fastreg", fits.least_squares),
    # statsmodels also computes the coefficients' covariance, and is never the fastest.
    # No tolerance above 1e-7 gives the ten digits that these workloads ask for.
    *(
        replace(peer, ladder=tuple(tol for tol in peer.ladder if tol < 1e-6))
        for peer in fits.PEERS
        if peer.library != "statsmodels"
    ),
)
LASSO = (estimator("fastreg", "fastreg", fits.lasso), *fits.PEERS)
