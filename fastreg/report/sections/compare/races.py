"""The charts and tables of the races."""

from collections.abc import Iterator

import pandas as pd

from fastreg.core.wording import listed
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
    Table,
    Whiskers,
)
from fastreg.report.sections.compare.labels import VERDICT, spans, titled
from fastreg.studies.compare.findings import CompareFindings, shown_names

_FAMILIES = dict.fromkeys(["OLS", "Ridge"], "OLS and ridge")
_FAMILIES |= dict.fromkeys(["Lasso", "Elastic net", "Lasso path"], "lasso and elastic net")
_ROLE = Axis("role", "Whose", domain=["fastreg", "peer", "user"])
_TIME = Axis("seconds", "Time", unit="s", log=True)
_SMALLEST_DRAWN = 1e-20
_PODIUM = ["Fastest", "Time", "Runner-up", "Margin", "Tied with it", "Undecided", "Next library"]


def race_winners(findings: CompareFindings) -> Iterator[Block]:
    profiles = titled(findings.profiles)
    yield Heading("Which solver is fastest in each race")
    yield _speedups(findings, findings.against_peers, "the fastest peer", "peer")
    yield _speedups(findings, findings.against_fastreg, "fastreg's fastest", "solver of fastreg")
    yield _winners(titled(findings.standings))
    for _, frame in profiles.groupby(profiles["model"].map(_FAMILIES), sort=False):
        if frame["library"].nunique() > 1:
            yield _profiles(findings, frame)


def race_details(findings: CompareFindings, standings: pd.DataFrame) -> Iterator[Block]:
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
    frame = pd.DataFrame(rows, columns=["Race", *_PODIUM]).dropna(axis="columns", how="all")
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
    gains, users = titled(gains), _users(findings, "solver")
    users_first = users + sorted({*gains["solver"]} - {*users})
    return Chart(
        f"Speed-up over {best}, by race",
        x=Axis("speedup", "Speed-up", "x", log=True),
        y=Axis("race", "Race"),
        layers=[Rule(x=1), Whiskers(gains, "low", "high"), Points(gains)],
        color=Axis("solver", "Solver", domain=users_first),
        caption=f"Right of the line is faster than every {rival}. Whiskers are 95% intervals.",
        tooltip=[Axis("peer", f"Fastest {rival}"), VERDICT],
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
    curves = titled(findings.curves).merge(races[["race", "solver"]])
    curves = curves.assign(error=curves["error"].clip(lower=_SMALLEST_DRAWN))
    best = curves.merge(titled(findings.best_of_libraries)[["race", "solver"]])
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


def thread_scaling(findings: CompareFindings) -> Iterator[Block]:
    """Draw the solvers that lead their library on some number of threads, and the user's."""
    scaling = titled(findings.scaling)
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


def _every_solver(races: pd.DataFrame, title: str) -> Table:
    rows = races.assign(
        span=spans(races["low"], races["high"], seconds),
        ratio_span=spans(races["ratio_low"], races["ratio_high"]),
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


def first_calls(calls: pd.DataFrame) -> Table:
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
