"""`enet_path` and `lasso_path`, and the checks and penalty grid that the estimators share."""

import sys
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fastreg.core import checks
from fastreg.core.checks import MatrixLike
from fastreg.core.columns import mean_and_variance
from fastreg.core.problem import Problem
from fastreg.core.rows import Rows
from fastreg.solvers.lasso.path import MAX_ITER, TOL, LassoPath, Options, largest_l1, solve_path
from fastreg.solvers.lasso.route import wants_gram

Precompute: TypeAlias = bool | str | ArrayLike
PathResult: TypeAlias = (
    tuple[np.ndarray, np.ndarray, np.ndarray] | tuple[np.ndarray, np.ndarray, np.ndarray, list[int]]
)

MAX_ALPHAS = 100_000  # a thousand times the default
_PRODUCT_TOLERANCE = 1e-3  # the caller may have summed X'X or X'y in float32
_NO_SIGNAL = 1e-15  # scikit-learn's grid where every alpha gives zeros


def enet_path(
    X: MatrixLike,
    y: ArrayLike,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    alphas: ArrayLike | None = None,
    n_alphas: int = 100,
    precompute: Precompute = "auto",
    Xy: ArrayLike | None = None,
    copy_X: bool = True,
    coef_init: ArrayLike | None = None,
    verbose: int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    sample_weight: ArrayLike | None = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    selection: str = "cyclic",
    random_state: int | np.random.RandomState | None = None,
) -> PathResult:
    """Fit the elastic net at each alpha, with no intercept.

    Parameters
    ----------
    X, y : of shapes (n, d) and (n,)
    alphas : array or int, optional
        The penalties, or a count of them (by default `n_alphas`), spaced evenly in the logarithm
        from the one that gives all zeros down to `eps` times that.
    tol, max_iter, precompute, selection
        As in `ElasticNet`. `Xy`, like a Gram matrix, is checked against X and y.
    l1_ratio, copy_X, coef_init, verbose, return_n_iter, positive, sample_weight, random_state
        As in `sklearn.linear_model.enet_path`. The input is checked whatever `check_input` is.

    Returns
    -------
    alphas : array, largest first
    coefs : array of shape (d, alphas)
    dual_gaps : array, in the objective's units
    n_iters : list of int, only if `return_n_iter`

    Examples
    --------
    >>> import fastreg
    >>> fastreg.enet_path([[1], [-1]], [3, -3], alphas=[2, 6])[1]
    array([[0., 1.]])
    """
    options = checked_options(tol, max_iter, precompute, selection, copy_X)
    l1_ratio = checks.check_number("l1_ratio", l1_ratio, high=1)
    problem = Problem(X, y, fit_intercept=False, sample_weight=sample_weight, positive=positive)
    if problem.sample.n_targets > 1:
        raise ValueError(
            f"y has shape {problem.rows.Y.shape}, and the multi-task penalty is not supported: "
            "follow a path for each column"
        )
    check_products(problem, precompute, Xy)
    alphas = checked_alphas(n_alphas if alphas is None else alphas)
    count = alphas if isinstance(alphas, int) else len(alphas)
    summarise = count > 1 and wants_gram(problem, count, options["precompute"])
    source = problem.on(problem.rows.keeping_moments()) if summarise else problem
    grid = alpha_grid(alphas, source, l1_ratio, eps)
    if coef_init is not None:
        coef_init = checks.as_start(np.ravel(coef_init), (problem.d,), "coef_init")
    path = solve_path(source, grid * l1_ratio, grid * (1 - l1_ratio), coef_init, **options)
    report("the path", path, verbose)
    coefs = path.coefs.T if problem.rows.y_is_vector else path.coefs.T[None]
    result = grid, coefs, path.gaps * path.null_loss
    return (*result, path.n_iter.tolist()) if return_n_iter else result


def lasso_path(X: MatrixLike, y: ArrayLike, **options: Any) -> PathResult:
    """Fit the lasso at each alpha, with no intercept.

    Parameters
    ----------
    X, y, **options
        As for `enet_path`, whose `l1_ratio` is 1 here.

    Returns
    -------
    alphas, coefs, dual_gaps
        As from `enet_path`.

    Examples
    --------
    >>> import fastreg
    >>> fastreg.lasso_path([[1], [-1]], [3, -3], alphas=[1, 3])[1]
    array([[0., 2.]])
    """
    return enet_path(X, y, l1_ratio=1.0, **options)


def checked_options(
    tol: float, max_iter: int, precompute: Precompute, selection: str, copy_X: bool
) -> Options:
    checks.check_flag("copy_X", copy_X)  # X is never written, which satisfies both values
    checks.check_choice("selection", selection, ("cyclic", "random"))  # both end at the optimum
    is_flag = isinstance(precompute, checks.FLAGS)
    if not (
        is_flag or (precompute == "auto" if isinstance(precompute, str) else np.ndim(precompute))
    ):
        raise ValueError(f"precompute must be 'auto', a bool or a Gram matrix; got {precompute!r}")
    return {
        "tol": checks.check_number("tol", tol),
        "max_iter": checks.check_count("max_iter", max_iter),
        "precompute": bool(precompute) if is_flag else None,
    }


def check_products(problem: Problem, precompute: Precompute, Xy: ArrayLike | None = None) -> None:
    """Refuse a Gram matrix or an X'y that is not that of the problem's rows.

    Solvers form their own, in float64 and about the means, so a right one changes no result.
    """
    rows = problem.sample.rows
    if not isinstance(precompute, (str, *checks.FLAGS)):
        gram = checks.as_start(precompute, (problem.d, problem.d), "precompute")
        if rows and not _is_gram(gram, rows, problem.fit_intercept):
            raise ValueError("the Gram matrix in precompute did not pass validation: it is not X'X")
    if Xy is not None:
        given = checks.as_start(np.ravel(Xy), (problem.d,), "Xy")
        if not _is_product(given, problem.rows, problem.rows.y, problem.fit_intercept):
            raise ValueError("Xy did not pass validation: it is not X'y")


def _is_gram(gram: np.ndarray, rows: Rows, may_centre: bool) -> bool:
    """Test the matrix on one vector, in which every column counts whatever its units."""
    norms = np.sqrt(mean_and_variance(rows.X, rows.weights, centre=False)[1])
    probe = np.linspace(1, 2, rows.d) / np.where(norms > 0, norms, 1)
    return _is_product(gram @ probe, rows, rows.X @ probe, may_centre)


def _is_product(given: np.ndarray, rows: Rows, vector: np.ndarray, may_centre: bool) -> bool:
    """Whether `given` is X'S vector, for weights S of mean 1, with X as it is or centred."""
    rows.check_finite()
    weights = rows.explicit_weights * (rows.n / rows.weight)
    mean, variance = mean_and_variance(rows.X, rows.weights)
    versions = [(vector, variance + mean**2)]
    if may_centre:
        versions.append((vector - np.average(vector, weights=weights), variance))
    for values, mean_square in versions:
        allowed = _PRODUCT_TOLERANCE * np.sqrt(mean_square) + 1e-6 * np.abs(mean)
        error = np.abs(given - rows.X.T @ (weights * values))
        if (error <= allowed * np.sqrt(rows.n * (weights @ values**2))).all():
            return True
    return False


def checked_alphas(alphas: ArrayLike) -> int | np.ndarray:
    """Return a count, or the values, largest first."""
    if not isinstance(alphas, np.ndarray) and isinstance(alphas, Integral):
        if checks.check_count("alphas", alphas) > MAX_ALPHAS:
            raise ValueError(f"a count of alphas must be at most {MAX_ALPHAS:,}; got {alphas}")
        return int(alphas)
    values = np.asarray(alphas)
    if values.ndim == 1 and len(values) and values.dtype.kind in "iuf":
        values = values.astype(np.float64)
        values[::-1].sort()
        if values[-1] >= 0 and values[0] < np.inf:
            return values
    raise ValueError(f"alphas must be a count, or finite numbers of at least 0; got {alphas!r}")


def alpha_grid(
    alphas: int | np.ndarray, problem: Problem, l1_ratio: float, eps: float
) -> np.ndarray:
    """Return the alphas as given, or so many of them, falling from the one that gives zeros."""
    if not isinstance(alphas, int):
        return alphas
    if not l1_ratio:
        raise ValueError("with l1_ratio=0 no alpha gives all zeros: pass the values as alphas")
    if not checks.check_number("eps", eps, high=1):
        raise ValueError("eps must be above 0")
    largest = largest_l1(problem) / l1_ratio
    if not largest:
        return np.full(alphas, _NO_SIGNAL)
    return largest * eps ** (np.arange(alphas) / max(alphas - 1, 1))


def report(name: str, path: LassoPath, verbose: int = 0) -> None:
    """Warn if a penalty did not converge; with `verbose`, say how the path went in any case."""
    if path.converged and not verbose:
        return
    t = path.gaps.argmax()
    worst = f"relative duality gap {path.gaps[t]:.1e} after {path.n_iter[t]} iterations"
    if verbose:
        print(f"{name}: {len(path.l1s)} penalties, at worst a {worst}", file=sys.stderr)
    if not path.converged:
        from sklearn.exceptions import ConvergenceWarning  # slow, and a path needs no more of it

        advice = "raise max_iter" if path.n_iter[t] >= path.max_iter else "standardise the features"
        message = f"{name} did not converge: {worst}; {advice}, or loosen tol={path.tol:g}"
        checks.warn(message, ConvergenceWarning)
