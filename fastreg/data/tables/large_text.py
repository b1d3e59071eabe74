"""Large UTF-8 text files, a block of lines to a thread, with numbers converted as they are split.

Importing this loads Numba, which small files and `predict` do without.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from io import BufferedReader

import numpy as np
import pyarrow as pa

from fastreg.core.threads import thread_count
from fastreg.data.tables.chunks import block_bytes, map_ahead
from fastreg.kernels.delimited import PADDING, copy_cells, count_lines, encode_column, split_lines

BLOCK_BYTES = 1 << 22
_MAX_THREADS = 4  # the one thread that uses the blocks keeps up with no more

# Every column's cells, and as floats (columns by rows), with NaN for all but plain numbers.
Converted = tuple[list[pa.Array], np.ndarray]


def converted_blocks(
    file: BufferedReader, separator: str, width: int, marks: Mapping[int, str]
) -> Iterator[Converted | None]:
    """The rest of the file, with None for a block that has an irregular line.

    `marks` has the decimal mark of each column that is wanted as numbers, and "" for each that is
    wanted as text. The other columns may come as either.
    """
    size = block_bytes(BLOCK_BYTES, width)
    convert = partial(
        _convert,
        ord(separator),
        np.array([ord(marks.get(j) or ".") for j in range(width)], np.uint8),
        np.array([marks.get(j) == "" for j in range(width)]),
    )
    blocks, threads = _whole_lines(file, size), min(thread_count(), _MAX_THREADS)
    return map_ahead(convert, blocks, threads) if threads > 1 else map(convert, blocks)


def _whole_lines(file: BufferedReader, size: int) -> Iterator[np.ndarray]:
    """Blocks that end with a line. If a line is too long for that, the last block is empty."""
    longest = size // 2
    while True:
        block = np.empty(size + longest + PADDING, np.uint8)
        if not (end := file.readinto(block[:size].data)):
            return
        if block[end - 1] != ord("\n"):
            rest = file.readline(longest)
            if len(rest) == longest:
                yield block[:0]
                return
            rest = rest.removesuffix(b"\n") + b"\n"  # the last line may lack its end
            block[end : end + len(rest)] = np.frombuffer(rest, np.uint8)
            end += len(rest)
        yield block[:end]


def _convert(
    separator: int, marks: np.ndarray, as_text: np.ndarray, block: np.ndarray
) -> Converted | None:
    width, lines = len(marks), count_lines(block)
    if not 0 < width * lines <= len(block):  # for short lines, the arrays could be huge
        return None
    values, starts = np.empty((width, lines)), np.empty(width * lines + 1, np.int32)
    if not split_lines(block, separator, marks, values, starts):
        return None
    values[as_text] = np.nan
    cells = pa.array(values.ravel())
    try:
        columns = [
            _encoded(block, starts, values, j) if has_text else cells.slice(j * lines, lines)
            for j, has_text in enumerate(np.any(np.isnan(values), axis=1))
        ]
    except pa.ArrowInvalid:  # not UTF-8
        return None
    return columns, values


def _encoded(block: np.ndarray, starts: np.ndarray, values: np.ndarray, column: int) -> pa.Array:
    """A column as a dictionary, whose first entry, "0", stands in for every converted number."""
    codes = np.empty(values.shape[1], np.int32)
    cells = encode_column(block, starts, values, column, codes)
    offsets, characters = np.empty(len(cells) + 2, np.int32), np.empty(cells[:, 1].sum() + 1, "u1")
    offsets[:2], characters[0] = (0, 1), ord("0")
    copy_cells(block, cells, offsets, characters)
    filled = np.packbits(offsets[1:] > offsets[:-1], bitorder="little")  # empty cells are null
    buffers = [pa.py_buffer(array) for array in (filled, offsets, characters)]
    spellings = pa.Array.from_buffers(pa.string(), len(cells) + 1, buffers)
    spellings.validate(full=True)
    return pa.DictionaryArray.from_arrays(codes, spellings, safe=False)
