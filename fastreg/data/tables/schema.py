"""Which columns a job uses, and their cells as numbers and labels."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from fastreg.core.limits import MAX_LEVELS
from fastreg.core.wording import listed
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

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class ColumnKind(Enum):
    """What a column holds. The values complete the sentence "The column ..."."""

    NUMBER = "holds numbers"
    CATEGORY = "holds text"
    IDENTIFIER = "looks like an identifier: most of its values differ"
    MANY_LABELS = f"looks like an identifier: it has more than {MAX_LEVELS:,} different values"
    STORED_INDEX = "is the index of the data frame that was saved"
    INDEX = "numbers the rows"
    DATE = "holds dates or times"
    SERIAL_DATE = "looks like dates as a spreadsheet counts them"
    EMPTY = "is empty"

    @property
    def numeric(self) -> bool:
        return self in (ColumnKind.NUMBER, ColumnKind.INDEX, ColumnKind.SERIAL_DATE)


@dataclass(frozen=True)
class Column:
    """A column of a table. `format` says how to read it if it is used as numbers."""

    name: str
    position: int
    kind: ColumnKind = ColumnKind.CATEGORY
    format: NumberFormat = field(default_factory=NumberFormat)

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
        """One note with the commonest reasons, or no note if every row can be used."""
        ranked = sorted(self.reasons.items(), key=lambda item: (-item[1][0], item[0]))
        why = [f"{reason} in {count:,} (first: {place})" for reason, (count, place) in ranked]
        summary = f"{self.rows:,} of {total:,} rows {fate}: {listed(why, 8, '; ')}."
        return [summary] if self.rows else []


@dataclass(frozen=True)
class Block:
    """A chunk's complete rows, parsed. `kept` gives their places among its `size` rows.

    `numbers` has a column for each numeric feature; from libsvm it is the chunk's sparse matrix.
    """

    numbers: "np.ndarray | csr_array"
    labels: list[Labels]
    y: np.ndarray
    kept: np.ndarray
    size: int
    gaps: Gaps


@dataclass(frozen=True)
class Schema:
    """The columns that a job uses, and the notes that tell the user how they were chosen."""

    numeric: tuple[Column, ...]
    categorical: tuple[Column, ...]
    target: Column | None
    options: ReadOptions
    notes: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[Column, ...]:
        return (*self._numbers, *self.categorical)

    @property
    def _numbers(self) -> tuple[Column, ...]:
        return (*self.numeric, self.target) if self.target else self.numeric

    def describe(self) -> list[str]:
        """`notes`, and one more for each column that has a unit."""
        units = [
            f"Column {column.name!r} was read as "
            + ("fractions: 5% is 0.05." if unit == "%" else f"numbers in {unit!r}.")
            for column in self._numbers
            if (unit := column.format.unit)
        ]
        return [*self.notes, *units]

    def blocks(self, table: FileTable) -> Iterator[Block]:
        marks = [column.format.plain_mark for column in self._numbers]
        for chunk in table.prefetched_chunks([column.position for column in self.columns], marks):
            yield self.parse(chunk)

    def parse(self, chunk: Chunk) -> Block:
        """Parse a chunk whose columns are `self.columns`, in that order."""
        size = len(chunk.rows)
        values = self._values(chunk)
        labels = [self._labels(column) for column in chunk.columns[len(values) :]]
        gaps, kept = Gaps(), np.arange(size)
        if (
            chunk.non_data
            or not np.isfinite(values).all()
            or any(c.codes.min() < 0 for c in labels)
        ):
            gaps, kept = self._find_gaps(chunk, values, labels)
            values = values.take(kept, axis=1)
            labels = [Labels(column.codes[kept], column.spellings) for column in labels]
        numbers = values[: len(self.numeric)].T if chunk.sparse is None else chunk.sparse[kept]
        y = values[-1] if self.target else np.zeros(len(kept))
        return Block(numbers, labels, y, kept, size, gaps)

    def _values(self, chunk: Chunk) -> np.ndarray:
        """The numeric features and the target, columns by rows."""
        formats, cells = [column.format for column in self._numbers], chunk.columns
        if chunk.numbers is None:
            values = np.empty((len(formats), len(chunk.rows)))
            for j, style in enumerate(formats):
                values[j] = style.parse(cells[j])
            return values
        values = chunk.numbers
        for j, style in enumerate(formats):
            if pa.types.is_dictionary(cells[j].type):
                left = np.flatnonzero(np.isnan(values[j]))
                codes = cells[j].indices.to_numpy()[left]
                values[j, left] = style.parse_spellings(cells[j].dictionary)[codes]
        return values

    def _labels(self, cells: pa.Array) -> Labels:
        """Encode a column's labels. A spreadsheet error gets the code -2, for `_find_gaps`."""
        compact = pa.types.is_dictionary(cells.type) and len(cells.dictionary) <= len(cells)
        encoded = cells if compact else as_text(cells).dictionary_encode()
        spellings = [tidy(text or "") for text in as_text(encoded.dictionary).to_pylist()]
        usual = ("",) if self.options.exact_labels else MISSING_LABEL
        missing = {*usual, *map(str.lower, self.options.missing)}
        codes = [
            -1 if text.lower() in missing else -2 if SPREADSHEET_ERROR.fullmatch(text) else code
            for code, text in enumerate(spellings)
        ]
        indices = encoded.indices
        if indices.null_count:
            indices = indices.cast(pa.int32()).fill_null(-1)
        return Labels(np.array([*codes, -1]).take(indices.to_numpy()), spellings)

    def _find_gaps(
        self, chunk: Chunk, values: np.ndarray, labels: list[Labels]
    ) -> tuple[Gaps, np.ndarray]:
        """Refuse the first bad cell in reading order; count the missing ones."""
        columns, cells = self.columns, chunk.columns
        bad = np.vstack([np.isinf(values), *(column.codes == -2 for column in labels)])
        absent = np.vstack([np.isnan(values), *(column.codes == -1 for column in labels)])
        non_data = dict(chunk.non_data)
        if FOOTNOTE in non_data:  # a lone cell may be all that a model needs
            non_data[FOOTNOTE] = non_data[FOOTNOTE] & (bad | absent).any(axis=0)
        aside = np.any([np.zeros(len(chunk.rows), bool), *non_data.values()], axis=0)
        bad, absent = bad & ~aside, absent & ~aside
        if bad.any():
            row = int(bad.any(axis=0).argmax())
            j = int(bad[:, row].argmax())
            cell = str(cells[j][row].as_py()).strip()
            fault = self._explain_bad_cell(columns[j], cell)
            raise ValueError(
                f"{chunk.place(row)}, column {columns[j].name!r}: {cell[:60]!r} {fault}"
            )
        reasons = {
            reason: (int(marks.sum()), chunk.place(int(marks.argmax())))
            for reason, marks in non_data.items()
            if marks.any()
        }
        for j in map(int, np.flatnonzero(absent.any(axis=1))):
            row = int(absent[j].argmax())
            written = str(cells[j][row].as_py() or "").strip()
            place = chunk.place(row) + (f", written {written!r}" if written else "")
            if written and j >= len(values):
                place += "; if that is a label, fit with --exact-labels"
            reasons[columns[j].gap_reason] = int(absent[j].sum()), place
        unusable = aside | absent.any(axis=0)
        return Gaps(int(unusable.sum()), reasons), np.flatnonzero(~unusable)

    def _explain_bad_cell(self, column: Column, cell: str) -> str:
        """Why a cell cannot be read, and what the user can do about it."""
        style, remedy = column.format, "Correct it, or count it as missing with --missing"
        if SPREADSHEET_ERROR.fullmatch(tidy(cell)):
            return f"is a spreadsheet error. {remedy}."
        if not style.grouped and AMBIGUOUS.search(cell) and cell.count(",") + cell.count(".") == 1:
            return (
                "is ambiguous: its mark may stand before decimals or between thousands. "
                "Name the decimal mark with --decimal . or --decimal ,"
            )
        if {".": ",", ",": "."}[style.decimal] in cell and not any(map(str.isalpha, cell)):
            return (
                f"is not a number with the decimal mark {style.decimal!r}. "
                "Correct it, or name the mark with --decimal."
            )
        if self.target not in (None, column):  # a fit can do without a feature
            remedy += ", or name the column in --categorical or --ignore"
        expected = f"a number in {style.unit!r}" if style.unit else "a finite number"
        return f"is not {expected}. {remedy}."
