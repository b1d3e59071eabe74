"""The solver comparison: who is fastest, by how much, and on what evidence."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from fastreg.measure.status import RunStatus
from fastreg.measure.store import Result
from fastreg.measure.units import scientific, seconds, size
from fastreg.report.blocks import (
    Axis,
    Block,
    Chart,
    Formats,
    Heading,
    Line,
    Points,
    Rule,
    Section,
    Table,
    Whiskers,
)
from fastreg.studies.compare.findings import ORIGINS, CompareFindings, Speedups

_MODELS = {"ols": "OLS", "ridge": "Ridge", "lasso": "Lasso", "enet": "Elastic net"}
_FAMILIES = dict.fromkeys(["OLS", "Ridge"], "OLS and ridge")
_FAMILIES |= dict.fromkeys(["Lasso", "Elastic net"], "lasso and elastic net")
_ROLE = Axis("role", "Whose", domain=["fastreg", "peer", "user"])
_TIME = Axis("seconds", "Time", unit="s", log=True)
_SMALLEST_DRAWN = 1e-20

_RACE_METHOD = [
    "The harness scores every answer, off the clock, against an optimum that it finds and "
    "certifies with NumPy and SciPy alone. Only an answer that it verified counts as converged.",
    "In a race all solvers get the same centred X and y and fit no intercept; sparse X comes "
    "uncentred, with an intercept. Real features are standardised. X is stored by row for OLS and "
    "ridge, and by column for the L1 models, as the peers prefer. Input checks, copies, Gram "
    "matrices and step-size estimates are on each solver's clock; imports and compilation are not.",
    "An iterative solver, ours or a peer's, is run at ever tighter tolerances until it passes, and "
    "the last step is bisected to half a decade. It is timed at that cheapest verified setting, "
    "which later draws start from. One that is still short of the target after {patience:g} times "
    "the best time is marked outpaced. A user's solver is stopped only by the timeout. A "
    "generator is stopped by the harness, so it alone pays for no stopping rule.",
    "Each library runs in a process of its own with the same thread limit, and is suspended while "
    "another is timed. There are {draws} draws of each synthetic problem and {repeats} repeats on "
    "each, in random order; a real set is the same in every draw. Intervals are Student's at 95%, "
    "on the logarithms of the draws' medians, and ratios are paired by draw. A ratio within 3% "
    "of 1 is a tie. So is one whose interval holds 1, unless the times are over 1.5 times apart: "
    "that is undecided. Intervals are not adjusted for the number of comparisons.",
    "A call shorter than 20 ms is repeated at once, and that burst gives one time. Idle "
    "OpenBLAS threads are told to sleep after a millisecond or two (OPENBLAS_THREAD_TIMEOUT=22), "
    "which speeds up any solver that mixes NumPy's and SciPy's copies of it.",
]
_WORKLOAD_METHOD = [
    "A workload times fastreg's public estimator or function at its defaults, input checks and "
    "intercept included, against the fastest library call at its cheapest verified setting. Both "
    "must meet the same target, which the tables give: fitted values to eight digits or more for "
    "OLS and ridge (five in float32), and a relative duality gap of 1e-6 for the L1 models. "
    "A tight gap favours an exact method, so the lasso is also timed to ε = 1e-6. "
    "Cross-validation is also checked on one fold or more. SGD runs the same epochs, and may "
    "leave at most twice scikit-learn's mean excess loss, as shuffles differ. Normal equations "
    "written by hand in NumPy check no input, so they enter only races. No library has the "
    "momentum job, whose peer is a NumPy loop.",
    "A peer more than 1.25 times behind the fastest peer is not tuned or repeated further, and one "
    "much further behind is not tried in the second memory order; it is listed as outpaced. A "
    "cell's interval (Welch's, on logarithms) covers its repeats alone. A group's covers the "
    "spread between its workloads, and the mean's the spread between the groups, which it weighs "
    "equally (Student's, on logarithms). A cell with no verified answer on one side is in no mean.",
]


@dataclass(frozen=True)
class _RaceSettings:
    epsilon: float
    patience: float
    draws: int
    repeats: int


def section(result: Result) -> Section:
    """Draw the solver comparison."""
    findings = result.read("findings", CompareFindings)
    blocks: list[Block] = []
    method: list[str] = []
    if len(findings.workloads.cells):
        blocks += _workloads(findings.workloads)
        method += _WORKLOAD_METHOD
    if len(findings.standings):
        settings = result.read("settings", _RaceSettings)
        blocks += _races(findings, settings.epsilon)
        method += [paragraph.format(**vars(settings)) for paragraph in _RACE_METHOD]
    if len(findings.first_calls):
        blocks += [Heading("First call"), _first_calls(findings.first_calls)]
    return Section("Solver comparison", findings.summary, blocks, method)


def _titled(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(model=frame["model"].map(_MODELS))


def _spans(
    low: pd.Series, high: pd.Series, show: Callable[[float], str] = "{:.3g}".format
) -> list[str | None]:
    """Write each interval as text, or None where there is none."""
    pairs = zip(low, high, strict=True)
    return [None if pd.isna(a) else f"{show(a)} to {show(b)}" for a, b in pairs]


def _races(findings: CompareFindings, epsilon: float) -> Iterator[Block]:
    standings, profiles = _titled(findings.standings), _titled(findings.profiles)
    yield Heading("Which solver is fastest")
    yield _winners(standings)
    if len(findings.against_peers):
        yield _against_peers(_titled(findings.against_peers))
    for family, frame in profiles.groupby(profiles["model"].map(_FAMILIES), sort=False):
        yield _profiles(frame, str(family))
    for model, races in standings.groupby("model", sort=False):
        yield Heading(str(model))
        if races["seconds"].notna().any():
            yield _times(races.dropna(subset="seconds"), f"{model}: time to ε = {epsilon:g}")
            yield from _curves(findings, str(model), epsilon)
        yield _every_solver(races, f"{model}: every solver, with peak memory and failures")


def _libraries(frame: pd.DataFrame) -> Axis:
    """Colour only the libraries drawn. The two that are on every chart keep their colours."""
    everywhere = ["fastreg", "sklearn"]
    return Axis(
        "library", "Library", domain=everywhere + sorted({*frame["library"]} - {*everywhere})
    )


def _winners(standings: pd.DataFrame) -> Table:
    rows = [
        {
            "Model": model,
            "Problem": problem,
            "Fastest": race["solver"].iloc[0] if race["seconds"].notna().any() else "none",
            "Time": race["seconds"].iloc[0],
            "Tied with it": ", ".join(race.loc[race["rank"] == "tied", "solver"]),
        }
        for (model, problem), race in standings.groupby(["model", "problem"], sort=False)
    ]
    note = "“fastreg solve” is fastreg.solve with its own choice of solver."
    return Table("The fastest verified solver", pd.DataFrame(rows), note, {"Time": seconds})


def _against_peers(gains: pd.DataFrame) -> Chart:
    return Chart(
        "Speed-up over the fastest peer",
        x=Axis("speedup", "Peer's time over this solver's", log=True),
        y=Axis("problem", "Problem"),
        layers=[Rule(x=1), Whiskers(gains, "low", "high"), Points(gains)],
        color=Axis("solver", "Solver"),
        panel="model",
        caption="Right of the line is faster than every peer. Whiskers are 95% intervals.",
        tooltip=[Axis("peer", "Fastest peer"), Axis("verdict", "Verdict")],
    )


def _profiles(profiles: pd.DataFrame, family: str) -> Chart:
    return Chart(
        f"Performance profiles: {family}",
        x=Axis("factor", "Time over the best time", log=True),
        y=Axis("share", "Share of problems solved", domain=(0, 1)),
        layers=[Line(profiles, step=True)],
        color=_libraries(profiles),
        panel="model",
        caption="Each library enters its fastest solver for each problem. Higher is better; a "
        "curve that ends below 1 failed some problems, was outpaced, or cannot take them.",
    )


def _times(finishers: pd.DataFrame, title: str) -> Chart:
    return Chart(
        title,
        x=_TIME,
        y=Axis("solver", "Solver"),
        layers=[Whiskers(finishers, "low", "high"), Points(finishers)],
        color=_ROLE,
        panel="problem",
        caption="Verified solvers only; the table below has the rest. Whiskers are 95% intervals.",
        tooltip=[Axis("ratio", "Times the fastest"), Axis("rank", "Rank"), Axis("error", "ε")],
    )


def _curves(findings: CompareFindings, model: str, epsilon: float) -> Iterator[Chart]:
    curves = _titled(findings.curves).query("model == @model")
    curves = curves.assign(error=curves["error"].clip(lower=_SMALLEST_DRAWN))
    best = curves.merge(_titled(findings.best_of_libraries))
    drawn = {"each library's fastest solver": (best, _libraries(best))}
    if model == "OLS":
        tuned = curves[curves["setting"].notna() & (curves["solver"] != "sklearn LinearRegression")]
        drawn["the iterative solvers"] = tuned, Axis("solver", "Solver")
    for subject, (frame, color) in drawn.items():
        yield Chart(
            f"{model}: error against time, for {subject}",
            x=_TIME,
            y=Axis("error", "ε", log=True),
            layers=[Rule(y=epsilon, label="target"), Line(frame)],
            color=color,
            panel="problem",
            caption="A point is one run at one setting on the first draw, or one iterate of a "
            f"generator. Errors below {_SMALLEST_DRAWN:g} are drawn there.",
            tooltip=[Axis("solver", "Solver"), Axis("setting", "Setting")],
        )


def _every_solver(races: pd.DataFrame, title: str) -> Table:
    rows = races.assign(
        span=_spans(races["low"], races["high"], seconds),
        ratio_span=_spans(races["ratio_low"], races["ratio_high"]),
    )
    headers = {"problem": "Problem", "solver": "Solver", "status": "Status", "seconds": "Time"}
    headers |= {"span": "95% interval", "ratio": "Times the fastest", "ratio_span": "Its interval"}
    headers |= {"rank": "Rank", "error": "ε", "setting": "Setting", "iterations": "Iterations"}
    headers |= {"peak_bytes": "Peak memory", "detail": "Detail"}
    note = "The setting is a tolerance or an iteration limit. Peak memory is beyond the input."
    formats: Formats = {"Time": seconds, "Peak memory": size, "Iterations": "{:,.0f}"}
    return Table(title, rows, note, formats, folded=True, headers=headers)


def _first_calls(calls: pd.DataFrame) -> Table:
    headers = {"solver": "Solver", "seconds": "First answer", "numba_seconds": "Of which Numba"}
    headers |= {"detail": "Failure"} if calls["detail"].notna().any() else {}
    return Table(
        "Imports and a first solve, in a new process",
        calls,
        "One run on a tiny problem, with NumPy already imported. Numba's share is compilation, or "
        "reading its disk cache as the run found it.",
        {"First answer": seconds, "Of which Numba": lambda value: seconds(value) if value else "–"},
        headers=headers,
    )


def _workloads(workloads: Speedups) -> Iterator[Block]:
    for origin in ORIGINS:
        cells, groups, _ = workloads.of(origin)
        if len(cells):
            yield Heading(f"Estimator workloads on {origin} data")
            if len(groups):
                yield group_table(groups, origin)
                yield _by_workload(cells.dropna(subset="speedup"), origin)
            yield cell_table(cells, f"Every workload on {origin} data")
    yield Heading("Losses, and peers that gave no verified answer")
    yield from shortfall_tables(workloads)
    headers = {"problem": "Workload", "order": "Order", "solver": "Solver", "status": "Status"}
    headers |= {"seconds": "Time", "setting": "Tolerance", "error": "Error", "measure": "Error is"}
    headers |= {"detail": "Detail"}
    title = "Every entrant of every workload"
    yield Table(title, workloads.entries, formats={"Time": seconds}, folded=True, headers=headers)


def group_table(groups: pd.DataFrame, origin: str) -> Table:
    """Tabulate the mean speed-up of each group of workloads."""
    rows = groups.assign(span=_spans(groups["low"], groups["high"]))
    headers = {"group": "Group", "speedup": "Speed-up", "span": "95% interval"}
    headers |= {"worst": "Smallest", "cells": "Cells", "counted": "In the mean"}
    formats = dict.fromkeys(["Speed-up", "Smallest"], "{:.3g}x")
    title = f"Speed-up over the fastest library call on {origin} data, by group"
    return Table(title, rows, formats=formats, headers=headers)


def cell_table(cells: pd.DataFrame, title: str) -> Table:
    """Tabulate workloads, a row for each memory order. Every time is of a verified answer."""
    rows = cells.assign(
        span=_spans(cells["low"], cells["high"]),
        goal=cells["measure"] + " ≤ " + cells["target"].map(scientific),
    )
    headers = {"workload": "Workload", "order": "Order", "goal": "Target", "seconds": "fastreg"}
    headers |= {"peer": "Fastest library call", "peer_seconds": "Its time", "speedup": "Speed-up"}
    headers |= {"span": "95% interval", "verdict": "Verdict"}
    formats: Formats = {"fastreg": seconds, "Its time": seconds, "Speed-up": "{:.3g}x"}
    return Table(title, rows, formats=formats, headers=headers)


def shortfall_tables(workloads: Speedups) -> Iterator[Table]:
    """Tabulate every loss, and every peer that failed or was cut off on some workload."""
    if len(workloads.losses):
        yield cell_table(workloads.losses, "Every loss")
    entries = workloads.entries
    peers = entries[~entries["solver"].map(str).str.startswith("fastreg")]
    missing = peers[peers["status"] != RunStatus.CONVERGED]
    rows = []
    for (solver, status), runs in missing.groupby(["solver", "status"]):
        names = runs["problem"].unique()
        shown = f"{len(names)} in all" if status == RunStatus.OUTPACED else ", ".join(names)
        rows.append((solver, status, shown, runs["detail"].iloc[0]))
    if rows:
        frame = pd.DataFrame(rows, columns=["Peer", "Status", "Workloads", "First cause"])
        note = "An outpaced peer was cut off, short of the target and behind a verified peer."
        yield Table("Peers with no verified answer", frame, note)


def _by_workload(cells: pd.DataFrame, origin: str) -> Chart:
    by_row = cells["order"].isin(["C", "CSR"])
    cells = cells.assign(order=by_row.map({True: "by row (C, CSR)", False: "by column (F, CSC)"}))
    return Chart(
        f"Speed-up over the fastest library call on {origin} data, by workload",
        x=Axis("speedup", "That call's time over fastreg's", log=True),
        y=Axis("workload", "Workload"),
        layers=[Rule(x=1), Whiskers(cells, "low", "high"), Points(cells)],
        color=Axis("order", "Memory order"),
        caption="Whiskers are 95% intervals.",
        tooltip=[Axis("peer", "Fastest library call"), Axis("verdict", "Verdict")],
    )
