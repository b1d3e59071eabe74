"""Optima found by other algorithms than fastreg's, each with a bound on its own excess loss."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from .objective import Centred

_ROUNDING = np.finfo(float).eps
_SAFE_GRAM_CONDITION = 1e8
_REFINEMENTS = 3


@dataclass(frozen=True)
class Optimum:
    """A minimiser, and how far above the true minimum its loss may lie.

    `root`, where one came for free, has root'root = X'X / N and at most min(N, D) rows.
    """

    coef: np.ndarray
    excess: float
    root: np.ndarray | None = None


def smooth_optimum(data: Centred, l2: float) -> Optimum:
    """Solve OLS or ridge by Newton steps on true residuals. The last one gives the excess loss."""
    X = data.dense()
    # Unit columns keep the rank decision free of units. A ridge penalty needs no such decision.
    scale = np.ones(data.d) if l2 else np.sqrt(np.einsum("ij,ij->j", X, X) / data.n)
    scale[scale == 0] = 1.0
    values, vectors = _spectrum(X, scale)
    kept = values + l2 > (0.0 if l2 else values.max() * (max(X.shape) * _ROUNDING) ** 2)
    basis, curvature = vectors[kept] / scale, values[kept] + l2
    coef = np.zeros(data.d)
    for _ in range(1 + _REFINEMENTS):
        gradient = basis @ (l2 * coef - data.residual_correlation(coef))
        coef = coef - (gradient / curvature) @ basis
    root = np.sqrt(values)[:, None] * vectors * scale
    return Optimum(coef, float(gradient @ (gradient / curvature)) / 2, root)


def lasso_optimum(data: Centred, l1: float, l2: float) -> Optimum:
    """Solve the lasso or elastic net exactly on a growing set of columns, and find its gap."""
    coef, columns = np.zeros(data.d), np.empty(0, int)
    target = data.correlate(data.y)
    while True:
        correlation = np.abs(data.residual_correlation(coef))
        correlation[columns] = 0
        missing = np.count_nonzero(correlation > l1)
        if not missing:
            coef = min(coef, _refined(data, coef, l1, l2), key=lambda w: float(data.gap(w, l1, l2)))
            return Optimum(coef, float(data.gap(coef, l1, l2)) * data.null_loss)
        entering = np.argsort(-correlation)[: min(missing, max(100, len(columns)))]
        columns = np.concatenate([columns, entering])
        hessian = data.gram(columns) + l2 * np.eye(len(columns))
        coef[columns] = _small_lasso(hessian, target[columns], l1, np.sqrt(2 * data.null_loss))


def _refined(data: Centred, coef: np.ndarray, l1: float, l2: float) -> np.ndarray:
    """Take one Newton step on the support, from the true residual."""
    support, refined = np.flatnonzero(coef), coef.copy()
    gradient = l2 * coef + l1 * np.sign(coef) - data.residual_correlation(coef)
    hessian = data.gram(support) + l2 * np.eye(len(support))
    refined[support] -= np.linalg.lstsq(hessian, gradient[support])[0]
    return refined


def _spectrum(X: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues and eigenvectors (rows) of the scaled X'X / N; by SVD if squaring X is unsafe."""
    n, d = X.shape
    if n > d:
        values, vectors = np.linalg.eigh(X.T @ X / n / np.outer(scale, scale))
        if values[0] * _SAFE_GRAM_CONDITION > values[-1]:
            return values, vectors.T
        X = np.asarray(np.linalg.qr(X, mode="r"))
    _, singular, vectors = np.linalg.svd(X / scale, full_matrices=False)
    return singular**2 / n, vectors


def _small_lasso(hessian: np.ndarray, target: np.ndarray, l1: float, y_scale: float) -> np.ndarray:
    """Minimise w'Hw / 2 - target.w + l1 |w|_1 by a finite active-set method.

    The dual asks for the shortest fit z = Rw with |target - R'z| <= l1, where R'R = H. Such a
    least-distance problem is one non-negative least-squares problem (Lawson and Hanson's LDP),
    whose solution is proportional to the positive and negative parts of w.
    """
    scale = np.sqrt(np.diag(hessian))
    hessian = hessian / np.outer(scale, scale)
    target, penalty = target / scale / y_scale, l1 / scale / y_scale
    values, vectors = np.linalg.eigh(hessian)
    root = (vectors * np.sqrt(np.maximum(values, 0))).T
    bounds = np.concatenate([target - penalty, -target - penalty])
    system = np.vstack([np.hstack([root, -root]), bounds])
    parts = nnls(system, np.append(np.zeros(len(root)), 1.0), maxiter=50 * len(bounds))[0]
    coef = np.subtract(*np.split(parts, 2)) / (1 - bounds @ parts)
    return coef * y_scale / scale
