"""Splits lines of delimited text into cells, and converts the cells that are plain numbers.

A block is bytes that end in a line feed, which stops every scan. PADDING more bytes of any value
must lie behind it in memory.
"""

from typing import Any, Protocol

import numpy as np
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros

from fastreg.kernels.jit import kernel
from fastreg.kernels.simd import LANES, Emitter, intrinsic, lowering, product_error, splat, total

PADDING = 8
_LINE_FEED, _RETURN, _QUOTE, _SPACE = b'\n\r" '
_PLUS, _MINUS, _ZERO, _NINE, _LOWER_E, _UPPER_E = b"+-09eE"
_POWERS = np.array([float(10**k) for k in range(23)])  # of ten: all that float64 holds exactly
_WHOLE_POWERS = 10 ** np.arange(9, dtype=np.uint64)
_EACH_BYTE, _TOP_BITS = 0x0101010101010101, np.uint64(0x8080808080808080)
_MAX_DIGITS = 19  # that fit in 64 bits
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_MARGIN = 2.0**-40  # far above the relative error of the correction in `_long_quotient`


class _Bytes(Protocol):
    def __getitem__(self, at: int) -> int: ...


@intrinsic
def _pointer(_: Any, array: Any) -> Any:
    """An array's data. Handing a helper the array itself counts references, at 30 ns a cell."""
    return lowering(types.CPointer(array.dtype)(array), lambda _, pointer: pointer)


@intrinsic
def _word(_: Any, text: Any, at: Any) -> Any:
    """The eight bytes from `at` on, with the first one lowest."""

    def emit(e: Emitter, start: Any, offset: Any) -> Any:
        address = e.builder.bitcast(e.builder.gep(start, [offset]), offset.type.as_pointer())
        return e.builder.load(address, align=1)

    return lowering(types.uint64(text, types.int64), emit)


@kernel
def _long_quotient(digits: np.uint64, power: float) -> float:
    """`digits / power`, rounded correctly though float64 cannot hold `digits`; NaN near a tie."""
    high = np.float64(digits)
    low = np.float64(np.int64(digits - np.uint64(high)))
    quotient = high / power
    product = quotient * power
    error = total(product_error(splat(quotient), splat(power), splat(product))) / LANES
    correction = (high - product - error + low) / power
    rounded = quotient + correction * (1 - _MARGIN)
    return rounded if rounded == quotient + correction * (1 + _MARGIN) else np.nan


@kernel
def _scaled(digits: np.uint64, exponent: int) -> float:
    """The float64 nearest to `digits * 10**exponent`, or NaN if that takes longer arithmetic."""
    if abs(exponent) >= len(_POWERS):
        return np.nan
    power = _POWERS[np.uint64(abs(exponent))]
    if digits > np.uint64(2**53):
        return _long_quotient(digits, power) if exponent <= 0 else np.nan
    exact = float(np.int64(digits))  # so the one operation that follows rounds correctly
    return exact / power if exponent < 0 else exact * power


@kernel
def _append_digits(text: _Bytes, at: int, digits: np.uint64) -> tuple[np.uint64, int]:
    """Append the digits at `at` to a number. Returns it, and the index after them."""
    while _ZERO <= text[at] <= _NINE:
        digits = digits * np.uint64(10) + np.uint64(text[at] - _ZERO)
        at += 1
    return digits, at


@kernel
def _append_decimals(text: _Bytes, at: int, digits: np.uint64) -> tuple[np.uint64, int]:
    """`_append_digits`, eight bytes at a time, which is quicker for a long run of digits."""
    while True:
        word = _word(text, at) ^ np.uint64(_ZERO * _EACH_BYTE)
        above_nine = (word | word + np.uint64(118 * _EACH_BYTE)) & _TOP_BITS
        count = np.int64(trailing_zeros(above_nine)) >> 3  # type: ignore[call-arg]
        if count == 0:
            return digits, at
        # Drop the other bytes. Then join neighbours: into numbers of two digits, four, and eight.
        word <<= np.uint64(64 - 8 * count)
        word = word * np.uint64(10 << 8 | 1) >> np.uint64(8) & np.uint64(0x00FF00FF00FF00FF)
        word = word * np.uint64(100 << 16 | 1) >> np.uint64(16) & np.uint64(0x0000FFFF0000FFFF)
        word = word * np.uint64(10_000 << 32 | 1) >> np.uint64(32)
        digits, at = digits * _WHOLE_POWERS[np.uint64(count)] + word, at + count
        if count < 8:
            return digits, at


@kernel
def _number(text: _Bytes, at: int, mark: int) -> tuple[float, int]:
    """The number that starts at `at`, or NaN, and the index after it."""
    while text[at] == _SPACE:
        at += 1
    negative = int(text[at] == _MINUS)
    start = at + negative
    digits, at = _append_digits(text, start, np.uint64(0))
    count, exponent = at - start, 0
    if text[at] == mark:
        first = at + 1
        digits, at = _append_decimals(text, first, digits)
        count, exponent = count + at - first, first - at
    while count > _MAX_DIGITS and (text[start] == _ZERO or text[start] == mark):
        count -= text[start] == _ZERO
        start += 1
    if text[at] == _LOWER_E or text[at] == _UPPER_E:
        sign = text[at + 1]
        first = at + 1 + int(sign == _PLUS) + int(sign == _MINUS)
        power, at = _append_digits(text, first, np.uint64(0))
        if not 0 < at - first <= 3:
            return np.nan, at
        exponent += -int(np.int64(power)) if sign == _MINUS else int(np.int64(power))
    if not 0 < count <= _MAX_DIGITS:
        return np.nan, at
    return _scaled(digits, exponent) * (1 - 2 * negative), at


for _helper in _scaled, _number:  # LLVM finds them too long to inline
    _helper.targetoptions["forceinline"] = True


@kernel
def _ends_line(byte: int) -> bool:
    return (byte == _LINE_FEED) | (byte == _RETURN)


@kernel
def _separator(text: _Bytes, at: int, separator: int) -> int:
    """The index of the next separator, or of the line's end."""
    while text[at] != separator and not _ends_line(text[at]):
        at += 1
    return at


@kernel
def _closing_quote(text: _Bytes, at: int) -> int:
    """The index of the next quote that is not doubled, or -1 if the line has none."""
    while text[at] != _QUOTE or text[at + 1] == _QUOTE:
        if _ends_line(text[at]):
            return -1
        at += 2 if text[at] == _QUOTE else 1
    return at


@kernel
def count_lines(block: np.ndarray) -> int:
    count = 0
    for at in range(len(block)):
        count += block[at] == _LINE_FEED
    return count


@kernel
def split_lines(
    block: np.ndarray, separator: int, marks: np.ndarray, values: np.ndarray, starts: np.ndarray
) -> bool:
    """Fill `values`, which is columns by lines, and `starts`, which has every cell's index.

    Column j has the decimal mark `marks[j]`. A cell that is no plain number gets NaN. Returns
    False at a line of another length, a line break inside quotes, or text after a closing quote.
    """
    width, lines = values.shape
    text, at = _pointer(block), 0
    mark_of, value_of, start_of = _pointer(marks), _pointer(values), _pointer(starts)
    for i in range(lines):
        for j in range(width):
            start_of[i * width + j] = at
            if text[at] == _QUOTE:  # a branch is predicted, where an offset would be waited for
                value, end = _number(text, at + 1, mark_of[j])
                at = _closing_quote(text, end)
                if at < 0:
                    return False
                value_of[j * lines + i] = value if at == end else np.nan
                at += 1
            else:
                value, end = _number(text, at, mark_of[j] if mark_of[j] != separator else -1)
                at = _separator(text, end, separator)
                value_of[j * lines + i] = value if at == end else np.nan
            if j < width - 1:
                if text[at] != separator:
                    return False
                at += 1
        at += int(text[at] == _RETURN)
        if text[at] != _LINE_FEED:
            return False
        at += 1
    starts[lines * width] = at
    return True


@kernel
def _leading(text: _Bytes, at: int, count: int) -> np.uint64:
    """The `count` bytes from `at` on, or the first eight, as a number."""
    return _word(text, at) << np.uint64(8 * max(8 - count, 0))


@kernel
def _hash(text: _Bytes, at: int, size: int) -> np.uint64:
    mixed = np.uint64(size)
    for k in range(0, size, 8):
        mixed = (mixed ^ _leading(text, at + k, size - k)) * _MIXER
        mixed ^= mixed >> np.uint64(32)
    return mixed * _MIXER


@kernel
def _same(text: _Bytes, at: int, other: int, size: int) -> bool:
    difference = np.uint64(0)
    for k in range(0, size, 8):
        difference |= _leading(text, at + k, size - k) ^ _leading(text, other + k, size - k)
    return not difference


@kernel
def encode_column(
    block: np.ndarray, starts: np.ndarray, values: np.ndarray, column: int, codes: np.ndarray
) -> np.ndarray:
    """Give a column's numbers the code 0, and its other cells a code from 1 on for each spelling.

    Returns the start and size of the first cell with each spelling, less the byte that ends it.
    """
    width, lines = values.shape
    text, bits = _pointer(block), int(np.log2(lines)) + 2
    table = np.zeros(1 << bits, np.int32)  # of codes, by hash, with linear probing
    firsts, count = np.empty((lines + 1, 2), np.int32), 0
    for i in range(lines):
        codes[i] = 0
        if np.isnan(values[column, i]):
            at = starts[i * width + column]
            size = starts[i * width + column + 1] - 1 - at
            slot = np.int64(_hash(text, at, size) >> np.uint64(64 - bits))
            code = table[slot]
            while code and not (firsts[code, 1] == size and _same(text, at, firsts[code, 0], size)):
                slot = (slot + 1) & (len(table) - 1)
                code = table[slot]
            if not code:
                count += 1
                code = table[slot] = count
                firsts[code, 0], firsts[code, 1] = at, size
            codes[i] = code
    return firsts[1 : count + 1]


@kernel
def copy_cells(
    block: np.ndarray, cells: np.ndarray, offsets: np.ndarray, characters: np.ndarray
) -> None:
    """Append cells (start, size), without quotes, to an Arrow string array that has one entry."""
    size = offsets[1]
    for i in range(len(cells)):
        at, end = cells[i, 0], cells[i, 0] + cells[i, 1]
        end -= end > at and block[end - 1] == _RETURN
        quoted = block[at] == _QUOTE
        at, end = at + quoted, end - quoted
        while at < end:
            characters[size] = block[at]
            size += 1
            at += 2 if quoted and block[at] == _QUOTE else 1
        offsets[i + 2] = size
