"""The report of whichever studies have stored their results in a folder."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path, PureWindowsPath
from typing import Any

import pandas as pd

from fastreg.measure.store import Result, load
from fastreg.measure.units import size
from fastreg.report.blocks import Section, Table, Text
from fastreg.report.page import write_page
from fastreg.studies import NAMES


def render(folder: str | Path) -> Path:
    """Write `index.html` in the folder from the results there, and return its path."""
    folder = Path(folder)
    results = [load(folder, name) for name in NAMES if (folder / f"{name}.json").exists()]
    if not results:
        unfinished = any(folder.glob("*.partial-*.jsonl"))
        advice = "; a run there was interrupted, and its command resumes it" if unfinished else ""
        raise ValueError(f"{folder} holds no finished study, such as {NAMES[0]}.json{advice}")
    sections = []
    for result in results:
        try:
            sections.append(_section(result))
        except KeyError as missing:
            where = folder / result.name
            raise ValueError(f"{where}.json or .csv lacks {missing}; run the study again") from None
    machines = {_origin(result) for result in results}
    subtitle = next(iter(machines)) if len(machines) == 1 else "Measured on more than one machine"
    page = folder / "index.html"
    write_page(page, "Linear regression, measured", sections, subtitle)
    return page


def _origin(result: Result) -> str:
    if result.findings.get("source"):
        return f"Timings from {result.findings['source']}"
    return f"{result.machine['cpu']}, {result.machine['cores']} cores"


def _section(result: Result) -> Section:
    """The study's own section, with the record of how it was run."""
    section = import_module(f"fastreg.report.sections.{result.name}").section(result)
    rerun = (
        f"The measurements are in {result.name}.csv and the findings in {result.name}.json. "
        f"To repeat them: fastreg {result.name} --settings {result.name}.json --out DIR"
    )
    records = [_listing("Settings", _settings(result))]
    if not result.findings.get("source"):  # this machine says nothing of others' timings
        records.append(_listing("Machine", _machine(result)))
    if result.skipped:
        skipped = pd.DataFrame(result.skipped).rename(columns=str.capitalize)
        records.append(Table("Planned but not measured", skipped, folded=True))
    return replace(
        section,
        byline=_byline(result),
        blocks=[*_notes(result), *section.blocks],
        method=[*section.method, rerun, *records],
    )


def _notes(result: Result) -> list[Text]:
    """The run's notes, which name the user's table without its folder."""
    data = Path(result.settings.get("data") or "")
    return [Text(note.replace(str(data), data.name or str(data))) for note in result.run["notes"]]


def _byline(result: Result) -> str:
    run = result.run
    if result.findings.get("source"):
        return f"{len(result.table):,} measurements · {_origin(result)}"
    parts = [
        f"{len(result.table):,} measurements in {run['seconds']:,g} s",
        run["started"][:16].replace("T", " ") + " UTC",
        _machine_line(result.machine),
    ]
    if run["resumed"]:
        parts.append(f"resumed with {run['resumed']} tasks from an interrupted run")
    if result.skipped:
        parts.append(f"{len(result.skipped)} planned but not measured (see Method)")
    return " · ".join(parts)


def _machine_line(machine: dict[str, Any]) -> str:
    return f"{machine['cpu']}, {machine['threads']} of {machine['cores']} threads"


def _machine(result: Result) -> dict[str, Any]:
    machine = result.machine
    blas = [f"{b['library']} {b['version']} ({b['kernel']} kernel)" for b in machine["blas"]]
    return {
        "Processor": _machine_line(machine),
        "Memory": size(machine["memory"]),
        "System": machine["system"],
        "BLAS": blas,
        "Python": machine["python"],
        **machine["versions"],
        **machine["environment"],
    }


def _settings(result: Result) -> dict[str, Any]:
    """The settings, with files by name alone: a page is published, and its folders are private."""

    def shown(value: Any) -> Any:
        if isinstance(value, list):
            return [shown(item) for item in value]
        return PureWindowsPath(value).name if isinstance(value, str) else value  # splits at / and \

    settings = {name: shown(value) for name, value in result.settings.items() if name != "reading"}
    return settings | (result.settings["reading"] if result.settings.get("data") else {})


def _listing(title: str, entries: dict[str, Any]) -> Table:
    def text(value: Any) -> str | None:
        items = value if isinstance(value, list) else [] if value is None else [value]
        return ", ".join(f"{v:g}" if isinstance(v, float) else str(v) for v in items) or None

    rows = [(name, text(value)) for name, value in entries.items()]
    return Table(title, pd.DataFrame(rows, columns=["Name", "Value"]), folded=True)
