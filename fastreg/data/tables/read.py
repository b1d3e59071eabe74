"""Whole tables in memory, for the studies."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fastreg.data.bundled import Dataset
from fastreg.data.options import ReadOptions
from fastreg.data.tables.encoding import Tally
from fastreg.data.tables.schema import Column, Schema
from fastreg.data.tables.selection import open_for_fit
from fastreg.data.tables.survey import survey
from fastreg.data.tables.table import open_table

_DEFAULTS = ReadOptions()


@dataclass(frozen=True)
class TableData(Dataset):
    """`notes` are for the user: which rows and columns were left out, and why."""

    notes: tuple[str, ...]


def read_xy(
    path: str | Path,
    target: str | None,
    features: Sequence[str] | None = None,
    options: ReadOptions = _DEFAULTS,
) -> TableData:
    """The complete rows of a table, with text one-hot encoded and each first level dropped.

    X is C-ordered float64, or CSR for a libsvm file, which needs no `target`.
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
    positions = [header.find(name) for name in numeric]
    formats = [profile.format for profile in survey(table, positions, options)]
    labels = tuple(Column(name, header.find(name), None) for name in text)
    schema = Schema(tuple(map(Column, numeric, positions, formats)), labels, None, options)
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
