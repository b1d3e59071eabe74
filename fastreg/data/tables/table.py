"""A file, or a folder of files with the same columns, as one table."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from fastreg.data.options import ReadOptions
from fastreg.data.tables.chunks import Chunk, Part
from fastreg.data.tables.delimited import DelimitedFile, head_lines, open_delimited
from fastreg.data.tables.excel import open_sheet
from fastreg.data.tables.libsvm import LABEL, LibsvmFile, is_libsvm
from fastreg.data.tables.names import Header
from fastreg.data.tables.parquet import RowGroups, open_parquet

_TABLE_FILE = re.compile(
    r"(?!readme)[^._~].*\.(csv|tsv|tab|txt|parquet|parq|pq|xls[xmb]?|ods|(lib)?svm|part)"
    r"(\.(gz|bz2|zst))?",
    re.IGNORECASE,
)
_HELD_BYTES = 1 << 22  # of a file whose name rules out compression


@dataclass(frozen=True)
class FileTable:
    """Column positions are those of `header`, the first file's; other files may differ in order."""

    header: Header
    parts: tuple[Part, ...]

    @property
    def sparse(self) -> bool:
        return isinstance(self.parts[0], LibsvmFile)

    @property
    def columnar(self) -> bool:
        """Whether a column that is not asked for costs nothing."""
        return isinstance(self.parts[0], RowGroups)

    @property
    def separator(self) -> str | None:
        first = self.parts[0]
        return first.separator if isinstance(first, DelimitedFile) else None

    @property
    def notes(self) -> list[str]:
        return [note for part in self.parts for note in part.header.notes]

    def chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
        """A thread reads each chunk while the caller works on the one before."""
        source = self.chunks_on_demand(positions)
        with ThreadPoolExecutor(1) as reader:
            chunk = next(source, None)
            while chunk is not None:
                following = reader.submit(next, source, None)
                yield chunk
                chunk = following.result()

    def chunks_on_demand(self, positions: Sequence[int]) -> Iterator[Chunk]:
        for part in self.parts:
            own = positions
            if part.header.names != self.header.names:
                own = [part.header.find(self.header.names[j]) for j in positions]
            yield from (chunk for chunk in part.chunks(own) if len(chunk.rows))


def open_table(path: Path, wanted: Sequence[str], options: ReadOptions) -> FileTable:
    """Find the format and layout. `wanted` are names that the header is expected to hold."""
    if not path.is_dir():
        parts = _open_file(path, wanted, options, {})
        small = path.stat().st_size <= _HELD_BYTES and path.suffix in (".csv", ".tsv", ".txt")
        if small and isinstance(parts[0], DelimitedFile):
            parts = [replace(parts[0], held=True)]
        return FileTable(parts[0].header, tuple(parts))
    parts = [
        part
        for file in table_files(path)
        for part in _open_file(file, wanted, options, _partition(file.relative_to(path)))
    ]
    first = parts[0].header
    for header in {part.header.names: part.header for part in parts}.values():
        for one, other in (first, header), (header, first):
            if lacking := [name for name in one.names if not other.matches(name)]:
                raise ValueError(
                    f"{other.origin} has no column {lacking[0]!r}, which {one.origin} has. "
                    "The files of a folder must have the same columns."
                )
    return FileTable(first, tuple(parts))


def _open_file(
    path: Path, wanted: Sequence[str], options: ReadOptions, partition: dict[str, str | None]
) -> list[Part]:
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a pipe or a device. Save it to a file: it is read twice.")
    with path.open("rb") as file:
        signature = file.read(4)
    if signature == b"PAR1":
        return list(open_parquet(path, partition))
    if signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return [open_sheet(path, wanted, options)]
    lines = head_lines(path, options)
    if is_libsvm(lines):
        return [LibsvmFile(Header((LABEL, "features"), str(path)), path, options.encoding)]
    return [open_delimited(path, lines, wanted, options)]


def table_files(folder: Path) -> list[Path]:
    """In the order people number them: part 2 before part 10."""
    files = [
        file
        for file in folder.rglob("*")
        if _TABLE_FILE.fullmatch(file.name)
        and file.is_file()
        and not any(name[0] in "._" for name in file.relative_to(folder).parts)
    ]
    if not files:
        raise ValueError(f"{folder} holds no CSV, TSV, Parquet, Excel or libsvm file")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def _partition(relative: Path) -> dict[str, str | None]:
    """The columns that Spark, Dask and Arrow move out of a Parquet file into folder names."""
    pairs = (name.split("=", 1) for name in relative.parent.parts if "=" in name)
    return {k: None if v == "__HIVE_DEFAULT_PARTITION__" else unquote(v) for k, v in pairs}
