"""Whole tables in memory, for the studies."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fastreg.data.bundled import Dataset
from fastreg.data.options import ReadOptions
from fastreg.data.tables.encoding import Tally
from fastreg.data.tables.inference import infer_columns
from fastreg.data.tables.schema import Column, Schema
from fastreg.data.tables.selection import open_for_fit
from fastreg.data.tables.table import open_table

_DEFAULTS = ReadOptions()


@dataclass(frozen=True)
class TableData(Dataset):
    """A table as `X`, `y` and `names`. `notes` say which rows and columns were left out."""

    notes: tuple[str, ...]


def read_xy(
    path: str | Path,
    target: str | None,
    features: Sequence[str] | None = None,
    options: ReadOptions = _DEFAULTS,
) -> TableData:
    """Read a table's complete rows, with text one-hot encoded and each first level dropped.

    Parameters
    ----------
    path : a CSV, TSV, Parquet, Excel or libsvm file, or a folder of them.
    target : the column to predict. A libsvm file needs none.
    features : the columns to use. By default, every column of numbers or categories.
    options : what the content leaves open, such as the encoding.

    Returns
    -------
    TableData, whose `X` is C-ordered float64, or CSR for a libsvm file.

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
    pieces = (encoding.matrix(block, np.arange(len(block.y))) for block in blocks)
    if encoding.sparse:
        from scipy.sparse import vstack

        return TableData(vstack(list(pieces), format="csr"), y, encoding.names, notes)
    free = encoding.free_columns(np.ones(len(encoding.names), bool))
    X, start = np.empty((len(y), len(free))), 0
    for piece in pieces:
        X[start : start + len(piece)] = piece[:, free] if encoding.categories else piece
        start += len(piece)
    return TableData(X, y, tuple(encoding.names[j] for j in free), notes)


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
