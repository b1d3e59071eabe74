"""What passes between the harness and a solver. Workers import this, so it needs only NumPy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from fastreg.measure.objective import Matrix

TOLERANCES = tuple(10.0**-k for k in range(1, 18, 2))
ITERATIONS = tuple(float(4**k) for k in range(10))


@dataclass(frozen=True, eq=False)
class Job:
    """A problem to solve. Paths and searches take `alphas` and `l1_ratio`, not `l1` and `l2`."""

    X: Matrix
    y: np.ndarray
    l1: float = 0.0
    l2: float = 0.0
    fit_intercept: bool = True
    alphas: tuple[float, ...] = ()
    l1_ratio: float = 1.0

    @property
    def dense(self) -> bool:
        return isinstance(self.X, np.ndarray)

    @property
    def tall(self) -> bool:
        """Whether X is dense with more rows than columns, so that a Gram matrix pays."""
        return self.dense and self.X.shape[0] > self.X.shape[1]


@dataclass(frozen=True)
class Answer:
    """The coefficients (or predictions, or scores) returned, and what else a judge may need."""

    values: np.ndarray
    intercept: float | None = None
    iterations: int | None = None
    alpha: float | None = None
    fold_error: float | None = None


def read_fit(result: Any) -> Answer:
    """The answer in a fitted estimator, a `Solution` or an array."""
    if isinstance(result, Answer):
        return result
    if hasattr(result, "coef_"):
        count = getattr(result, "n_iter_", None)
        return Answer(
            np.ravel(result.coef_),
            float(np.ravel(result.intercept_)[0]),
            None if count is None else int(np.max(count)),
            getattr(result, "alpha_", None),
        )
    if hasattr(result, "coef"):
        return Answer(result.coef, result.intercept, result.n_iter or None)
    return Answer(np.asarray(result, float))


Call = Callable[[], Any]


@dataclass(frozen=True)
class Entrant:
    """One way to solve a job.

    `prepare(job, setting)` imports and configures, off the clock, and returns the call to time;
    `read` turns that call's result into an `Answer`, off the clock too. Both run in the worker, so
    they must pickle. `ladder` holds the settings to try, cheapest first. The entrants of one
    `library` share a worker. A `user`'s solver gets new arrays for each call.
    """

    name: str
    library: str
    prepare: Callable[[Job, Any], Call]
    ladder: tuple[float, ...] = ()
    read: Callable[[Any], Answer] = read_fit
    takes: Callable[[Job], bool] = lambda job: True
    user: bool = False
    yields: bool = False
