"""The `fastreg` command. Commands import what they need when they run, so help is quick."""

import atexit
import gc
import io
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Annotated

import typer
from typer.core import TyperCommand

from fastreg import __version__
from fastreg.cli import fit, gate, studies
from fastreg.cli.errors import guarded
from fastreg.studies import NAMES


class SingleUse(TyperCommand):
    """Refuses a second value for an option that takes one. Typer alone would keep the last."""

    def parse_args(self, ctx: typer.Context, args: list[str]) -> list[str]:  # type: ignore[override]
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            # A plain flag says the same each time, but --x and --no-x do not.
            plain_flag = getattr(option, "is_flag", False) and not option.secondary_opts
            if count > 1 and not (option.multiple or plain_flag):
                name = "/".join([option.opts[0], *option.secondary_opts])
                ctx.fail(f"{name} was given {count} times, and takes one value")
        return super().parse_args(ctx, args)


app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command("report")(studies.report_command())
for name in NAMES:
    app.command(name)(studies.study_command(name))
app.command()(studies.render)
for tracker in gate.check, gate.bisect, gate.history, gate.diff:
    app.command()(tracker)
app.command()(studies.merge)
app.command()(fit.fit)
app.command()(fit.predict)

for command in app.registered_commands:
    command.cls = SingleUse
    command.callback = command.callback and guarded(command.callback)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"fastreg {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Benchmarks and Numba solvers for linear regression.

    Exit codes: 0 fine; 1 a regression was found; 2 bad input, nothing measured, or a fault.
    """


def main(args: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its code."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack ², ± or a column's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # collecting Numba's objects would delay the exit by 0.15 s
    app(args, prog_name="fastreg")
