"""The estimator workloads' part of the solver comparison."""

from collections.abc import Callable, Iterator

import pandas as pd

from fastreg.measure.store import Result
from fastreg.measure.units import seconds
from fastreg.report.blocks import Axis, Block, Chart, Heading, Points, Rule, Table, Whiskers

METHOD = [
    "A workload times fastreg's public estimator or function at its defaults, input checks and "
    "intercept included, against the fastest public call of any peer at its cheapest verified "
    "setting. Both must meet the same target: ε = 1e-20 for OLS and ridge, a relative duality gap "
    "of 1e-6 for the L1 models. Cross-validation is also checked on its first fold. SGD runs the "
    "same epochs, and may leave at most twice scikit-learn's mean excess loss, as shuffles differ. "
    "Normal equations written by hand in NumPy check no input, so they enter only the races.",
    "A peer more than 1.25 times behind the fastest peer is not swept or repeated further, and one "
    "much further behind is not tried in the second memory order. Each workload is one seeded "
    "draw, so its interval (Welch's, on logarithms) covers the repeats alone. The headline is the "
    "geometric mean over the groups, each the geometric mean of its workloads and orders.",
]


def interval(
    low: pd.Series, high: pd.Series, show: Callable[[float], str] = "{:.3g}".format
) -> list[str | None]:
    """Each pair as text, or None where there is no interval."""
    return [
        None if pd.isna(a) or pd.isna(b) else f"{show(a)} to {show(b)}"
        for a, b in zip(low, high, strict=True)
    ]


def blocks(result: Result) -> Iterator[Block]:
    workloads = result.findings["workloads"]
    cells = pd.DataFrame(workloads["cells"]).fillna(float("nan")).infer_objects()
    yield Heading("Estimator workloads")
    if workloads["groups"]:
        yield _groups(pd.DataFrame(workloads["groups"]))
        yield _chart(cells.dropna(subset="speedup"))
    yield _cells(cells)
    yield _peers(pd.DataFrame(workloads["entries"]))


def _groups(groups: pd.DataFrame) -> Table:
    frame = pd.DataFrame(
        {
            "Group": groups["group"],
            "Speed-up": groups["speedup"],
            "95% interval": interval(groups["low"], groups["high"]),
            "Smallest": groups["worst"],
            "Floors met": groups["floors_met"].astype(str) + " of " + groups["cells"].astype(str),
            "In the mean": groups["counted"].map({True: "yes", False: "no"}),
        }
    )
    formats = dict.fromkeys(["Speed-up", "Smallest"], "{:.3g}x")
    return Table("Speed-up over the fastest peer, by group", frame, formats=formats)


def _chart(cells: pd.DataFrame) -> Chart:
    floors = cells[["workload", "floor"]].drop_duplicates().rename(columns={"floor": "speedup"})
    by_row = cells["order"].isin(["C", "CSR"])
    cells = cells.assign(order=by_row.map({True: "by row (C, CSR)", False: "by column (F, CSC)"}))
    return Chart(
        "Speed-up over the fastest peer, by workload",
        x=Axis("speedup", "Peer's time over fastreg's", log=True),
        y=Axis("workload", "Workload"),
        layers=[
            Rule(x=1),
            Points(floors, hollow=True),
            Whiskers(cells, "low", "high"),
            Points(cells),
        ],
        color=Axis("order", "Memory order"),
        caption="Hollow grey marks are the floors. Whiskers are 95% intervals.",
        tooltip=[Axis("peer", "Fastest peer"), Axis("verdict", "Verdict")],
    )


def _cells(cells: pd.DataFrame) -> Table:
    frame = pd.DataFrame(
        {
            "Workload": cells["workload"],
            "Order": cells["order"],
            "fastreg": cells["seconds"],
            "Fastest peer": cells["peer"],
            "Its time": cells["peer_seconds"],
            "Speed-up": cells["speedup"],
            "95% interval": interval(cells["low"], cells["high"]),
            "Verdict": cells["verdict"],
            "Floor": cells["floor"].map("{:g}x ".format)
            + cells["floor_met"].map({True: "met", False: "missed"}),
        }
    )
    formats = {"fastreg": seconds, "Its time": seconds, "Speed-up": "{:.3g}x"}
    note = "Every time is of a verified answer. The next table has each one's error."
    return Table("Every workload", frame, note, formats)  # type: ignore[arg-type]


def _peers(entries: pd.DataFrame) -> Table:
    names = {"problem": "Workload", "order": "Order", "solver": "Solver", "status": "Status"}
    names |= {"seconds": "Time", "setting": "Tolerance", "error": "Error", "measure": "Error is"}
    names |= {"detail": "Detail"}
    frame = entries[list(names)].rename(columns=names)
    return Table("Every entrant of every workload", frame, formats={"Time": seconds}, folded=True)
