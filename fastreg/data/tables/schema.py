"""Which columns a job uses, and their cells as numbers and labels."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from fastreg.data.options import ReadOptions
from fastreg.data.tables.chunks import FOOTNOTE, Chunk
from fastreg.data.tables.names import tidy
from fastreg.data.tables.numbers import (
    AMBIGUOUS,
    MISSING_LABEL,
    SPREADSHEET_ERROR,
    NumberFormat,
    as_text,
)
from fastreg.data.tables.table import FileTable


@dataclass(frozen=True)
class Column:
    """A column in use: numbers in the given format, or labels if there is none."""

    name: str
    position: int
    format: NumberFormat | None

    @property
    def gap_reason(self) -> str:
        """The key in `Gaps.reasons` of the rows that lack this column."""
        return f"no value for {self.name!r}"


@dataclass(frozen=True)
class Labels:
    """Row i holds `spellings[codes[i]]`; the code of a missing value is -1."""

    codes: np.ndarray
    spellings: list[str]

    def counts(self) -> Counter[str]:
        """How many rows hold each spelling. No value may be missing."""
        counts: Counter[str] = Counter()
        for code, count in enumerate(np.bincount(self.codes).tolist()):
            if count:
                counts[self.spellings[code]] += count
        return counts


@dataclass
class Gaps:
    """The rows that cannot be used: how many, and for each reason its count and first place."""

    rows: int = 0
    reasons: dict[str, tuple[int, str]] = field(default_factory=dict)

    def add(self, other: "Gaps") -> None:
        self.rows += other.rows
        for reason, (count, place) in other.reasons.items():
            before, first = self.reasons.get(reason, (0, place))
            self.reasons[reason] = before + count, first

    def describe(self, total: int, fate: str) -> list[str]:
        ranked = sorted(self.reasons.items(), key=lambda item: (-item[1][0], item[0]))
        why = [f"{reason} in {count:,} (first: {place})" for reason, (count, place) in ranked[:8]]
        why += [f"{len(ranked) - 8:,} more columns with gaps"] * (len(ranked) > 8)
        return [f"{self.rows:,} of {total:,} rows {fate}: {'; '.join(why)}."] if self.rows else []


@dataclass(frozen=True)
class Block:
    """A chunk's complete rows, parsed. `kept` gives their places among its `size` rows.

    `numbers` has a column for each numeric feature; from libsvm it is the chunk's sparse matrix.
    """

    numbers: Any
    labels: list[Labels]
    y: np.ndarray
    kept: np.ndarray
    size: int
    gaps: Gaps


@dataclass(frozen=True)
class Schema:
    numeric: tuple[Column, ...]
    categorical: tuple[Column, ...]
    target: Column | None
    options: ReadOptions
    notes: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[Column, ...]:
        return (*self.numeric, *([self.target] if self.target else []), *self.categorical)

    def blocks(self, table: FileTable) -> Iterator[Block]:
        for chunk in table.chunks([column.position for column in self.columns]):
            yield self.parse(chunk, chunk.columns)

    def parse(self, chunk: Chunk, cells: Sequence[pa.Array]) -> Block:
        """Parse `cells`, the chunk's columns in the order of `self.columns`."""
        size, columns = len(chunk.rows), self.columns
        values = np.empty((len(columns) - len(self.categorical), size))
        labels = []
        for j, column in enumerate(columns):
            if column.format:
                values[j] = column.format.parse(cells[j])
            else:
                labels.append(self._labels(cells[j]))
        gaps, kept = Gaps(), np.arange(size)
        if chunk.asides or not np.isfinite(values).all() or any(c.codes.min() < 0 for c in labels):
            gaps, kept = self._find_gaps(chunk, cells, values, labels)
            values = values.take(kept, axis=1)
            labels = [Labels(column.codes[kept], column.spellings) for column in labels]
        numbers = values[: len(self.numeric)].T if chunk.sparse is None else chunk.sparse[kept]
        y = values[-1] if self.target else np.zeros(len(kept))
        return Block(numbers, labels, y, kept, size, gaps)

    def _labels(self, cells: pa.Array) -> Labels:
        """Until `_find_gaps` has seen it, a spreadsheet error has the code -2."""
        encoded = as_text(cells).dictionary_encode()
        spellings = [tidy(text) for text in encoded.dictionary.to_pylist()]
        usual = ("",) if self.options.exact_labels else MISSING_LABEL
        missing = {*usual, *map(str.lower, self.options.missing)}
        codes = [
            -1 if text.lower() in missing else -2 if SPREADSHEET_ERROR.fullmatch(text) else code
            for code, text in enumerate(spellings)
        ]
        return Labels(np.array([*codes, -1])[encoded.indices.fill_null(-1).to_numpy()], spellings)

    def _find_gaps(
        self, chunk: Chunk, cells: Sequence[pa.Array], values: np.ndarray, labels: list[Labels]
    ) -> tuple[Gaps, np.ndarray]:
        """Refuse the first bad cell in reading order; count the missing ones."""
        columns = self.columns
        bad = np.vstack([np.isinf(values), *(column.codes == -2 for column in labels)])
        absent = np.vstack([np.isnan(values), *(column.codes == -1 for column in labels)])
        asides = dict(chunk.asides)
        if FOOTNOTE in asides:  # a lone cell may be all that a model needs
            asides[FOOTNOTE] = asides[FOOTNOTE] & (bad | absent).any(axis=0)
        aside = np.any([np.zeros(len(chunk.rows), bool), *asides.values()], axis=0)
        bad, absent = bad & ~aside, absent & ~aside
        if bad.any():
            row = int(bad.any(axis=0).argmax())
            j = int(bad[:, row].argmax())
            optional = self.target not in (None, columns[j])
            cell = str(cells[j][row].as_py())
            raise _bad_cell(chunk.place(row), columns[j], cell, optional)
        reasons = {
            reason: (int(marks.sum()), chunk.place(int(marks.argmax())))
            for reason, marks in asides.items()
            if marks.any()
        }
        for j in map(int, np.flatnonzero(absent.any(axis=1))):
            row = int(absent[j].argmax())
            written = str(cells[j][row].as_py() or "").strip()
            place = chunk.place(row) + (f", written {written!r}" if written else "")
            if written and columns[j].format is None:
                place += "; if that is a label, fit with --exact-labels"
            reasons[columns[j].gap_reason] = int(absent[j].sum()), place
        unusable = aside | absent.any(axis=0)
        return Gaps(int(unusable.sum()), reasons), np.flatnonzero(~unusable)


def _bad_cell(place: str, column: Column, cell: str, optional: bool) -> ValueError:
    """A column is `optional` if the job could do without it, as a fit can without a feature."""
    start = f"{place}, column {column.name!r}: {cell[:60]!r}"
    style = column.format
    if style is None or SPREADSHEET_ERROR.fullmatch(cell.strip()):
        return ValueError(
            f"{start} is a spreadsheet error. Correct it, or count it as missing with --missing."
        )
    if not style.grouped and AMBIGUOUS.search(cell) and cell.count(",") + cell.count(".") == 1:
        return ValueError(
            f"{start} is ambiguous: its mark may stand before decimals or between thousands. "
            "Name the decimal mark with --decimal . or --decimal ,"
        )
    if {".": ",", ",": "."}[style.decimal] in cell and not any(map(str.isalpha, cell)):
        return ValueError(
            f"{start} is not a number with the decimal mark {style.decimal!r}. "
            "Correct it, or name the mark with --decimal."
        )
    expected = f"a number in {style.unit!r}" if style.unit else "a finite number"
    other = ", or name the column in --categorical or --ignore" * optional
    return ValueError(
        f"{start} is not {expected}. Correct it, or count it as missing with --missing{other}."
    )
