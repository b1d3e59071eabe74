"""Numbers as people write them, parsed to the nearest float64."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Lower case. "None" or "-" is a gap among numbers, but may well be a category.
MISSING_LABEL = ("", "na", "n/a", "n.a.", "#n/a", "nan", "-nan", "null", "<na>", "\\n", "?", ".")
DOUBTFUL_LABEL = ("none", "missing", "-", "--", "–", "—")
SPREADSHEET_ERROR = re.compile(r"#[A-Z/0_]+[!?]|#{3,}|Err:\d+")
AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_CODE = re.compile(r"-?(\d+([.,]\d+)?|inf)")
_SWAP_MARKS = bytes.maketrans(b".,", b",.")
# Made once: `Array.cast` spends longer on these than on a short column.
_CAST, _TO_FLOAT = pc.get_function("cast"), pc.CastOptions.unsafe(pa.float64())
CURRENCY, CURRENCY_CODES = "$€£¥₹₩₽", "USD|EUR|GBP|CHF"
CURRENCY_UNIT = re.compile(f"[A-Z]{{0,2}}[{CURRENCY}]|{CURRENCY_CODES}")
MULTIPLIER = re.compile(rf"%|(k|K|M|B|bn|mn|[Mm]io\.?|[mb]illion|thousand)[{CURRENCY}]?")
_REMEMBERED_BYTES = 100
_SPACERS = " \u00a0\u202f\u2009'’"


def missing_numbers(extra: Iterable[str]) -> set[str]:
    """The spellings of a missing number, in lower case, with those of `--missing`."""
    return {*MISSING_LABEL, *DOUBTFUL_LABEL, *map(str.lower, extra)}


def without_gaps(cells: pa.Array, missing: set[str]) -> pa.Array:
    """The cells as trimmed text, with null for each spelling in `missing`."""
    text = pc.utf8_trim_whitespace(as_text(cells))
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(missing)), None, text)


def grammar(decimal: str, grouped: bool) -> str:
    """The pattern of an unsigned number. If `grouped`, the other mark may separate thousands."""
    marks = _SPACERS + ({".": ",", ",": "."}[decimal] if grouped else "")
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+"
    if grouped and decimal == ".":
        whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # lakhs and crores
    return f"(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)


def as_text(cells: pa.Array) -> pa.Array:
    try:
        return cells if pa.types.is_string(cells.type) else cells.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structs, bytes
        return pa.array([None if c is None else str(c) for c in cells.to_pylist()], pa.string())


def plain_numbers(cells: pa.Array) -> np.ndarray | None:
    """The cells as floats, if each is empty or written as a program would write it."""
    if pa.types.is_decimal(cells.type):  # Arrow's direct cast is not correctly rounded
        cells = as_text(cells)
    try:
        return _CAST.call([cells], _TO_FLOAT).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


@dataclass(frozen=True)
class NumberFormat:
    """How a column writes numbers. `unit` is a currency sign, `%` or a word that its cells carry.

    `missing` adds to the usual spellings of a missing value.
    """

    decimal: str = "."
    grouped: bool = False
    unit: str = ""
    missing: tuple[str, ...] = ()

    def parse(self, cells: pa.Array) -> np.ndarray:
        """The cells as floats: NaN if missing, and infinity if not a finite number."""
        values = self._parse(cells)
        return np.where(np.isin(values, self._codes), np.nan, values) if self._codes else values

    def parse_spellings(self, spellings: pa.Array) -> np.ndarray:
        """`parse`, remembered for a few spellings: chunk after chunk has the same, such as NA."""
        if spellings.get_total_buffer_size() > _REMEMBERED_BYTES:
            return self.parse(spellings)
        return _parse_remembered(self, tuple(spellings.to_pylist()))

    @property
    def plain_mark(self) -> str:
        """The decimal mark for a reader to convert by; "" if a unit or a code forbids that."""
        return "" if self._needs_unit or self._codes else self.decimal

    @property
    def _codes(self) -> list[float]:
        """The numbers that stand for a missing value."""
        return [float(m.replace(",", ".")) for m in self.missing if _CODE.fullmatch(m)]

    @property
    def _needs_unit(self) -> bool:
        """Whether every cell must carry the unit. It must for 12.7k, but not for a currency."""
        return bool(self.unit) and not CURRENCY_UNIT.fullmatch(self.unit)

    def _parse(self, cells: pa.Array) -> np.ndarray:
        if is_numeric(cells.type) and (values := plain_numbers(cells)) is not None:
            if MULTIPLIER.fullmatch(self.unit):  # a spreadsheet stores 5% as 0.05
                return np.where(np.abs(values) > (self.unit == "%"), np.inf, values)
            return values
        cells = as_text(cells)
        if (values := self._parse_plain(cells)) is not None:
            return values
        text = without_gaps(cells, missing_numbers(self.missing))
        values = self._parse_plain(text)
        return self._parse_formatted(text) if values is None else values

    def _parse_plain(self, text: pa.Array) -> np.ndarray | None:
        if self._needs_unit:
            return None
        if self.decimal == ",":
            # With the two marks swapped, a stray point fails the cast as a comma would.
            *index, characters = text.buffers()
            swapped = pa.py_buffer(bytes(characters or b"").translate(_SWAP_MARKS))
            text = pa.Array.from_buffers(text.type, len(text), [*index, swapped], -1, text.offset)
        return plain_numbers(text)

    def _parse_formatted(self, text: pa.Array) -> np.ndarray:
        """Parse units, thousands marks, and the minus signs of typesetters and accountants."""
        number = pc.replace_substring(text, "−", "-")
        if self.unit:
            unit = f"[\\s\u00a0\u202f]*\\Q{self.unit}\\E[\\s\u00a0]*"
            number = pc.replace_substring_regex(number, f"^([-+(]?){unit}|{unit}(\\)?)$", r"\1\2")
        number = pc.replace_substring_regex(number, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
        valid = pc.match_substring_regex(number, f"^[-+]?{grammar(self.decimal, self.grouped)}$")
        digits = pc.replace_substring_regex(number, f"[^-+0-9eE{self.decimal}]", "")
        digits = pc.replace_substring(digits, ",", ".")
        if self._needs_unit:
            zero = pc.match_substring_regex(text, "^[0.,]+$")
            valid = pc.and_(valid, pc.or_(pc.match_substring(text, self.unit), zero))
        if self.unit == "%":
            valid = pc.and_not(valid, pc.match_substring_regex(digits, "[eE]"))
            digits = pc.binary_join_element_wise(digits, "e-2", "")
        return pc.if_else(valid, digits, "inf").cast(pa.float64()).to_numpy(zero_copy_only=False)


@lru_cache
def _parse_remembered(style: NumberFormat, spellings: tuple[str | None, ...]) -> np.ndarray:
    return style.parse(pa.array(spellings, pa.string()))
