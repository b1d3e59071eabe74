"""`RankReport`: is the least-squares loss strictly convex, and if not, which columns are why?"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from fastreg.core.problem import Problem
from fastreg.core.triangular import blas_for
from fastreg.core.wording import listed
from fastreg.solvers.rank import earliest_dependence, find_dependence
from fastreg.solvers.root import Root


@dataclass(frozen=True, repr=False)
class RankReport:
    """With an intercept, all of this describes the centred columns.

    `dependent` maps each column that is a combination of earlier ones (and a constant) to those
    columns. A constant column maps to none. Columns are names, or positions if X has no names.
    """

    rank: int
    n_features: int
    condition_number: float  # of the columns scaled to equal norms, so free of units
    kappa: float  # of the Hessian in the units given, which is what gradient descent faces
    dependent: dict[Hashable, tuple[Hashable, ...]]

    @property
    def strictly_convex(self) -> bool:
        return self.rank == self.n_features

    def __repr__(self) -> str:
        head = f"Rank {self.rank} of {self.n_features} columns: the loss is"
        if self.strictly_convex:
            return f"{head} strictly convex. Condition number {self.condition_number:.3g}."
        causes = [
            f"{column!r} depends on {listed(map(repr, others))}"
            if others
            else f"{column!r} is constant"
            for column, others in self.dependent.items()
        ]
        return f"{head} convex, but not strictly. {listed(causes, separator='; ')}."


def rank_report(problem: Problem, labels: Sequence[Hashable]) -> RankReport:
    """Judge the columns as a least-squares fit of this problem does."""
    root, d = Root.of(problem), problem.d
    with blas_for(min(root.X.shape)):
        found = find_dependence(root)
        if found is None:
            scaled = root.X / root.spread
            return RankReport(d, d, _condition(scaled), _condition(root.X) ** 2, {})
        found = earliest_dependence(root, found)
    basis = np.fromiter((labels[j] for j in found.basis), dtype=object, count=len(found.basis))
    dependent = {
        labels[j]: tuple(basis[used].tolist())
        for j, used in zip(found.dependent.tolist(), found.combination.T != 0, strict=True)
    }
    return RankReport(len(basis), d, np.inf, np.inf, dependent)


def _condition(root: np.ndarray) -> float:
    values = np.linalg.svdvals(root)
    return float(values[0] / values[-1]) if values[-1] else np.inf
