"""The commands that run studies and draw their report."""

import importlib
import inspect
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from fastreg.cli import options
from fastreg.cli.console import counting, err, out
from fastreg.cli.errors import explain
from fastreg.cli.reading import with_read_options
from fastreg.measure.settings import ReadingSettings, Settings
from fastreg.studies import NAMES
from fastreg.studies.runner import Study

Folder = Annotated[Path, typer.Option("--out", metavar="DIR", help="Where the results go.")]
Quick = Annotated[bool, typer.Option("--quick", help="Small grids, for a first look.")]
Full = Annotated[bool, typer.Option("--full", help="Large grids, for publication.")]
SettingsFile = Annotated[
    Path | None,
    typer.Option("--settings", metavar="STUDY.json", help="Rerun a stored study's settings."),
]
_FOLDER = Path("fastreg-report")


def study_command(name: str) -> Callable[..., None]:
    """The command of one study, with an option for each of its settings."""
    module = importlib.import_module(f"fastreg.studies.{name}")
    study: Study = module.run

    def command(
        folder: Folder = _FOLDER,
        quick: Quick = False,
        full: Full = False,
        settings: SettingsFile = None,
        **values: Any,
    ) -> None:
        typed = options.given(study.default, values)
        _run({study: study.configure(_preset(quick, full), settings, **typed)}, folder)

    command.__doc__ = inspect.cleandoc(module.__doc__ or "").splitlines()[0]
    spelled = _taking(command, options.parameters(study.default))
    return with_read_options(spelled) if isinstance(study.default, ReadingSettings) else spelled


def report_command() -> Callable[..., None]:
    """The command that runs every study."""

    def command(
        folder: Folder = _FOLDER, quick: Quick = False, full: Full = False, **values: Any
    ) -> None:
        """Run every study and write one report. They share --budget equally."""
        typed = options.given(Settings(), values)
        if budget := Settings(**typed).budget:
            typed["budget"] = budget / len(NAMES)
        studies = [importlib.import_module(f"fastreg.studies.{name}").run for name in NAMES]
        _run({study: study.configure(_preset(quick, full), **typed) for study in studies}, folder)

    return _taking(command, options.parameters(Settings()))


def render(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of stored results.")],
) -> None:
    """Draw the report again from stored results, with no measuring."""
    from fastreg.report.render import render as draw

    out.print(f"Report: {draw(folder)}")


def _run(plan: dict[Study, Settings], folder: Path) -> None:
    """Run the studies, then draw them. One that fails does not stop the others.

    Each stays resumable until the last has ended, so an interrupted report repeats nothing.
    """
    failed = []
    try:
        with ExitStack() as resumable:
            for study, settings in plan.items():
                try:
                    with counting(study.name) as progress:
                        result = resumable.enter_context(study.running(settings, folder, progress))
                except Exception as error:
                    explain(error, f"fastreg {study.name}")
                    failed.append(study)
                    continue
                shown = result.findings["summary"][: 3 if len(plan) > 1 else None]
                out.print(study.name, *(f"  - {sentence}" for sentence in shown), sep="\n")
                if result.skipped:
                    err.print(f"Not measured: {len(result.skipped)}; the report lists them.")
    except KeyboardInterrupt:
        err.print("Interrupted. The measurements so far are stored: the same command resumes.")
        raise typer.Exit(130) from None
    if len(failed) < len(plan):
        render(folder)
    if failed:
        raise typer.Exit(2)


def _preset(quick: bool, full: bool) -> str | None:
    if quick and full:
        raise ValueError("choose --quick or --full, not both")
    return "quick" if quick else "full" if full else None


def _taking(command: Any, keywords: list[inspect.Parameter]) -> Callable[..., None]:
    """Spell out the command's `**values`, since Typer reads options from a signature."""
    *fixed, _ = inspect.signature(command).parameters.values()
    command.__signature__ = inspect.Signature([*fixed, *keywords])
    command.__annotations__ = {p.name: p.annotation for p in [*fixed, *keywords]}
    return command
