"""A table's rows, as written and in order, with a prediction beside each."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastreg.data.options import ReadOptions
from fastreg.data.tables.chunks import Chunk
from fastreg.data.tables.names import quoted
from fastreg.data.tables.schema import Block, Column, Gaps, Schema
from fastreg.data.tables.selection import unit_notes
from fastreg.data.tables.survey import survey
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
        exact_labels=encoding.exact_labels,
    )
    table = open_table(path, () if encoding.sparse else (*encoding.numeric, *categorical), options)
    if table.header.matches(column):
        raise ValueError(f"{path} already has a column {column!r}. Name the new one with --column.")
    schema = _match_columns(model, table, options)
    separator = text_separator(out, table.separator)
    marks = {c.format.decimal for c in schema.numeric if c.format}
    decimal_comma = marks == {","} and separator is not None
    gaps, rows = Gaps(), 0

    def batches() -> Iterator[list[pa.Array]]:
        nonlocal rows
        for chunk in table.chunks(range(len(table.header.names))):
            block = schema.parse(chunk, [chunk.columns[c.position] for c in schema.columns])
            predictions = _predict(model, chunk, block)
            if decimal_comma:
                predictions = pc.replace_substring(predictions.cast(pa.string()), ".", ",")
            yield [*chunk.columns, predictions]
            gaps.add(block.gaps)
            rows += block.size
            progress("Predicting", block.size)
        if not rows:
            raise ValueError(f"{path} has a header but no rows")

    write_table(out, [*table.header.written, column], batches(), separator)
    return rows, [*schema.notes, *gaps.describe(rows, "have an empty prediction")]


def _match_columns(model: TableModel, table: FileTable, options: ReadOptions) -> Schema:
    encoding, header = model.encoding, table.header
    if encoding.sparse != table.sparse:
        was, now = (
            ("a libsvm file", "is not one") if encoding.sparse else ("named columns", "is libsvm")
        )
        raise ValueError(f"The model was fitted on {was}, but {header.origin} {now}")
    if encoding.sparse:
        return Schema((), (), None, options)
    names = [*encoding.numeric, *options.categorical]
    if len(absent := [name for name in names if not header.matches(name)]) > 1:
        raise ValueError(
            f"{header.origin} lacks the model's columns {quoted(absent)}. "
            f"Its columns are {quoted(header.names)}."
        )
    positions = [header.find(name) for name in names]
    if len(set(positions)) < len(names):
        alike = [name for name, j in zip(names, positions, strict=True) if positions.count(j) > 1]
        raise ValueError(f"{header.origin} has one column for the model's {quoted(alike)}")
    profiles = survey(table, positions, options)
    columns = [
        Column(name, j, profile.format if k < len(encoding.numeric) else None)
        for k, (name, j, profile) in enumerate(zip(names, positions, profiles, strict=True))
    ]
    numeric, labels = columns[: len(encoding.numeric)], columns[len(encoding.numeric) :]
    for column in numeric:
        fitted, found = model.units.get(column.name), column.format and column.format.unit
        if fitted and found and fitted != found:
            raise ValueError(
                f"{header.origin}: column {column.name!r} is in {found!r}, "
                f"but the model was fitted on {fitted!r}"
            )
    notes = [*table.notes, *unit_notes(numeric)]
    return Schema(tuple(numeric), tuple(labels), None, options, tuple(notes))


def _predict(model: TableModel, chunk: Chunk, block: Block) -> pa.Array:
    encoding = model.encoding
    unseen = [
        (int(np.argmax(columns < 0)), k)
        for k, columns in enumerate(encoding.hot_columns(block))
        if (columns < 0).any()
    ]
    if unseen:
        row, k = min(unseen)
        category, labels = encoding.categories[k], block.labels[k]
        raise ValueError(
            f"{chunk.place(block.kept[row])}, column {category.name!r}: the model has not seen "
            f"{labels.spellings[labels.codes[row]][:60]!r}, only {quoted(category.levels)}. "
            "Correct it, or name it in --missing to leave such rows without a prediction."
        )
    predictions = np.full(block.size, np.nan)
    predictions[block.kept] = encoding.product(block, model.coef) + model.intercept
    return pa.array(predictions, from_pandas=True)
