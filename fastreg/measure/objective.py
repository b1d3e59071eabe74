"""The objective as the harness sees it, in NumPy and SciPy alone: it shares no code with a solver.

f(w, b) = |y - Xw - b|^2 / 2N + l1 |w|_1 + l2 |w|^2 / 2
"""

import numpy as np
from scipy import sparse

from ..data.synthetic import Matrix


class Centred:
    """X and y less their means. Sparse X stays sparse, and is centred inside each product."""

    def __init__(self, X: Matrix, y: np.ndarray, fit_intercept: bool = True) -> None:
        self.n, self.d = X.shape
        self.y_mean: np.ndarray | float
        self.y_mean, self.y = _centre(y) if fit_intercept else (0.0, np.asarray(y, float))
        self.X: Matrix
        if sparse.issparse(X):
            # The scorers of a path share X, and must still share it when they are pickled.
            ready = isinstance(X, sparse.csc_array) and X.dtype == float
            self.X = X if ready else sparse.csc_array(X, dtype=float)
            self.x_mean = self._implicit_mean = self.X.mean(axis=0) * fit_intercept
        else:
            self._implicit_mean = np.zeros(self.d)
            self.x_mean, self.X = (
                _centre(X) if fit_intercept else (self._implicit_mean, np.asarray(X, float))
            )

    @property
    def null_loss(self) -> float:
        """f(0), the loss of the intercept-only model."""
        return float(self.y @ self.y / (2 * self.n))

    @property
    def l1_max(self) -> float:
        """The smallest l1 at which every coefficient is zero."""
        return float(np.abs(self.correlate(self.y)).max())

    def predict(self, coef: np.ndarray) -> np.ndarray:
        """Compute Xw, for one answer or for each row of a matrix of answers."""
        return coef @ self.X.T - (coef @ self._implicit_mean)[..., None]

    def intercept(self, coef: np.ndarray) -> float:
        """The best intercept for these coefficients."""
        return float(self.y_mean - self.x_mean @ coef)

    def correlate(self, residual: np.ndarray) -> np.ndarray:
        """Compute X'r / N, for one residual or for each row of a matrix of residuals."""
        return (residual @ self.X - residual.sum(-1, keepdims=True) * self._implicit_mean) / self.n

    def residual_correlation(self, coef: np.ndarray) -> np.ndarray:
        """Compute X'(y - Xw) / N, which is minus the gradient of the unpenalised loss."""
        return self.correlate(self.y - self.predict(coef))

    def variances(self) -> np.ndarray:
        """Compute the diagonal of X'X / N."""
        return np.maximum((self.X * self.X).mean(axis=0) - self._implicit_mean**2, 0)

    def gram(self, columns: np.ndarray) -> np.ndarray:
        """Compute X'X / N on the chosen columns."""
        part, mean = self.X[:, columns], self._implicit_mean[columns]
        return np.asarray(part.T @ part / self.n - np.outer(mean, mean))

    def dense(self) -> np.ndarray:
        """The centred X as an array."""
        return self.X if isinstance(self.X, np.ndarray) else self.X.toarray() - self._implicit_mean

    def gap(self, coef: np.ndarray, l1: float | np.ndarray, l2: float = 0.0) -> np.ndarray:
        """Compute (primal - dual) / f(0), at the answer's own residual rescaled to be feasible.

        `coef` may hold a path, one answer a row, with an `l1` for each. The gap is written as a sum
        of non-negative terms, so primal and dual are never subtracted.
        """
        residual = self.y - self.predict(coef)
        correlation = self.correlate(residual) - l2 * coef
        shrink = l1 / np.maximum(np.abs(correlation).max(-1), l1)
        smooth = ((residual**2).mean(-1) + l2 * (coef**2).sum(-1)) / 2
        slack = l1 * np.abs(coef).sum(-1) - shrink * (correlation * coef).sum(-1)
        return ((1 - shrink) ** 2 * smooth + np.maximum(slack, 0)) / (self.null_loss or 1.0)


def _centre(values: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """The column means and the centred copy. Taking off a row first leaves constants exactly 0."""
    first = np.asarray(values[0], float)
    shifted = values - first
    mean = shifted.mean(axis=0)
    shifted -= mean
    return first + mean, shifted
