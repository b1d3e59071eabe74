"""The report of whichever studies have stored their results in a folder."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path, PureWindowsPath

import pandas as pd

from fastreg.measure.store import Result, load
from fastreg.measure.units import seconds, size
from fastreg.report.blocks import Section, Table
from fastreg.report.export import write_files
from fastreg.report.page import without_folder, write_page
from fastreg.studies import NAMES, study_named


@dataclass(frozen=True)
class _CommonFindings:
    summary: list[str]
    source: str | None = None  # where the timings came from, if this run did not make them
    details: list[str] | None = None  # for a fold; the whole summary if the study names none


@dataclass(frozen=True)
class _Blas:
    library: str
    version: str
    kernel: str


@dataclass(frozen=True)
class _Machine:
    cpu: str
    cores: int
    threads: int
    memory: int
    system: str
    blas: list[_Blas]
    python: str
    versions: dict[str, str]
    environment: dict[str, str]

    def __str__(self) -> str:
        return f"{self.cpu}, {self.threads} of {self.cores} threads"


@dataclass(frozen=True)
class _RunRecord:
    started: str
    seconds: float
    resumed: int
    notes: list[str]


def render(folder: str | Path, export: str | Path | None = None) -> Path:
    """Draw the stored studies as one page, with no measuring.

    Parameters
    ----------
    folder
        The `--out` of one or more studies.
    export
        A folder that also gets each chart as SVG and PDF, and each table as LaTeX and Markdown.

    Returns
    -------
    Path
        The page: `index.html` in that folder.

    Examples
    --------
    >>> render("reports").name  # doctest: +SKIP
    'index.html'
    """
    folder = Path(folder)
    if export is not None and Path(export).is_file():
        raise ValueError(f"{export} is a file; the export needs a folder")
    results = [load(folder, name) for name in NAMES if (folder / f"{name}.json").exists()]
    if not results:
        unfinished = any(folder.glob("*.partial-*.jsonl"))
        advice = "; a run there was interrupted, and its command resumes it" if unfinished else ""
        raise ValueError(f"{folder} holds no finished study, such as {NAMES[0]}.json{advice}")
    results.sort(key=lambda result: result.name != "compare")  # the first card is the largest
    sections, origins = zip(*map(_documented, results), strict=True)
    subtitle = origins[0] if len(set(origins)) == 1 else "Measured on more than one machine"
    page = folder / "index.html"
    write_page(page, "Linear regression, measured", sections, subtitle)
    if export is not None:
        names = (result.name for result in results)
        write_files(Path(export), dict(zip(names, sections, strict=True)))
    return page


def _documented(result: Result) -> tuple[Section, str]:
    """Return a study's section with the record of its run, and where it was measured."""
    findings = result.read("findings", _CommonFindings)
    machine, run = result.read("machine", _Machine), result.read("run", _RunRecord)
    module = f"fastreg.report.sections.{result.name}"
    if find_spec(module):
        section = import_module(module).section(result)
        stored = findings.summary if findings.details is None else findings.details
        unsaid = [sentence for sentence in stored if sentence != section.verdict]
        section = replace(section, details=[*section.details, *unsaid])
    else:
        section = Section(result.name.capitalize(), findings.summary, [_medians(result)])
    method = [
        *section.method,
        f"The measurements and the findings are in the files {result.name}.*, beside this page. "
        f"To repeat them: fastreg {result.name} --settings {result.name}.json --out DIR",
        _listing("Settings", _settings(result)),
    ]
    if findings.source:  # this machine says nothing of others' timings
        origin = f"Timings from {findings.source}"
        byline = f"{len(result.table):,} measurements · {origin}"
    else:
        origin, byline = f"{machine.cpu}, {machine.cores} cores", _byline(result, run, machine)
        method.append(_listing("Machine", _details(machine)))
        if count := len(result.run.get("machines", [])):
            origin, byline = f"Measured on {count} machines", f"{byline}, among {count} machines"
    if result.skipped:
        skipped = pd.DataFrame(result.skipped).rename(columns=str.capitalize)
        method.append(Table("Planned but not measured", skipped, folded=True))
    notes = run.notes
    if isinstance(data := result.settings.get("data"), str):  # a grid's notes have no folders
        notes = [without_folder(note, Path(data)) for note in notes]
    return replace(section, byline=byline, method=[*notes, *method]), origin


def _medians(result: Result) -> Table:
    """Tabulate what `diff` tracks, for a study that has no section of its own."""
    tracked = study_named(result.name).tracked
    medians = [
        {"series": label, **rows[list(tracked.measures)].median()}
        for label, rows in tracked.series(result.table)
    ]
    formats = {name: seconds for name, unit in tracked.measures.items() if unit == "seconds"}
    return Table("Median of each series", pd.DataFrame(medians), formats=formats)


def _byline(result: Result, run: _RunRecord, machine: _Machine) -> str:
    parts = [
        f"{len(result.table):,} measurements in {run.seconds:,g} s",
        run.started[:16].replace("T", " ") + " UTC",
        str(machine),
    ]
    if run.resumed:
        parts.append(f"resumed with {run.resumed} tasks from an interrupted run")
    if result.skipped:
        parts.append(f"{len(result.skipped)} planned but not measured (see Method)")
    return " · ".join(parts)


def _details(machine: _Machine) -> dict[str, object]:
    return {
        "Processor": str(machine),
        "Memory": size(machine.memory),
        "System": machine.system,
        "BLAS": [f"{blas.library} {blas.version} ({blas.kernel} kernel)" for blas in machine.blas],
        "Python": machine.python,
        **machine.versions,
        **machine.environment,
    }


def _settings(result: Result) -> dict[str, object]:
    """Name the settings' files without their folders, which are private: a page is published."""

    def shown(value: object) -> object:
        if isinstance(value, list):
            return [shown(item) for item in value]
        return PureWindowsPath(value).name if isinstance(value, str) else value  # splits at / and \

    settings = {name: shown(value) for name, value in result.settings.items() if name != "reading"}
    return settings | (result.settings.get("reading", {}) if result.settings.get("data") else {})


def _listing(title: str, entries: Mapping[str, object]) -> Table:
    def text(value: object) -> str | None:
        items = value if isinstance(value, list) else [] if value is None else [value]
        return ", ".join(f"{v:g}" if isinstance(v, float) else str(v) for v in items) or None

    rows = [(name, text(value)) for name, value in entries.items()]
    return Table(title, pd.DataFrame(rows, columns=["Name", "Value"]), folded=True)
