"""Command-line options, derived from the fields of a study's settings."""

import inspect
from dataclasses import Field, fields
from typing import Annotated, Any

import typer

from fastreg.data.options import ReadOptions
from fastreg.measure.settings import Settings, flag_of, is_list, scalar_type

_METAVARS = {int: "N", float: "X", str: "TEXT"}


def parameters(defaults: Settings) -> list[inspect.Parameter]:
    """A keyword for each setting. Values arrive as text, for `Settings` to convert and check."""
    return [_parameter(setting, getattr(defaults, setting.name)) for setting in fields(defaults)]


def given(defaults: Settings, values: dict[str, Any]) -> dict[str, Any]:
    """Those of the study's settings that the user typed, with comma lists split."""
    return {
        setting.name: _split(setting, values[setting.name])
        for setting in fields(defaults)
        if values.get(setting.name) not in (None, ReadOptions())
    }


def _split(setting: Field[Any], value: Any) -> Any:
    if not is_list(setting) or setting.metadata["code"]:  # a path may hold a comma
        return value
    return [item.strip() for text in value for item in text.split(",") if item.strip()]


def _parameter(setting: Field[Any], default: Any) -> inspect.Parameter:
    flag, kind, notes = flag_of(setting), scalar_type(setting), setting.metadata
    values = default if is_list(setting) else [] if default is None else [default]
    shown = ",".join(f"{value:g}" if kind is float else str(value) for value in values)
    text = notes["help"]
    text += f" Choices: {', '.join(notes['choices'])}." if notes["choices"] else ""
    text += f" [default: {shown}]" if shown else ""
    typed: Any
    if kind is ReadOptions:  # `with_read_options` spells these out
        typed, option = ReadOptions, None
    elif kind is bool:
        typed, option = bool, typer.Option(f"{flag}/--no-{flag[2:]}", help=text)
    else:
        typed = list[str] if is_list(setting) else str
        more = ",..." if is_list(setting) and not notes["code"] else ""
        option = typer.Option(flag, help=text, metavar=_METAVARS[kind] + more)
    annotation = Annotated[typed | None, option]
    return inspect.Parameter(
        setting.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
