"""A file, or a folder of files with the same columns, as one table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from urllib.parse import unquote

from fastreg.data.options import ReadOptions
from fastreg.data.tables.chunks import FORMATS, Chunk, Part, map_ahead
from fastreg.data.tables.delimited import DelimitedFile, head_lines, open_delimited, split_suffix
from fastreg.data.tables.excel import Sheet, open_sheet
from fastreg.data.tables.libsvm import LABEL, LibsvmFile, is_libsvm
from fastreg.data.tables.names import Header, quoted
from fastreg.data.tables.parquet import RowGroups, open_parquet

_NOT_DATA = re.compile(r"[._~]|readme|licen[cs]e(\.\w+)?$", re.IGNORECASE)
_TABLE_SUFFIX = re.compile(r"|\.(csv|tsv|tab|txt|parquet|parq|pq|xls[xmb]?|ods|(lib)?svm|part)")
_UNSUPPORTED = {
    suffix: name
    for name, suffixes in {
        "ARFF": ".arff",
        "Arrow": ".arrow .feather",
        "HDF5": ".h5 .hdf5",
        "HTML or XML": ".htm .html .xml",
        "JSON": ".json .jsonl .ndjson",
        "MATLAB": ".mat",
        "NumPy": ".npy .npz",
        "pickle": ".pickle .pkl",
        "R": ".rda .rdata .rds",
        "SAS": ".sas7bdat .xpt",
        "SPSS": ".sav",
        "Stata": ".dta",
        "archive": ".7z .tar .xz .zip",
    }.items()
    for suffix in suffixes.split()
}


@dataclass(frozen=True)
class FileTable:
    """The parts of one table. Column positions refer to `header`, which is the first file's."""

    header: Header
    parts: tuple[Part, ...]
    notes: tuple[str, ...] = ()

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

    def prefetched_chunks(
        self, positions: Sequence[int], marks: Sequence[str] = ()
    ) -> Iterator[Chunk]:
        """`chunks`, each read by a thread while the caller works on the one before."""
        source = self.chunks(positions, marks)
        yield from islice(source, 1)
        if (second := next(source, None)) is None:  # a table of one chunk is not worth a thread
            return
        yield second
        for chunk in map_ahead(lambda _: next(source, None), count(), 1):
            if chunk is None:
                return
            yield chunk

    def chunks(self, positions: Sequence[int], marks: Sequence[str] = ()) -> Iterator[Chunk]:
        """The rows in order. `marks` are as for `Part.chunks`."""
        for part in self.parts:
            own = positions
            if part.header.names != self.header.names:
                own = [part.header.find(self.header.names[j]) for j in positions]
            yield from (chunk for chunk in part.chunks(own, marks) if len(chunk.rows))


def open_table(path: Path, wanted: Sequence[str], options: ReadOptions) -> FileTable:
    """Find the format and layout. `wanted` are names that the header is expected to hold."""
    notes = []
    if path.is_dir():
        files, others = folder_files(path)
        parts = [
            part
            for file in files
            for part in _open_file(file, wanted, options, _partition(file.relative_to(path)))
        ]
        _check_same_columns(parts)
        if others:
            names = quoted([str(file.relative_to(path)) for file in others])
            notes.append(
                f"{path}: these files were not read, as their names are not tables': {names}."
            )
    else:
        parts = _open_file(path, wanted, options, {})
        if isinstance(parts[0], DelimitedFile) and parts[0].small and not split_suffix(path)[1]:
            parts = [replace(parts[0], cached=True)]
    notes += [note for part in parts for note in part.header.notes]
    notes += [f"{flag} does not apply to {path}." for flag in _idle_options(parts, options)]
    return FileTable(parts[0].header, tuple(parts), tuple(notes))


def _check_same_columns(parts: Sequence[Part]) -> None:
    first = parts[0].header
    for header in {part.header.names: part.header for part in parts}.values():
        for one, other in (first, header), (header, first):
            if lacking := [name for name in one.names if not other.matches(name)]:
                raise ValueError(
                    f"{other.origin} has no column {lacking[0]!r}, which {one.origin} has. The "
                    "files of a folder must have the same columns, or names that start with '_'."
                )


def _idle_options(parts: Sequence[Part], options: ReadOptions) -> list[str]:
    """The options that were given, but that mean nothing in these formats."""
    formats = set(map(type, parts))
    idle = {
        "--sheet": options.sheet is not None and Sheet not in formats,
        "--separator": options.separator and DelimitedFile not in formats,
        "--header-row": options.header_row is not None and formats <= {RowGroups, LibsvmFile},
        "--encoding": options.encoding != "utf-8" and formats <= {RowGroups, Sheet},
        "--decimal": options.decimal == "," and formats == {LibsvmFile},
        "--exact-labels": options.exact_labels and formats == {LibsvmFile},
    }
    return [flag for flag in idle if idle[flag]]


def _open_file(
    path: Path, wanted: Sequence[str], options: ReadOptions, partition: dict[str, str | None]
) -> list[Part]:
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a pipe or a device. Save it to a file: it is read twice.")
    with path.open("rb") as file:
        signature = file.read(4)
    if signature == b"PAR1":
        return list(open_parquet(path, partition))
    if name := _UNSUPPORTED.get(split_suffix(path)[0]):
        raise ValueError(f"{path}: {name} files are not supported. Save it as {FORMATS}.")
    if signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return [open_sheet(path, wanted, options)]
    lines = head_lines(path, options)
    if is_libsvm(lines):
        return [LibsvmFile(Header((LABEL, "features"), str(path)), path, options.encoding)]
    return [open_delimited(path, lines, wanted, options)]


def folder_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's tables, part 2 before part 10, and the other files that might hold data.

    Spark and Hive write tables with no suffix, and leave empty files beside them.
    """
    tables, others = [], []
    for file in sorted(folder.rglob("*"), key=_in_numeric_order):
        hidden = any(name[0] in "._" for name in file.relative_to(folder).parts)
        if hidden or _NOT_DATA.match(file.name) or not file.is_file():
            continue
        if not _TABLE_SUFFIX.fullmatch(suffix := split_suffix(file)[0]):
            others.append(file)
        elif suffix or file.stat().st_size:
            tables.append(file)
    if not tables:
        raise ValueError(f"{folder} holds no file in a supported format: {FORMATS}")
    return tables, others


def _in_numeric_order(file: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file))


def _partition(relative: Path) -> dict[str, str | None]:
    """The columns that Spark, Dask and Arrow move out of a Parquet file into folder names."""
    pairs = (name.split("=", 1) for name in relative.parent.parts if "=" in name)
    return {k: None if v == "__HIVE_DEFAULT_PARTITION__" else unquote(v) for k, v in pairs}
