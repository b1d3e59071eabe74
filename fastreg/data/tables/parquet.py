"""Parquet, a few row groups to a part."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fastreg.core.limits import (
    MAX_CELL_CHARACTERS,
    MAX_COLUMNS,
    MAX_GROUP_BYTES,
    MAX_MEAN_CELL_BYTES,
)
from fastreg.data.tables.chunks import Chunk, Part, check_cell, chunk_rows
from fastreg.data.tables.names import Header, check_columns

_PART_ROWS = 1 << 20


@dataclass(frozen=True)
class RowGroups(Part):
    """Some row groups of a file. `constants` fill the columns of folders such as `year=2024`."""

    path: Path
    groups: range
    rows: range
    constants: tuple[str | None, ...]

    def count(self) -> int:
        return len(self.rows)

    def chunks(self, positions: Sequence[int], marks: Sequence[str] = ()) -> Iterator[Chunk]:
        row = self.rows.start + 1
        try:
            # Buffered reads keep memory flat even if the whole file is one row group.
            with pq.ParquetFile(self.path, buffer_size=1 << 16, pre_buffer=False) as file:
                stored = file.schema_arrow.names
                names = [stored[j] for j in positions if j < len(stored)]
                self._check_unpacked_size(file.metadata, names)
                for batch in file.iter_batches(chunk_rows(len(names)), self.groups, names):
                    self._check_cells(batch)
                    columns = [self._column(batch, stored, j) for j in positions]
                    yield Chunk(self.header.origin, columns, np.arange(row, row + len(batch)))
                    row += len(batch)
        except FileNotFoundError:
            raise
        except (pa.ArrowException, OSError, KeyError) as error:
            raise ValueError(f"{self.path} cannot be read from row {row} on: {error}") from None

    def _column(self, batch: pa.RecordBatch, stored: list[str], position: int) -> pa.Array:
        if position >= len(stored):
            return pa.repeat(pa.scalar(self.constants[position - len(stored)], "str"), len(batch))
        column = batch[stored[position]]  # most of Arrow's functions do not take string views
        return column.cast(pa.string()) if pa.types.is_string_view(column.type) else column

    def _check_unpacked_size(self, metadata: pq.FileMetaData, names: Sequence[str]) -> None:
        """Refuse huge cells before they are unpacked."""
        for group in map(metadata.row_group, self.groups):
            limit = max(MAX_GROUP_BYTES, MAX_MEAN_CELL_BYTES * group.num_rows)
            if group.total_byte_size <= limit:
                continue
            for column in map(group.column, range(group.num_columns)):
                if column.total_uncompressed_size > limit and column.path_in_schema in names:
                    raise ValueError(
                        f"{self.path}, column {column.path_in_schema!r}: {group.num_rows:,} cells "
                        f"unpack to {column.total_uncompressed_size:,} bytes, past the limit of "
                        f"{limit:,}. Remove the column, or leave it out with --ignore."
                    )

    def _check_cells(self, batch: pa.RecordBatch) -> None:
        if batch.get_total_buffer_size() <= MAX_CELL_CHARACTERS:
            return
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            if column.type in (pa.string(), pa.large_string()):
                longest = pc.max(pc.binary_length(column)).as_py()
                check_cell(longest or 0, f"{self.path}, column {name!r}")


def open_parquet(path: Path, partition: dict[str, str | None]) -> list[RowGroups]:
    try:
        # The list of columns starts with its root. A longer one is refused before it is parsed.
        with pq.ParquetFile(path, thrift_container_size_limit=MAX_COLUMNS + 1) as file:
            metadata, schema = file.metadata, file.schema_arrow
    except (pa.ArrowException, OSError) as error:
        if "Exceeded size limit" in str(error):
            check_columns(MAX_COLUMNS + 1, path)
        raise ValueError(f"{path} is a damaged Parquet file: {error}") from None
    stored = schema.names
    index = (schema.pandas_metadata or {}).get("index_columns", ())
    row_labels = [j for j, name in enumerate(stored) if name in index]
    partition = {name: value for name, value in partition.items() if name not in stored}
    header = Header([*stored, *partition], str(path), row_labels=row_labels)
    parts, first, start, stop = [], 0, 0, 0
    for group in range(metadata.num_row_groups):
        stop += metadata.row_group(group).num_rows
        if stop - start >= _PART_ROWS:
            parts.append((range(first, group + 1), range(start, stop)))
            first, start = group + 1, stop
    if stop > start or not parts:
        parts.append((range(first, metadata.num_row_groups), range(start, stop)))
    return [RowGroups(header, path, *part, tuple(partition.values())) for part in parts]
