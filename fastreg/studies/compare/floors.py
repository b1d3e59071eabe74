"""From the runs of the workloads to fastreg's speed-ups and their geometric mean.

A workload's floor is the least speed-up over the fastest peer that fastreg aims for.
"""

from dataclasses import astuple

import pandas as pd

from fastreg.measure.status import RunStatus
from fastreg.measure.workloads import WORKLOADS
from fastreg.stats.intervals import Terms, geometric_interval
from fastreg.studies.compare.findings import CELLS, ENTRY, GROUPS, Headline, Speedups
from fastreg.studies.compare.standings import mean_time, verdict

GEMM_COLUMNS = 500
"""From so many columns, arithmetic limits an OLS fit, and it is set against BLAS's best rate."""


def speedups(runs: pd.DataFrame, gemm_rate: float) -> Speedups:
    """Find the speed-up of each cell and group. `gemm_rate` is in flops a second, or NaN."""
    rows = [_cell(cell, gemm_rate) for _, cell in runs.groupby(["problem", "order"], sort=False)]
    cells = pd.DataFrame(rows, columns=[*CELLS, "terms"])
    decided = cells.dropna(subset="speedup")
    groups, counted = [], []
    for name, group in decided.groupby("group", sort=False):
        pooled, is_counted = _averaged(list(group["terms"])), bool(group["counted"].all())
        worst, met = group["speedup"].min(), int(group["floor_met"].sum())
        mean = geometric_interval(pooled)
        groups.append((name, is_counted, *astuple(mean), worst, len(group), met))
        if is_counted:
            counted.append(pooled)
    summaries = {"status": "first", "detail": "first", "setting": "first", "error": "max"}
    summaries |= {"seconds": "median", "measure": "first"}
    return Speedups(
        cells=cells.drop(columns="terms"),
        entries=runs.groupby(list(ENTRY), sort=False).agg(summaries).reset_index(),
        groups=pd.DataFrame(groups, columns=GROUPS),
        mean=Headline(*astuple(geometric_interval(_averaged(counted)))) if counted else None,
        complete=int(decided["counted"].sum()) == 2 * sum(each.counted for each in WORKLOADS),
        gemm_gflops=gemm_rate / 1e9,
    )


def _averaged(ratios: list[Terms]) -> Terms:
    """Return the terms of the geometric mean of several ratios."""
    return [(power / len(ratios), samples) for terms in ratios for power, samples in terms]


def _cell(cell: pd.DataFrame, gemm_rate: float) -> dict[str, object]:
    """Return a row of `cells`, with the `terms` of its speed-up if it has one."""
    ours = cell[cell["role"] == "fastreg"]
    row = ours.iloc[0].to_dict() | {"workload": ours["problem"].iloc[0], "floor_met": False}
    if row["status"] != RunStatus.CONVERGED:
        return row | {"verdict": f"fastreg: {row['status']}"}
    row |= {"seconds": mean_time(ours).estimate, "error": ours["error"].max()}
    if row["model"] == "ols" and row["n"] > row["d"] >= GEMM_COLUMNS:
        row["gemm_share"] = row["n"] * row["d"] ** 2 / row["seconds"] / gemm_rate
    verified = cell[(cell["role"] == "peer") & (cell["status"] == RunStatus.CONVERGED)]
    if verified.empty:
        return row | {"verdict": "no verified peer"}
    peers = (runs for _, runs in verified.groupby("solver"))
    peer = min(peers, key=lambda runs: mean_time(runs).estimate)
    terms = [(1.0, peer["seconds"].to_numpy()), (-1.0, ours["seconds"].to_numpy())]
    gain = geometric_interval(terms)
    return row | {
        "peer": peer["solver"].iloc[0],
        "peer_setting": peer["setting"].iloc[0],
        "peer_seconds": mean_time(peer).estimate,
        "peer_error": peer["error"].max(),
        "speedup": gain.estimate,
        "low": gain.low,
        "high": gain.high,
        "verdict": verdict(gain),
        "floor_met": gain.estimate >= row["floor"],
        "terms": terms,
    }
