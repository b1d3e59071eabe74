"""Whole tables in memory, for the studies."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fastreg.data.bundled import Dataset
from fastreg.data.options import ReadOptions
from fastreg.data.tables.encoding import Encoding, Tally
from fastreg.data.tables.features import open_for_fit
from fastreg.data.tables.inference import infer_columns
from fastreg.data.tables.schema import Block, Column, Schema
from fastreg.data.tables.table import open_table

_DEFAULTS = ReadOptions()
_THREADED_CELLS = 1 << 20


def read_xy(
    path: str | Path,
    target: str | None,
    features: Sequence[str] | None = None,
    options: ReadOptions = _DEFAULTS,
) -> Dataset:
    """Read a table's complete rows, with text one-hot encoded and each first level dropped.

    Parameters
    ----------
    path : a CSV, TSV, Parquet, Excel or libsvm file, or a folder of them.
    target : the column to predict. A libsvm file needs none.
    features : the columns to use. By default, every column of numbers or categories.
    options : what the content leaves open, such as the encoding.

    Returns
    -------
    Dataset, whose `X` is C-ordered float64, or CSR for a libsvm file. Its `notes` say which rows
    and columns were left out.

    Examples
    --------
    >>> data = read_xy("houses.csv", "price")  # doctest: +SKIP
    >>> data.names  # doctest: +SKIP
    ('size', 'city=Oslo')
    """
    table, schema = open_for_fit(Path(path), target, features, options)
    tally, blocks = Tally(schema), []
    for block in schema.blocks(table):
        tally.add(Tally.of(schema, block))
        blocks.append(block)
    notes, encoding = tuple(tally.notes()), tally.encoding()
    y = np.concatenate([block.y for block in blocks])
    if encoding.sparse:
        from scipy.sparse import vstack

        return Dataset(
            vstack(list(map(encoding.matrix, blocks)), format="csr"), y, encoding.names, notes
        )
    free = encoding.free_columns(np.ones(len(encoding.names), bool))
    return Dataset(_dense(blocks, encoding), y, tuple(encoding.names[j] for j in free), notes)


def _dense(blocks: Sequence[Block], encoding: Encoding) -> np.ndarray:
    """The blocks' design matrix, less each category's first level."""
    starts, numeric = np.cumsum([0, *(len(block.y) for block in blocks)]), len(encoding.numeric)
    X = np.zeros((starts[-1], len(encoding.names) - len(encoding.categories)))

    def fill(at: int) -> None:
        part = X[starts[at] : starts[at + 1]]
        part[:, :numeric] = blocks[at].numbers
        for k, columns in enumerate(encoding.hot_columns(blocks[at])):
            rows = np.flatnonzero(columns != encoding.spans[k].start)
            part[rows, columns[rows] - (k + 1)] = 1

    if X.size < _THREADED_CELLS:
        for at in range(len(blocks)):
            fill(at)
    else:
        from fastreg.core import threads  # loads Numba

        threads.run(fill, range(len(blocks)), threads.thread_count())
    return X


def read_columns(
    path: str | Path,
    numeric: Sequence[str],
    text: Sequence[str] = (),
    optional: Sequence[str] = (),
    options: ReadOptions = _DEFAULTS,
) -> dict[str, np.ndarray]:
    """The named columns, none of whose cells may be missing. Absent `optional` ones are omitted."""
    table = open_table(Path(path), [*numeric, *text], options)
    header = table.header
    numeric, text = (
        [name for name in names if name not in optional or header.matches(name)]
        for names in (numeric, text)
    )
    found = infer_columns(table, [header.find(name) for name in numeric], options)
    labels = tuple(Column(name, header.find(name)) for name in text)
    schema = Schema(tuple(found), labels, None, options)
    pieces = []
    for block in schema.blocks(table):
        for reason, (_, place) in block.gaps.reasons.items():
            if reason.startswith("no value"):
                raise ValueError(f"{place}: {reason}")
        words = (np.array(column.spellings, object)[column.codes] for column in block.labels)
        pieces.append([*block.numbers.T, *words])
    if not pieces:
        raise ValueError(f"{path} has a header but no rows")
    columns = map(np.concatenate, zip(*pieces, strict=True))
    return dict(zip([*numeric, *text], columns, strict=True))
