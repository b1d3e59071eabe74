"""Every failure exits with 2, because 1 means that a regression was found."""

import functools
import sys
import traceback
from collections.abc import Callable

import typer


def explain(error: Exception, source: str = "fastreg") -> None:
    """Print bad input as its message alone, and a fault of ours with its traceback."""
    if isinstance(error, ValueError | OSError | MemoryError):
        print(f"{source}: {str(error) or type(error).__name__}", file=sys.stderr)
    else:
        traceback.print_exception(error)
        print(f"{source}: internal error", file=sys.stderr)


def guarded(command: Callable[..., object]) -> Callable[..., None]:
    """Catch a command's errors before Typer, which gives some of them exit code 1."""

    @functools.wraps(command)
    def run(*args: object, **kwargs: object) -> None:
        try:
            command(*args, **kwargs)
        except (typer.Exit, typer.BadParameter):
            raise
        except Exception as error:
            explain(error)
            raise typer.Exit(2) from None

    return run
