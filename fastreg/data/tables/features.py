"""Choosing the target and the features of a table."""

from collections.abc import Sequence
from pathlib import Path

from fastreg.data.options import ReadOptions
from fastreg.data.tables.inference import infer_columns
from fastreg.data.tables.libsvm import LABEL
from fastreg.data.tables.names import Header
from fastreg.data.tables.numbers import NumberFormat
from fastreg.data.tables.schema import Column, ColumnKind, Schema
from fastreg.data.tables.table import FileTable, open_table

_AS_FEATURE = " To use it, name it in --features."
_REMEDIES = {
    ColumnKind.IDENTIFIER: " To give each value a coefficient, name it in --categorical.",
    ColumnKind.DATE: " Turn it into a number, or name it in --categorical.",
    ColumnKind.INDEX: _AS_FEATURE,
    ColumnKind.SERIAL_DATE: _AS_FEATURE,
    ColumnKind.STORED_INDEX: _AS_FEATURE,
}


def open_for_fit(
    path: Path, target: str | None, features: Sequence[str] | None, options: ReadOptions
) -> tuple[FileTable, Schema]:
    """Open a table and settle its columns. By default all that can be features are used."""
    wanted = [name for text in features or () for name in {text, *text.split(",")}]
    table = open_table(path, [target, *wanted] if target else wanted, options)
    header, notes = table.header, list(table.notes)
    if table.sparse:
        if features or options.ignore or options.categorical:
            raise ValueError(
                f"{path} is a libsvm file, whose features are all used, as numbers: "
                "--features, --ignore and --categorical do not apply."
            )
        if target not in (None, LABEL):
            notes.append(f"{path}: the target is each line's first field.")
        label = Column(LABEL, 0, ColumnKind.NUMBER, NumberFormat(missing=options.missing))
        return table, Schema((), (), label, options, tuple(notes))
    if target is None:
        raise ValueError(f"Name the column to predict with --target. {header.describe()}")
    target_at = header.find(target)
    positions = _feature_positions(header, target_at, features, options)
    *columns, y = infer_columns(table, [*positions, target_at], options)
    if y.kind is ColumnKind.EMPTY:
        raise ValueError(f"{path} has no rows with a value for {y.name!r}")
    if not y.kind.numeric:
        raise ValueError(f"{path}: the target must hold numbers, but {y.name!r} {y.kind.value}.")

    kinds = {column.position: column.kind for column in columns}
    if not features:
        kinds |= dict.fromkeys(header.row_labels, ColumnKind.STORED_INDEX)
    for name in _split(header, options.categorical):
        if header.find(name) not in positions:
            notes.append(f"--categorical does not apply to {name!r}, which is not a feature.")
        kinds[header.find(name)] = ColumnKind.CATEGORY
    if any(target_at in header.matches(name) for name in _split(header, options.ignore)):
        notes.append(f"--ignore does not apply to {y.name!r}, which is the target.")

    numeric, categorical = [], []
    for column in columns:
        kind = kinds[column.position]
        if kind is ColumnKind.CATEGORY:
            categorical.append(column)
        elif kind is ColumnKind.NUMBER or (features and kind.numeric):
            numeric.append(column)
        elif features:
            raise ValueError(f"{path}: column {column.name!r} {_verdict(kind)}")
        elif kind is not ColumnKind.EMPTY or column.name != f"column {column.position + 1}":
            notes.append(f"Column {column.name!r} was left out: it {_verdict(kind)}")
    if not numeric and not categorical:
        raise ValueError(" ".join([f"{path} has no column to use as a feature.", *notes]))
    return table, Schema(tuple(numeric), tuple(categorical), y, options, tuple(notes))


def _verdict(kind: ColumnKind) -> str:
    return f"{kind.value}.{_REMEDIES.get(kind, '')}"


def _split(header: Header, texts: Sequence[str]) -> list[str]:
    """Split comma-separated lists of names, unless the comma belongs to a column's name."""
    lists = ([text] if header.matches(text) else text.split(",") for text in texts)
    return [name for names in lists for name in names if name.strip()]


def _feature_positions(
    header: Header, target_at: int, features: Sequence[str] | None, options: ReadOptions
) -> list[int]:
    ignored = {
        j
        for name in _split(header, options.ignore)
        for j in header.matches(name) or [header.find(name)]
    }
    names = _split(header, features) if features else header.names
    left = ignored if features else ignored | {target_at}
    positions = [
        header.find(name) for name in names if not left.issuperset(header.matches(name) or [-1])
    ]
    if target_at in positions:
        raise ValueError(
            f"{header.names[target_at]!r} is the target, so it cannot be a feature too"
        )
    return list(dict.fromkeys(positions))
