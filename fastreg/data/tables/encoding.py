"""From parsed cells to the design matrix: numbers as they are, then a 0/1 column a level."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fastreg.core.limits import MAX_LEVELS, MAX_SPARSE_COLUMNS
from fastreg.core.wording import listed
from fastreg.data.tables.libsvm import take_features
from fastreg.data.tables.names import label_key, quoted
from fastreg.data.tables.numbers import DOUBTFUL_LABEL
from fastreg.data.tables.schema import Block, Gaps, Schema

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_ROWS_UNUSED = "Most rows were not used."  # starts the note that is shown before all else


@dataclass(frozen=True)
class Category:
    name: str
    levels: tuple[str, ...]


@dataclass(frozen=True)
class Encoding:
    """The columns of the design matrix. Each level has one; a fit uses only `free_columns`.

    If `sparse`, the numeric names are libsvm indices, ascending. `decimal_marks` has the mark of
    each numeric column for which the table settled it.
    """

    numeric: tuple[str, ...]
    categories: tuple[Category, ...] = ()
    exact_labels: bool = False
    sparse: bool = False
    decimal_marks: dict[str, str] = field(default_factory=dict, compare=False)

    @cached_property
    def names(self) -> tuple[str, ...]:
        dummies = (f"{c.name}={level}" for c in self.categories for level in c.levels)
        return (*self.numeric, *dummies)

    @cached_property
    def spans(self) -> list[range]:
        """The columns of each category."""
        ends = np.cumsum([len(self.numeric), *(len(c.levels) for c in self.categories)])
        return list(map(range, ends[:-1], ends[1:]))

    @cached_property
    def _level_columns(self) -> list[dict[str, int]]:
        """For each category, the column of each level's `label_key`."""
        return [
            {label_key(level, self.exact_labels): j for j, level in enumerate(c.levels, span.start)}
            for c, span in zip(self.categories, self.spans, strict=True)
        ]

    @cached_property
    def _indices(self) -> np.ndarray:
        return np.array(self.numeric, dtype=np.int64)

    def level_columns(self, category: int, spellings: Sequence[str]) -> np.ndarray:
        """The column of each spelling, or -1 for one that is no level."""
        known = self._level_columns[category]
        return np.array([known.get(label_key(s, self.exact_labels), -1) for s in spellings], int)

    def hot_columns(self, block: Block) -> list[np.ndarray]:
        """For each category, the column in which each row has its 1."""
        return [self.level_columns(k, c.spellings)[c.codes] for k, c in enumerate(block.labels)]

    def matrix(self, block: Block, rows: np.ndarray | None = None) -> "np.ndarray | csr_array":
        """The block's design matrix, or some of its rows: column-major, or CSR if `sparse`."""
        rows = np.arange(len(block.y)) if rows is None else rows
        if self.sparse:
            return take_features(block.numbers[rows], self._indices)
        X = np.empty((len(self.names), len(rows)))
        block.numbers.T.take(rows, axis=1, out=X[: len(self.numeric)], mode="clip")
        X[len(self.numeric) :] = 0
        for k, labels in enumerate(block.labels):
            X[self.level_columns(k, labels.spellings)[labels.codes[rows]], np.arange(len(rows))] = 1
        return X.T

    def product(self, block: Block, coef: np.ndarray) -> np.ndarray:
        """The design matrix times `coef`, without building the 0/1 columns."""
        numbers = take_features(block.numbers, self._indices) if self.sparse else block.numbers
        total = numbers @ coef[: len(self.numeric)]
        for columns in self.hot_columns(block):
            total += coef[columns]
        return total

    def positions_in(self, wider: "Encoding") -> np.ndarray:
        """Where each of these columns lies in an encoding with more levels."""
        levels = (wider.level_columns(k, c.levels) for k, c in enumerate(self.categories))
        return np.concatenate([np.arange(len(self.numeric)), *levels])

    def free_columns(self, occurs: np.ndarray) -> np.ndarray:
        """The numeric columns, and the levels that occur but for each category's first."""
        levels = (span.start + np.flatnonzero(occurs[span])[1:] for span in self.spans)
        return np.concatenate([np.arange(len(self.numeric)), *levels])


@dataclass
class Tally:
    """Counts of a table's rows, gaps and labels. They add exactly, however it is chunked."""

    schema: Schema
    rows: int = 0
    gaps: Gaps = field(default_factory=Gaps)
    spellings: dict[str, Counter[str]] = field(default_factory=dict)
    indices: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # libsvm's, sorted
    sums: np.ndarray | float = 0.0  # of the numeric features and the target
    last: np.ndarray | None = None  # their values in the last complete row

    @classmethod
    def of(cls, schema: Schema, block: Block) -> "Tally":
        pairs = zip(schema.categorical, block.labels, strict=True)
        spellings = {column.name: labels.counts() for column, labels in pairs}
        tally = cls(schema, block.size, block.gaps, spellings)
        if not isinstance(block.numbers, np.ndarray):
            indices = np.sort(block.numbers.indices)  # `np.unique` hashes, many times slower
            tally.indices = indices[np.diff(indices, prepend=-1) > 0]
        elif len(block.y):
            tally.sums = np.append(block.numbers.sum(axis=0), block.y.sum())
            tally.last = np.append(block.numbers[-1], block.y[-1])
        return tally

    @property
    def used(self) -> int:
        return self.rows - self.gaps.rows

    def add(self, other: "Tally") -> None:
        self.rows += other.rows
        self.gaps.add(other.gaps)
        if len(other.indices):
            self._add_indices(other.indices)
        self.sums = self.sums + other.sums
        self.last = self.last if other.last is None else other.last
        for name, counts in other.spellings.items():
            self.spellings.setdefault(name, Counter()).update(counts)
            if len(self.spellings[name]) > MAX_LEVELS:
                raise ValueError(
                    f"Column {name!r} has more than {MAX_LEVELS:,} different values, too many for "
                    "a category. If it is an identifier, leave it out with --ignore."
                )

    def _add_indices(self, indices: np.ndarray) -> None:
        at = np.searchsorted(self.indices, indices)
        new = at == np.searchsorted(self.indices, indices, "right")
        self.indices = np.insert(self.indices, at[new], indices[new])
        if len(self.indices) > MAX_SPARSE_COLUMNS:
            raise ValueError(f"The limit for a libsvm table is {MAX_SPARSE_COLUMNS:,} features")

    def encoding(self) -> Encoding:
        """The encoding, with levels in alphabetical order, each under its commonest spelling."""
        if len(self.indices):
            return Encoding(tuple(map(str, self.indices.tolist())), sparse=True)
        categories = (
            Category(column.name, tuple(group[0] for group in self._groups(column.name)))
            for column in self.schema.categorical
        )
        numeric = tuple(column.name for column in self.schema.numeric)
        marks = {c.name: c.format.decimal for c in self.schema.numeric if c.format.grouped}
        return Encoding(numeric, tuple(categories), self.schema.options.exact_labels, False, marks)

    def notes(self) -> list[str]:
        """The notes on how the table was read. Raises if no row is usable, or the last is a sum."""
        left_out = [
            note + self._how_to_keep_rows()
            for note in self.gaps.describe(self.rows, "were left out")
        ]
        if not self.used:
            raise ValueError(" ".join(["No row is complete.", *left_out]))
        if 2 * self.used <= self.rows:
            left_out = [f"{MOST_ROWS_UNUSED} {note}" for note in left_out]
        if self._ends_in_totals():
            raise ValueError(
                "The last row is the sum of the rows above it. Remove it, or label it 'Total' "
                "in the first column."
            )
        merged = [
            f"Column {name!r}: {quoted(groups[0])} were read as one category"
            + (f", as were {len(groups) - 1} more such groups" if len(groups) > 1 else "")
            + ". To keep them apart, give --exact-labels."
            for name in self.spellings
            if (groups := [group for group in self._groups(name) if len(group) > 1])
        ]
        return [*left_out, *self.schema.describe(), *merged, *self._doubtful_levels()]

    def _how_to_keep_rows(self) -> str:
        """Advice to ignore the features with most gaps, until the rest cost a tenth of the rows."""
        features = (*self.schema.numeric, *self.schema.categorical)
        reasons = self.gaps.reasons
        gaps = Counter(
            {c.name: reasons[c.gap_reason][0] for c in features if c.gap_reason in reasons}
        )
        remaining, flags = gaps.total(), []
        for name, count in gaps.most_common(len(features) - 1):
            if 10 * min(remaining, self.gaps.rows) > self.rows:
                flags.append(f"--ignore {shlex.quote(name)}")
                remaining -= count
        return f" To keep more rows, give {listed(flags, 40, ' ')}" if flags else ""

    def _doubtful_levels(self) -> list[str]:
        """A note on levels such as "-", which among numbers would be gaps."""
        levels = [
            f"{spelling!r} in {name!r}"
            for name, counts in self.spellings.items()
            for spelling in sorted(counts)
            if spelling.lower() in DOUBTFUL_LABEL
        ]
        if not levels or self.schema.options.exact_labels:
            return []
        return [f"Read as levels: {listed(levels)}. If one marks a gap, name it in --missing."]

    def _ends_in_totals(self) -> bool:
        """Whether the last row sums the others. Under six rows, that may happen by chance."""
        if self.last is None or self.used < 6:
            return False
        adds_up = np.isclose(self.sums, 2 * self.last, rtol=1e-6, atol=0) & (self.last != 0)
        return len(adds_up) > 1 and adds_up[-1] and adds_up[:-1].mean() >= 0.5

    def _groups(self, name: str) -> list[list[str]]:
        """The spellings of each of a category's levels, commonest first."""
        counts = self.spellings.get(name, Counter())
        groups: dict[str, list[str]] = {}
        for spelling in sorted(counts, key=lambda text: (-counts[text], text)):
            key = label_key(spelling, self.schema.options.exact_labels)
            groups.setdefault(key, []).append(spelling)
        return [groups[key] for key in sorted(groups)]
