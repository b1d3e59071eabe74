"""Mixed precision: a float32 Gram matrix, whose answer is then refined to the exact minimiser.

Vector units multiply float32 at twice the rate, and each refining pass gains back six or seven
digits if X is well-conditioned. A trial on the first rows shows whether it is.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from fastreg.core.columns import column_precision
from fastreg.core.limits import SINGLE_EPS, check_summary_fits
from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.core.products import guess_means, single_products
from fastreg.core.rows import Rows
from fastreg.core.triangular import blas_for
from fastreg.kernels.gram import centre
from fastreg.solvers.cholesky import Cholesky
from fastreg.solvers.fit import Fit
from fastreg.solvers.refine import FLOPS_PER_ENTRY, refine

Products = tuple[np.ndarray, np.ndarray]  # as `single_products` returns them

_TRIAL_ROWS = 2  # for each column
_LEAST_ERROR = SINGLE_EPS / 8  # an exact diagonal, as of counts, does not vouch for the rest
_SMALLEST_SQUARE = 1e-24  # the mean square of a column whose products do not underflow in float32

# Limits on the relative error of the inverse of the Gram matrix.
_FOR_INFERENCE = 2e-6  # standard errors, its square roots, then keep six digits
_FOR_REFINEMENT = 1e-4  # each pass then gains four digits or more


def fit_mixed(problem: Problem, by_cholesky: Callable[[Problem], Fit | None]) -> Fit | None:
    """The fit, with no moments. None where float32 would not pay, or is not accurate enough."""
    limit = _FOR_REFINEMENT if problem.l2 else _FOR_INFERENCE
    found = _single_moments(problem, limit) if _pays(problem) and _suits(problem) else None
    if found is None:
        return None
    moments, error = found
    fit = by_cholesky(problem.on(moments))
    if not (fit and isinstance(fit.factor, Cholesky)):
        return None
    if not _inverse_within(fit.factor, limit / error):
        return None
    refine(fit, problem, rounding=error)
    fit.moments, fit.route = None, "mixed precision"
    return fit


def _pays(problem: Problem) -> bool:
    """Whether the flops saved are twice those of two refining passes and of the trial.

    That takes over 400 columns, so a fit whose moments a model would keep never comes this way.
    """
    n, d = problem.n, problem.d
    passes = 2 * FLOPS_PER_ENTRY * n * d * problem.sample.n_targets
    return n * d * d / 2 >= 2 * (passes + _TRIAL_ROWS * d**3)


def _suits(problem: Problem) -> bool:
    """Whether the rows are dense, not yet summarised, and not mostly alike.

    Where two rows mostly agree, as one-hot columns do, `Moments` are cheap to form in float64.
    """
    rows, n = problem.rows, problem.n
    if not isinstance(rows.X, np.ndarray) or rows.known_moments:
        return False
    if not (problem.fit_intercept or problem.l2):
        return False  # inference would ask the factor whether X spans a constant, to eight digits
    return 2 * int(np.count_nonzero(rows.X[n // 3] != rows.X[n // 2])) > rows.d


@np.errstate(all="ignore")  # what float32 cannot hold is left to float64
def _single_moments(problem: Problem, limit: float) -> tuple[Moments, float] | None:
    """Moments from float32 products, and their relative error. None if the trial fails."""
    rows, d = problem.rows, problem.d
    m = d + rows.n_targets
    check_summary_fits(m)
    shift = guess_means(rows.X, rows.Y, rows.weights)

    first = rows.take(slice(0, _TRIAL_ROWS * d))
    few = d // 8 + 1  # at 1/64 of the cost, these columns show a correlation that is widespread
    narrow = first.select(slice(0, few)), np.delete(shift, slice(few, d))
    passed = _trial(*narrow, problem.l2, limit) and _trial(first, shift, problem.l2, limit)
    if not passed:
        return None
    products, powers = passed
    other_products, other_powers = _products(rows.take(slice(first.n, None)), shift)
    products += other_products
    sums, squares = powers + other_powers
    del other_products, other_powers
    error = _diagonal_error(products, squares, rows.n)
    # The means and the targets' squares, which no pass corrects, are those of float64.
    products[: m + 1, m] = sums
    np.fill_diagonal(products[d:m, d:m], squares[d:m])
    mean, low, cross = shift.copy(), np.empty(m), np.empty((m, m))
    error *= centre(products, mean, low, cross)
    if not error <= limit:
        return None
    precision = column_precision(rows.X)
    return Moments(rows.n_weighted, d, rows.weight, mean, low, cross, precision), error


def _products(rows: Rows, shift: np.ndarray) -> Products:
    assert isinstance(rows.X, np.ndarray)
    products, powers = single_products(rows.X, rows.Y, rows.weights, shift)
    return products, powers[:, : len(shift) + 1]


def _trial(rows: Rows, shift: np.ndarray, l2: float, limit: float) -> Products | None:
    """The products of these rows, unless their inverse would be wrong by half of `limit`."""
    products, powers = _products(rows, shift)
    allowed = limit / 2 / _diagonal_error(products, powers[1], rows.n)
    if allowed > 1 and _largest_inflation(products, rows.d, l2 * rows.weight) <= allowed:
        return products, powers
    return None


def _diagonal_error(products: np.ndarray, squares: np.ndarray, n: int) -> float:
    """The largest relative error on the diagonal; not finite if float32's range is too small."""
    if not squares.min() > _SMALLEST_SQUARE * n:
        return np.inf
    return np.abs(products.diagonal()[: len(squares)] / squares - 1).max(initial=_LEAST_ERROR)


def _largest_inflation(products: np.ndarray, d: int, ridge: float) -> float:
    """The largest ratio of a column's squares to what the earlier columns leave unexplained.

    It is a lower bound on the condition, from a float32 Cholesky factor of `products[:d, :d]`.
    """
    gram = products[:d, :d].astype(np.float32)
    diagonal = gram.diagonal() + ridge
    np.fill_diagonal(gram, diagonal)
    with blas_for(d):
        lower, failed = lapack.spotrf(gram.T, lower=1, clean=0, overwrite_a=1)
    return np.inf if failed else (diagonal / lower.diagonal() ** 2).max()


def _inverse_within(factor: Cholesky, limit: float) -> bool:
    """Whether the scaled matrix's inverse has a 2-norm within the limit, by the power method."""
    if factor.condition <= limit:  # the 1-norm, which may be √D times as large
        return True
    vector = np.random.default_rng(0).standard_normal(len(factor.scale))
    for _ in range(6):
        vector = lapack.dpotrs(factor.lower, vector / np.linalg.norm(vector), lower=1)[0]
    return bool(np.linalg.norm(vector) <= limit)
