"""A table's rows, as written and in order, with a prediction beside each."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastreg.core.limits import MAX_LEVELS
from fastreg.data.options import ReadOptions
from fastreg.data.tables.chunks import Chunk
from fastreg.data.tables.names import quoted
from fastreg.data.tables.numbers import MULTIPLIER, NumberFormat
from fastreg.data.tables.schema import Block, Column, Gaps, Schema
from fastreg.data.tables.selection import unit_notes
from fastreg.data.tables.survey import NUMERIC_KINDS, Profile, survey
from fastreg.data.tables.table import FileTable, open_table
from fastreg.data.tables.write import text_separator, write_table
from fastreg.filefit.model import TableModel


def predict_file(
    model: TableModel,
    path: Path,
    out: Path,
    options: ReadOptions,
    column: str = "prediction",
    progress: Callable[[str, int], None] = lambda step, rows: None,
) -> tuple[int, list[str]]:
    """Write `out` whole or not at all. Returns its count of rows, and notes for the user."""
    if options.ignore or options.categorical or options.exact_labels:
        raise ValueError("The model settles --ignore, --categorical and --exact-labels: omit them.")
    encoding = model.encoding
    categorical = tuple(category.name for category in encoding.categories)
    options = replace(
        options,
        missing=(*model.missing, *options.missing),
        categorical=categorical,
        exact_labels=True,  # whether `NA` or `?` is a level is for the model to say
    )
    table = open_table(path, () if encoding.sparse else (*encoding.numeric, *categorical), options)
    if table.header.matches(column):
        raise ValueError(f"{path} already has a column {column!r}. Name the new one with --column.")
    schema = _match_columns(model, table, options)
    separator = text_separator(out, table.separator)
    marks = {c.format.decimal for c in schema.numeric if c.format}
    decimal_comma = marks == {","} and separator is not None
    gaps, rows = Gaps(), 0
    unseen: dict[str, Counter[str]] = {name: Counter() for name in categorical}

    def batches() -> Iterator[list[pa.Array]]:
        nonlocal rows
        for chunk in table.chunks(range(len(table.header.names))):
            block = schema.parse(chunk, [chunk.columns[c.position] for c in schema.columns])
            predictions = _predict(model, block)
            if decimal_comma:
                predictions = pc.replace_substring(predictions.cast(pa.string()), ".", ",")
            yield [*chunk.columns, predictions]
            gaps.add(block.gaps)
            gaps.add(_find_unseen(model, chunk, block, unseen))
            rows += block.size
            progress("Predicting", block.size)
        if not rows:
            raise ValueError(f"{path} has a header but no rows")

    write_table(out, [*table.header.written, column], batches(), separator)
    notes = gaps.describe(rows, "have an empty prediction")
    for name, counts in unseen.items():
        if counts:
            levels = [f"{level[:60]!r} ({count:,})" for level, count in sorted(counts.items())]
            shown = ", ".join(levels[:MAX_LEVELS]) + " and more" * (len(levels) > MAX_LEVELS)
            notes.append(f"Column {name!r}: the model has not seen {shown}.")
    return rows, [*notes, *schema.notes]


def _match_columns(model: TableModel, table: FileTable, options: ReadOptions) -> Schema:
    encoding, header = model.encoding, table.header
    if encoding.sparse != table.sparse:
        was, now = (
            ("a libsvm file", "is not one") if encoding.sparse else ("named columns", "is libsvm")
        )
        raise ValueError(f"The model was fitted on {was}, but {header.origin} {now}")
    if encoding.sparse:
        return Schema((), (), None, options, table.notes)
    names = [*encoding.numeric, *options.categorical]
    if len(absent := [name for name in names if not header.matches(name)]) > 1:
        raise ValueError(
            f"{header.origin} lacks the model's columns {quoted(absent)}. {header.describe()}"
        )
    positions = [header.find(name) for name in names]
    if len(set(positions)) < len(names):
        alike = [name for name, j in zip(names, positions, strict=True) if positions.count(j) > 1]
        raise ValueError(f"{header.origin} has one column for the model's {quoted(alike)}")
    numeric_at = dict(zip(encoding.numeric, positions, strict=False))
    marks = {
        j: mark for name, j in numeric_at.items() if (mark := encoding.decimal_marks.get(name))
    }
    profiles = survey(table, list(numeric_at.values()), options, marks)
    numeric = tuple(
        Column(name, j, _number_format(name, profile, model.units.get(name, ""), header.origin))
        for (name, j), profile in zip(numeric_at.items(), profiles, strict=True)
    )
    labels = tuple(Column(name, header.find(name), None) for name in options.categorical)
    return Schema(numeric, labels, None, options, (*table.notes, *unit_notes(numeric)))


def _number_format(name: str, profile: Profile, fitted: str, origin: str) -> NumberFormat:
    """How to read a column that the model had in the unit `fitted`.

    A unit may be left off, or added, unless it changes the number as `%` and `k` do.
    """
    found = profile.format.unit
    if found and found != fitted and (fitted or MULTIPLIER.fullmatch(found)):
        raise ValueError(
            f"{origin}: column {name!r} is in {found!r}, but the model was fitted on "
            + (repr(fitted) if fitted else "numbers with no unit")
        )
    if MULTIPLIER.fullmatch(fitted) or profile.kind not in NUMERIC_KINDS:
        return replace(profile.format, unit=fitted)
    return profile.format


def _predict(model: TableModel, block: Block) -> pa.Array:
    """A prediction for each row of the chunk: null where a value is missing or a level is new."""
    predictions = np.full(block.size, np.nan)
    predictions[block.kept] = model.encoding.product(block, model.coef) + model.intercept
    for columns in model.encoding.hot_columns(block):
        predictions[block.kept[columns < 0]] = np.nan
    return pa.array(predictions, from_pandas=True)


def _find_unseen(
    model: TableModel, chunk: Chunk, block: Block, unseen: dict[str, Counter[str]]
) -> Gaps:
    """The block's rows with a level that the model lacks. Counts those levels in `unseen`."""
    reasons, affected = {}, np.zeros(len(block.kept), bool)
    hot_columns = model.encoding.hot_columns(block)
    for (name, counts), labels, columns in zip(
        unseen.items(), block.labels, hot_columns, strict=True
    ):
        if (new := columns < 0).any():
            affected |= new
            place = chunk.place(block.kept[new.argmax()])
            reasons[f"an unseen level of {name!r}"] = int(new.sum()), place
            for level, count in replace(labels, codes=labels.codes[new]).counts().items():
                if level in counts or len(counts) <= MAX_LEVELS:
                    counts[level] += count
    return Gaps(int(affected.sum()), reasons)
