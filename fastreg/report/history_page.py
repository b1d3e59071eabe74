"""The page of `fastreg history`: the changes, then a chart for each benchmark."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from fastreg.core.wording import counted
from fastreg.gate.changes import Change, HistoryFindings, Trend
from fastreg.measure.store import Result
from fastreg.measure.units import amount
from fastreg.report.blocks import (
    Axis,
    Block,
    Chart,
    Heading,
    Layer,
    Line,
    Points,
    Section,
    Table,
    Whiskers,
)
from fastreg.report.page import write_page

_SENTENCES = 5
_NAMED_COMMITS = 30  # more than these do not fit under a chart, and are numbered
_MAX_POINTS = 300  # of one series in a chart
_UNITS = {"seconds": "s", "bytes": "B"}


def summary(result: Result) -> list[str]:
    """Count the changes, and describe the largest."""
    findings = result.read("findings", HistoryFindings)
    changes, threshold = findings.changes, result.settings["threshold"]
    rises = sum(change.after > change.before for change in changes)
    count = f"{rises:,} up and {len(changes) - rises:,} down" if changes else "none"
    scope = f"Benchmarks: {result.table['benchmark'].nunique():,}. Commits: {findings.commits:,}."
    sentences = [f"{scope} Steps of more than {threshold * 100:g}%: {count}."]
    for change in changes[:_SENTENCES]:
        values = " to ".join(amount(value, change.unit) for value in (change.before, change.after))
        where = f"{change.commit[:8]} {change.subject}".strip()
        where += f" ({change.series})" if result.table["series"].nunique() > 1 else ""
        sentences.append(f"{_size(change)} in {change.benchmark}, from {values}, at {where}")
    return sentences + _caveats(result, findings)


def _verdict(result: Result, findings: HistoryFindings) -> str:
    changes = findings.changes
    steps = counted(len(changes), "step") if changes else "no step"
    sentence = (
        f"Over {counted(findings.commits, 'commit')} and "
        f"{counted(result.table['benchmark'].nunique(), 'benchmark')}, fastreg finds {steps} of "
        f"more than {result.settings['threshold'] * 100:g}%."
    )
    for change in changes[:1]:
        size = "" if change.ratio is None else f" {_size(change)}"
        sentence += f" The largest is{size} in {change.benchmark}, at commit {change.commit[:8]}."
    return sentence


def _caveats(result: Result, findings: HistoryFindings) -> list[str]:
    skipped = f"Commits that could not be measured: {len(result.skipped):,}."
    return [skipped, *findings.notes] if result.skipped else findings.notes


def write_history_page(result: Result, path: Path) -> None:
    findings = result.read("findings", HistoryFindings)
    trends = defaultdict(list)
    for trend in findings.trends:
        trends[trend.benchmark].append(trend)
    measured = dict(list(result.table.dropna(subset="value").groupby("benchmark")))
    changed = dict.fromkeys(change.benchmark for change in findings.changes)
    blocks: list[Block] = [_changes_table(findings.changes)] if findings.changes else []
    blocks += [_chart(name, measured[name], trends[name]) for name in changed]
    blocks += [Heading("Benchmarks with no step")]
    blocks += [
        _chart(name, rows, trends[name]) for name, rows in measured.items() if name not in changed
    ]
    commits = result.table.drop_duplicates("commit").sort_values("position", ascending=False)
    headers = {"position": "number", "commit": "commit", "date": "date", "subject": "subject"}
    blocks.append(Heading("Commits"))
    blocks.append(Table("Commits", commits, formats={"number": "{:.0f}"}, headers=headers))
    if result.skipped:
        blocks.append(Table("Commits that could not be measured", pd.DataFrame(result.skipped)))
    section = Section(
        "Trends",
        _caveats(result, findings),
        blocks,
        _method(result.settings["reference"]),
        question="Has any benchmark changed?",
        verdict=_verdict(result, findings),
    )
    write_page(path, "Benchmark history", [section], f"Updated {result.run['updated']}")


def _size(change: Change) -> str:
    return "A step" if change.ratio is None else f"{change.ratio - 1:+.1%}"


def _changes_table(changes: list[Change]) -> Table:
    rows = [
        {
            "benchmark": change.benchmark,
            "change": _size(change),
            "before": amount(change.before, change.unit),
            "after": amount(change.after, change.unit),
            "commit": change.commit[:8],
            "measured before it": change.previous[:8],
            "subject": change.subject,
            "machine": change.series,
        }
        for change in changes
    ]
    frame = pd.DataFrame(rows)
    note = "If other commits lie between the two that are named, fastreg bisect finds the one."
    return Table("Changes, the largest first", frame.loc[:, (frame != "").any()], note)


def _chart(name: str, rows: pd.DataFrame, trends: list[Trend]) -> Chart:
    corners = [
        {"series": trend.series, "position": position, "value": value}
        for trend in trends
        for first, last, value in trend.levels
        for position in (first, last)
    ]
    levels = pd.DataFrame(corners).sort_values("position", kind="stable")
    stride = rows.groupby("series")["value"].transform("size") // _MAX_POINTS + 1
    is_shown = rows.groupby("series").cumcount() % stride == 0
    points = rows[is_shown | rows["position"].isin(levels["position"])]
    scale = points["value"] / points["ratio"]
    points = points.assign(
        short=points["commit"].str[:8], low=points["low"] * scale, high=points["high"] * scale
    )
    hashes = dict(sorted(zip(points["position"], points["short"], strict=True)))
    if rows["position"].nunique() <= _NAMED_COMMITS:
        x = Axis("short", "commit", domain=list(hashes.values()))
        levels["short"] = levels["position"].map(hashes)
    else:
        x = Axis("position", "number of the commit")
    layers: list[Layer] = [Line(levels, points=False, step=True), Points(points)]
    if points["low"].notna().any():
        layers.insert(1, Whiskers(points, "low", "high"))
    unit = rows["unit"].iloc[-1]
    caption = "The line is the median of each level."
    if len(points) < len(rows):
        caption += f" {len(points):,} of {len(rows):,} points are drawn; history.csv has them all."
    details = [Axis("short", "commit")] if x.column != "short" else []
    details += [Axis(column, column) for column in ("date", "subject") if points[column].any()]
    # A narrower range would blow noise up into a trend.
    low, high = points[["value", "low"]].min().min(), points[["value", "high"]].max().max()
    middle = points["value"].median()
    domain = min(low, middle - 0.1 * abs(middle)), max(high, middle + 0.1 * abs(middle))
    y = Axis("value", "time" if unit == "seconds" else unit, _UNITS.get(unit, ""), domain=domain)
    colour = Axis("series", "machine") if rows["series"].nunique() > 1 else None
    return Chart(name, x, y, layers, colour, caption=caption, tooltip=details)


def _method(reference: str | None) -> list[str]:
    if reference:
        source = (
            f"Each commit was measured in turns with the reference commit {reference[:8]}, so a "
            "drift of the machine cancels. A point is that ratio, with its 95% interval, times the "
            "reference's median value."
        )
    else:
        source = (
            "These results were imported, and are unpaired: a change in the machine's state looks "
            "like a change of the code. Confirm a step with `fastreg check`."
        )
    steps = (
        "asv's piecewise-constant fit proposes the steps. One is kept if it exceeds both the "
        "threshold and what the scatter of neighbouring commits can explain."
    )
    return [source, steps]
