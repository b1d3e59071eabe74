"""The active-set method in doubled precision, for what a float64 Gram matrix cannot certify.

Cross-products square the condition number, and twice the digits make up for that. So raw
polynomials, near copies and huge offsets are solved exactly, and the answer is rounded at the end.
"""

import math
from typing import NamedTuple

import numpy as np

from fastreg.core.moments import IllConditioned
from fastreg.core.problem import Problem
from fastreg.kernels import gap
from fastreg.kernels.doubled import pivot
from fastreg.solvers.lasso.columns import Columns, strongest
from fastreg.solvers.lasso.method import TOL, Answers, LassoTask
from fastreg.solvers.lasso.products import Products, add, combine, doubled_rounding, exact_gradient

_ALL_COLUMNS = 64  # so few are all taken at once
_MAX_COLUMNS = 4000  # their two matrices take half a gigabyte, and a solve some minutes
_RESOLVED = 4.0  # a column enters if its distance from the support is so many times the error
_CLIFF = 1e-8  # a support is well-conditioned if errors move its span by less than this angle


class Point(NamedTuple):
    """A minimiser over some support, and the gap of its rounding to float64."""

    coef: np.ndarray  # pairs
    intercept: complex  # a pair
    terms: np.ndarray
    objective: float  # an upper bound, after rounding
    rounding: float  # the distance by which that moves the fitted values


class Tableau:
    """A support, kept from one penalty to the next, and the products with it swept in.

    The target is the last column, and has the coefficient -1. See `kernels.doubled.pivot`.
    """

    def __init__(self, products: Products, start: np.ndarray) -> None:
        self.products, self.yy = products, products.cross[-1, -1].real
        self.coef, self.signs = np.append(start, -1).astype(complex), np.append(np.sign(start), 0)
        self.errors = products.entry_error + products.column_error
        self.norms = np.sqrt(np.abs(products.cross.diagonal().real))
        self.l2 = math.nan

    def solve(self, penalty: gap.Penalty, tol: float) -> Point:
        """The optimum, or where float64 cannot hold that, the best point on the way to it."""
        if penalty[1] != self.l2:
            self._sweep_support(penalty[1])
        point = self._search(penalty, tol)
        if point.terms[gap.GAP] > tol:  # columns that have left may have cost the tableau digits
            self._sweep_support(penalty[1])
            point = self._search(penalty, tol)
        return point

    def _search(self, penalty: gap.Penalty, tol: float) -> Point:
        best = None
        for _ in range(100 + 10 * len(self.coef)):
            self._descend(penalty[0])
            point, excess, signs = self._examine(penalty)
            best = point if best is None or point.objective <= best.objective else best
            if not self._enter_violators(excess, signs):
                break
        return point if best is None or point.terms[gap.GAP] <= tol else best

    def _sweep_support(self, l2: float) -> None:
        """Build the tableau afresh. A column that depends on longer ones leaves the support."""
        self.l2, self.hessian = l2, self.products.cross.copy()
        features = np.arange(len(self.coef) - 1)
        diagonal = self.hessian[features, features]
        self.hessian[features, features] = add(diagonal, np.full(len(features), l2))
        self.tableau, signs = self.hessian.copy(), self.signs
        self.signs = np.zeros(len(signs))
        for j in sorted(np.flatnonzero(signs).tolist(), key=lambda j: -self.norms[j]):
            if self._is_independent(j):
                self._pivot(j, signs[j])
            else:
                self.coef[j] = 0.0

    def _distance_error(self, j: int) -> float:
        """How far errors could move column j from the span of the support."""
        return self.errors[j] + np.abs(self.tableau[j].real * self.signs) @ self.errors

    def _share_errors(self, j: int) -> np.ndarray:
        """How far they could move its regression on the support."""
        return self._distance_error(j) * np.sqrt(np.abs(self.tableau.diagonal().real * self.signs))

    def _is_independent(self, j: int) -> bool:
        return self.tableau[j, j].real > (_RESOLVED * self._distance_error(j)) ** 2

    def _pivot(self, j: int, sign: float) -> None:
        """Take column j into the support with this sign, or out of it with 0."""
        pivot(self.tableau, j)
        self.signs[j] = sign
        if not sign:
            self.coef[j] = 0.0

    def _newton(self, l1: float) -> tuple[np.ndarray, np.ndarray]:
        """The gradient less l1 signs, and the step that cancels it on the support.

        Outside the support, the second array holds the change that this step makes in the gradient.
        """
        gradient = combine(-self.coef, self.hessian, -l1 * self.signs)
        return gradient, combine(np.where(self.signs, -gradient, 0), self.tableau)

    def _descend(self, l1: float) -> None:
        """Minimise over the support, which loses each column that reaches zero."""
        last = np.inf
        while True:
            gradient, step = self._newton(l1)
            step[self.signs == 0] = 0.0
            decrement = abs(gradient.real @ step.real)
            if not decrement < last / 16 or decrement < 1e-60 * self.yy:
                return
            length, blocker = self._first_zero(step.real)
            self.coef, last = add(self.coef, step, min(length, 1.0)), decrement
            if length <= 1:
                self._pivot(blocker, 0.0)
                last = np.inf

    def _first_zero(self, direction: np.ndarray) -> tuple[float, int]:
        """How far the coefficients can move this way before one is zero, and which."""
        falling = self.signs * direction < 0
        lengths = np.full(len(direction), np.inf)
        lengths[falling] = np.maximum(-self.coef.real[falling] / direction[falling], 0.0)
        return lengths.min(), int(lengths.argmin())

    def _enter_violators(self, excess: np.ndarray, signs: np.ndarray) -> bool:
        """Take in the most promising violators: more beside a larger support. False if none can."""
        violators = np.flatnonzero(excess > 0)
        distances = np.sqrt(np.abs(self.tableau[violators, violators].real))
        promise = excess[violators] / (distances + self.errors[violators])
        entered, most = 0, 1 + np.count_nonzero(self.signs) // 16
        for j in violators[np.argsort(-promise)].tolist():
            if entered < most and self._is_independent(j):
                self._pivot(j, signs[j])
                entered += 1
            elif not entered and self._exchange(j, signs[j]):
                return True
        return entered > 0

    def _exchange(self, j: int, sign: float) -> bool:
        """Let a dependent column replace one of the support, if that lowers the penalty."""
        direction = np.where(self.signs, -sign * self.tableau[j], 0)
        direction[j] = sign
        significant = np.abs(direction.real) > _RESOLVED * self._share_errors(j)
        length, blocker = self._first_zero(direction.real * significant)
        if length == np.inf or direction.real @ self.signs > -1 - 1e-12:
            return False
        self.coef = add(self.coef, direction, length)
        self._pivot(blocker, 0.0)
        self._pivot(j, sign)
        return True

    def _examine(self, penalty: gap.Penalty) -> tuple[Point, np.ndarray, np.ndarray]:
        """The current point with its gap, and each column's certain excess over l1, with its sign.

        The dual point is the residual of the exact minimiser over the support.
        """
        (l1, _, positive), products = penalty, self.products
        support, sizes = self.signs.nonzero()[0], np.abs(self.coef.real)
        gradient, step = self._newton(l1)
        paid = l1 * sizes[support].sum()
        entry, column = products.entry_error @ sizes, products.column_error @ sizes
        square = max(-combine(self.coef, gradient[:, None])[0].real - paid, 0.0) + entry**2
        errors = products.entry_error * entry + products.column_error * square**0.5

        shares = np.abs(self.tableau[support].real)
        inverse, inside = shares[:, support], self.errors[support]
        # While errors change the inverse by at most half, it bounds the way to that minimiser.
        perturbation = inside @ inverse @ inside
        breach = np.abs(gradient.real[support]) + errors[support]
        move = math.sqrt(2 * breach @ inverse @ breach) if perturbation < 0.5 else np.inf
        outside = add(gradient, step).real
        errors += 2 * errors[support] @ shares
        if perturbation < _CLIFF**2:
            self._resolve_dependent(l1, outside, errors)
        idle = self.signs[:-1] == 0
        reach = np.where(idle, (outside if positive else np.abs(outside))[:-1], -np.inf)

        mean, rounded = products.mean[:, None], self.coef.real
        intercept, lost = combine(-rounded, mean)[0], self.coef.imag
        squares = combine(lost, combine(lost, self.hessian)[:, None])[0].real
        rounding = math.sqrt(abs(squares) + products.weight * intercept.imag**2)
        terms = np.zeros(gap.TERMS)
        terms[[gap.SMOOTH, gap.PENALTY, gap.ALIGNMENT]] = square / 2, paid, paid
        terms[gap.LARGEST] = (reach + errors[:-1]).max(initial=0)
        terms[gap.DISTANCE] = move + rounding + column + products.weight_error * square**0.5
        terms[gap.NOISE], terms[gap.INTERCEPT] = move, intercept.real
        terms[gap.GAP] = gap.relative_gap(terms, l1, self.yy)
        objective = (square + rounding**2 + column**2) / 2 + paid
        point = Point(self.coef[:-1], combine(-self.coef, mean)[0], terms, objective, rounding)
        return point, reach - errors[:-1] - l1, np.sign(outside)

    def _resolve_dependent(self, l1: float, gradient: np.ndarray, errors: np.ndarray) -> None:
        """Give a combination of the support the same combination of its gradients, l1 signs.

        That does not cancel, however long the column. It is for a well-conditioned support, beside
        which a column that is dependent to within rounding is taken to be exactly so.
        """
        for j in np.flatnonzero(((self.signs == 0) & (errors > 1e-12 * l1))[:-1]).tolist():
            if not self._is_independent(j):
                shares, noise = self.tableau[j].real * self.signs, self._share_errors(j)
                used = np.abs(shares) > noise
                implied = l1 * shares[used].sum()
                if abs(gradient[j] - implied) <= 2 * errors[j]:
                    gradient[j], errors[j] = implied, l1 * noise[used].sum()


class Doubled:
    """An iteration solves on a set of columns, then reads X to find the columns that it missed."""

    def __init__(self, problem: Problem, start: np.ndarray, likely: np.ndarray) -> None:
        """`likely` holds the columns to begin with, among them the support of `start`."""
        self.problem, rows = problem, problem.sample.rows
        self.rows = rows and rows.by_rows()
        self.tableau: Tableau | None = None
        self.coef, self.members = start.copy(), likely
        if rows is None or problem.d <= _ALL_COLUMNS or not len(likely):
            self.members = np.arange(problem.d if rows is None else min(problem.d, _ALL_COLUMNS))
            self.members = np.union1d(self.members, likely)
        if len(self.members) < problem.d:
            columns = Columns.of(problem)
            self.norms = columns.gradient_and_norms(columns.y)[1]

    def step(self, task: LassoTask, n_iter: np.ndarray) -> Answers | None:
        members, penalty, passes = self.members, task.penalty(0), 0
        if self.rows and len(members) > _MAX_COLUMNS:
            return None
        if self.tableau is None:
            self.tableau, passes = Tableau(self._products(), self.coef[members]), 1
        point, yy = self.tableau.solve(penalty, task.tol), self.tableau.yy
        self.coef[members], terms, exhausted = point.coef.real, point.terms, True
        if len(members) < self.problem.d:
            exhausted, passes = not self._admit_violators(point, task, yy), passes + 1
        if not self.rows and self.problem.moments().root is None:
            _require_certified(point, penalty[0], yy, task.tol)
        coefs = self.coef[members][None]
        return Answers(members, coefs, terms[None], n_iter[:1] + 1, [exhausted], passes)

    def _products(self) -> Products:
        if self.rows is None:
            return Products.of_moments(self.problem.moments(), self.problem.fit_intercept)
        every = len(self.members) == self.rows.d
        rows = self.rows if every else self.rows.select(self.members)
        return Products.of_rows(rows, self.problem.fit_intercept)

    def _admit_violators(self, point: Point, task: LassoTask, yy: float) -> bool:
        """Extend the point's gap to all columns. Returns whether the set had to grow."""
        assert self.rows
        members, d, l1 = self.members, self.problem.d, task.l1s[0]
        theta, outside = np.zeros(d + 1, complex), np.ones(d, dtype=bool)
        theta[members], theta[d], outside[members] = point.coef, point.intercept, False
        gradient = exact_gradient(self.rows, theta)
        size = gap.magnitude(self.coef, self.norms, yy) + abs(theta[d]) * self.rows.weight**0.5
        point.terms[gap.NOISE] += doubled_rounding(self.rows.n + d) * size
        penalties = task.l1s, task.positive
        gap.include_columns(gradient[None], self.norms, outside, penalties, yy, point.terms[None])
        scores = gradient if task.positive else np.abs(gradient)
        scores = np.where(outside, scores + point.terms[gap.NOISE] * self.norms, 0.0)
        if point.terms[gap.GAP] <= task.tol or not scores.max() > l1:
            return False
        new = strongest(scores, 0.9 * l1, _ALL_COLUMNS + len(members) // 2)
        self.members, self.tableau = np.union1d(members, new), None
        return True


def _require_certified(point: Point, l1: float, yy: float, tol: float) -> None:
    """Refuse moments with no root if their own errors, not the answer's rounding, leave a gap."""
    terms = point.terms.copy()
    terms[gap.DISTANCE] -= point.rounding
    if gap.relative_gap(terms, l1, yy) > max(tol, TOL):
        raise IllConditioned(
            "the columns are too nearly dependent for cross-products alone to certify this lasso: "
            "build the moments with stable=True"
        )
