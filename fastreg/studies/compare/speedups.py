"""From the runs of the workloads to fastreg's speed-ups and their geometric means."""

from dataclasses import astuple
from statistics import geometric_mean

import pandas as pd

from fastreg.measure.status import RunStatus
from fastreg.measure.workloads import WORKLOADS
from fastreg.stats.intervals import geometric_interval
from fastreg.studies.compare.findings import CELLS, ENTRY, GROUPS, SPEEDUP, Headline, Speedups
from fastreg.studies.compare.standings import mean_time, ratio, verdict

_GEMM_COLUMNS = 500


def is_compute_bound(model: str, n: int, d: int, sparse: bool) -> bool:
    """Say whether N D² flops limit a fit, which is then set against BLAS's best rate."""
    return model == "ols" and not sparse and n > d >= _GEMM_COLUMNS


def speedups(runs: pd.DataFrame) -> Speedups:
    """Find the speed-up of each cell and group. The runs' `gemm_rate` is in flops a second."""
    by_cell = runs.groupby(["problem", "order"], sort=False)
    rows = [_cell(cell) for _, cell in by_cell if (cell["role"] == "fastreg").any()]
    cells = pd.DataFrame(rows, columns=[*CELLS, "origin", "gemm_rate", "data"])
    decided = cells.dropna(subset="speedup")
    by_group = decided.groupby(["origin", "group"], sort=False)
    groups = pd.DataFrame([_group(it) for _, it in by_group], columns=[*GROUPS, "origin"])
    summaries = {"status": "first", "detail": "first", "setting": "first", "error": "max"}
    summaries |= {"seconds": "median", "measure": "first", "role": "first", "input": "first"}
    return Speedups(
        cells=cells,
        entries=runs.groupby(list(ENTRY), sort=False).agg(summaries).reset_index(),
        groups=groups,
        mean=_headline(groups, "synthetic"),
        real_mean=_headline(groups, "real"),
        complete=int(decided["counted"].sum()) == 2 * sum(each.counted for each in WORKLOADS),
        gemm_gflops=runs["gemm_rate"].max() / 1e9,
    )


def _group(cells: pd.DataFrame) -> tuple[object, ...]:
    """Return a row of `groups`. A workload's cells are alike, so they count as one sample."""
    workloads = cells.groupby("data")["speedup"].agg(geometric_mean)
    mean, first = geometric_interval([(1, workloads.to_numpy(float))]), cells.iloc[0]
    worst, counted = cells["speedup"].min(), bool(first["counted"])
    return first["group"], counted, *astuple(mean), worst, len(cells), first["origin"]


def _headline(groups: pd.DataFrame, origin: str) -> Headline | None:
    """Weigh the groups equally. Workloads differ far more than repeats, and set the interval."""
    means = groups.loc[(groups["origin"] == origin) & groups["counted"].astype(bool), "speedup"]
    if means.empty:
        return None
    return Headline(*astuple(geometric_interval([(1, means.to_numpy(float))])))


def _cell(cell: pd.DataFrame) -> dict[str, object]:
    """Return a row of `cells`."""
    ours = cell[cell["role"] == "fastreg"]
    row = ours.iloc[0].to_dict() | {"workload": ours["problem"].iloc[0]}
    if row["status"] != RunStatus.CONVERGED:
        return row | {"verdict": f"fastreg: {row['status']}"}
    row |= {"seconds": mean_time(ours).estimate, "error": ours["error"].max()}
    if is_compute_bound(row["model"], row["n"], row["d"], sparse=row["order"] not in ("C", "F")):
        row["gemm_share"] = row["n"] * row["d"] ** 2 / row["seconds"] / row["gemm_rate"]
    verified = cell[(cell["role"] == "peer") & (cell["status"] == RunStatus.CONVERGED)]
    if verified.empty:
        return row | {"verdict": "no verified peer"}
    peers = (runs for _, runs in verified.groupby("solver"))
    peer = min(peers, key=lambda runs: mean_time(runs).estimate)
    gain = ratio(peer, ours)
    return row | {
        "peer": peer["solver"].iloc[0],
        "peer_setting": peer["setting"].iloc[0],
        "peer_seconds": mean_time(peer).estimate,
        "peer_error": peer["error"].max(),
        **dict(zip(SPEEDUP, astuple(gain), strict=True)),
        "verdict": verdict(gain),
    }
