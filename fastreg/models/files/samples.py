"""A set of encoded rows, as `Moments` or, where that is smaller, as the rows in a `Problem`."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import psutil
from scipy import sparse

from fastreg.core.moments import Moments
from fastreg.core.problem import Problem

Sample = Moments | Problem
_COPIES = 8


def check_rows_fit(n: int, d: int) -> None:
    """Refuse rows that, with the copies that folds and scaling make, exceed the memory."""
    needed, memory = 8 * n * d * _COPIES, psutil.virtual_memory().total
    if needed > memory:
        raise ValueError(
            f"{n:,} rows of {d:,} columns need {needed / 1e9:,.1f} GB of memory, and this machine "
            f"has {memory / 1e9:,.1f} GB. Name fewer in --features."
        )


def merge(samples: Sequence[Any]) -> Sample:
    """The rows of all. They are all of one kind."""
    if isinstance(samples[0], Moments):
        return reduce(add, samples)
    blocks = [sample.X for sample in samples]
    X = sparse.vstack(blocks, format="csr") if samples[0].is_sparse else np.vstack(blocks)
    return Problem(X, np.concatenate([sample.y for sample in samples]))


def all_but_each(samples: Sequence[Sample]) -> Iterator[Sample]:
    """Each training set in turn. Halving takes k log k merges, and never subtracts."""

    def walk(inside: Sequence[Sample], outside: list[Sample]) -> Iterator[Sample]:
        if len(inside) == 1:
            yield outside[0]
            return
        left, right = inside[: len(inside) // 2], inside[len(inside) // 2 :]
        yield from walk(left, [merge([*outside, *right])])
        yield from walk(right, [merge([*outside, *left])])

    return walk(samples, [])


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


def covariances(sample: Sample) -> np.ndarray:
    """Of each feature with the target."""
    if isinstance(sample, Moments):
        return sample.cross[-1, :-1] / sample.n
    return sample.X.T @ (sample.y - sample.y.mean()) / sample.n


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
