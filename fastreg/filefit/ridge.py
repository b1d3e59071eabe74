"""Ridge fits for a whole grid of penalties, and leverages, from one decomposition."""

import numpy as np
from scipy import linalg

from fastreg.core.layout import dense
from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.core.triangular import blas_for
from fastreg.filefit.samples import Sample, means, rows_fit, target_mean
from fastreg.solvers.conjugate import ConjugateGradient
from fastreg.solvers.dispatch import solve
from fastreg.solvers.wide import centred_rows

_MAX_DECOMPOSED = 1000  # rows or columns of a sparse X: past this, iterating is quicker


def ridge_path(sample: Sample, l2s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row of coefficients and an intercept for each penalty: good enough to choose one by."""
    if isinstance(sample, Problem) and sample.is_sparse and min(sample.X.shape) > _MAX_DECOMPOSED:
        coefs = _by_iteration(sample, l2s)
    elif isinstance(sample, Problem) and sample.d >= sample.n:
        # w = X'(X X' + ridge I)^-1 y. Centring X X' afterwards leaves a sparse X sparse.
        X = sample.X if sample.is_sparse else sample.X - means(sample)
        products = dense(X @ X.T)
        products = products - products.mean(axis=0)
        products -= products.mean(axis=1)[:, None]
        dual = _shifted_solves(products, sample.y - sample.y.mean(), l2s * sample.n)
        coefs = (dual - dual.mean(axis=1)[:, None]) @ X
    else:
        cross = (sample if isinstance(sample, Moments) else sample.moments()).cross
        coefs = _shifted_solves(cross[:-1, :-1], cross[:-1, -1], l2s * sample.n)
    return coefs, target_mean(sample) - coefs @ means(sample)


def _shifted_solves(gram: np.ndarray, right: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """(gram + shift I)^-1 right, a row for each shift."""
    with blas_for(len(gram)):
        values, vectors = linalg.eigh(gram, driver="evd", check_finite=False)
    return (right @ vectors / (np.maximum(values, 0) + shifts[:, None])) @ vectors.T


def _by_iteration(problem: Problem, l2s: np.ndarray) -> np.ndarray:
    coefs, solver = [np.zeros(problem.d)], ConjugateGradient(tol=1e-6, max_iter=20)
    for l2 in l2s:  # each starts from the last, so the iterations add up along the path
        coefs.append(solve(problem.replace(l2=l2), solver, start=coefs[-1]).coef)
    return np.array(coefs[1:])


def whitening(standardised: Sample, ridge: float) -> np.ndarray:
    """W, with W W' the inverse of X'X + ridge I on the span of the centred rows."""
    if isinstance(standardised, Moments):
        root = standardised.stable_root()
    else:
        if not rows_fit(standardised.n, standardised.d):
            raise ValueError("--cv loo needs a dense copy that memory cannot hold. Give a number.")
        root = centred_rows(standardised)[0]
    _, singular, right = linalg.svd(root[:, :-1], full_matrices=False)
    kept = singular > 1e-12 * singular[0]
    return right[kept].T / np.sqrt(singular[kept] ** 2 + ridge)
