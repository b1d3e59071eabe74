"""Parquet, a few row groups to a part."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fastreg.data.tables.chunks import Chunk, Part, chunk_rows
from fastreg.data.tables.names import Header

_PART_ROWS = 1 << 20


@dataclass(frozen=True)
class RowGroups(Part):
    """`constants` are the last columns' values, from folder names such as `year=2024`."""

    path: Path
    groups: range
    rows: range
    constants: tuple[str | None, ...]

    def count(self) -> int:
        return len(self.rows)

    def chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
        row = self.rows.start + 1
        try:
            # Buffered reads keep memory flat even if the whole file is one row group.
            with pq.ParquetFile(self.path, buffer_size=1 << 16, pre_buffer=False) as file:
                stored = file.schema_arrow.names
                names = [stored[j] for j in positions if j < len(stored)]
                for batch in file.iter_batches(chunk_rows(len(names)), self.groups, names):
                    columns = [
                        _plain(batch[stored[j]])
                        if j < len(stored)
                        else pa.repeat(
                            pa.scalar(self.constants[j - len(stored)], "str"), len(batch)
                        )
                        for j in positions
                    ]
                    yield Chunk(self.header.origin, columns, np.arange(row, row + len(batch)))
                    row += len(batch)
        except FileNotFoundError:
            raise
        except (pa.ArrowException, OSError, KeyError) as error:
            raise ValueError(f"{self.path} cannot be read from row {row} on: {error}") from None


def _plain(column: pa.Array) -> pa.Array:
    """Most of Arrow's functions do not take string views."""
    return column.cast(pa.string()) if pa.types.is_string_view(column.type) else column


def open_parquet(path: Path, partition: dict[str, str | None]) -> list[RowGroups]:
    try:
        metadata = pq.read_metadata(path)
        stored = metadata.schema.to_arrow_schema().names
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path} is a damaged Parquet file: {error}") from None
    partition = {name: value for name, value in partition.items() if name not in stored}
    header = Header([*stored, *partition], str(path))
    parts, first, start, stop = [], 0, 0, 0
    for group in range(metadata.num_row_groups):
        stop += metadata.row_group(group).num_rows
        if stop - start >= _PART_ROWS:
            parts.append((range(first, group + 1), range(start, stop)))
            first, start = group + 1, stop
    if stop > start or not parts:
        parts.append((range(first, metadata.num_row_groups), range(start, stop)))
    return [RowGroups(header, path, *part, tuple(partition.values())) for part in parts]
