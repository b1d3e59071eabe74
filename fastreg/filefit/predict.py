"""A table's rows, as written and in order, with a prediction beside each."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastreg.core.limits import MAX_LEVELS
from fastreg.data.options import ReadOptions
from fastreg.data.tables.chunks import Chunk
from fastreg.data.tables.inference import infer_columns
from fastreg.data.tables.names import quoted
from fastreg.data.tables.numbers import MULTIPLIER
from fastreg.data.tables.schema import Column, Gaps, Labels, Schema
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
    """Write the table and its predictions to `out`. Returns the count of rows, and notes."""
    if options.ignore or options.categorical or options.exact_labels:
        raise ValueError("The model settles --ignore, --categorical and --exact-labels: omit them.")
    encoding = model.encoding
    categorical = tuple(category.name for category in encoding.categories)
    options = replace(
        options,
        missing=(*model.missing, *options.missing),
        categorical=categorical,
        exact_labels=not encoding.sparse,  # the model says whether `NA` or `?` is a level
    )
    table = open_table(path, () if encoding.sparse else (*encoding.numeric, *categorical), options)
    if table.header.matches(column):
        raise ValueError(f"{path} already has a column {column!r}. Name the new one with --column.")
    schema = _match_columns(model, table, options)
    separator = text_separator(out, table.separator)
    marks = {c.format.decimal for c in schema.numeric}
    decimal_comma = marks == {","} and separator is not None
    predictor = _Predictor(model, schema)

    def batches() -> Iterator[list[pa.Array]]:
        for chunk in table.prefetched_chunks(range(len(table.header.names))):
            predictions = predictor.predict(chunk)
            if decimal_comma:
                predictions = pc.replace_substring(predictions.cast(pa.string()), ".", ",")
            yield [*chunk.columns, predictions]
            progress("Predicting", len(predictions))
        if not predictor.rows:
            raise ValueError(f"{path} has a header but no rows")

    write_table(out, [*table.header.written, column], batches(), separator)
    return predictor.rows, predictor.notes()


class _Predictor:
    """Predicts chunk after chunk, and counts the rows that get no prediction."""

    def __init__(self, model: TableModel, schema: Schema) -> None:
        self.model, self.schema = model, schema
        self.rows, self.gaps = 0, Gaps()
        self.unseen: dict[str, Counter[str]] = defaultdict(Counter)

    def predict(self, chunk: Chunk) -> pa.Array:
        """The chunk's predictions: null where a value is missing or a level is unseen."""
        model, schema = self.model, self.schema
        cells = [chunk.columns[column.position] for column in schema.columns]
        block = schema.parse(replace(chunk, columns=cells))
        predictions = np.full(block.size, np.nan)
        predictions[block.kept] = model.encoding.product(block, model.coef) + model.intercept
        reasons = {}
        for k, columns in enumerate(model.encoding.hot_columns(block)):
            if len(rows := block.kept[columns < 0]):
                name, labels = schema.categorical[k].name, block.labels[k]
                predictions[rows] = np.nan
                reasons[f"an unseen level of {name!r}"] = len(rows), chunk.place(rows[0])
                self._count_unseen(name, Labels(labels.codes[columns < 0], labels.spellings))
        self.rows += block.size
        self.gaps.add(block.gaps)
        self.gaps.add(Gaps(int(np.isnan(predictions[block.kept]).sum()), reasons))
        return pa.array(predictions, from_pandas=True)

    def _count_unseen(self, name: str, labels: Labels) -> None:
        """Memory stays bounded, so past MAX_LEVELS the number of different levels is unknown."""
        counts = self.unseen[name]
        for level, count in labels.counts().items():
            if level in counts or len(counts) <= MAX_LEVELS:
                counts[level] += count

    def notes(self) -> list[str]:
        notes = self.gaps.describe(self.rows, "have an empty prediction")
        for name, counts in self.unseen.items():
            levels = [f"{level[:60]!r} ({count:,})" for level, count in sorted(counts.items())]
            shown = ", ".join(levels[:MAX_LEVELS]) + " and more" * (len(levels) > MAX_LEVELS)
            notes.append(f"Column {name!r}: the model has not seen {shown}.")
        return [*notes, *self.schema.describe()]


def _match_columns(model: TableModel, table: FileTable, options: ReadOptions) -> Schema:
    encoding, header = model.encoding, table.header
    if encoding.sparse != table.sparse:
        was = "a libsvm file" if encoding.sparse else "named columns"
        now = "is libsvm" if table.sparse else "is not one"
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
    marks = {header.find(name): mark for name, mark in encoding.decimal_marks.items()}
    found = infer_columns(table, positions[: len(encoding.numeric)], options, marks)
    numeric = tuple(
        _as_fitted(replace(column, name=name), model.units.get(name, ""), header.origin)
        for name, column in zip(encoding.numeric, found, strict=True)
    )
    labels = tuple(Column(name, header.find(name)) for name in options.categorical)
    return Schema(numeric, labels, None, options, table.notes)


def _as_fitted(column: Column, unit: str, origin: str) -> Column:
    """Reconcile a column's unit with the model's: only one that scales no number may be absent."""
    found = column.format.unit
    if found and found != unit and (unit or MULTIPLIER.fullmatch(found)):
        raise ValueError(
            f"{origin}: column {column.name!r} is in {found!r}, but the model was fitted on "
            + (repr(unit) if unit else "numbers with no unit")
        )
    if MULTIPLIER.fullmatch(unit) or not column.kind.numeric:
        return replace(column, format=replace(column.format, unit=unit))
    return column
