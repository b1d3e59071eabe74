"""Which rows each fold of a cross-validation holds out and trains on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fastreg.core import checks


class Splitter(Protocol):
    def split(self, *data: object) -> Iterable[tuple[np.ndarray, np.ndarray]]: ...


CV: TypeAlias = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]] | None


@dataclass(frozen=True, eq=False)
class Fold:
    n: int  # rows in all
    test: slice | np.ndarray
    given_train: np.ndarray | None = None  # None: all the other rows

    @property
    def size(self) -> int:
        return len(range(self.n)[self.test] if isinstance(self.test, slice) else self.test)

    @property
    def train(self) -> np.ndarray:
        if self.given_train is not None:
            return self.given_train
        return np.delete(np.arange(self.n), self.test)


def fold_count(cv: CV) -> int | None:
    """The number of folds if `cv` is a number, or None for 5; None if it gives the folds."""
    if cv is None:
        return 5
    return checks.check_count("cv", cv, low=2) if isinstance(cv, Integral) else None


def make_folds(cv: CV, X: checks.MatrixLike, y: ArrayLike | None) -> list[Fold]:
    """Folds for any scikit-learn `cv`. A number gives unshuffled ones."""
    n = X.shape[0] if hasattr(X, "shape") else len(X)  # type: ignore[arg-type]
    if k := fold_count(cv):
        if k > n:
            raise ValueError(f"cv={k} folds need at least {k} rows, but n_samples={n}")
        edges = [j * (n // k) + min(j, n % k) for j in range(k + 1)]
        return [Fold(n, slice(edges[j], edges[j + 1])) for j in range(k)]
    from sklearn.model_selection import check_cv  # half a second that `fastreg fit` can spare

    rows = np.arange(n)
    folds = [Fold(n, rows[test], rows[train]) for train, test in check_cv(cv).split(X, y, None)]
    if not folds or not all(len(fold.train) and fold.size for fold in folds):
        raise ValueError("cv gave no folds, or a fold with no training rows or no held-out rows")
    return folds


def is_partition(folds: Sequence[Fold]) -> bool:
    """Whether each row is held out once, and trained on by every other fold."""
    return all(fold.given_train is None for fold in folds) or fold_labels(folds) is not None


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
