"""What every file format hands to the rest of the reader."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from fastreg.data.tables.names import Header

if TYPE_CHECKING:
    from scipy.sparse import csr_array

CHUNK_CELLS = 1 << 20
FOOTNOTE, TOTALS = "nothing after the first cell", "a row of totals"


def chunk_rows(width: int) -> int:
    """Rows to a chunk: enough to hide the cost of a call per column, few enough to stay small."""
    return max(CHUNK_CELLS // max(width, 1), CHUNK_CELLS >> 12, 1)


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows as written: text from a text file, typed values from a typed one.

    `rows` numbers them as a spreadsheet would. `asides` marks, by reason, those that are no
    observations, such as a footnote. A libsvm chunk also holds its features, parsed, in `sparse`.
    """

    origin: str
    columns: Sequence[pa.Array]
    rows: np.ndarray
    asides: dict[str, np.ndarray] = field(default_factory=dict)
    sparse: "csr_array | None" = None

    def place(self, row: int) -> str:
        return f"{self.origin}, row {self.rows[row]}"


@dataclass(frozen=True)
class Part(ABC):
    """A piece of a table that can be read on its own, by another process if need be."""

    header: Header

    @abstractmethod
    def chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
        """The rows in order, with the columns at these positions."""

    def count(self) -> int:
        """How many rows `chunks` yields."""
        return sum(len(chunk.rows) for chunk in self.chunks([]))

    def estimate(self) -> int:
        """`count`, or a low guess at it where counting would take long."""
        return self.count()
