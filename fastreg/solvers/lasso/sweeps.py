"""Coordinate descent proper: for sparse X, and for supports too large for a Gram matrix."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fastreg.kernels.gap import LARGEST, measure
from fastreg.solvers.lasso.columns import Columns, DenseBlock, Penalty, SparseBlock, strongest
from fastreg.solvers.lasso.gram import ActiveSet

if TYPE_CHECKING:
    from fastreg.solvers.lasso.path import Path

_DEPTH = 5  # sweeps that one extrapolation combines
_MAX_CYCLES = 40  # of those, in an iteration
_MARGIN = 0.9
_FIRST_COLUMNS = 1000
_MAX_FACTORED = 4000


class Descent:
    """The coefficients of some columns, all others being zero, and their residual."""

    def __init__(self, columns: Columns, chosen: np.ndarray, start: np.ndarray) -> None:
        self.columns, self.chosen, self.coef = columns, chosen, start[chosen]
        self.block: DenseBlock | SparseBlock = columns.take(chosen)
        self.residual = columns.y - self.block.predict(self.coef)
        self.sweeps = 0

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
        moves = np.diff(iterates, axis=0) * self.block.norms
        products = np.einsum("ik,jk", moves, moves)
        if not products.trace() > 0:
            return
        shares = np.linalg.solve(
            products / products.trace() + 1e-14 * np.eye(_DEPTH), np.ones(_DEPTH)
        )
        guess = np.einsum("i,ik", shares / shares.sum(), iterates[1:])
        guess[guess * self.coef <= 0] = 0.0
        if self._change_in_loss(guess, shift := self.block.predict(guess - self.coef), penalty) < 0:
            self.coef, self.residual = guess, self.residual - shift
        self.sweep(penalty)

    def finish(self, penalty: Penalty, terms: np.ndarray) -> None:
        """The exact answer on these columns, through their Gram matrix."""
        problem, m = self.columns.problem, len(self.chosen)
        part = replace(problem.rows, X=self.columns.X[:, self.chosen], known_moments=None)
        cross = part.moments().about(problem.fit_intercept).cross
        active = ActiveSet(cross, self.columns.yy, self.coef)
        active.describe(cross[m, :m])
        l1, l2, positive = penalty
        self.coef = active.solve_all((np.array([l1]), np.array([l2]), positive), terms)[0]
        self.residual = self.columns.y - self.block.predict(self.coef)

    def score(self, path: "Path", penalty: Penalty, outside: float = 0.0) -> float:
        """The gap, if no other column pulls harder than `outside`."""
        t, columns, block = path.done, self.columns, self.block
        squares = columns.yy, float(np.einsum("i,i", self.residual, self.residual))
        pull = block.pull(self.residual)
        measure(self.coef, pull, block.norms, len(pull), squares, penalty, path.terms[t])
        path.terms[t, LARGEST] = max(path.terms[t, LARGEST], outside)
        path.score(slice(t, t + 1), columns.yy, columns.weight)
        return path.gaps[t]

    def record(self, path: "Path", penalty: Penalty, outside: float = 0.0) -> None:
        """End an iteration."""
        t = path.done
        self.score(path, penalty, outside)
        path.coefs[t] = 0.0
        path.coefs[t, self.chosen] = self.coef
        path.intercepts[t] = self.columns.y_mean - (self.coef * self.block.means).sum()
        path.latest = path.coefs[t]
        path.n_iter[t] += 1
        path.n_passes += self.sweeps * len(self.chosen) / len(path.latest) + 1
        self.sweeps = 0

    def _change_in_loss(self, guess: np.ndarray, shift: np.ndarray, penalty: Penalty) -> float:
        """Summed from differences, so that its sign is right long after the losses look equal."""
        l1, l2, _ = penalty
        ridge = (guess - self.coef) * (guess + self.coef) / 2
        penalties = l1 * (np.abs(guess) - np.abs(self.coef)) + l2 * ridge
        return (shift * (shift / 2 - self.residual)).sum() + penalties.sum()


def plain_sweeps(columns: Columns, path: "Path") -> Iterator[None]:
    """The textbook method: an iteration is one cyclic sweep over every column."""
    descent = Descent(columns, np.arange(len(path.latest)), path.latest)
    path.n_passes += 1
    while not path.finished:
        penalty = path.penalty(columns.weight)
        descent.sweep(penalty)
        descent.record(path, penalty)
        path.done += bool(path.settled(path.done))
        yield


def on_columns(columns: Columns, path: "Path") -> Iterator[None]:
    """An iteration sweeps over the support and the likeliest entrants, then reads all of X."""
    descent = Descent(columns, path.latest.nonzero()[0], path.latest)
    pulls, slow = _outside(descent, path.positive), False
    path.n_passes += 1
    while not path.finished:
        penalty, support = path.penalty(columns.weight), path.latest.nonzero()[0]
        if pulls.max() > penalty[0] or not path.n_iter[path.done]:
            # The support's former neighbours compete for a place with the columns outside.
            pulls[descent.chosen] = np.abs(descent.block.pull(descent.residual))
            pulls[support] = np.inf
            most = _FIRST_COLUMNS + 3 * len(support)
            descent = Descent(columns, strongest(pulls, _MARGIN * penalty[0], most), path.latest)
            pulls[descent.chosen] = 0.0
        # While violators wait outside, accuracy on this set is wasted.
        slow = _improve(descent, path, penalty, 1e-2 if pulls.max() > penalty[0] else 0.0, slow)
        pulls = _outside(descent, path.positive)
        descent.record(path, penalty, pulls.max())
        path.done += bool(path.settled(path.done))
        yield


def _improve(descent: Descent, path: "Path", penalty: Penalty, share: float, slow: bool) -> bool:
    """Cut the set's gap to `share` of itself, or to `tol`. Returns whether sweeps were slow."""
    m = len(descent.chosen)
    gap = descent.score(path, penalty)
    goal = max(share * gap, path.tol / 2)
    if gap <= goal or not m:
        return slow
    factor_cost = descent.block.gram_cost + m**3 / 60 if m <= _MAX_FACTORED else np.inf
    cycle_cost = (_DEPTH + 3) * descent.block.entries + 1e5  # both in entries swept
    for cycle in range(_MAX_CYCLES):
        spent = (cycle + _MAX_CYCLES * path.n_iter[path.done] * slow) * cycle_cost
        if spent > factor_cost:
            descent.finish(penalty, path.terms[path.done :][:1])
            return True
        descent.cycle(penalty)
        if descent.score(path, penalty) <= goal:
            return False
    return True


def _outside(descent: Descent, positive: bool) -> np.ndarray:
    pulls = descent.columns.pulls(descent.residual)
    pulls[descent.chosen] = 0.0
    return pulls if positive else np.abs(pulls, out=pulls)
