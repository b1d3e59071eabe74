"""Cross-validation folds, and their training and held-out `Moments` from one pass over the rows."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from fastreg.core import checks, threads
from fastreg.core.layout import by_rows, row_blocks
from fastreg.core.limits import check_summary_fits
from fastreg.core.moments import IllConditioned, Moments
from fastreg.core.problem import Problem

Rows = slice | np.ndarray
R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class Fold:
    n: int
    test: Rows
    given_train: np.ndarray | None = None  # None: all the other rows

    @property
    def size(self) -> int:
        return len(range(self.n)[self.test] if isinstance(self.test, slice) else self.test)

    @property
    def train(self) -> np.ndarray:
        if self.given_train is not None:
            return self.given_train
        return np.delete(np.arange(self.n), self.test)


def make_folds(cv: Any, X: Any, y: Any, groups: Any = None) -> list[Fold]:
    """Folds for any scikit-learn `cv`. A number, or None for 5, gives unshuffled ones."""
    n = X.shape[0] if hasattr(X, "shape") else len(X)
    if cv is None or isinstance(cv, Integral):
        k = checks.check_count("cv", 5 if cv is None else cv, low=2)
        if k > n:
            raise ValueError(f"cv={k} folds need at least {k} rows, but n_samples={n}")
        edges = [j * (n // k) + min(j, n % k) for j in range(k + 1)]
        return [Fold(n, slice(edges[j], edges[j + 1])) for j in range(k)]
    from sklearn.model_selection import check_cv  # half a second that `fastreg fit` can spare

    rows = np.arange(n)
    folds = [Fold(n, rows[test], rows[train]) for train, test in check_cv(cv).split(X, y, groups)]
    if not folds or not all(len(fold.train) and fold.size for fold in folds):
        raise ValueError("cv gave no folds, or a fold with no training rows or no held-out rows")
    return folds


def suits_moments(problem: Problem) -> bool:
    """Whether D x D summaries are smaller and cheaper than the rows."""
    stored = problem.X.nnz if problem.is_sparse else problem.n * problem.d
    return problem.d < problem.n and problem.d**2 <= max(stored, 10_000)


def over_folds(
    score: Callable[[Fold, Moments, Moments], R], problem: Problem, folds: Sequence[Fold]
) -> list[R]:
    """`score(fold, training, held_out)` for each fold, with stable moments if it needs them."""
    try:
        pairs = zip(folds, fold_moments(problem, folds), strict=True)
        return [score(fold, *pair) for fold, pair in pairs]
    except IllConditioned:
        pairs = zip(folds, fold_moments(problem, folds, stable=True), strict=True)
        return [score(fold, *pair) for fold, pair in pairs]


def fold_moments(
    problem: Problem, folds: Sequence[Fold], *, stable: bool = False
) -> Iterator[tuple[Moments, Moments]]:
    """(training, held-out) moments of each fold."""
    problem = problem.replace(X=by_rows(problem.X))
    if len(folds) * problem.d > 8 * problem.n + 10_000 or not _partition(folds):
        return (
            (moments_of(problem, f.train, stable), moments_of(problem, f.test, stable))
            for f in folds
        )
    check_summary_fits(problem.d, 2 * len(folds))
    count = threads.thread_count(problem.n * problem.d)
    held_out = threads.run(lambda fold: moments_of(problem, fold.test, stable), folds, count)
    return zip(all_but_one(held_out), held_out, strict=True)


def all_but_one(parts: Sequence[Moments]) -> Iterator[Moments]:
    """For each part, the merge of the others. Subtracting would cancel on an outlying part."""
    after = list(accumulate(reversed(parts[1:]), operator.add))
    yield after.pop()
    for before in accumulate(parts[:-1], operator.add):
        yield before + after.pop() if after else before


def _partition(folds: Sequence[Fold]) -> bool:
    """Whether each row is held out once, and trained on by every other fold."""
    if all(fold.given_train is None for fold in folds):
        return True
    return fold_labels(folds) is not None


def fold_labels(folds: Sequence[Fold]) -> np.ndarray | None:
    """The fold that holds out each row; None unless the folds are a partition."""
    n = folds[0].n
    owner = np.full(n, -1, dtype=np.int32)
    for k, fold in enumerate(folds):
        owner[fold.test] = k
    if len(folds) < 2 or owner.min() < 0 or sum(fold.size for fold in folds) != n:
        return None
    for k, fold in enumerate(folds):
        used = owner == k
        used[fold.train] = True
        if len(fold.train) + fold.size != n or not used.all():
            return None
    return owner


def moments_of(problem: Problem, rows: Rows, stable: bool) -> Moments:
    """Scattered rows are gathered a block at a time."""
    if isinstance(rows, slice):
        pieces: list[Rows] = [rows]
    else:
        blocks = row_blocks(slice(0, len(rows)), problem.d // 4 + 1, at_least=4 * problem.d)
        pieces = [rows[block] for block in blocks]

    def summarise(piece: Rows) -> Moments:
        part = problem.take(piece)
        moments = part.moments()
        return moments.with_root(part.X, part.targets, part.weights) if stable else moments

    try:
        return reduce(operator.add, map(summarise, pieces))
    except checks.NotFinite:  # name the row by its place in the whole
        problem.refuse_values()
