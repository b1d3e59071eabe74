"""libsvm text: a label, then `index:value` pairs. Features are named by their index as written."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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

    def chunks(self, positions: Sequence[int], marks: Sequence[str] = ()) -> Iterator[Chunk]:
        first = 1
        for batch in batched(read_lines(self.path, self.encoding), chunk_rows(20), len):
            contents = list(map(_content, batch))
            rows = first + np.flatnonzero(list(map(bool, contents)))
            first += len(batch)
            if lines := list(filter(None, contents)):
                padded = pc.binary_join_element_wise(pa.array(lines), "", " ")
                fields = pc.utf8_split_whitespace(padded, max_splits=1)
                label, rest = pc.list_element(fields, 0), pc.list_element(fields, 1)
                columns = [(label, pc.utf8_rtrim_whitespace(rest))[j] for j in positions]
                features = self._parse(rest.to_pylist(), rows)
                yield Chunk(str(self.path), columns, rows, sparse=features)

    def _parse(self, lines: Sequence[str], rows: np.ndarray) -> "csr_array":
        from scipy.sparse import csr_array
        from sklearn.datasets import load_svmlight_file

        try:
            text = ("0 " + "\n0 ".join(lines)).encode()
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
