"""Optima found by other algorithms than fastreg's, each with a bound on its own excess loss."""

from dataclasses import dataclass

import numpy as np

from .objective import Centred

_ROUNDING = np.finfo(float).eps
_SAFE_GRAM_CONDITION = 1e8
_REFINEMENTS = 3
_LARGEST_DENSIFIED = 10**7  # entries of a sparse X
_LARGEST_WORKING_SET = 1_000  # columns: the exact lasso method takes their number cubed
_SMALL_GAP, _MOST_STEPS, _STEPS_A_CHECK = 1e-11, 50_000, 100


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
    if not isinstance(data.X, np.ndarray) and data.n * data.d > _LARGEST_DENSIFIED:
        return _sparse_optimum(data, l2)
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


def _sparse_optimum(data: Centred, l2: float) -> Optimum:
    """Take the Newton steps by LSMR on unit columns, which needs only products with X.

    The penalty enters as D further rows, so that each step is a plain least-squares problem.
    """
    from scipy.sparse.linalg import LinearOperator, lsmr  # a worker only scores, and spares this

    n, d, ridge = data.n, data.d, np.sqrt(data.n * l2)
    scale = np.sqrt(n * (data.variances() + l2))
    scale[scale == 0] = 1.0

    def stacked(coef: np.ndarray) -> np.ndarray:
        return np.concatenate([data.predict(coef), ridge * coef])

    system = LinearOperator(
        (n + d, d),
        matvec=lambda step: stacked(step / scale),
        rmatvec=lambda rows: (n * data.correlate(rows[:n]) + ridge * rows[n:]) / scale,
        dtype=float,
    )
    coef, target = np.zeros(d), np.pad(data.y, (0, d))
    for tol in 1e-13, 1e-15:
        step = lsmr(system, target - stacked(coef), 0, tol, tol, 0, _MOST_STEPS)[0] / scale
        coef += step
    return Optimum(coef, float(np.sum(stacked(step) ** 2)) / (2 * n))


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
        if len(columns) > _LARGEST_WORKING_SET:
            return _accelerated(data, coef, l1, l2)
        hessian = data.gram(columns) + l2 * np.eye(len(columns))
        coef[columns] = _small_lasso(hessian, target[columns], l1, np.sqrt(2 * data.null_loss))


def _accelerated(data: Centred, coef: np.ndarray, l1: float, l2: float) -> Optimum:
    """Go on from `coef` by proximal gradient steps with restarted momentum, to a tiny gap."""
    variances = data.variances() + l2
    rates = np.divide(1, variances, out=np.zeros(data.d), where=variances > 0)
    ahead, run = coef, 0
    for count in range(1, _MOST_STEPS):
        moved = ahead + rates * (data.residual_correlation(ahead) - l2 * ahead)
        moved = np.sign(moved) * np.maximum(np.abs(moved) - rates * l1, 0)
        step = moved - ahead
        allowed = np.divide(step**2, rates, out=np.zeros(data.d), where=rates > 0).sum()
        if np.mean(data.predict(step) ** 2) + l2 * step @ step > allowed:  # the step is too long
            rates *= 0.7
            continue
        run = 0 if (step * variances) @ (moved - coef) < 0 else run + 1
        coef, ahead = moved, moved + run / (run + 3) * (moved - coef)
        if count % _STEPS_A_CHECK == 0 and data.gap(coef, l1, l2) < _SMALL_GAP:
            break
    return Optimum(coef, float(data.gap(coef, l1, l2)) * data.null_loss)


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
    from scipy.optimize import nnls  # a worker only scores, and spares this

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
