"""The `fastreg` command. Commands import what they need when they run, so help is quick."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from fastreg import __version__
from fastreg.cli import fit, gate, merge, render, studies
from fastreg.cli.errors import guarded
from fastreg.cli.single_use import SingleUse
from fastreg.studies import NAMES

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command("report")(studies.report_command())
for name in NAMES:
    app.command(name)(studies.study_command(name))
app.command()(render.render)
for tracker in gate.check, gate.bisect, gate.history, gate.diff:
    app.command()(tracker)
app.command()(merge.merge)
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
