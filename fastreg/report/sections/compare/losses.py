"""Every loss, of a workload or a race, and the peers that gave no answer."""

from collections.abc import Iterator

import pandas as pd

from fastreg.measure.status import RunStatus
from fastreg.measure.units import seconds
from fastreg.report.blocks import Block, Formats, Heading, Table
from fastreg.report.sections.compare.labels import TIMES, in_order, spans, titled
from fastreg.studies.compare.findings import CompareFindings
from fastreg.studies.compare.standings import AUTOMATIC_NAMES


def all_losses(findings: CompareFindings) -> pd.DataFrame:
    """Gather the workloads and races that fastreg or a user's solver lost, the worst first."""
    cells, standings = findings.workloads.losses, titled(findings.standings)
    lost_cells = cells.assign(task=in_order(cells, "workload"), solver="fastreg")
    ours = standings[standings["solver"].isin(AUTOMATIC_NAMES) | (standings["role"] == "user")]
    failed = ours[~ours["status"].isin([RunStatus.CONVERGED, RunStatus.UNSUPPORTED])]
    times = standings.set_index(["race", "solver"])["seconds"]
    races = titled(findings.against_peers).query("verdict == 'loss'")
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


def shortfalls(findings: CompareFindings) -> Iterator[Block]:
    """Tabulate every loss, and every peer that failed or was cut off on some workload."""
    if len(losses := all_losses(findings)):
        headers = {"task": "Workload or race", "solver": "Solver", "verdict": "Outcome"}
        headers |= {"speedup": "Speed-up", "span": "95% interval", "seconds": "Time"}
        headers |= {"peer": "Lost to", "peer_seconds": "Its time"}
        formats: Formats = {"Time": seconds, "Its time": seconds, "Speed-up": TIMES}
        losses["span"] = spans(losses["low"], losses["high"])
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
