"""The two passes over a table: one for the folds' summaries, one for the held-out errors.

Each pass gives a result that can be added to that of the rows before, so it runs alike over one
chunk, over a million, or a part at a time on a cluster.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from fastreg.core.limits import check_summary_fits, machine_memory
from fastreg.core.moments import Moments
from fastreg.core.rows import Rows
from fastreg.core.sample import Sample, merge
from fastreg.data.tables.encoding import Encoding, Tally
from fastreg.data.tables.schema import Block, Schema
from fastreg.filefit.folds import Folds, scramble
from fastreg.filefit.residuals import Errors, Scatter
from fastreg.selection.leave_one_out import Leverages

# Each block comes with the number, in the whole table, of each of its complete rows.
Blocks = Iterable[tuple[Block, np.ndarray]]
# Given the rows' folds, predicts each by a model that has not seen it, or NaN where there is none.
HeldOut = Callable[[Block, np.ndarray], np.ndarray]
_DESIGN_CELLS = 1 << 22
_ROW_COPIES = 8  # that folds and scaling make


def rows_fit(n: int, d: int) -> bool:
    """Whether memory can hold these rows in place of their moments."""
    return 8 * n * d * _ROW_COPIES <= machine_memory()


def check_width(width: int, folds: Folds, worker_memory: int | None = None) -> None:
    """Refuse a table whose moments memory cannot hold, at four D x D matrices a slice."""
    check_summary_fits(width + 1, 4 * folds.slices, worker_memory)


def _pieces(rows: np.ndarray, width: int) -> Iterator[np.ndarray]:
    """Cut the rows into pieces whose design matrix, 0/1 columns included, is small."""
    step = max(_DESIGN_CELLS // width, width)
    return (rows[start : start + step] for start in range(0, len(rows), step))


@dataclass
class TableSummary:
    """Each slice's moments, which grow a column whenever a new level appears.

    While the rows take less room than their moments would, as wide or sparse ones do, the rows
    are held instead.
    """

    tally: Tally
    folds: Folds
    encoding: Encoding = field(default_factory=lambda: Encoding(()))
    moments: dict[int, Moments] = field(default_factory=dict)
    held: list[tuple[Block, np.ndarray]] = field(default_factory=list)

    def add(self, other: "TableSummary") -> None:
        """Append the summary, in moments, of the rows that follow."""
        self._widen(other.tally)
        places = other.encoding.positions_in(self.encoding)
        for index, moments in other.moments.items():
            self._merge(index, moments.widened(len(self.encoding.names), places))

    def add_block(self, block: Block, rows: np.ndarray) -> None:
        tally = Tally.of(self.tally.schema, block)
        self.held.append((block, rows))
        if not isinstance(block.numbers, np.ndarray):  # `summarise` names libsvm's columns once
            self.tally.add(tally)
            return
        self._widen(tally)
        rows_used, width = self.tally.used, len(self.encoding.names)
        if self.moments or rows_used > self.folds.slices * width or not rows_fit(rows_used, width):
            self.release_rows()

    def release_rows(self) -> None:
        """Replace the held rows by their moments."""
        check_width(len(self.encoding.names), self.folds)
        for block, rows in self.held:
            slices = self.folds.slice_of(rows)
            for index in range(self.folds.slices):
                for piece in _pieces(np.flatnonzero(slices == index), len(self.encoding.names)):
                    X = self.encoding.matrix(block, piece)
                    self._merge(index, Moments.of(X, block.y[piece], stable=True))
        self.held.clear()

    def samples(self) -> dict[int, Sample]:
        """The slices that have any rows."""
        if self.moments:
            return dict(sorted(self.moments.items()))
        blocks = [block for block, _ in self.held if len(block.y)]
        rows = merge([Rows.of(self.encoding.matrix(block), block.y) for block in blocks])
        slices = self.folds.slice_of(np.concatenate([numbers for _, numbers in self.held]))
        return {int(index): rows.take(slices == index) for index in np.unique(slices)}

    def _widen(self, more: Tally) -> None:
        self.tally.add(more)
        narrow, wide = self.encoding, self.tally.encoding()
        if self.moments and len(wide.names) > len(narrow.names):
            check_width(len(wide.names), self.folds)
            places = narrow.positions_in(wide)
            self.moments = {k: m.widened(len(wide.names), places) for k, m in self.moments.items()}
        self.encoding = wide

    def _merge(self, index: int, moments: Moments) -> None:
        known = self.moments.get(index)
        self.moments[index] = known + moments if known else moments


def summarise(schema: Schema, folds: Folds, remote: bool, blocks: Blocks) -> TableSummary:
    """The first pass. A `remote` summary is to be sent elsewhere, so it holds no rows."""
    summary = TableSummary(Tally(schema), folds)
    for block, rows in blocks:
        summary.add_block(block, rows)
    summary.encoding = summary.tally.encoding()
    if remote:
        summary.release_rows()
    return summary


@dataclass(frozen=True)
class FoldModels:
    """Each fold's coefficients and intercept, from the other folds."""

    encoding: Encoding
    fits: dict[int, tuple[np.ndarray, float]]

    def __call__(self, block: Block, folds: np.ndarray) -> np.ndarray:
        predicted = np.full(len(folds), np.nan)
        for fold, (coef, intercept) in self.fits.items():
            rows = np.flatnonzero(folds == fold)
            predicted[rows] = self.encoding.product(block, coef)[rows] + intercept
        return predicted


@dataclass(frozen=True)
class LeaveOneOut:
    """Each row's prediction by the fit to all others, which used these `columns` and `factors`."""

    encoding: Encoding
    columns: np.ndarray
    factors: np.ndarray
    leverages: Leverages

    def __call__(self, block: Block, folds: np.ndarray) -> np.ndarray:
        predicted = block.y.copy()
        for piece in _pieces(np.arange(len(folds)), len(self.encoding.names)):
            rows = Rows.of(self.encoding.matrix(block, piece), block.y[piece])
            used = rows.select(self.columns).scaled(self.factors)
            predicted[piece] -= self.leverages.residuals(used).ravel()
        return predicted


@dataclass
class Validation:
    rows: int = 0
    errors: dict[int, Errors] = field(default_factory=dict)
    scatter: Scatter = field(default_factory=Scatter)

    def add(self, other: "Validation") -> None:
        self.rows += other.rows
        for fold, errors in other.errors.items():
            self.errors.setdefault(fold, Errors(errors.sketched)).add(errors)
        self.scatter.add(other.scatter)


def validate(
    held_out: HeldOut, folds: Folds, plot: bool, sketch: bool, blocks: Blocks
) -> Validation:
    """The second pass. Only if there is a `plot` to draw does it keep a sample of the rows."""
    validation = Validation()
    for block, rows in blocks:
        fold_of = folds.fold_of(rows)
        predicted = held_out(block, fold_of)
        known = ~np.isnan(predicted)
        rows, fold_of, y, predicted = (v[known] for v in (rows, fold_of, block.y, predicted))
        errors = {
            int(fold): Errors.of((y - predicted)[fold_of == fold], sketch)
            for fold in np.flatnonzero(np.bincount(fold_of))
        }
        scatter = Scatter(scramble(rows, folds.seed + 1), y, predicted) if plot else Scatter()
        validation.add(Validation(len(block.y), errors, scatter))
    return validation
