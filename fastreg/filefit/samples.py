"""A set of encoded rows, as `Moments` or, where that is smaller, as the rows in a `Problem`."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from scipy import sparse

from fastreg.core.limits import machine_memory
from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.models.folds import all_but_one

Sample = Moments | Problem
_COPIES = 8


def rows_fit(n: int, d: int) -> bool:
    """Whether memory holds these rows, with the copies that folds and scaling make."""
    return 8 * n * d * _COPIES <= machine_memory()


def merge(samples: Sequence[Any]) -> Sample:
    """The rows of all. They are all of one kind."""
    if isinstance(samples[0], Moments):
        return reduce(add, samples)
    blocks = [sample.X for sample in samples]
    X = sparse.vstack(blocks, format="csr") if samples[0].is_sparse else np.vstack(blocks)
    return Problem(X, np.concatenate([sample.y for sample in samples]))


def all_but_each(samples: Sequence[Any]) -> Iterator[Sample]:
    """Each training set in turn."""
    if isinstance(samples[0], Moments):
        return all_but_one(samples)
    return (merge([*samples[:k], *samples[k + 1 :]]) for k in range(len(samples)))


def means(sample: Sample) -> np.ndarray:
    """Of the features."""
    if isinstance(sample, Moments):
        return sample.mean[:-1]
    return np.asarray(sample.X.mean(axis=0)).ravel()


def deviations(sample: Sample) -> np.ndarray:
    """The features' standard deviations: exactly 0 for one that varies by rounding alone."""
    mean = means(sample)
    if isinstance(sample, Moments):
        squares = sample.cross.diagonal()[:-1]
    elif sample.is_sparse:
        X = sparse.csr_array(sample.X)
        zeros = sample.n - np.bincount(X.indices, minlength=sample.d)
        squares = np.bincount(X.indices, (X.data - mean[X.indices]) ** 2, sample.d)
        squares = squares + zeros * mean**2
    else:
        squares = sample.n * (sample.X - sample.X[0]).var(axis=0)
    spread = np.sqrt(squares / sample.n)
    return np.where(spread > 1e-14 * np.abs(mean), spread, 0.0)


def target_mean(sample: Sample) -> float:
    return float(sample.mean[-1] if isinstance(sample, Moments) else sample.y.mean())


def target_variance(sample: Sample) -> float:
    return float(
        sample.cross[-1, -1] / sample.n
        if isinstance(sample, Moments)
        else (sample.y - sample.y[0]).var()
    )


def subset(sample: Sample, columns: np.ndarray, factors: np.ndarray) -> Sample:
    """These features, each times its factor."""
    if isinstance(sample, Moments):
        return sample.select(columns).scaled(factors)
    X = sample.X if len(columns) == sample.d else sample.X[:, columns]
    return Problem(X @ sparse.diags_array(factors) if sample.is_sparse else X * factors, sample.y)


def squared_error(sample: Sample, coefs: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    """The mean squared error of each row of `coefs`."""
    if isinstance(sample, Moments):
        return sample.mean_squared_error(coefs, intercepts)
    return np.square(sample.y[:, None] - sample.X @ coefs.T - intercepts).mean(axis=0)
