"""Choosing the target and the features of a table."""

from collections.abc import Sequence
from pathlib import Path

from fastreg.data.options import ReadOptions
from fastreg.data.tables.libsvm import LABEL
from fastreg.data.tables.names import Header
from fastreg.data.tables.numbers import NumberFormat
from fastreg.data.tables.schema import Column, Schema
from fastreg.data.tables.survey import NUMERIC_KINDS, Kind, recount_labels, survey
from fastreg.data.tables.table import FileTable, open_table


def open_for_fit(
    path: Path, target: str | None, features: Sequence[str] | None, options: ReadOptions
) -> tuple[FileTable, Schema]:
    """Without `features`, every column that can serve is one, and a note names each that cannot."""
    wanted = [name for text in features or () for name in {text, *text.split(",")}]
    table = open_table(path, [target, *wanted] if target else wanted, options)
    if table.sparse:
        return table, _sparse_schema(path, target, features, options, table.notes)
    header = table.header
    if target is None:
        raise ValueError(f"Name the column to predict with --target. {header.describe()}")
    goal = header.find(target)
    labelled = [header.find(name) for name in _split(header, options.categorical)]
    positions = _feature_positions(header, goal, features, options)
    *profiles, response = survey(table, [*positions, goal], options)
    if response.kind is Kind.EMPTY:
        raise ValueError(f"{path} has no rows with a value for {header.names[goal]!r}")

    kinds = {j: profile.kind for j, profile in zip(positions, profiles, strict=True)}
    if not features:
        kinds |= dict.fromkeys(header.row_labels, Kind.STORED_INDEX)
    doubtful = [j for j in positions if kinds[j] is Kind.IDENTIFIER and j not in labelled]
    kinds |= recount_labels(table, doubtful, options)

    numeric, categorical, notes = [], [], list(table.notes)
    for j, profile in zip(positions, profiles, strict=True):
        name, kind = header.names[j], kinds[j]
        if j in labelled or kind is Kind.CATEGORY:
            categorical.append(Column(name, j, None))
        elif kind is Kind.NUMBER or (features and kind in NUMERIC_KINDS):
            numeric.append(Column(name, j, profile.format))
        elif features:
            raise ValueError(f"{path}: column {name!r} {kind.value}.{_REMEDIES[kind]}")
        elif kind is not Kind.EMPTY or name != f"column {j + 1}":
            notes.append(f"Column {name!r} was left out: it {kind.value}.{_REMEDIES[kind]}")
    if not numeric and not categorical:
        raise ValueError(" ".join([f"{path} has no column to use as a feature.", *notes]))
    goal_column = Column(header.names[goal], goal, response.format)
    if response.kind not in NUMERIC_KINDS:
        raise ValueError(
            f"{path}: the target must hold numbers, but {goal_column.name!r} {response.kind.value}."
        )
    notes += unit_notes([*numeric, goal_column])
    return table, Schema(tuple(numeric), tuple(categorical), goal_column, options, tuple(notes))


_REMEDIES = {
    Kind.IDENTIFIER: " To give each value a coefficient, name it in --categorical.",
    Kind.DATE: " Turn it into a number, or name it in --categorical.",
    Kind.INDEX: " To use it, name it in --features.",
    Kind.SERIAL_DATE: " To use it, name it in --features.",
    Kind.STORED_INDEX: " To use it, name it in --features.",
    Kind.MANY_LABELS: "",
    Kind.EMPTY: "",
}


def _split(header: Header, texts: Sequence[str]) -> list[str]:
    """Names from comma-separated lists, unless the comma belongs to a column's name."""
    lists = ([text] if header.matches(text) else text.split(",") for text in texts)
    return [name for names in lists for name in names if name.strip()]


def _feature_positions(
    header: Header, goal: int, features: Sequence[str] | None, options: ReadOptions
) -> list[int]:
    ignored = {
        j
        for name in _split(header, options.ignore)
        for j in header.matches(name) or [header.find(name)]
    }
    names = _split(header, features) if features else header.names
    left = ignored if features else ignored | {goal}
    positions = [
        header.find(name) for name in names if not left.issuperset(header.matches(name) or [-1])
    ]
    if goal in positions:
        raise ValueError(f"{header.names[goal]!r} is the target, so it cannot be a feature too")
    return list(dict.fromkeys(positions))


def unit_notes(columns: Sequence[Column]) -> list[str]:
    return [
        f"Column {column.name!r} was read as "
        + ("fractions: 5% is 0.05." if unit == "%" else f"numbers in {unit!r}.")
        for column in columns
        if column.format and (unit := column.format.unit)
    ]


def _sparse_schema(
    path: Path,
    target: str | None,
    features: Sequence[str] | None,
    options: ReadOptions,
    notes: tuple[str, ...],
) -> Schema:
    if features or options.ignore or options.categorical:
        raise ValueError(
            f"{path} is a libsvm file, whose features are all used, as numbers: "
            "--features, --ignore and --categorical do not apply."
        )
    if target not in (None, LABEL):
        notes += (f"{path}: the target is each line's first field.",)
    return Schema((), (), Column(LABEL, 0, NumberFormat(missing=options.missing)), options, notes)
