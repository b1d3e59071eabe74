"""What every file format hands to the rest of the reader."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pyarrow as pa

from fastreg.core.limits import MAX_CELL_CHARACTERS
from fastreg.data.tables.names import Header

if TYPE_CHECKING:
    from scipy.sparse import csr_array

T = TypeVar("T")
R = TypeVar("R")

FORMATS = "CSV, TSV, Parquet, Excel or libsvm"
CHUNK_CELLS, MAX_BLOCK_BYTES = 1 << 20, 1 << 23
FOOTNOTE, TOTALS = "nothing after the first cell", "a row of totals"


def chunk_rows(width: int) -> int:
    """The rows in a chunk: enough to hide the cost of a call per column, yet little memory."""
    return max(CHUNK_CELLS // max(width, 1), CHUNK_CELLS >> 12, 1)


def block_bytes(least: int, width: int) -> int:
    """The bytes of text to parse at once, which for many columns must be more than `least`."""
    return min(max(least, width << 12), MAX_BLOCK_BYTES)


def batched(rows: Iterable[T], count: int, characters: Callable[[T], int]) -> Iterator[list[T]]:
    """Lists of `count` rows, or of fewer where the rows are very long."""
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += characters(row)
        if len(batch) == count or size > MAX_CELL_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def map_ahead(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """`map`, with the next results made by threads while the caller works on the one before."""
    results: deque[Callable[[], R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            try:
                results.append(pool.submit(function, item).result)
            except RuntimeError:  # Python starts no thread once the main one has ended
                results.append(partial(function, item))
            if len(results) > threads:
                yield results.popleft()()
        yield from (result() for result in results)


def check_cell(characters: int, place: str) -> None:
    """Refuse a cell that is too long."""
    if characters > MAX_CELL_CHARACTERS:
        raise ValueError(
            f"{place} has a cell of more than {MAX_CELL_CHARACTERS:,} characters, the limit"
        )


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows as written: text from a text file, typed values from a typed one.

    `rows` numbers them as a spreadsheet would. `non_data` marks, by reason, those that are no
    observations, such as a footnote. A libsvm chunk also holds its features, parsed, in `sparse`.
    `numbers`, columns by rows, has the cells that the reader converted, and NaN for the others;
    a column that has such others is then a dictionary, which spells only them.
    """

    origin: str
    columns: Sequence[pa.Array]
    rows: np.ndarray
    non_data: dict[str, np.ndarray] = field(default_factory=dict)
    sparse: "csr_array | None" = None
    numbers: np.ndarray | None = None

    def place(self, row: int) -> str:
        return f"{self.origin}, row {self.rows[row]}"


@dataclass(frozen=True)
class Part(ABC):
    """A piece of a table that can be read on its own, by another process if need be."""

    header: Header

    @abstractmethod
    def chunks(self, positions: Sequence[int], marks: Sequence[str] = ()) -> Iterator[Chunk]:
        """Yield the rows in order, with the columns at these positions.

        `marks` are the decimal marks of the first columns, which the part may then convert to
        `Chunk.numbers`. A column whose mark is "" is not converted.
        """

    def count(self) -> int:
        """How many rows `chunks` yields."""
        return sum(len(chunk.rows) for chunk in self.chunks([]))

    def estimate(self) -> int:
        """`count`, or a low guess at it where counting would take long."""
        return self.count()
