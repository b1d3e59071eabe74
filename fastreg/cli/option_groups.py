"""Declares options. Those that several commands share are the parameters of one function."""

import functools
import inspect
from collections.abc import Callable, Sequence

import typer

Command = Callable[..., None]


def option(help: str, metavar: str | None = None, *flags: str) -> typer.models.OptionInfo:
    """Declare an option. With no `flags`, it is named after its parameter."""
    return typer.Option(*flags, help=help, metavar=metavar)


def with_parameters(command: Command, parameters: Sequence[inspect.Parameter]) -> Command:
    """Give a command the signature from which Typer reads its options."""
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def with_options(name: str, group: Callable[..., object]) -> Callable[[Command], Command]:
    """Replace a command's parameter `name` by those of `group`, whose result it then receives."""
    added = inspect.signature(group).parameters

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**given: object) -> None:
            given[name] = group(**{key: given.pop(key) for key in added})
            command(**given)

        own = inspect.signature(command, eval_str=True).parameters
        parameters = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for parameter in (*own.values(), *added.values())
            if parameter.name != name
        ]
        return with_parameters(run, parameters)

    return decorate
