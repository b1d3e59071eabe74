"""The five regression metrics, as scikit-learn defines them."""

import numpy as np
from numpy.typing import ArrayLike

METRICS = {"r2": "R²", "mae": "MAE", "medae": "MedAE", "mse": "MSE", "rmse": "RMSE"}


def metrics(y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> list[float]:
    """`METRICS` for (n,) or (n, k) arrays, averaged over the targets."""
    if y.ndim == 2:
        each = [metrics(*pair, weights) for pair in zip(y.T, predicted.T, strict=True)]
        return each[0] if len(each) == 1 else np.mean(each, axis=0).tolist()
    total = len(y) if weights is None else weights.sum()

    def mean(values: np.ndarray) -> float:
        return float((values if weights is None else values * weights).sum() / total)

    errors, spread = np.abs(y - predicted), np.subtract(y, y[0], dtype=np.float64)
    spread -= mean(spread)
    mse, variance = mean(errors * errors), mean(spread * spread)
    r2 = float(r_squared(mse, variance)) if len(y) > 1 else np.nan
    return [r2, mean(errors), median(errors, weights), mse, mse**0.5]


def r_squared(mse: ArrayLike, variance: ArrayLike) -> np.ndarray:
    """For a constant y, 1 if it is predicted exactly and otherwise 0."""
    if isinstance(mse, float) and isinstance(variance, float) and variance > 0:
        return np.asarray(1 - mse / variance)  # the arrays' way would slow a small fold by a tenth
    varies = np.greater(variance, 0)
    return np.where(varies, 1 - np.divide(mse, np.where(varies, variance, 1)), np.equal(mse, 0))


def median(values: np.ndarray, weights: np.ndarray | None) -> float:
    """Whole-number weights give the median of repeated values. Reorders `values`."""
    if weights is None:
        half = len(values) // 2
        values.partition(half)
        return float(values[half] if len(values) % 2 else (values[half] + values[:half].max()) / 2)
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    low, high = (np.searchsorted(reached[:-1], reached[-1] / 2, side) for side in ("left", "right"))
    return float(values[order[low]] + values[order[high]]) / 2
