"""`Splits`: the training and held-out samples of each fold, and the one loop over them."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from fastreg.core import checks, threads
from fastreg.core.layout import row_blocks
from fastreg.core.limits import check_summary_fits
from fastreg.core.moments import IllConditioned, Moments
from fastreg.core.rows import Rows
from fastreg.core.sample import Sample, merge, target_groups
from fastreg.selection.folds import Fold, is_partition

R = TypeVar("R")


class Split(NamedTuple):
    fold: int
    training: Sample
    held_out: Sample


@dataclass(frozen=True, eq=False)
class Splits:
    """`pairs(stable)` yields each fold's training and held-out samples, few of which are held."""

    whole: Sample
    pairs: Callable[[bool], Iterator[tuple[Sample, Sample]]]

    @classmethod
    def of_parts(cls, parts: Sequence[Sample], whole: Sample | None = None) -> "Splits":
        """Hold out each part in turn. `whole` is their merge, if it is at hand."""

        def pairs(stable: bool) -> Iterator[tuple[Sample, Sample]]:
            merged = parts if stable else [_without_root(part) for part in parts]
            return zip(_Merged.of(merged).all_but_one(), parts, strict=True)

        return cls(whole or merge(parts), pairs)

    @classmethod
    def of_rows(cls, rows: Rows, folds: Sequence[Fold], summarise: bool | None = None) -> "Splits":
        """As moments if `summarise`, by default where those are cheaper than the rows.

        The moments of folds that are a partition take one pass over the rows in all.
        """
        given, rows = rows, rows.by_rows()
        if not (suits_moments(rows) if summarise is None else summarise):
            rows.check_finite()  # a fold would misplace or miss the entry
            return cls(given, lambda _: ((_training(rows, f), rows.take(f.test)) for f in folds))
        if len(folds) * rows.d > 8 * rows.n + 10_000 or not is_partition(folds):
            return cls(
                rows.keeping_moments(),
                lambda stable: (
                    (moments_of(rows, fold.train, stable), moments_of(rows, fold.test, stable))
                    for fold in folds
                ),
            )
        check_summary_fits(rows.d, 2 * len(folds))

        def summaries(stable: bool) -> list[Moments]:
            count = threads.thread_count(rows.n * rows.d)
            return threads.run(lambda fold: moments_of(rows, fold.test, stable), folds, count)

        merged = _Merged.of(plain := summaries(False))

        def pairs(stable: bool) -> Iterator[tuple[Sample, Sample]]:
            parts = summaries(True) if stable else plain
            return zip((_Merged.of(parts) if stable else merged).all_but_one(), parts, strict=True)

        return cls(replace(rows, known_moments=merged.total.moments()), pairs)

    def map(self, task: Callable[[Split], R], work: float = 0.0) -> list[R]:
        """`task` of each split, on as many threads as `work` in all deserves.

        Moments come without roots, which are slow to merge, unless the task turns out to need them.
        """
        try:
            return self._map(task, work, stable=False)
        except IllConditioned:
            return self._map(task, work, stable=True)

    def _map(self, task: Callable[[Split], R], work: float, stable: bool) -> list[R]:
        splits = (Split(fold, *pair) for fold, pair in enumerate(self.pairs(stable)))
        count, results = threads.thread_count(work), list[R]()
        with threads.serial_blas() if count > 1 else nullcontext():
            while batch := list(islice(splits, count)):
                if not all(split.training.weight and split.held_out.weight for split in batch):
                    raise ValueError("a fold's training or held-out rows all have zero weight")
                results += threads.run(task, batch, count)
        return results


def _training(rows: Rows, fold: Fold) -> Rows:
    """Two ranges of rows are copied faster than a list of them."""
    if fold.given_train is not None or not isinstance(fold.test, slice):
        return rows.take(fold.train)
    ranges = slice(0, fold.test.start), slice(fold.test.stop, rows.n)
    return merge([rows.take(part) for part in ranges if part.start < part.stop])


def suits_moments(rows: Rows) -> bool:
    """Whether D x D summaries are smaller and cheaper than the rows."""
    few_targets = len(target_groups(rows)) == 1
    return rows.d < rows.n and rows.d**2 <= max(rows.entries, 10_000) and few_targets


@dataclass(eq=False)
class _Merged:
    """Some parts merged by halves. Subtracting a part instead would cancel if it is an outlier."""

    total: Sample
    halves: tuple["_Merged", ...] = ()

    @classmethod
    def of(cls, parts: Sequence[Sample]) -> "_Merged":
        if not (half := len(parts) // 2):
            return cls(parts[0])
        left, right = cls.of(parts[:half]), cls.of(parts[half:])
        return cls(left.total + right.total, (left, right))

    def all_but_one(self, outside: Sample | None = None) -> Iterator[Sample]:
        """For each part, the merge of the others and of `outside`."""
        if outside and not self.halves:
            yield outside
        for half, other in zip(self.halves, reversed(self.halves), strict=True):
            yield from half.all_but_one(outside + other.total if outside else other.total)


def moments_of(rows: Rows, chosen: slice | np.ndarray, stable: bool) -> Moments:
    """The moments of some of the rows. Scattered ones are gathered a block at a time."""
    pieces = [chosen]
    if not isinstance(chosen, slice):
        blocks = row_blocks(slice(0, len(chosen)), rows.d // 4 + 1, at_least=4 * rows.d)
        pieces = [chosen[block] for block in blocks]
    summarise = Rows.stable_moments if stable else Rows.moments
    try:
        return reduce(operator.add, (summarise(rows.take(piece)) for piece in pieces))
    except checks.NotFinite:  # name the row by its place in the whole
        rows.refuse_values()


def _without_root(part: Sample) -> Sample:
    return part if part.rows else replace(part.moments(), root=None)
