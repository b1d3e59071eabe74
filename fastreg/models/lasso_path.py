"""`enet_path` and `lasso_path`, and the checks and penalty grid that the estimators share."""

import sys
import warnings
from numbers import Integral
from typing import Any

import numpy as np

from fastreg.core import checks
from fastreg.core.problem import Problem
from fastreg.solvers.lasso.path import Options, largest_l1, solve_path
from fastreg.solvers.lasso.record import MAX_ITER, TOL, Path
from fastreg.solvers.lasso.route import wants_gram

_NO_SIGNAL = 1e-15  # scikit-learn's grid where every alpha gives zeros


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    alphas: Any = None,
    n_alphas: int = 100,
    precompute: Any = "auto",
    Xy: None = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    sample_weight: Any = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    selection: str = "cyclic",
    random_state: Any = None,
) -> tuple[Any, ...]:
    """The elastic net at each alpha, with no intercept, as scikit-learn's function of this name.

    `alphas` is a list, or a count of values spaced evenly in the logarithm from the one that gives
    all zeros down to `eps` times that. Returns the alphas, largest first, the coefficients
    (d, alphas), the duality gaps in the objective's units and, on request, the iteration counts.
    """
    options = checked_options(tol, max_iter, precompute, selection, copy_X)
    l1_ratio = checks.check_number("l1_ratio", l1_ratio, high=1)
    if Xy is not None:
        raise ValueError("Xy is not supported: leave it out, and X'y is found in the same pass")
    problem = Problem(X, y, fit_intercept=False, sample_weight=sample_weight, positive=positive)
    if problem.sample.n_targets > 1:
        raise ValueError(
            f"y has shape {problem.rows.Y.shape}, and the multi-task penalty is not supported: "
            "follow a path for each column"
        )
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


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Any, ...]:
    """`enet_path` with `l1_ratio=1`."""
    return enet_path(X, y, l1_ratio=1.0, **options)


def checked_options(
    tol: Any, max_iter: Any, precompute: Any, selection: Any, copy_X: Any
) -> Options:
    checks.check_flag("copy_X", copy_X)  # X is never written, which satisfies both values
    checks.check_choice("selection", selection, ("cyclic",))
    automatic = isinstance(precompute, str) and precompute == "auto"
    if not (automatic or isinstance(precompute, bool | np.bool_)):
        raise ValueError(
            "precompute must be 'auto', True or False; to reuse a Gram matrix, pass "
            "fastreg.Moments.of(X, y) to an estimator's fit_moments"
        )
    return {
        "tol": checks.check_number("tol", tol),
        "max_iter": checks.check_count("max_iter", max_iter),
        "precompute": None if automatic else bool(precompute),
    }


def checked_alphas(alphas: Any) -> int | np.ndarray:
    """A count, or the values, largest first."""
    if not isinstance(alphas, np.ndarray) and isinstance(alphas, Integral):
        return checks.check_count("alphas", alphas)
    values = np.asarray(alphas)
    if values.ndim == 1 and len(values) and values.dtype.kind in "iuf":
        values = values.astype(np.float64)
        values[::-1].sort()
        if values[-1] >= 0 and values[0] < np.inf:
            return values
    raise ValueError(f"alphas must be a count, or finite numbers of at least 0; got {alphas!r}")


def alpha_grid(alphas: int | np.ndarray, problem: Problem, l1_ratio: float, eps: Any) -> np.ndarray:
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


def report(name: str, path: Path, verbose: int = 0) -> None:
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
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
