"""The other libraries' entrants, each called in the way that suits it best.

A library is imported only inside its entrant's `prepare` function, which runs in its own worker.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from fastreg.measure.calls import BETA, STEP, STEPS, Answer, Call, Instance
from fastreg.measure.race import r_glmnet
from fastreg.measure.race.entrants import (
    DENSE,
    L1,
    L1_SEARCH,
    SMOOTH,
    TALL,
    TIGHT_TOL,
    TOL,
    Entrant,
    TunedParameter,
    estimator,
)

if TYPE_CHECKING:
    from fastreg.data.synthetic import Matrix

Fits: TypeAlias = "Callable[[Matrix, np.ndarray, np.ndarray, np.ndarray], Answer]"
"""Takes X, y, and a path's l1 and l2. Returns a row of coefficients and an intercept for each."""

UNLIMITED = 1_000_000
"""An iteration limit that never ends a peer's run before its tolerance does."""
_SQUARED_TOL = TunedParameter("tol", tuple(10.0**-k for k in range(5, 22, 2)))
"""glmnet and adelie bound the square of a step, so they need smaller tolerances."""


def _centring(solve: Callable[[np.ndarray, np.ndarray], np.ndarray], instance: Instance) -> Call:
    """Call a routine that knows no intercept. If one is asked for, centring is on its clock."""
    X, y = instance.X, instance.y
    if not instance.fit_intercept:
        return lambda: solve(X, y).T
    return lambda: solve(X - X.mean(axis=0), y - y.mean(axis=0)).T


def _numpy_lstsq(instance: Instance) -> Call:
    return _centring(lambda X, y: np.linalg.lstsq(X, y)[0], instance)


def _numpy_gram(instance: Instance) -> Call:
    tall = instance.tall

    def solve(X: np.ndarray, y: np.ndarray) -> np.ndarray:
        gram = X.T @ X if tall else X @ X.T
        gram.flat[:: len(gram) + 1] += instance.l2 * len(y)
        return np.linalg.solve(gram, X.T @ y) if tall else X.T @ np.linalg.solve(gram, y)

    return _centring(solve, instance)


def _numpy_momentum(instance: Instance) -> Call:
    def descend(X: np.ndarray, y: np.ndarray) -> np.ndarray:
        coef, velocity = np.zeros((2, X.shape[1]))
        residual = np.empty(len(y))
        for _ in range(STEPS):
            np.subtract(np.dot(X, coef, out=residual), y, out=residual)
            velocity = BETA * velocity - STEP * (residual @ X / len(y))
            coef = coef + velocity
        return coef

    return _centring(descend, instance)


def _scipy_lstsq(instance: Instance) -> Call:
    from scipy.linalg import lstsq

    cutoff = max(instance.X.shape) * np.finfo(float).eps
    options = {"cond": cutoff, "check_finite": False, "overwrite_a": instance.fit_intercept}
    return _centring(lambda X, y: lstsq(X, y, lapack_driver="gelsy", **options)[0], instance)


def _statsmodels(instance: Instance) -> Call:
    from statsmodels.regression.linear_model import OLS

    def solve(X: np.ndarray, y: np.ndarray) -> np.ndarray:
        model = OLS(y, X, hasconst=False)
        if instance.l2:
            return model.fit_regularized(alpha=instance.l2, L1_wt=0).params
        return model.fit(method="qr" if instance.tall else "pinv").params

    return _centring(solve, instance)


def _lars_path(instance: Instance) -> Call:
    from scipy.interpolate import make_interp_spline
    from sklearn.linear_model import lars_path

    X, y, alphas = instance.X, instance.y, np.array(instance.alphas)
    options = {"alpha_min": alphas[-1], "Gram": "auto", "max_iter": 10 * min(X.shape)}

    def call() -> np.ndarray:
        knots, _, coefs = lars_path(X, y, method="lasso", **options)
        return make_interp_spline(-knots, coefs.T, k=1)(-alphas)

    return call


def _celer_path(instance: Instance, tol: float) -> Call:
    from celer import celer_path

    options = {"alphas": np.array(instance.alphas), "tol": tol, "prune": True, "max_iter": 100}
    return partial(celer_path, instance.X, instance.y, "lasso", **options)


def _skglm_path(instance: Instance, tol: float) -> Call:
    from skglm import Lasso

    model = Lasso(tol=tol, max_iter=100, fit_intercept=False)
    return partial(model.path, instance.X, instance.y, np.array(instance.alphas))


def _penalties(instance: Instance, steps: int) -> np.ndarray:
    """List l1 and l2 along a path. A single fit is the last of `steps` penalties, each halved."""
    if instance.alphas:
        return np.outer([instance.l1_ratio, 1 - instance.l1_ratio], instance.alphas)
    return np.outer([instance.l1, instance.l2], 2.0 ** np.arange(steps)[::-1])


def _glmnet_penalties(instance: Instance, steps: int) -> tuple[float, np.ndarray]:
    """Find glmnet's alpha and lambdas. It rescales y, which divides its l2 by sd(y)."""
    l1, l2 = _penalties(instance, steps)
    lambdas = l1 + l2 * instance.y.std()
    return l1[0] / lambdas[0], lambdas


def _r_glmnet(instance: Instance, tol: float, method: str, steps: int = 1) -> Call:
    return r_glmnet.prepare(instance, *_glmnet_penalties(instance, steps), tol, method)


def _glmnet(instance: Instance, tol: float, steps: int = 1) -> Call:
    from glmnet import ElasticNet

    alpha, lambdas = _glmnet_penalties(instance, steps)
    options: dict[str, object] = {"standardize": False, "tol": tol, "max_iter": UNLIMITED}
    options |= {"lambda_path": lambdas, "fit_intercept": instance.fit_intercept, "n_splits": 0}
    if instance.job in L1_SEARCH:
        options |= {"n_splits": instance.folds, "scoring": "mean_squared_error", "cut_point": 0}
        options |= {"random_state": 0, "n_jobs": -1}
    model = ElasticNet(alpha, **options)

    def call() -> Answer:
        path = model.fit(instance.X, instance.y).coef_path_
        if instance.job in L1_SEARCH:
            chosen = model.lambda_max_inx_
            return Answer(path[:, chosen], alpha=instance.alphas[chosen])
        return Answer(path.T) if instance.alphas else Answer(path[:, -1], model.intercept_path_[-1])

    return call


def _adelie_fits(instance: Instance, tol: float, threaded: bool = False) -> Fits:
    import adelie

    threads = int(os.environ.get("OMP_NUM_THREADS", 1)) if threaded else 1
    options = {"tol": tol, "max_iters": UNLIMITED, "early_exit": False, "progress_bar": False}
    options |= {"intercept": instance.fit_intercept, "n_threads": threads}

    def fits(X: Matrix, y: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> Answer:
        if isinstance(X, np.ndarray):  # it takes rows too, but is far slower on them
            matrix = adelie.matrix.dense(np.asfortranarray(X), n_threads=threads)
        else:
            from scipy.sparse import csc_matrix

            matrix = adelie.matrix.sparse(csc_matrix(X), n_threads=threads)
        lambdas, loss = l1 + l2, adelie.glm.gaussian(y)
        state = adelie.grpnet(matrix, loss, alpha=l1[0] / lambdas[0], lmda_path=lambdas, **options)
        if len(state.intercepts) < len(lambdas):
            raise RuntimeError("adelie stopped before the last penalty")
        return Answer(state.betas.toarray(), state.intercepts)

    return fits


def _celer_fits(instance: Instance, tol: float) -> Fits:
    from celer import celer_path

    def fits(X: Matrix, y: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> Answer:
        alphas, means = l1 + l2, X.mean(axis=0)
        options = {"alphas": alphas, "l1_ratio": l1[0] / alphas[0], "tol": tol, "max_iter": 100}
        if isinstance(X, np.ndarray):
            X = np.subtract(X, means, order="F")
        else:
            options |= {"X_offset": means, "X_scale": np.ones(len(means))}
        coefs = celer_path(X, y - y.mean(), "lasso", prune=True, **options)[1].T
        return Answer(coefs, y.mean() - coefs @ means)

    return fits


def by_paths(
    library: Callable[..., Fits], instance: Instance, tol: float, steps: int = 1, **options: object
) -> Call:
    """Do a single fit, a path or a search with a library's path function."""
    fits, X, y = library(instance, tol, **options), instance.X, instance.y
    l1, l2 = _penalties(instance, steps)

    def last(path: Answer) -> Answer:
        return Answer(path.values[-1], np.asarray(path.intercept)[-1])

    def search() -> Answer:
        rows, errors = np.arange(len(y)), []
        for test in np.array_split(rows, instance.folds):
            train = np.delete(rows, test)
            path = fits(X[train], y[train], l1, l2)
            misses = X[test] @ path.values.T + path.intercept - y[test, None]
            errors.append((misses**2).mean(axis=0))
        best = int(np.mean(errors, axis=0).argmin())
        final = last(fits(X, y, l1[: best + 1], l2[: best + 1]))
        return replace(final, alpha=instance.alphas[best], held_out=np.transpose(errors))

    if instance.job in L1_SEARCH:
        return search
    if instance.alphas:
        return lambda: Answer(fits(X, y, l1, l2).values)
    return lambda: last(fits(X, y, l1, l2))


def installed(library: str) -> bool:
    """Say whether a peer's library can be used."""
    return bool(r_glmnet.version() if library == r_glmnet.LIBRARY else find_spec(library))


def _narrow(instance: Instance) -> bool:
    return instance.X.shape[1] < 500  # glmnet's own rule


def _not_narrow(instance: Instance) -> bool:
    return not _narrow(instance)


def _not_tall(instance: Instance) -> bool:
    return not instance.tall


_SKLEARN, _SKLEARNEX = "sklearn.linear_model", "sklearnex.linear_model"
_PATH, _FOLDS = ["lasso-path"], ["cross-validate"]
_sklearn_ridge = partial(estimator, module=_SKLEARN, model="Ridge")
_sklearn_cd = partial(estimator, module=_SKLEARN, tuning=TOL, max_iter=UNLIMITED)
_sklearn_lars = partial(estimator, module=_SKLEARN, model="LassoLars", fit_path=False, copy_X=True)
_adelie = partial(by_paths, _adelie_fits)


def _in_r(jobs: Collection[str], method: str, steps: int = 1) -> Entrant:
    """Enter R's glmnet. Its covariance method keeps inner products, which pays on narrow X."""
    name = f"R glmnet {method}" + ", short path" * (steps > 1)
    prepare = partial(_r_glmnet, method=method, steps=steps)
    needs = _narrow if method == "covariance" else _not_narrow
    return Entrant(name, r_glmnet.LIBRARY, jobs, prepare, _SQUARED_TOL, needs, r_glmnet.read)


RECIPES = (Entrant("numpy Gram + solve", "numpy", SMOOTH, _numpy_gram, needs=DENSE),)
"""What a user might write by hand: no input checks, and no guard against a singular matrix."""

# Within a job, likely winners come first, so that the tuning of the others is cut off early.
PEERS = (
    _sklearn_ridge("sklearn Ridge cholesky", jobs=SMOOTH, needs=DENSE, solver="cholesky"),
    estimator("sklearnex fit", _SKLEARNEX, SMOOTH, needs=DENSE),
    _sklearn_ridge("sklearn Ridge lsqr", jobs=SMOOTH, tuning=TOL, solver="lsqr", max_iter=10_000),
    _sklearn_ridge(
        "sklearn Ridge sparse_cg", jobs=SMOOTH, tuning=TOL, solver="sparse_cg", max_iter=10_000
    ),
    Entrant("scipy lstsq gelsy", "scipy", ["ols"], _scipy_lstsq, needs=DENSE),
    Entrant("numpy lstsq", "numpy", ["ols"], _numpy_lstsq, needs=DENSE),
    estimator("sklearn LinearRegression", _SKLEARN, ["ols"], TIGHT_TOL),
    Entrant("statsmodels OLS", "statsmodels", SMOOTH, _statsmodels, needs=DENSE),
    # One lasso or elastic net
    _sklearn_cd("sklearn CD on Gram", jobs=L1, needs=TALL, precompute=True),
    estimator("skglm CD", "skglm", L1, TOL, max_iter=100),
    estimator("celer CD", "celer", L1, TOL, max_iter=100),
    _sklearn_cd("sklearn CD", jobs=L1),
    Entrant("glmnet CD", "glmnet", L1, _glmnet, _SQUARED_TOL),
    Entrant("glmnet short path", "glmnet", L1, partial(_glmnet, steps=5), _SQUARED_TOL),
    Entrant("adelie", "adelie", L1, _adelie, _SQUARED_TOL),
    Entrant("adelie short path", "adelie", L1, partial(_adelie, steps=5), _SQUARED_TOL),
    Entrant("adelie in threads", "adelie", L1, partial(_adelie, threaded=True), _SQUARED_TOL, TALL),
    _in_r(L1, "covariance"),
    _in_r(L1, "naive"),
    _in_r(L1, "naive", steps=5),
    _sklearn_lars("sklearn LassoLars", jobs=["lasso"], needs=DENSE, max_iter=UNLIMITED),
    # Paths
    _sklearn_cd("sklearn lasso_path on Gram", jobs=_PATH, needs=TALL),
    Entrant("sklearn lars_path", "sklearn", _PATH, _lars_path, needs=DENSE),
    Entrant("glmnet", "glmnet", _PATH, _glmnet, _SQUARED_TOL),
    Entrant("adelie", "adelie", _PATH, _adelie, _SQUARED_TOL),
    Entrant(
        "adelie in threads", "adelie", _PATH, partial(_adelie, threaded=True), _SQUARED_TOL, TALL
    ),
    _in_r(_PATH, "covariance"),
    _in_r(_PATH, "naive"),
    Entrant("celer celer_path", "celer", _PATH, _celer_path, TOL),
    Entrant("skglm path", "skglm", _PATH, _skglm_path, TOL),
    _sklearn_cd("sklearn lasso_path", jobs=_PATH, needs=_not_tall),
    # Searches over the penalty
    _sklearn_cd("sklearn", jobs=L1_SEARCH),
    _sklearn_cd("sklearn, folds in threads", jobs=L1_SEARCH, n_jobs=-1),
    Entrant("glmnet", "glmnet", L1_SEARCH, _glmnet, _SQUARED_TOL),
    _in_r(L1_SEARCH, "covariance"),
    _in_r(L1_SEARCH, "naive"),
    # celer's own search raises on current scikit-learn, and adelie's takes no given penalties.
    Entrant("celer path over the folds", "celer", L1_SEARCH, partial(by_paths, _celer_fits), TOL),
    Entrant("adelie path over the folds", "adelie", L1_SEARCH, _adelie, _SQUARED_TOL),
    estimator("sklearn RidgeCV svd", _SKLEARN, ["ridge-cv"], gcv_mode="svd"),
    estimator("sklearn RidgeCV", _SKLEARN, ["ridge-cv"]),
    # Cross-validation, in which each fold is a copy already
    _sklearn_ridge("sklearn Ridge cholesky", jobs=_FOLDS, solver="cholesky", copy_X=False),
    estimator("sklearnex", _SKLEARNEX, _FOLDS, copy_X=False),
    estimator("sklearn LinearRegression", _SKLEARN, _FOLDS, copy_X=False),
    # The other jobs
    estimator("sklearn SGDRegressor", _SKLEARN, ["sgd"]),
    Entrant("numpy loop", "numpy", ["momentum"], _numpy_momentum),
    estimator("sklearnex", _SKLEARNEX, ["partial-fit"], model="IncrementalLinearRegression"),
    estimator("sklearn predict", _SKLEARN, ["predict"]),
    estimator("sklearnex predict", _SKLEARNEX, ["predict"]),
)
