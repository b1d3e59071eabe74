"""What the lasso's methods have in common: the task they get and the answers they give."""

from typing import NamedTuple, Protocol

import numpy as np

from fastreg.core.limits import EPS
from fastreg.kernels.gap import Penalty

TOL = 1e-9
MAX_ITER = 1000

_FLOPS_PER_ENTRY = 20  # of a Cholesky factor, in the time that one entry of a sparse X is swept
_PYTHON_COST = 100_000  # entries swept in the time of the Python around an iteration


class LassoTask(NamedTuple):
    """Pairs of penalties, largest first and times the total weight, and the limits on each."""

    l1s: np.ndarray
    l2s: np.ndarray
    positive: bool
    tol: float
    max_iter: int

    def penalty(self, t: int) -> Penalty:
        return self.l1s.item(t), self.l2s.item(t), self.positive

    def part(self, rows: slice) -> "LassoTask":
        return LassoTask(self.l1s[rows], self.l2s[rows], self.positive, self.tol, self.max_iter)


class Answers(NamedTuple):
    """Iterates for the leading penalties of a task, a row each."""

    columns: np.ndarray | slice  # those that `coefs` covers; the others are zero
    coefs: np.ndarray
    terms: np.ndarray  # see `kernels.gap`
    n_iter: np.ndarray  # so far, by every method
    exhausted: list[bool]  # whether further steps of this method would gain nothing
    n_passes: float


class LassoMethod(Protocol):
    def step(self, task: LassoTask, n_iter: np.ndarray) -> Answers | None:
        """Iterate on the leading penalties, which have had `n_iter` iterations.

        None means that the support has outgrown this method.
        """


def sum_rounding(count: int) -> float:
    """A bound on the error of a sum of `count` products, as a share of the factors' lengths.

    Independent rounding errors grow with the root of their number.
    """
    return EPS * (8 + count**0.5)


def factor_cost(m: int) -> float:
    """The time to centre and factor the Gram matrix of m columns, in entries swept."""
    return m**3 / (3 * _FLOPS_PER_ENTRY) + 3 * m * m


def factored_columns(entries: float) -> int:
    """How many columns the active-set method factors in the time of sweeping so many entries."""
    return int((_FLOPS_PER_ENTRY * 3 * (entries + _PYTHON_COST)) ** (1 / 3))
