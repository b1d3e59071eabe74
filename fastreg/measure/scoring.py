"""Scores answers by ε = (f(w) - f*) / (f(0) - f*), whatever the solver says of itself."""

import numpy as np
from numpy.typing import ArrayLike

from ..data.synthetic import Matrix
from .objective import Centred
from .optimum import lasso_optimum, smooth_optimum

_BLOCK = 256


class Scorer:
    """The certified optimum of one problem, and the distance of any answer from it.

    With δ = w - w* and s the subgradient of |.|_1 that makes w* optimal,

        f(w) - f* = |Xδ|^2 / 2N + l2 |δ|^2 / 2 + l1 sum_j (|w_j| - s_j w_j).

    No term is negative, so ε keeps its digits far below the rounding of f itself.
    """

    def __init__(
        self,
        X: Matrix,
        y: np.ndarray,
        l1: float = 0.0,
        l2: float = 0.0,
        fit_intercept: bool = True,
    ) -> None:
        self.data, self.l1, self.l2 = Centred(X, y, fit_intercept), l1, l2
        optimum = lasso_optimum(self.data, l1, l2) if l1 else smooth_optimum(self.data, l2)
        self.coef, self._root = optimum.coef, optimum.root
        if l1:
            subgradient = (self.data.residual_correlation(self.coef) / l1).clip(-1, 1)
            self._signs = np.where(self.coef == 0, subgradient, np.sign(self.coef))
        # Where zero is the optimum the ratio is 0 / 0, and f(0) sets the scale instead.
        self.initial_excess = float(self._excess(np.zeros(self.data.d)))
        self._scale = self.initial_excess or self.data.null_loss or 1.0
        self.certificate = optimum.excess / self._scale
        """A bound on the ε of the optimum itself."""

    def epsilon(self, coef: np.ndarray, intercept: float | None = None) -> float:
        """Compute an answer's ε, by default with the best intercept. A NaN answer gets infinity."""
        coef = np.asarray(coef, float)
        error = self.epsilons(coef)
        if intercept is not None and np.isfinite(error):
            miss = intercept - self.data.intercept(coef)
            error = error + miss**2 / (2 * self._scale)
        return float(error) if np.isfinite(error) else np.inf

    def epsilons(self, coefs: np.ndarray) -> np.ndarray:
        """Compute the ε of each row, with the best intercept."""
        with np.errstate(over="ignore", invalid="ignore"):
            errors = self._excess(coefs) / self._scale
        return np.where(np.isfinite(errors), errors, np.inf)

    def predict(self, X: Matrix) -> np.ndarray:
        """The optimum's predictions for the rows of X."""
        return X @ self.coef + self.data.intercept(self.coef)

    def _excess(self, coef: np.ndarray) -> np.ndarray:
        delta = coef - self.coef
        if self._root is None:
            fit = (self.data.predict(delta) ** 2).mean(-1)
        else:
            fit = ((delta @ self._root.T) ** 2).sum(-1)
        excess = (fit + self.l2 * (delta**2).sum(-1)) / 2
        return excess + self.l1 * (np.abs(coef) - self._signs * coef).sum(-1) if self.l1 else excess


class RidgeScorer:
    """Scores ridge fits of every column of y, at any alphas, by one SVD of the centred X."""

    def __init__(self, X: Matrix, y: np.ndarray) -> None:
        self._data = data = Centred(X, y.reshape(len(y), -1))
        left, singular, right = np.linalg.svd(data.dense(), full_matrices=False)
        kept = singular > singular[0] * max(X.shape) * np.finfo(float).eps
        self._left, self._singular, self._right = left[:, kept], singular[kept], right[kept]
        self._rotated = data.y.T @ self._left  # a row a target

    def epsilon(self, coef: np.ndarray, intercept: ArrayLike | None, alphas: ArrayLike) -> float:
        """Compute the largest ε of any target. `alphas` holds one for all, or one for each."""
        data, singular, alpha = self._data, self._singular, np.reshape(alphas, (-1, 1))
        best = (self._rotated * singular / (singular**2 + alpha)) @ self._right
        coef = coef.reshape(best.shape)

        def excess(delta: np.ndarray) -> np.ndarray:
            return ((delta @ self._right.T * singular) ** 2).sum(1) + (alpha * delta**2).sum(1)

        miss = 0 if intercept is None else data.y_mean - coef @ data.x_mean - np.ravel(intercept)
        return float(np.max((excess(coef - best) + data.n * miss**2) / excess(best)))

    def held_out(self, alpha: float) -> np.ndarray:
        """Compute each target's mean squared leave-one-out error."""
        left, n = self._left, self._data.n
        unfitted = alpha / (self._singular**2 + alpha)
        residuals, slack = (self._rotated * unfitted) @ left.T, left**2 @ unfitted
        if len(unfitted) < n - 1:  # otherwise X spans all, and these terms are rounding alone
            residuals += self._data.y.T - self._rotated @ left.T
            slack += 1 - 1 / n - (left**2).sum(1)
        return ((residuals / slack) ** 2).mean(1)


class Trace:
    """A `callback` for `solve` that records ε of every iterate.

    Iterates are scored in blocks, by one matrix product each. The run is stopped at the end of the
    first block that lies wholly at or below `stop_below`.
    """

    def __init__(self, scorer: Scorer, stop_below: float = -np.inf) -> None:
        self._scorer, self._stop_below = scorer, stop_below
        self._waiting: list[np.ndarray] = []
        self._scored = [scorer.epsilons(np.zeros((1, scorer.data.d)))]

    def __call__(self, coef: np.ndarray) -> bool:
        self._waiting.append(coef.copy())
        # Blocks start small, so that a short run is not made to go on for long.
        if len(self._waiting) < min(8 * len(self._scored), _BLOCK):
            return False
        self._score_waiting()
        return bool(self._scored[-1].max() <= self._stop_below)

    @property
    def epsilons(self) -> np.ndarray:
        """ε after 0, 1, 2, ... iterations from zero."""
        self._score_waiting()
        return np.concatenate(self._scored)

    def first(self, epsilon: float) -> int | None:
        """The first iteration at or below `epsilon`; None if the run never got there."""
        below = np.flatnonzero(self.epsilons <= epsilon)
        return int(below[0]) if len(below) else None

    def settled(self, epsilon: float) -> int | None:
        """The iteration from which the run stayed at or below `epsilon`; None if it ended above."""
        above = self.epsilons > epsilon
        return None if above[-1] else int(np.flatnonzero(above).max(initial=-1)) + 1

    def _score_waiting(self) -> None:
        if self._waiting:
            self._scored.append(self._scorer.epsilons(np.array(self._waiting)))
            self._waiting = []
