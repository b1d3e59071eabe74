"""The commands that run studies, merge them and draw them. Options follow from the settings."""

import importlib
import inspect
from contextlib import ExitStack
from dataclasses import Field, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from fastreg.cli.console import counting, err, out
from fastreg.cli.errors import explain
from fastreg.cli.option_groups import Command, option, with_parameters
from fastreg.cli.reading import with_read_options
from fastreg.data.options import ReadOptions
from fastreg.measure.settings import ReadingSettings, Settings, flag_of, is_list, scalar_type
from fastreg.studies import NAMES, study_named
from fastreg.studies.runner import Study

Folder = Annotated[Path, option("Where the results go.", "DIR", "--out")]
Quick = Annotated[bool, typer.Option("--quick", help="Small grids, for a first look.")]
Full = Annotated[bool, typer.Option("--full", help="Large grids, for publication.")]
SettingsFile = Annotated[
    Path | None, option("Rerun a stored study's settings.", "STUDY.json", "--settings")
]
_FOLDER = Path("fastreg-report")
_METAVARS = {int: "N", float: "X", str: "TEXT"}


def study_command(name: str) -> Command:
    """Make the command of one study, with an option for each of its settings."""
    module = importlib.import_module(f"fastreg.studies.{name}")
    study: Study = module.run

    def command(
        folder: Folder = _FOLDER,
        quick: Quick = False,
        full: Full = False,
        settings: SettingsFile = None,
        **values: object,
    ) -> None:
        typed = _given(study.default, values)
        _run({study: study.configure(_preset(quick, full), settings, **typed)}, folder)

    command.__doc__ = inspect.cleandoc(module.__doc__ or "").splitlines()[0]
    return _with_settings(command, study.default)


def report_command() -> Command:
    """Make the command that runs every study."""

    def command(
        folder: Folder = _FOLDER, quick: Quick = False, full: Full = False, **values: object
    ) -> None:
        """Run every study and write one report. They share --budget equally."""
        typed = _given(Settings(), values)
        if budget := Settings(**typed).budget:
            typed["budget"] = budget / len(NAMES)
        studies = map(study_named, NAMES)
        _run({study: study.configure(_preset(quick, full), **typed) for study in studies}, folder)

    return _with_settings(command, Settings())


def render(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of stored results.")],
    export: Annotated[
        Path | None,
        option(
            "Also write each chart here as SVG and PDF, and each table as LaTeX and Markdown.",
            "OUT",
        ),
    ] = None,
) -> None:
    """Draw the report again from stored results, with no measuring."""
    from fastreg.report.render import render as draw

    out.print(f"Report: {draw(folder, export)}")
    if export:
        out.print(f"Charts and tables: {export}")


def merge(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR DIR...", help="Folders of stored results.")
    ],
    into: Folder,
) -> None:
    """Join stored comparisons, from one machine or several, into one report."""
    from fastreg.measure import store
    from fastreg.studies.compare.merge import merged

    if len(folders) < 2:
        raise ValueError("merge needs at least two folders")
    holders = {name: [it for it in folders if (it / f"{name}.json").is_file()] for name in NAMES}
    for folder in folders:
        if not any(folder in found for found in holders.values()):
            raise ValueError(f"{folder} holds no stored study")
    results = []
    for name, found in holders.items():
        if len(found) > 1 and name != "compare":
            raise ValueError(
                f"{found[0]} and {found[1]} both hold {name}, and only comparisons can be joined"
            )
        stored = [store.load(folder, name) for folder in found]
        results += [merged(stored)] if len(stored) > 1 else stored
    into.mkdir(parents=True, exist_ok=True)
    for result in results:
        store.save(result, into)
        _print_summary(result.name, result.findings["summary"])
    render(into)


def _print_summary(study: str, sentences: list[str]) -> None:
    out.print(study, *(f"  - {sentence}" for sentence in sentences), sep="\n")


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
                _print_summary(study.name, shown)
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


def _with_settings(command: Command, defaults: Settings) -> Command:
    """Spell out the command's `**values` as the settings, since Typer reads a signature."""
    *parameters, _ = inspect.signature(command).parameters.values()
    parameters += [_parameter(each, getattr(defaults, each.name)) for each in fields(defaults)]
    command = with_parameters(command, parameters)
    return with_read_options(command) if isinstance(defaults, ReadingSettings) else command


def _given(defaults: Settings, values: dict[str, Any]) -> dict[str, Any]:
    """Pick the study's settings that the user typed, with comma lists split."""
    return {
        setting.name: _split(setting, values[setting.name])
        for setting in fields(defaults)
        if values.get(setting.name) not in (None, ReadOptions())
    }


def _split(setting: Field[Any], value: Any) -> Any:
    if not is_list(setting) or setting.metadata["whole"]:
        return value
    return [item.strip() for text in value for item in text.split(",") if item.strip()]


def _parameter(setting: Field[Any], default: Any) -> inspect.Parameter:
    """Make a setting's option. Its value arrives as text, for `Settings` to convert and check."""
    flag, kind, notes = flag_of(setting), scalar_type(setting), setting.metadata
    values = default if is_list(setting) else [] if default is None else [default]
    shown = ",".join(f"{value:g}" if kind is float else str(value) for value in values)
    text = notes["help"]
    text += f" Choices: {', '.join(notes['choices'])}." if notes["choices"] else ""
    text += " Repeatable." if is_list(setting) and notes["whole"] else ""
    text += f" [default: {shown}]" if shown else ""
    typed: Any
    if kind is ReadOptions:  # `with_read_options` spells these out
        typed, declared = ReadOptions, None
    elif kind is bool:
        typed, declared = bool, typer.Option(f"{flag}/--no-{flag[2:]}", help=text)
    else:
        typed = list[str] if is_list(setting) else str
        more = ",..." if is_list(setting) and not notes["whole"] else ""
        declared = option(text, _METAVARS[kind] + more, flag)
    annotation = Annotated[typed | None, declared]
    return inspect.Parameter(
        setting.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
