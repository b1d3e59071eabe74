"""From the runs of the workloads to speed-ups, floors and the geometric mean."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fastreg.studies.compare.ratios import Estimate, combined, mean_of
from fastreg.studies.compare.rows import Row
from fastreg.studies.compare.workloads import WORKLOADS

GEMM_COLUMNS = 500
"""From so many columns, arithmetic limits an OLS fit, and it is set against BLAS's best rate."""

_CELL = ["problem", "order"]
_COLUMNS = [
    *("workload", "order", "group", "counted", "floor", "measure", "target", "seconds", "error"),
    *("peer", "peer_setting", "peer_seconds", "peer_error", "speedup", "low", "high"),
    *("verdict", "floor_met", "gemm_share"),
]

Terms = list[tuple[float, pd.Series]]


@dataclass(frozen=True)
class Floors:
    """`mean` weighs the counted groups equally; `complete` says that all of them were decided."""

    cells: pd.DataFrame
    entries: pd.DataFrame
    groups: pd.DataFrame
    mean: Estimate | None
    complete: bool
    gemm_gflops: float


def floors(runs: pd.DataFrame, gemm_rate: float) -> Floors:
    """A cell is one workload in one memory order. `gemm_rate` is in flops a second, or NaN."""
    rows, terms = [], {}
    for key, cell in runs.groupby(_CELL, sort=False):
        row, terms[key] = _cell(cell)
        tall = row["n"] > row["d"] >= GEMM_COLUMNS
        if row["status"] == "converged" and row["model"] == "ols" and tall:
            row["gemm_share"] = row["n"] * row["d"] ** 2 / row["seconds"] / gemm_rate
        rows.append(row)
    cells = pd.DataFrame(rows, columns=_COLUMNS)
    decided = cells.dropna(subset="speedup")
    groups, counted = [], []
    for name, group in decided.groupby("group", sort=False):
        pooled = _averaged(
            [terms[key] for key in zip(group["workload"], group["order"], strict=True)]
        )
        mean, included = combined(pooled), bool(group["counted"].all())
        groups.append(
            {"group": name, "counted": included, "speedup": mean.value, "low": mean.low}
            | {"high": mean.high, "worst": group["speedup"].min(), "cells": len(group)}
            | {"floors_met": int(group["floor_met"].sum())}
        )
        counted += [pooled] * included
    expected = 2 * sum(workload.counted for workload in WORKLOADS)
    return Floors(
        cells,
        _entries(runs),
        pd.DataFrame(groups),
        combined(_averaged(counted)) if counted else None,
        complete=int(decided["counted"].sum()) == expected,
        gemm_gflops=gemm_rate / 1e9,
    )


def _entries(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each entrant of each cell."""
    summaries = {"status": "first", "detail": "first", "setting": "first", "error": "max"}
    summaries |= {"seconds": "median", "measure": "first"}
    return runs.groupby([*_CELL, "solver"], sort=False).agg(summaries).reset_index()


def _averaged(ratios: list[Terms]) -> Terms:
    return [(power / len(ratios), samples) for terms in ratios for power, samples in terms]


def _cell(cell: pd.DataFrame) -> tuple[Row, Terms]:
    ours = cell[cell["role"] == "fastreg"]
    row = ours.iloc[0].to_dict() | {"workload": ours["problem"].iloc[0], "floor_met": False}
    if row["status"] != "converged":
        return row | {"verdict": f"fastreg: {row['status']}"}, []
    row |= {"seconds": mean_of(ours["seconds"]).value, "error": ours["error"].max()}
    verified = cell[(cell["role"] == "peer") & (cell["status"] == "converged")]
    if verified.empty:
        return row | {"verdict": "no verified peer"}, []
    peer = min(
        (runs for _, runs in verified.groupby("solver")),
        key=lambda runs: np.log(runs["seconds"]).mean(),
    )
    terms = [(1.0, peer["seconds"]), (-1.0, ours["seconds"])]
    gain = combined(terms)
    return row | {
        "peer": peer["solver"].iloc[0],
        "peer_setting": peer["setting"].iloc[0],
        "peer_seconds": mean_of(peer["seconds"]).value,
        "peer_error": peer["error"].max(),
        "speedup": gain.value,
        "low": gain.low,
        "high": gain.high,
        "verdict": gain.verdict,
        "floor_met": gain.value >= row["floor"],
    }, terms
