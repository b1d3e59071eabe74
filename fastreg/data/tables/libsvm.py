"""libsvm text: a label, then `index:value` pairs. Features are named by their index as written."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from fastreg.data.tables.chunks import Chunk, Part, batched, chunk_rows
from fastreg.data.tables.delimited import read_lines

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LABEL = "label"
_LINE = re.compile(r"[-+.\deE]+(\s+qid:\d+)?(\s+\d+:[^\s:,;]+)*+")
_PAIR = re.compile(r"\s\d+:")


def _content(line: str) -> str:
    return line.partition("#")[0].strip("\ufeff \t\r\n")


def is_libsvm(lines: Sequence[str]) -> bool:
    rows = list(filter(None, map(_content, lines)))
    return bool(rows) and bool(_LINE.fullmatch(rows[0])) and any(map(_PAIR.search, rows))


@dataclass(frozen=True)
class LibsvmFile(Part):
    """A libsvm file. Its two columns of cells are the label and the rest of the line."""

    path: Path
    encoding: str

    def chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
        contents = map(_content, read_lines(self.path, self.encoding))
        numbered = ((row, line) for row, line in enumerate(contents, 1) if line)
        for batch in batched(numbered, chunk_rows(100), lambda pair: len(pair[1])):
            rows, lines = zip(*batch, strict=True)
            fields = [[*line.split(None, 1), ""] for line in lines]
            columns = [pa.array([row[j] for row in fields]) for j in positions]
            features = self._parse([row[1] for row in fields], rows)
            yield Chunk(str(self.path), columns, np.array(rows), sparse=features)

    def _parse(self, lines: Sequence[str], rows: Sequence[int]) -> "csr_array":
        from scipy.sparse import csr_array
        from sklearn.datasets import load_svmlight_file

        try:
            text = "".join(f"0 {line}\n" for line in lines).encode()
            X, _ = load_svmlight_file(io.BytesIO(text), zero_based=True)
            if not np.isfinite(X.data).all():
                raise ValueError("a value is not a finite number")
        except (ValueError, OverflowError) as error:
            if len(lines) == 1:
                raise ValueError(f"{self.path}, row {rows[0]}: {error}") from None
            half = len(lines) // 2  # the parser names no line, so bisect for it
            self._parse(lines[:half], rows[:half])
            self._parse(lines[half:], rows[half:])
            raise
        return csr_array(X)


def take_features(X: "csr_array", indices: np.ndarray) -> "csr_array":
    """The columns with these ascending indices, at a cost that ignores how large they are."""
    from scipy.sparse import csr_array

    at = np.searchsorted(indices, X.indices).clip(max=len(indices) - 1)
    keep = indices[at] == X.indices
    starts = np.concatenate([[0], np.cumsum(keep)])[X.indptr]
    parts = X.data[keep], at[keep].astype(np.int32), starts.astype(np.int32)
    return csr_array(parts, shape=(X.shape[0], len(indices)))
