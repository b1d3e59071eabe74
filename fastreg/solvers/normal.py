"""Least squares and ridge by the normal equations: one-pass moments, then LAPACK's Cholesky."""

from dataclasses import dataclass

import numpy as np

from fastreg.core.checks import check_number
from fastreg.core.layout import flat
from fastreg.core.limits import MAX_CONDITION, SINGLE_EPS, UNREFINED_CONDITION
from fastreg.core.moments import Moments
from fastreg.core.problem import Problem, UnsupportedProblem
from fastreg.core.rows import Rows
from fastreg.core.sample import target_groups
from fastreg.core.solution import Solution
from fastreg.kernels import small
from fastreg.kernels.normal import assess
from fastreg.solvers.base import Request, Solver
from fastreg.solvers.cholesky import Cholesky, cholesky
from fastreg.solvers.fit import Fit, join
from fastreg.solvers.many_targets import fit_many_targets
from fastreg.solvers.mixed import fit_mixed
from fastreg.solvers.pivoted import PivotedCholesky, factor_dependent
from fastreg.solvers.qr import fit_by_qr, fit_truncated
from fastreg.solvers.refine import refine
from fastreg.solvers.root import Root
from fastreg.solvers.wide import fit_wide

_CHEAP_PASS = 30_000  # elements: so few that the refining pass is always taken
_SMALL_COLUMNS = 32


@dataclass(frozen=True)
class NormalEquations(Solver):
    """Least squares and ridge in N D^2 + D^3 / 3 flops, refined where rounding would cost digits.

    A problem that Cholesky cannot solve well goes to `QR`, and the solution's `solver` says so.

    Parameters
    ----------
    cutoff : float
        Least squares discards the singular values of X below this share of the largest. By default
        it discards only what is rounding, whatever the columns' units.

    Examples
    --------
    >>> import fastreg
    >>> problem = fastreg.Problem([[1], [2], [3]], [3, 5, 7])
    >>> fastreg.solve(problem, fastreg.NormalEquations()).coef
    array([2.])
    """

    cutoff: float = 0.0

    def __post_init__(self) -> None:
        check_number("cutoff", self.cutoff)

    def run(self, problem: Problem, request: Request) -> Solution:
        self.require_smooth(problem)
        if self.cutoff and problem.l2:
            raise UnsupportedProblem("cutoff is for least squares: a ridge needs none")
        fit = _fit(problem)
        if self.cutoff:
            values = fit.factor.singular_values()
            if (values <= self.cutoff * values.max(initial=0)).any():
                groups = map(problem.for_targets, target_groups(problem.sample))
                roots = (Root.of(group, householder=True) for group in groups)
                fit = join([fit_truncated(root, self.cutoff) for root in roots])
        return fit.solution(problem)


def _fit(problem: Problem) -> Fit:
    """Try the cheapest route that suits the shape, and fall back on QR."""
    rows = problem.sample.rows
    if rows is None:
        return _fit_tall(problem)
    if rows.is_wide:
        fit = fit_wide(Root.of_rows(rows, problem.fit_intercept), problem)
        return fit or fit_by_qr(problem, Root.of(problem))
    if fit := _fit_small(problem, rows):
        return fit
    if fit := fit_mixed(problem, _fit_by_cholesky) or fit_many_targets(problem, _fit_by_cholesky):
        return fit
    groups = [rows.select(targets=group) for group in target_groups(rows)]
    return join([_fit_tall(problem.on(group.keeping_moments())) for group in groups])


def fits_in_one_call(rows: Rows) -> bool:
    """Whether the rows are so few that Python's share of a solve would be most of it."""
    return rows.d <= _SMALL_COLUMNS and rows.n * rows.d <= _CHEAP_PASS and rows.n_targets == 1


def _fit_small(problem: Problem, rows: Rows) -> Fit | None:
    """The whole solve in one compiled call. None unless it is small and well-conditioned."""
    n, d = rows.X.shape
    if not (fits_in_one_call(rows) and isinstance(rows.X, np.ndarray)):
        return None
    cross, upper, table = np.empty((d + 1, d + 1)), np.empty((d, d)), np.zeros((small.ROWS, d + 2))
    data = flat(rows.X), flat(rows.Y), rows.kernel_weights, n
    weight, condition, offset = small.solve_small(
        *data, problem.l2, problem.fit_intercept, cross, upper, table
    )
    if not condition <= MAX_CONDITION or _may_be_rounding(SINGLE_EPS * offset, condition):
        return None
    count, totals = rows.n_weighted, table[small.TOTALS]
    mean, low = table[small.MEAN, :-1], table[small.LOW, :-1]
    return Fit(
        coef=table[None, small.COEF, :d],
        intercept=totals[:1],
        rss=totals[1:2],
        tss=totals[2:3],
        mean=table[small.USED_MEAN, :-1],
        weight=weight,
        rows=count,
        factor=Cholesky(upper.T, table[small.SCALE, :d], condition),
        method="NormalEquations",
        n_passes=2,
        moments=Moments(count, d, weight, mean, low, cross, np.zeros(d, np.int8)),
        route="small",
    )


def fit_unrefined(problem: Problem) -> Fit | None:
    """The fit from one float64 Gram matrix, and no more passes unless they are cheap."""
    rows = problem.sample.rows
    small = rows and _fit_small(problem, rows)
    return small or _fit_by_cholesky(problem.on(problem.moments()))


def _fit_tall(problem: Problem) -> Fit:
    return _fit_by_cholesky(problem) or fit_by_qr(problem, Root.of(problem))


def _fit_by_cholesky(problem: Problem) -> Fit | None:
    """None if the cross-products have lost digits that a root would keep."""
    moments, rows = problem.moments(), problem.sample.rows
    used, d = moments.about(problem.fit_intercept), moments.d
    factor: Cholesky | PivotedCholesky = cholesky(used, problem.l2)
    if not factor.condition <= MAX_CONDITION:
        if problem.l2 or not rows or not (pivoted := factor_dependent(used, rows)):
            return None
        factor = pivoted
    coef = np.ascontiguousarray(factor.solve(used.cross[:d, d:]).T)
    intercept, rss = np.empty(len(coef)), np.empty(len(coef))
    cancellation, rounding = assess(
        used.cross, used.mean, used.weight, used.precision, factor.scale, coef, intercept, rss
    )
    if _may_be_rounding(rounding, factor.condition):
        return None
    fit = Fit(
        coef=coef,
        intercept=intercept,
        rss=rss,
        tss=used.cross.diagonal()[d:],
        mean=used.mean,
        weight=used.weight,
        rows=used.n,
        factor=factor,
        method="NormalEquations",
        moments=moments,
        route="tall" if isinstance(factor, Cholesky) else "dependent columns",
    )
    inexact = factor.condition * cancellation > UNREFINED_CONDITION
    if rows is None:
        return None if inexact and used.root is not None else fit
    if inexact or rows.Y.size * d <= _CHEAP_PASS:
        refine(fit, problem)
    return fit


def _may_be_rounding(rounding: float, condition: float) -> bool:
    """Whether columns, each wrong by this share of its spread, may differ by that alone."""
    return 400 * rounding**2 * condition > 1
