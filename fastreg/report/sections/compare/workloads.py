"""The charts and tables of the estimator workloads."""

from collections.abc import Iterator

import pandas as pd

from fastreg.measure.units import scientific, seconds
from fastreg.report.blocks import (
    Axis,
    Block,
    Chart,
    Formats,
    Heading,
    Points,
    Rule,
    Table,
    Whiskers,
)
from fastreg.report.sections.compare.labels import TIMES, VERDICT, in_order, spans
from fastreg.studies.compare.findings import ORIGINS, Speedups, shown_names

_WIDEST_SPAN = 100


def group_blocks(workloads: Speedups) -> Iterator[Block]:
    yield Heading("Speed-up by kind of workload")
    for origin in ORIGINS:
        cells, groups, _ = workloads.of(origin)
        if len(groups):
            yield _by_group(cells.dropna(subset="speedup"), groups, origin)
            yield group_table(groups, origin)


def workload_blocks(workloads: Speedups) -> Iterator[Block]:
    for origin in ORIGINS:
        cells, _, _ = workloads.of(origin)
        if len(cells):
            yield Heading(f"Each workload on {origin} data")
            yield _by_workload(cells.dropna(subset="speedup"), origin)
            yield _cell_table(cells, f"Every workload on {origin} data")
    entries = workloads.entries
    entries = entries.assign(task=in_order(entries, "problem"), solver=shown_names(entries))
    headers = {"task": "Workload", "solver": "Solver", "status": "Status", "seconds": "Time"}
    headers |= {"setting": "Tolerance", "error": "Error", "measure": "Error is", "detail": "Detail"}
    title = "Every solver of every workload"
    yield Table(title, entries, formats={"Time": seconds}, folded=True, headers=headers)


def group_table(groups: pd.DataFrame, origin: str) -> Table:
    """Tabulate the mean speed-up of each group of workloads."""
    low = groups["low"].where(groups["high"] < _WIDEST_SPAN * groups["low"])
    rows = groups.assign(span=spans(low, groups["high"]))
    headers = {"group": "Group", "speedup": "Speed-up", "span": "95% interval"}
    headers |= {"worst": "Smallest", "cells": "Comparisons", "counted": "In the mean"}
    formats = dict.fromkeys(["Speed-up", "Smallest"], TIMES)
    title = f"Mean speed-up of each group on {origin} data"
    note = (
        "An interval reflects the spread between a group's workloads. A dash means that they are "
        f"too few to fix the mean within a factor of {_WIDEST_SPAN}."
    )
    return Table(title, rows, note, formats, headers=headers)


def _cell_table(cells: pd.DataFrame, title: str) -> Table:
    """Tabulate workloads, a row for each memory order. Every time is of a verified answer."""
    rows = cells.assign(
        task=in_order(cells, "workload"),
        span=spans(cells["low"], cells["high"]),
        goal=cells["measure"] + " ≤ " + cells["target"].map(scientific),
    )
    headers = {"task": "Workload", "verdict": "Outcome", "speedup": "Speed-up"}
    headers |= {"span": "95% interval", "seconds": "fastreg", "peer": "Fastest peer"}
    headers |= {"peer_seconds": "Its time", "goal": "Target"}
    formats: Formats = {"fastreg": seconds, "Its time": seconds, "Speed-up": TIMES}
    return Table(title, rows, formats=formats, folded=True, headers=headers)


def _by_group(cells: pd.DataFrame, groups: pd.DataFrame, origin: str) -> Chart:
    """Draw the workloads themselves, which show a small group's spread better than an interval."""
    order = list(groups.sort_values("speedup", ascending=False)["group"])
    cells = cells.assign(task=in_order(cells, "workload"))
    means = Points(groups[["group", "speedup"]], summary=True, meaning="the group's mean")
    return Chart(
        f"Speed-up over the best other library on {origin} data",
        x=Axis("speedup", "Speed-up", "x", log=True),
        y=Axis("group", "Group", domain=order),
        layers=[Rule(x=1), Points(cells), means],
        color=VERDICT,
        caption="Each mark is a workload; black bars are geometric means.",
        tooltip=[Axis("task", "Workload"), Axis("peer", "Fastest peer")],
    )


def _by_workload(cells: pd.DataFrame, origin: str) -> Chart:
    by_row = cells["order"].isin(["C", "CSR"])
    cells = cells.assign(order=by_row.map({True: "by row (C, CSR)", False: "by column (F, CSC)"}))
    return Chart(
        f"Speed-up of each workload on {origin} data",
        x=Axis("speedup", "Speed-up over the fastest peer", "x", log=True),
        y=Axis("workload", "Workload"),
        layers=[Rule(x=1), Whiskers(cells, "low", "high"), Points(cells)],
        color=Axis("order", "X is stored", domain=["by row (C, CSR)", "by column (F, CSC)"]),
        panel="group",
        caption="Whiskers are 95% intervals; a very wide one runs off the edge.",
        tooltip=[Axis("peer", "Fastest peer"), VERDICT],
    )
