"""Seeded regression problems with a chosen shape, spectrum, correlation or sparsity."""

from typing import TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.sparray
XY = tuple[np.ndarray, np.ndarray]


def gaussian(
    n: int, d: int, *, correlation: float = 0.0, support: int | None = None, seed: int = 0
) -> XY:
    """Draw unit normal columns, and a linear target with noise of a third of the signal's spread.

    Parameters
    ----------
    n, d
        The numbers of rows and of columns.
    correlation
        Columns i and j correlate by `correlation ** abs(i - j)`.
    support
        The number of nonzero true coefficients; all by default.

    Returns
    -------
    X of shape (n, d), and y of shape (n,).

    Examples
    --------
    >>> X, y = gaussian(100, 5, correlation=0.9, seed=1)
    """
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    if correlation:
        for j in range(1, d):
            X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    return X, _target(X, support, rng)


def conditioned(n: int, d: int, kappa: float, *, seed: int = 0) -> XY:
    """Draw centred columns whose Hessian X'X / n has eigenvalues log-spaced from 1 to 1 / kappa.

    Every eigenvector carries the same share of the initial excess loss, so an iterative solver
    must resolve the whole spectrum, and its count does not hang on a lucky draw.

    Parameters
    ----------
    n, d
        The numbers of rows and of columns, with n > d.
    kappa
        The condition number of the Hessian, which is the square of that of X.

    Returns
    -------
    X of shape (n, d), and y of shape (n,).

    Examples
    --------
    >>> X, y = conditioned(100, 5, kappa=1e4)
    """
    if n <= d or kappa < 1:
        raise ValueError(f"a chosen spectrum needs N > D and κ >= 1, got {n} x {d} and κ = {kappa}")
    rng = np.random.default_rng(seed)
    draw = rng.standard_normal((n, d))
    left = np.linalg.qr(draw - draw.mean(axis=0))[0] * np.sqrt(n)
    right = np.linalg.qr(rng.standard_normal((d, d)))[0]
    X = (left * np.geomspace(1, kappa**-0.5, d)) @ right
    signal = left @ rng.choice([-1.0, 1.0], d) / np.sqrt(d)
    return X, signal + 0.1 * rng.standard_normal(n)


def sparse_gaussian(
    n: int, d: int, *, density: float, support: int | None = None, seed: int = 0
) -> tuple[sparse.csc_array, np.ndarray]:
    """Draw a CSC matrix with unit normal entries at uniformly drawn places, and a target.

    `density` is the share of entries that are nonzero. The rest is as in `gaussian`.

    >>> X, y = sparse_gaussian(100, 50, density=0.1)
    """
    rng = np.random.default_rng(seed)
    X = sparse.random_array(
        (n, d), density=density, format="csc", rng=rng, data_sampler=rng.standard_normal
    )
    return X, _target(X, support, rng)


def genotypes(n: int, d: int, support: int | None, seed: int) -> XY:
    """Draw counts of 0, 1 or 2 copies of alleles, whose frequencies lie between 5% and 50%."""
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, rng.uniform(0.05, 0.5, d), (n, d)).astype(float)
    return X, _target(X, support, rng)


def documents(
    n: int, d: int, length: int, support: int | None, seed: int
) -> tuple[sparse.csc_array, np.ndarray]:
    """Draw the tf-idf matrix of n texts of `length` words, from d words that follow Zipf's law."""
    from sklearn.feature_extraction.text import TfidfTransformer

    rng = np.random.default_rng(seed)
    frequencies = 1 / np.arange(1, d + 1)
    words = rng.choice(d, n * length, p=frequencies / frequencies.sum()).astype(np.int32)
    texts = np.arange(n, dtype=np.int32).repeat(length)
    counts = sparse.csr_array((np.ones(n * length), (texts, words)), shape=(n, d))
    X = sparse.csc_array(TfidfTransformer().fit_transform(counts))
    return X, _target(X, support, rng)


def standardised(X: np.ndarray) -> np.ndarray:
    """Scale each column to mean 0 and variance 1; a constant column becomes zeros."""
    return (X - X.mean(axis=0)) / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)


def _target(X: Matrix, support: int | None, rng: np.random.Generator) -> np.ndarray:
    n, d = X.shape
    coef = np.zeros(d)
    chosen = rng.permutation(d)[:support]
    coef[chosen] = rng.standard_normal(len(chosen))
    signal = X @ coef
    return signal + signal.std() / 3 * rng.standard_normal(n)
