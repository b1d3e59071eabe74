"""Coordinate descent proper: for sparse X, and for supports too large for a Gram matrix."""

import numpy as np

from fastreg.core.limits import MAX_CONDITION
from fastreg.core.triangular import scaled_cholesky
from fastreg.kernels.gap import (
    GAP,
    LARGEST,
    NOISE,
    TERMS,
    Penalty,
    include_columns,
    magnitude,
    measure_residual,
)
from fastreg.kernels.sweep import change_in_loss, extrapolate
from fastreg.solvers.lasso.columns import Columns, strongest
from fastreg.solvers.lasso.gram import ActiveSet
from fastreg.solvers.lasso.method import Answers, LassoTask, sum_rounding

_DEPTH = 5  # sweeps that one extrapolation combines
_MAX_CYCLES = 40  # of those, in an iteration
_MARGIN = 0.7  # columns whose gradient may reach this share of l1 are taken in
_REACH = 0.6  # a set is chosen for the penalties down to this share of the present l1
_FIRST_COLUMNS = 1000
_MAX_FACTORED = 4000
_MAX_CORRECTED = 64


class Descent:
    """The coefficients of some columns, all others being zero, with their residual and gap."""

    def __init__(self, columns: Columns, chosen: np.ndarray, start: np.ndarray) -> None:
        self.columns, self.chosen, self.coef = columns, chosen, start[chosen]
        self.block = columns.take(chosen)
        self.residual = columns.y - self.block.predict(self.coef)
        self.correction, self.terms = (np.zeros(len(chosen)), 0.0), np.zeros(TERMS)
        self.sweeps = 0
        self.active: ActiveSet | None = None  # once `finish` has formed the Gram matrix
        self.exhausted = False  # whether float64 allows no further progress on these columns

    def sweep(self, penalty: Penalty) -> None:
        self.block.sweep(self.coef, self.residual, penalty)
        self.sweeps += 1

    def cycle(self, penalty: Penalty) -> None:
        """A few sweeps, then their Anderson extrapolation if it is better, then one more."""
        iterates = np.empty((_DEPTH + 1, len(self.coef)))
        for iterate in iterates[:-1]:
            iterate[:] = self.coef
            self.sweep(penalty)
        iterates[-1] = self.coef
        guess = np.empty(len(self.coef))
        if not extrapolate(iterates, self.block.norms, np.empty((_DEPTH, _DEPTH + 1)), guess):
            return
        shift = self.block.predict(guess - self.coef)
        if change_in_loss(self.coef, guess, self.residual, shift, penalty) < 0:
            self.coef = guess
            self.residual -= shift
        self.sweep(penalty)

    def finish(self, task: LassoTask) -> None:
        """Find the exact answer on these columns, through their Gram matrix."""
        if self.active is None:
            problem = self.columns.problem
            used = problem.rows.select(self.chosen).moments().about(problem.fit_intercept)
            self.active = ActiveSet.of_moments(used, self.coef)
        answers = self.active.solve(task)
        self.coef, self.terms, self.exhausted = answers.coefs[0], answers.terms[0], True
        self.residual = self.columns.y - self.block.predict(self.coef)

    def correct_long_columns(self, task: LassoTask) -> None:
        """Have the dual point corrected on columns whose rounding alone would exceed `tol`."""
        noise = self.block.rounding * self.columns.yy**0.5
        long = strongest(noise * self.block.norms, 100 * task.tol * task.l1s[0], _MAX_CORRECTED)
        mask, condition = np.zeros(len(self.chosen)), 0.0
        if len(long):
            mask[long] = 1.0
            block = self.block
            columns = (block.predict(np.eye(1, len(mask), j)[0]) for j in long)
            gram = np.array([block.gradient(column)[long] for column in columns])
            condition = scaled_cholesky(gram, len(long))[2]
        self.correction = mask, 2 * condition if condition <= MAX_CONDITION else 0.0

    def score(self, penalty: Penalty) -> float:
        """Fill `terms` for these columns alone, and return their relative gap."""
        columns, block = self.columns, self.block
        point = self.coef, block.gradient(self.residual), block.norms
        square = float(np.einsum("i,i", self.residual, self.residual))
        drift = sum_rounding(len(columns.y) + len(self.coef) * (1 + self.sweeps))
        data = block.means, (columns.yy, columns.y_mean, columns.weight, block.rounding)
        self.exhausted = measure_residual(
            point, data, (square, drift), penalty, self.correction, self.terms
        )
        return self.terms[GAP]

    def answers(self, n_iter: np.ndarray, exhausted: bool, sweeps: int) -> Answers:
        """End an iteration that took so many sweeps, and one pass for its gap."""
        passes = sweeps * len(self.chosen) / self.columns.problem.d + 1
        coefs, terms = self.coef[None], self.terms[None]
        return Answers(self.chosen, coefs, terms, n_iter[:1] + 1, [exhausted], passes)


class PlainSweeps:
    """The textbook method: an iteration is one cyclic sweep over every column."""

    def __init__(self, columns: Columns, start: np.ndarray) -> None:
        self.descent = Descent(columns, np.arange(len(start)), start)

    def step(self, task: LassoTask, n_iter: np.ndarray) -> Answers:
        penalty = task.penalty(0)
        self.descent.sweep(penalty)
        self.descent.score(penalty)
        return self.descent.answers(n_iter, self.descent.exhausted and task.tol > 0, sweeps=1)


class Sweeps:
    """An iteration sweeps over the support and the likeliest entrants, then reads all of X."""

    def __init__(self, columns: Columns, start: np.ndarray) -> None:
        self.columns, self.descent = columns, Descent(columns, start.nonzero()[0], start)
        self.gradient, self.norms = columns.gradient_and_norms(self.descent.residual)
        self.noise = 0.0  # of that gradient, for a column of length 1
        self.missed = True  # whether a column outside the set may exceed l1
        self.lowest = np.inf  # the smallest l1 that the set was chosen for
        self.slow = False  # whether the last iteration's sweeps fell short

    def step(self, task: LassoTask, n_iter: np.ndarray) -> Answers:
        ahead = task.l1s[task.l1s >= _REACH * task.l1s[0]]
        task, columns, descent = task.part(slice(1)), self.columns, self.descent
        l1 = task.l1s[0]
        scores = self.noise * self.norms
        scores += self.gradient if task.positive else np.abs(self.gradient)
        if self.missed or (not n_iter[0] and l1 < self.lowest):
            self.descent = descent = self._renewed(scores, ahead[-1])
            self.lowest = ahead[-1]
        if descent.active is None and (self.missed or not n_iter[0]):
            descent.correct_long_columns(task)
        scores[descent.chosen] = 0.0
        before = descent.sweeps
        # While violators wait outside, accuracy on this set is wasted.
        self._improve(task, 1e-2 if scores.max() > l1 else 0.0, n_iter[0], len(ahead))
        terms, outside = descent.terms, np.ones(len(scores), dtype=bool)
        exhausted = bool(descent.exhausted and terms[GAP] > task.tol)
        outside[descent.chosen], inside = False, terms[LARGEST]
        # X is not centred, so what rounding left of the residual's mean reaches the gradient.
        size = magnitude(descent.coef, descent.block.norms, columns.yy)
        terms[NOISE] = self.noise = terms[NOISE] + sum_rounding(len(columns.y)) * size
        self.gradient = columns.gradient(descent.residual)
        penalties = task.l1s, task.positive
        include_columns(
            self.gradient[None], self.norms, outside, penalties, columns.yy, terms[None]
        )
        self.missed = terms[LARGEST] > max(inside, l1)
        return descent.answers(n_iter, exhausted, descent.sweeps - before)

    def _renewed(self, scores: np.ndarray, l1: float) -> Descent:
        """A set that holds the support. Its idle columns compete for a place with those outside."""
        start, old = np.zeros(len(scores)), self.descent
        start[old.chosen], support = old.coef, old.chosen[old.coef != 0]
        scores[support] = np.inf
        chosen = strongest(scores, _MARGIN * l1, _FIRST_COLUMNS + 3 * len(support))
        return Descent(self.columns, chosen, start)

    def _improve(self, task: LassoTask, share: float, n_iter: int, uses: int) -> None:
        """Cut the set's gap to `share` of itself, or to `tol`. It will serve `uses` penalties."""
        descent, penalty = self.descent, task.penalty(0)
        if descent.active:
            descent.finish(task)
            return
        m, gap = len(descent.chosen), descent.score(penalty)
        goal = max(share * gap, task.tol / 2)
        if gap <= goal or not m:
            return
        factor_cost = descent.block.gram_cost + m**3 / 60 if m <= _MAX_FACTORED else np.inf
        cycle_cost = (_DEPTH + 3) * descent.block.entries + 1e5  # both in entries swept
        wasted, self.slow = _MAX_CYCLES * n_iter * self.slow, True
        for cycle in range(_MAX_CYCLES):
            # Each later penalty would take a cycle or more, and as many as this one.
            spent = wasted + cycle + (uses - 1) * max(cycle, 1)
            if spent * cycle_cost > factor_cost or descent.exhausted:
                if m <= _MAX_FACTORED:
                    descent.finish(task)
                return
            descent.cycle(penalty)
            if descent.score(penalty) <= goal:
                self.slow = False
                return
