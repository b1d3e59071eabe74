"""Options that several commands share, declared once as the parameters of a function."""

import functools
import inspect
from collections.abc import Callable

Command = Callable[..., None]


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
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
