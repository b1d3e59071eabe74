"""The options of a study, declared once for Python, the command line and settings files."""

import math
import operator
import types
import typing
from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from itertools import islice
from typing import Any, Self, TypeVar

from fastreg.data.options import ReadOptions

T = TypeVar("T")

MAX_VALUES = 1_000  # in one list
MAX_REPEATS = 1_000
MAX_GRID_POINTS = 100_000  # a study plans every point before it measures the first
MAX_SIZE = 10**15  # rows, columns, and any whole number that declares no limit of its own
MAX_TIMEOUT = 1_000_000  # seconds

_BOUNDS = {
    "low": (operator.ge, "at least"),
    "high": (operator.le, "at most"),
    "above": (operator.gt, "above"),
    "below": (operator.lt, "below"),
}
_KINDS = {bool: "true or false", int: "a whole number", float: "a finite number", str: "text"}


def option(
    default: T,
    help: str,
    *,
    choices: tuple[str, ...] = (),
    flag: str | None = None,
    code: bool = False,
    whole: bool = False,
    **bounds: float,
) -> T:
    """Declare a setting. `bounds` are `low` and `high` (inclusive), `above` and `below` (strict).

    `code` marks a setting that names code to run, which a settings file is not trusted with.
    The command line splits a list's values at commas, unless they are `code` or must stay `whole`,
    as paths must.
    """
    notes = {"help": help, "choices": choices, "flag": flag, "code": code, "bounds": bounds}
    notes["whole"] = whole or code
    return field(default=default, metadata=notes)


@dataclass(frozen=True)
class Settings:
    """What every study takes. Values are converted to their declared types and checked."""

    threads: int | None = option(None, "Threads for every solver; all cores if not given.", low=1)
    seed: int = option(0, "Seed of the problems and of the order of runs.", low=0, high=math.inf)
    budget: float | None = option(None, "Start no measurement after this many seconds.", above=0)

    def __post_init__(self) -> None:
        for setting in fields(self):
            object.__setattr__(self, setting.name, _checked(setting, getattr(self, setting.name)))

    def overridden(self, options: Mapping[str, Any]) -> Self:
        """Return this preset with the options that the user gave."""
        return replace(self, **options)

    def unused(self) -> dict[str, str]:
        """Return the settings that have no effect beside the others, each with the reason."""
        return {}

    def refuse_unused(self, given: Iterable[str]) -> None:
        """Refuse any of the settings named in `given` that would have no effect."""
        unused = self.unused()
        for name in given:
            if name in unused and (flags := self._flags(name)):
                raise ValueError(f"{', '.join(flags)} cannot apply: {unused[name]}")

    def _flags(self, name: str) -> list[str]:
        """The options that gave a setting its value. How to read a table is several in one."""
        value = getattr(self, name)
        if isinstance(value, ReadOptions):
            changed = (f.name for f in fields(value) if getattr(value, f.name) != f.default)
            return ["--" + each.replace("_", "-") for each in changed]
        return [] if value is None else [flag_of(self.__dataclass_fields__[name])]

    def limit_grid(self, *axes: str) -> None:
        """Refuse a grid of too many points. Each axis is the name of a list or of a count."""
        values = [getattr(self, name) for name in axes]
        lengths = [len(value) if isinstance(value, tuple) else value for value in values]
        points = math.prod(length or 1 for length in lengths)
        if points > MAX_GRID_POINTS:
            flags = " x ".join(flag_of(self.__dataclass_fields__[name]) for name in axes)
            raise ValueError(f"{flags} makes {points:,} points; the limit is {MAX_GRID_POINTS:,}")


@dataclass(frozen=True)
class ReadingSettings(Settings):
    """The settings of a study that reads a table, with the options that say how."""

    reading: ReadOptions = option(ReadOptions(), "How to read the table.")  # noqa: RUF009


@dataclass(frozen=True)
class DataSettings(ReadingSettings):
    """The settings of a study that can include the user's own table."""

    data: str | None = option(None, "Your own table, measured beside the other problems.")
    target: str | None = option(None, "The column of --data to predict.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target is not None and self.data is None:
            raise ValueError("--target names a column of --data FILE, which was not given")

    def unused(self) -> dict[str, str]:
        return {} if self.data else {"reading": "no table was given with --data"}


def flag_of(setting: Field[object]) -> str:
    """The setting's name on the command line."""
    return setting.metadata["flag"] or "--" + setting.name.replace("_", "-")


def scalar_type(setting: Field[object]) -> type:
    """Return the type T of a setting that is declared as T, `T | None` or `tuple[T, ...]`."""
    return (typing.get_args(setting.type) or (setting.type,))[0]


def is_list(setting: Field[object]) -> bool:
    """Whether the setting holds any number of values."""
    return typing.get_origin(setting.type) is tuple


def _checked(setting: Field[object], value: object) -> object:
    if value is None and isinstance(setting.type, types.UnionType):
        return None
    if setting.type is ReadOptions:
        return value if isinstance(value, ReadOptions) else _read_options(value)
    if not is_list(setting):
        return _scalar(setting, value)
    several = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    items = list(islice(several, MAX_VALUES + 1))
    if len(items) > MAX_VALUES:
        raise ValueError(f"{flag_of(setting)} takes at most {MAX_VALUES:,} values")
    return tuple(dict.fromkeys(_scalar(setting, item) for item in items))


def _read_options(stored: Any) -> ReadOptions:
    try:
        given: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
        return ReadOptions(**given)
    except (TypeError, AttributeError) as error:
        raise ValueError(f"the setting 'reading' is not valid: {error}") from None


def _scalar(setting: Field[object], given: object) -> object:
    kind, choices = scalar_type(setting), setting.metadata["choices"]
    value = _converted(kind, given)
    if value is None:
        raise ValueError(f"{flag_of(setting)} must be {_KINDS[kind]}, got {given!r}")
    if choices and value not in choices:
        raise ValueError(f"{flag_of(setting)} must be one of {', '.join(choices)}, got {given!r}")
    implied = {"high": MAX_SIZE} if kind is int else {}
    for name, bound in (implied | setting.metadata["bounds"]).items():
        holds, words = _BOUNDS[name]
        if not holds(value, bound):
            raise ValueError(f"{flag_of(setting)} must be {words} {bound:,}, got {given}")
    return value


def _converted(kind: type, given: Any) -> Any:
    """Convert a value, or return None. Numbers may come as text, and 1e5 is a whole number."""
    if kind is bool or isinstance(given, bool):
        return given if type(given) is kind else None
    if kind is str:
        return str(given) if isinstance(given, str) or hasattr(given, "__fspath__") else None
    try:
        number = float(given)
    except (TypeError, ValueError, OverflowError):
        return None
    if kind is int and number.is_integer():
        return int(given) if str(given).isdecimal() else int(number)  # a long seed stays exact
    return number if kind is float and math.isfinite(number) else None


def parse_shape(text: str, flag: str) -> tuple[int, int]:
    """Read N and D from a text such as `1e6x100`."""
    try:
        n, d = map(float, text.lower().replace("×", "x").split("x"))
    except ValueError:
        n = d = 0.0
    if not all(size.is_integer() and size >= 1 for size in (n, d)):
        raise ValueError(f"{flag} takes rows x columns, such as 1e6x100, got {text!r}")
    if max(n, d) > MAX_SIZE:
        raise ValueError(f"{flag} takes at most {MAX_SIZE:.0e} rows or columns, got {text!r}")
    return int(n), int(d)
