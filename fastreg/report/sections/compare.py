"""The solver comparison: who is fastest, by how much, and on what evidence."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fastreg.core.wording import counted, listed
from fastreg.measure.race.entrants import AUTOMATIC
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
from fastreg.report.terms import COMMON_TERMS
from fastreg.studies.compare.findings import ORIGINS, CompareFindings, Speedups, shown_names
from fastreg.studies.compare.standings import AUTOMATIC_NAMES

_MODELS = {"ols": "OLS", "ridge": "Ridge", "lasso": "Lasso", "enet": "Elastic net"}
_MODELS |= {"lasso-path": "Lasso path"}
_FAMILIES = dict.fromkeys(["OLS", "Ridge"], "OLS and ridge")
_FAMILIES |= dict.fromkeys(["Lasso", "Elastic net", "Lasso path"], "lasso and elastic net")
_ROLE = Axis("role", "Whose", domain=["fastreg", "peer", "user"])
_TIME = Axis("seconds", "Time", unit="s", log=True)
_VERDICT = Axis("verdict", "Outcome", domain=["win", "loss", "tie", "undecided"])
_SMALLEST_DRAWN = 1e-20
_PODIUM = [
    "Race",
    "Fastest",
    "Time",
    "Runner-up",
    "Margin",
    "Tied with it",
    "Undecided",
    "Next library",
]
_WIDEST_SPAN = 100
_TIMES = "{:.3g}x"
_TERMS = COMMON_TERMS | {
    r"\b[Ww]orkloads?\b": "A workload is one call, such as a lasso path, on one data set.",
    r"\b[Rr]aces?\b": "A race times every solver to the same accuracy on one problem.",
    "[Uu]ndecided": "Undecided: far apart, but too noisy to call.",
    r"\b(CSR|CSC)\b|\([CF]\)": "X is stored by row (C, or CSR if sparse) or by column (F, CSC).",
    "fastreg solve": "“fastreg solve” lets fastreg choose its solver.",
    "relative (duality )?gap": "The relative duality gap is an upper bound on the loss above its "
    "minimum, as a share of the intercept-only model's loss.",
    "The gate": "The gate is fastreg's own check for slowdowns.",
    "dense copy": "A solver that cannot take sparse X is given a dense copy, off the clock.",
    "l1 share": "The l1 share is the penalty over the least that makes every coefficient zero.",
    r"\bdraws?\b": "A draw is one random instance of a synthetic problem.",
}

_RACE_METHOD = [
    "The harness scores every answer, off the clock, against an optimum that it finds and "
    "certifies with NumPy and SciPy alone. Only an answer that it verified counts as converged.",
    "In a race all solvers get the same centred X and y and fit no intercept; sparse X comes "
    "uncentred, with an intercept unless the race is a path or a user's solver takes sparse X. "
    "Real features are {scaling}. X is stored by row for OLS and "
    "ridge, and by column for the L1 models, as the peers prefer. Input checks, copies, Gram "
    "matrices and step-size estimates are on each solver's clock; imports and compilation are not. "
    "A path must meet the target at every penalty.",
    "An iterative solver, ours or a peer's, is run at ever tighter tolerances until it passes, and "
    "the last step is bisected to half a decade. It is timed at that cheapest verified setting, "
    "which later draws start from. One that is still short of the target after {patience:g} times "
    "the best time is marked outpaced. A user's solver is stopped only by the timeout. A "
    "generator is stopped by the harness, so it alone pays for no stopping rule.",
    "Each library runs in a process of its own with the same thread limit, and is suspended while "
    "another is timed. There are {draws} draws of each synthetic problem and {repeats} repeats on "
    "each, in random order; a real set is the same in every draw. A solver that is far behind runs "
    "once on each, and its row says so. Intervals are Student's at 95%, "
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
    "comparison's interval (Welch's, on logarithms) covers its repeats alone. A group's covers "
    "the spread between its workloads, and the mean's that between the groups, which it weighs "
    "equally (Student's, on logarithms). One that lacks a verified answer is in no mean.",
]


@dataclass(frozen=True)
class _RaceSettings:
    patience: float
    draws: int
    repeats: int
    standardise: bool = True


def section(result: Result) -> Section:
    """Draw the solver comparison."""
    findings = result.read("findings", CompareFindings)
    workloads, standings = findings.workloads, _titled(findings.standings)
    leading: list[Block] = []
    blocks: list[Block] = list(_shortfalls(findings))
    method: list[str] = []
    sentences = list(_on_workloads(workloads))
    question = "Is fastreg faster than other libraries?"
    if len(workloads.cells):
        leading += _groups(workloads)
        method += _WORKLOAD_METHOD
    if len(standings):
        settings = result.read("settings", _RaceSettings)
        gains, users = _titled(findings.against_peers), standings.query("role == 'user'")
        winners = list(_race_winners(findings))
        leading = winners + leading if len(users) else leading + winners
        if "target" not in standings:  # the study had only one
            standings["target"] = result.settings["epsilon"]
        blocks += [*_thread_scaling(findings), *_races(findings, standings)]
        scaling = "standardised" if settings.standardise else "left in their own units"
        method += [text.format(**vars(settings), scaling=scaling) for text in _RACE_METHOD]
        sentences += _on_solver(standings[standings["solver"] == AUTOMATIC.name], gains)
        if len(users):
            question = "How fast is your solver?"
            sentences = [*_on_users(users, gains), *sentences]
        elif not sentences:
            question, sentences = "Which solver is fastest?", [_on_winners(standings)]
    if len(workloads.cells):
        blocks += _workloads(workloads)
    if len(findings.first_calls):
        blocks += [Heading("The first call in a new process"), _first_calls(findings.first_calls)]
    if machines := result.run.get("machines"):
        blocks += [Heading("Machines"), _machines(machines, result.table)]
    verdict, *sentences = sentences or ["No race or workload was completed."]
    return Section(
        "Solver comparison",
        [
            *_on_certificates(result),
            *sentences[:1],
            *_on_worst_loss(findings),
            *sentences[1:],
            *findings.conditions,
        ],
        leading + blocks,
        method,
        question=question,
        verdict=verdict,
        terms=_TERMS,
    )


def _on_workloads(workloads: Speedups) -> Iterator[str]:
    for origin in ORIGINS:
        cells, _, mean = workloads.of(origin)
        if cells.empty:
            continue
        outcomes = cells["verdict"]
        lost = cells.index.isin(workloads.losses.index).sum()
        record = _record((outcomes == "win").sum(), lost, counted(len(cells), "comparison"))
        if mean:
            spread = f" (95% interval {mean.low:.2g} to {mean.high:.2g})" if mean.low > 0 else ""
            record += f", averaging {mean.value:.2g} times the best other library's speed{spread}"
        yield f"On {origin} data, at equal accuracy, fastreg {record}."


def _record(wins: int, losses: int, contests: str) -> str:
    return f"wins {wins or 'none'} of {contests} and loses {losses or 'none'}"


def _on_users(entries: pd.DataFrame, gains: pd.DataFrame) -> Iterator[str]:
    """Lead with the solver that finished the most races, and then with the one least behind."""
    records = entries.groupby("solver", sort=False)["ratio"].agg(["count", "max"])
    for name in records.sort_values(["count", "max"], ascending=[False, True]).index:
        yield from _on_solver(entries[entries["solver"] == name], gains)


def _on_solver(entries: pd.DataFrame, gains: pd.DataFrame) -> Iterator[str]:
    if entries.empty:
        return
    name, races = entries["solver"].iloc[0], counted(len(entries), "race")
    own, failed = gains[gains["solver"] == name], entries[entries["seconds"].isna()]
    if entries["role"].iloc[0] == "user":
        name = f"Your solver {name}"
    if len(failed) == len(entries):
        yield f"{name} finished none of {races} ({listed(failed['status'].unique())})."
        return
    if len(own):
        wins, losses = ((own["verdict"] == outcome).sum() for outcome in ("win", "loss"))
        speeds = " to ".join(dict.fromkeys(f"{s:.2f}" for s in own["speedup"].agg(["min", "max"])))
        record = _record(wins, losses, races) + f", at {speeds} times the fastest peer's speed"
    else:
        record = f"is the fastest in {(entries['rank'] == 'fastest').sum()} of {races}"
    yield f"{name} {record}" + (f"; it did not finish {len(failed)}." if len(failed) else ".")


def _on_winners(standings: pd.DataFrame) -> str:
    wins = standings.loc[standings["rank"] == "fastest", "solver"].value_counts()
    if wins.empty:
        return "No solver reached the target."
    races = counted(standings["race"].nunique(), "race")
    return f"{wins.index[0]} has the shortest time in {wins.iloc[0]} of {races}."


def _on_worst_loss(findings: CompareFindings) -> Iterator[str]:
    for worst in _losses(findings).head(1).itertuples():
        if pd.isna(worst.speedup):
            yield f"In the worst loss, {worst.solver} gives no verified answer for {worst.task}."
        else:
            yield (
                f"In the worst clear loss, {worst.solver} takes {1 / worst.speedup:.2f} times as "
                f"long as {worst.peer}, for {worst.task}."
            )


def _on_certificates(result: Result) -> Iterator[str]:
    runs = result.table.reindex(columns=["problem", "certificate", "target"])
    if len(unsure := runs.loc[runs["certificate"] > runs["target"], "problem"].unique()):
        yield f"Distrust the times on {listed(unsure, 3)}: the optimum could not be certified."


def _titled(frame: pd.DataFrame) -> pd.DataFrame:
    """Spell the models for a reader, mark the dense copies, and name each race."""
    names = {name: shown_names(frame, name) for name in ("solver", "library") if name in frame}
    frame = frame.assign(model=frame["model"].map(lambda job: _MODELS.get(job, job)), **names)
    if "problem" not in frame:
        return frame
    return frame.assign(race=[f"{row.model} on {row.problem}" for row in frame.itertuples()])


def _in_order(frame: pd.DataFrame, column: str) -> list[str]:
    """Name each workload with its memory order."""
    return [f"{name} ({order})" for name, order in zip(frame[column], frame["order"], strict=True)]


def _spans(
    low: pd.Series, high: pd.Series, show: Callable[[float], str] = "{:.3g}".format
) -> list[str | None]:
    """Write each interval as text, or None where there is none."""
    pairs = zip(low, high, strict=True)
    return [None if pd.isna(a) else f"{show(a)} to {show(b)}" for a, b in pairs]


def _race_winners(findings: CompareFindings) -> Iterator[Block]:
    profiles = _titled(findings.profiles)
    yield Heading("Which solver is fastest in each race")
    yield _speedups(findings, findings.against_peers, "the fastest peer", "peer")
    yield _speedups(findings, findings.against_fastreg, "fastreg's fastest", "solver of fastreg")
    yield _winners(_titled(findings.standings))
    for _, frame in profiles.groupby(profiles["model"].map(_FAMILIES), sort=False):
        if frame["library"].nunique() > 1:
            yield _profiles(findings, frame)


def _races(findings: CompareFindings, standings: pd.DataFrame) -> Iterator[Block]:
    for model, races in standings.groupby("model", sort=False):
        yield Heading(f"{model}: every solver")
        measures = races.reindex(columns=["measure"])["measure"].astype(object).fillna("ε")
        goals = races.groupby([measures, "target"], sort=False)
        for (measure, target), alike in goals:
            goal = f"{measure} = {scientific(target)}"
            yield _times(alike.dropna(subset="seconds"), f"{model}: time to {goal}")
            title = f"{model} to {goal}" if len(goals) > 1 else str(model)
            yield from _curves(findings, alike, title, measure)
        for race, entries in races.groupby("race", sort=False):
            yield _every_solver(entries, str(race))


def _users(findings: CompareFindings, column: str) -> list[str]:
    """The user's solvers, by either of their names. They take the first colours of every chart."""
    standings = findings.standings
    return sorted({*shown_names(standings, column)[standings["role"] == "user"]})


def _libraries(findings: CompareFindings, frame: pd.DataFrame) -> Axis:
    """Colour only the libraries drawn. Those that are on most charts keep their colours."""
    fixed = [*_users(findings, "library"), "fastreg", "sklearn"]
    return Axis("library", "Library", domain=fixed + sorted({*frame["library"]} - {*fixed}))


def _winners(standings: pd.DataFrame) -> Table:
    rows = [{"Race": name} | _podium(race) for name, race in standings.groupby("race", sort=False)]
    note = (
        "A margin is a time over the shortest, with its 95% interval. A solver that is tied or "
        "undecided may be the faster one."
    )
    frame = pd.DataFrame(rows, columns=_PODIUM).dropna(axis="columns", how="all")
    return Table("The fastest verified solver", frame, note, {"Time": seconds})


def _podium(race: pd.DataFrame) -> dict[str, object]:
    """Return a row of the winners' table. A race's finishers come fastest first."""
    finishers = race.dropna(subset="seconds")
    if finishers.empty:
        return {"Fastest": "none"}
    first, rest = finishers.iloc[0], finishers.iloc[1:]
    row = {"Fastest": first["solver"], "Time": first["seconds"]}
    for second in rest.head(1).itertuples():
        spread = f" ({second.ratio_low:.2f} to {second.ratio_high:.2f})"
        margin = f"{second.ratio:.2f}x" + ("" if pd.isna(second.ratio_low) else spread)
        row |= {"Runner-up": second.solver, "Margin": margin}
    for rank, header in ("tied", "Tied with it"), ("undecided", "Undecided"):
        if names := ", ".join(rest.loc[rest["rank"] == rank, "solver"]):
            row[header] = names
    for other in rest[rest["library"] != first["library"]].head(1).itertuples():
        row["Next library"] = f"{other.solver}, {other.ratio:.2f}x"
    return row


def _speedups(findings: CompareFindings, gains: pd.DataFrame, best: str, rival: str) -> Chart:
    gains, users = _titled(gains), _users(findings, "solver")
    users_first = users + sorted({*gains["solver"]} - {*users})
    return Chart(
        f"Speed-up over {best}, by race",
        x=Axis("speedup", "Speed-up", "x", log=True),
        y=Axis("race", "Race"),
        layers=[Rule(x=1), Whiskers(gains, "low", "high"), Points(gains)],
        color=Axis("solver", "Solver", domain=users_first),
        caption=f"Right of the line is faster than every {rival}. Whiskers are 95% intervals.",
        tooltip=[Axis("peer", f"Fastest {rival}"), _VERDICT],
    )


def _profiles(findings: CompareFindings, profiles: pd.DataFrame) -> Chart:
    return Chart(
        f"Performance profiles: {listed(profiles['model'].unique())}",
        x=Axis("factor", "Allowed multiple of the best time", "x", log=True),
        y=Axis("share", "Share of problems solved", domain=(0, 1)),
        layers=[Line(profiles, step=True)],
        color=_libraries(findings, profiles),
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
        caption="Solvers that gave no verified answer are left out. Whiskers are 95% intervals.",
        tooltip=[Axis("ratio", "Times the fastest"), Axis("rank", "Rank"), Axis("error", "ε")],
    )


def _curves(
    findings: CompareFindings, races: pd.DataFrame, title: str, measure: str
) -> Iterator[Chart]:
    """Draw races of one model that share a target."""
    model, target = races[["model", "target"]].iloc[0]
    curves = _titled(findings.curves).merge(races[["race", "solver"]])
    curves = curves.assign(error=curves["error"].clip(lower=_SMALLEST_DRAWN))
    best = curves.merge(_titled(findings.best_of_libraries)[["race", "solver"]])
    drawn = {"each library's fastest solver": (best, _libraries(findings, best))}
    if model == "OLS":
        tuned = curves[curves["setting"].notna() & (curves["solver"] != "sklearn LinearRegression")]
        drawn["the iterative solvers"] = tuned, Axis("solver", "Solver")
    for subject, (frame, color) in drawn.items():
        yield Chart(
            f"{title}: error against time, for {subject}",
            x=_TIME,
            y=Axis("error", "Error ε" if measure == "ε" else f"Error: {measure}", log=True),
            layers=[Rule(y=target, label="target"), Line(frame)],
            color=color,
            panel="problem",
            caption="A point is one run at one setting on the first draw, or one iterate of a "
            f"generator. Errors below {_SMALLEST_DRAWN:g} are drawn there.",
            tooltip=[Axis("solver", "Solver"), Axis("setting", "Setting")],
        )
    if "test_error" in best and len(tested := best.dropna(subset="test_error")):
        yield Chart(
            f"{title}: test error against time, for each library's fastest solver",
            x=_TIME,
            y=Axis("test_error", "Test error"),
            layers=[Line(tested)],
            color=_libraries(findings, best),
            panel="problem",
            caption="The mean squared error on the held-out rows, in the units of y, of the same "
            "runs and iterates. A path counts by its last penalty.",
            tooltip=[Axis("solver", "Solver"), Axis("error", "ε")],
        )


def _thread_scaling(findings: CompareFindings) -> Iterator[Block]:
    """Draw the solvers that lead their library on some number of threads, and the user's."""
    scaling = _titled(findings.scaling)
    if scaling.empty:
        return
    yield Heading("Thread scaling")
    for model, races in scaling.groupby("model", sort=False):
        times = races.groupby(["problem", "library", "solver"])["seconds"].transform("min")
        best = races[times == times.groupby([races["problem"], races["library"]]).transform("min")]
        best = best.assign(threads=best["threads"].map("{:g}".format))
        yield Chart(
            f"{model}: speed-up with more threads, for each library's fastest solver",
            x=Axis("threads", "Threads", domain=sorted(set(best["threads"]), key=float)),
            y=Axis("speedup", "Speed-up", "x", log=True),
            layers=[Rule(y=1), Whiskers(best, "low", "high"), Line(best)],
            color=_libraries(findings, best),
            panel="problem",
            caption="A solver's time on the fewest threads, over its time on these. Whiskers are "
            "95% intervals. Each number of threads is a race of its own.",
            tooltip=[Axis("solver", "Solver"), _TIME],
        )


def _machines(machines: dict[str, dict[str, Any]], table: pd.DataFrame) -> Table:
    rows = [
        {
            "Machine": label.rpartition("#")[2],
            "Processor": machine["cpu"],
            "Cores": machine["cores"],
            "Memory": machine["memory"],
            "System": machine["system"],
            "Python": machine["python"],
            "NumPy": machine["versions"].get("numpy"),
            "Variables": " ".join(f"{k}={v}" for k, v in machine["environment"].items()) or None,
            "Measurements": (table["machine"] == label).sum(),
        }
        for label, machine in machines.items()
    ]
    note = "Each race is named with its machine, and no ratio crosses machines."
    return Table("The machines", pd.DataFrame(rows), note, {"Memory": size})


def _every_solver(races: pd.DataFrame, title: str) -> Table:
    rows = races.assign(
        span=_spans(races["low"], races["high"], seconds),
        ratio_span=_spans(races["ratio_low"], races["ratio_high"]),
    )
    headers = {"solver": "Solver", "status": "Status", "seconds": "Time"}
    headers |= {"span": "95% interval", "ratio": "Times the fastest", "ratio_span": "Its interval"}
    headers |= {"rank": "Rank", "error": "ε", "setting": "Setting", "iterations": "Iterations"}
    headers |= {"test_error": "Test error", "peak_bytes": "Peak memory"}
    headers |= {"drift": "Reused, scaled by", "detail": "Detail"}
    note = "The setting is a tolerance or an iteration limit. Peak memory is beyond the input."
    formats: Formats = {"Time": seconds, "Peak memory": size, "Iterations": "{:,.0f}"}
    headers = {
        name: header
        for name, header in headers.items()
        if name in rows and any(rows[name].dropna())
    }
    return Table(title, rows, note, formats, folded=True, headers=headers)


def _first_calls(calls: pd.DataFrame) -> Table:
    headers = {"solver": "Solver", "seconds": "First answer", "numba_seconds": "Of which Numba"}
    headers |= {"machine": "Machine"} if len(set(calls.get("machine", []))) > 1 else {}
    headers |= {"detail": "Failure"} if calls["detail"].notna().any() else {}
    return Table(
        "Imports and a first solve, in a new process",
        calls,
        "One run on a tiny problem, with NumPy already imported. Numba's share is compilation, or "
        "reading its disk cache as the run found it.",
        {"First answer": seconds, "Of which Numba": lambda value: seconds(value) if value else "–"},
        headers=headers,
    )


def _groups(workloads: Speedups) -> Iterator[Block]:
    yield Heading("Speed-up by kind of workload")
    for origin in ORIGINS:
        cells, groups, _ = workloads.of(origin)
        if len(groups):
            yield _by_group(cells.dropna(subset="speedup"), groups, origin)
            yield group_table(groups, origin)


def _workloads(workloads: Speedups) -> Iterator[Block]:
    for origin in ORIGINS:
        cells, _, _ = workloads.of(origin)
        if len(cells):
            yield Heading(f"Each workload on {origin} data")
            yield _by_workload(cells.dropna(subset="speedup"), origin)
            yield _cell_table(cells, f"Every workload on {origin} data")
    entries = workloads.entries
    entries = entries.assign(task=_in_order(entries, "problem"), solver=shown_names(entries))
    headers = {"task": "Workload", "solver": "Solver", "status": "Status", "seconds": "Time"}
    headers |= {"setting": "Tolerance", "error": "Error", "measure": "Error is", "detail": "Detail"}
    title = "Every solver of every workload"
    yield Table(title, entries, formats={"Time": seconds}, folded=True, headers=headers)


def group_table(groups: pd.DataFrame, origin: str) -> Table:
    """Tabulate the mean speed-up of each group of workloads."""
    low = groups["low"].where(groups["high"] < _WIDEST_SPAN * groups["low"])
    rows = groups.assign(span=_spans(low, groups["high"]))
    headers = {"group": "Group", "speedup": "Speed-up", "span": "95% interval"}
    headers |= {"worst": "Smallest", "cells": "Comparisons", "counted": "In the mean"}
    formats = dict.fromkeys(["Speed-up", "Smallest"], _TIMES)
    title = f"Mean speed-up of each group on {origin} data"
    note = (
        "An interval reflects the spread between a group's workloads. A dash means that they are "
        f"too few to fix the mean within a factor of {_WIDEST_SPAN}."
    )
    return Table(title, rows, note, formats, headers=headers)


def _cell_table(cells: pd.DataFrame, title: str) -> Table:
    """Tabulate workloads, a row for each memory order. Every time is of a verified answer."""
    rows = cells.assign(
        task=_in_order(cells, "workload"),
        span=_spans(cells["low"], cells["high"]),
        goal=cells["measure"] + " ≤ " + cells["target"].map(scientific),
    )
    headers = {"task": "Workload", "verdict": "Outcome", "speedup": "Speed-up"}
    headers |= {"span": "95% interval", "seconds": "fastreg", "peer": "Fastest peer"}
    headers |= {"peer_seconds": "Its time", "goal": "Target"}
    formats: Formats = {"fastreg": seconds, "Its time": seconds, "Speed-up": _TIMES}
    return Table(title, rows, formats=formats, folded=True, headers=headers)


def _losses(findings: CompareFindings) -> pd.DataFrame:
    """Gather the workloads and races that fastreg or a user's solver lost, the worst first."""
    cells, standings = findings.workloads.losses, _titled(findings.standings)
    lost_cells = cells.assign(task=_in_order(cells, "workload"), solver="fastreg")
    ours = standings[standings["solver"].isin(AUTOMATIC_NAMES) | (standings["role"] == "user")]
    failed = ours[~ours["status"].isin([RunStatus.CONVERGED, RunStatus.UNSUPPORTED])]
    times = standings.set_index(["race", "solver"])["seconds"]
    races = _titled(findings.against_peers).query("verdict == 'loss'")
    races = races.join(times, on=["race", "solver"])
    races = races.join(times.rename("peer_seconds"), on=["race", "peer"])
    parts = [
        lost_cells,
        races.assign(task=races["race"]),
        failed[["solver"]].assign(task=failed["race"], verdict=failed["status"]),
    ]
    columns = ["task", "solver", "verdict", "speedup", "low", "high", "seconds", "peer"]
    rows = [row for part in parts for row in part.to_dict("records")]
    losses = pd.DataFrame(rows, columns=[*columns, "peer_seconds"])
    return losses.sort_values("speedup", na_position="first")


def _shortfalls(findings: CompareFindings) -> Iterator[Block]:
    """Tabulate every loss, and every peer that failed or was cut off on some workload."""
    if len(losses := _losses(findings)):
        headers = {"task": "Workload or race", "solver": "Solver", "verdict": "Outcome"}
        headers |= {"speedup": "Speed-up", "span": "95% interval", "seconds": "Time"}
        headers |= {"peer": "Lost to", "peer_seconds": "Its time"}
        formats: Formats = {"Time": seconds, "Its time": seconds, "Speed-up": _TIMES}
        losses["span"] = _spans(losses["low"], losses["high"])
        yield Heading("Losses")
        yield Table("Every loss", losses, formats=formats, headers=headers)
    entries = findings.workloads.entries
    peers = entries[~entries["solver"].map(str).str.startswith("fastreg")]
    peers = peers[peers["role"] == "peer"] if "role" in peers else peers
    missing = peers[peers["status"] != RunStatus.CONVERGED]
    rows = []
    for (solver, status), runs in missing.groupby(["solver", "status"]):
        names = runs["problem"].unique()
        shown = f"{len(names)} in all" if status == RunStatus.OUTPACED else ", ".join(names)
        rows.append((solver, status, shown, runs["detail"].iloc[0]))
    if rows:
        frame = pd.DataFrame(rows, columns=["Peer", "Status", "Workloads", "First cause"])
        yield Heading("Peers that failed or were stopped")
        yield Table("Peers with no verified answer", frame)


def _by_group(cells: pd.DataFrame, groups: pd.DataFrame, origin: str) -> Chart:
    """Draw the workloads themselves, which show a small group's spread better than an interval."""
    order = list(groups.sort_values("speedup", ascending=False)["group"])
    cells = cells.assign(task=_in_order(cells, "workload"))
    means = Points(groups[["group", "speedup"]], summary=True, meaning="the group's mean")
    return Chart(
        f"Speed-up over the best other library on {origin} data",
        x=Axis("speedup", "Speed-up", "x", log=True),
        y=Axis("group", "Group", domain=order),
        layers=[Rule(x=1), Points(cells), means],
        color=_VERDICT,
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
        tooltip=[Axis("peer", "Fastest peer"), _VERDICT],
    )
