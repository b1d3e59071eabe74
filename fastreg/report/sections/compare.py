"""The solver comparison: who is fastest, by how much, and on what evidence."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from fastreg.measure.store import Result
from fastreg.measure.units import seconds, size
from fastreg.report.blocks import (
    Axis,
    Block,
    Chart,
    Heading,
    Line,
    Points,
    Rule,
    Section,
    Table,
    Whiskers,
)
from fastreg.report.sections import compare_workloads
from fastreg.report.sections.compare_workloads import interval

_MODELS = {"ols": "OLS", "ridge": "Ridge", "lasso": "Lasso", "enet": "Elastic net"}
_FAMILIES = dict.fromkeys(["OLS", "Ridge"], "OLS and ridge")
_FAMILIES |= dict.fromkeys(["Lasso", "Elastic net"], "lasso and elastic net")
_ROLE = Axis("role", "Whose", domain=["fastreg", "peer", "user"])
_TIME = Axis("seconds", "Time", unit="s", log=True)
_SMALLEST_DRAWN = 1e-20

_METHOD = [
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
    "A call shorter than 20 ms is repeated at once, and the best of that burst is one run. Idle "
    "OpenBLAS threads are told to sleep after a millisecond or two (OPENBLAS_THREAD_TIMEOUT=22), "
    "which speeds up any solver that mixes NumPy's and SciPy's copies of it.",
]


def section(result: Result) -> Section:
    findings = result.findings
    blocks: list[Block] = []
    method: list[str | Table] = []
    if findings["standings"]:
        blocks += _races(findings, result.settings["epsilon"])
        method += [paragraph.format(**result.settings) for paragraph in _METHOD]
    if findings["workloads"]["cells"]:
        blocks += compare_workloads.blocks(result)
        method += compare_workloads.METHOD
    if findings["first_calls"]:
        blocks += [Heading("First call"), _first_calls(pd.DataFrame(findings["first_calls"]))]
    return Section("Solver comparison", findings["summary"], blocks, method)


def _frame(records: list[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(records).fillna(float("nan")).infer_objects()
    return frame.assign(model=frame["model"].map(_MODELS))


def _races(findings: dict[str, Any], epsilon: float) -> Iterator[Block]:
    standings = _frame(findings["standings"])
    yield Heading("Which solver is fastest")
    yield _winners(standings)
    if findings["against_peers"]:
        yield _against_peers(_frame(findings["against_peers"]))
    if findings["profiles"]:
        profiles = _frame(findings["profiles"])
        for family, frame in profiles.groupby(profiles["model"].map(_FAMILIES), sort=False):
            yield _profiles(frame, str(family))
    for model, races in standings.groupby("model", sort=False):
        yield Heading(str(model))
        if races["seconds"].notna().any():
            yield _times(races.dropna(subset="seconds"), f"{model}: time to ε = {epsilon:g}")
            yield from _curves(findings, str(model), epsilon)
        yield _every_solver(races, f"{model}: every solver, with peak memory and failures")


def _libraries(frame: pd.DataFrame) -> Axis:
    """Only those drawn, so that the colours last; the ones on every chart keep theirs."""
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


def _curves(findings: dict[str, Any], model: str, epsilon: float) -> Iterator[Chart]:
    curves = _frame(findings["curves"]).query("model == @model")
    curves = curves.assign(error=curves["error"].clip(lower=_SMALLEST_DRAWN))
    best = curves.merge(_frame(findings["best_of_libraries"]))
    drawn = {"each library's fastest solver": (best, _libraries(best))}
    if model == "OLS":
        swept = curves[curves["setting"].notna() & (curves["solver"] != "sklearn LinearRegression")]
        drawn["the iterative solvers"] = swept, Axis("solver", "Solver")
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
    frame = pd.DataFrame(
        {
            "Problem": races["problem"],
            "Solver": races["solver"],
            "Status": races["status"],
            "Time": races["seconds"],
            "95% interval": interval(races["low"], races["high"], seconds),
            "Times the fastest": races["ratio"],
            "Its interval": interval(races["ratio_low"], races["ratio_high"]),
            "Rank": races["rank"],
            "ε": races["error"],
            "Setting": races["setting"],
            "Iterations": races["iterations"],
            "Peak memory": races["peak_bytes"],
            "Detail": races["detail"],
        }
    )
    note = "The setting is a tolerance or an iteration limit. Peak memory is beyond the input."
    formats = {"Time": seconds, "Peak memory": size, "Iterations": "{:,.0f}"}
    return Table(title, frame, note, formats, folded=True)  # type: ignore[arg-type]


def _first_calls(calls: pd.DataFrame) -> Table:
    names = {"solver": "Solver", "seconds": "First answer", "numba_seconds": "Of which Numba"}
    names |= {"detail": "Failure"} if calls["detail"].notna().any() else {}
    return Table(
        "Imports and a first solve, in a new process",
        calls[list(names)].rename(columns=names),
        "One run on a tiny problem, with NumPy already imported. Numba's share is compilation, or "
        "reading its disk cache as the run found it.",
        {"First answer": seconds, "Of which Numba": lambda value: seconds(value) if value else "–"},
    )
