"""The comparison's findings, as the analysis stores them and the report reads them."""

from dataclasses import dataclass, field
from typing import Annotated

import pandas as pd

ORIGINS = ("real", "synthetic")
RACE = ["model", "problem"]
"""These identify a race. The findings' `problem` also names the axes on which the grid varies."""
PLACE = ("data", "l1_share", "l2", "target", "threads", "machine", "variant")
"""A race's place in the grid, which the standings of a grid have too."""
DENSE_COPY = "dense copy"
"""The `input` of a solver that cannot take the race's sparse X."""
STANDINGS = (
    *(*RACE, "solver", "library", "role", "status", "detail", "seconds", "low", "high"),
    *("ratio", "ratio_low", "ratio_high", "rank", "error", "setting", "iterations", "peak_bytes"),
)
BEST_OF_LIBRARIES = (*RACE, "library", "solver")
SPEEDUP = ("speedup", "low", "high")
AGAINST_PEERS = (*RACE, "solver", "peer", *SPEEDUP, "verdict")
PROFILES = ("model", "library", "factor", "share")
CURVES = (*RACE, "solver", "library", "role", "seconds", "error", "setting", "iterations")
SCALING = (*RACE, "solver", "library", "role", "input", "threads", "seconds", *SPEEDUP)
FIRST_CALLS = ("solver", "role", "model", "status", "detail", "seconds", "numba_seconds")
CELLS = (
    *("workload", "order", "group", "counted", "measure", "target", "seconds", "error"),
    *("peer", "peer_setting", "peer_seconds", "peer_error", *SPEEDUP),
    *("verdict", "gemm_share"),
)
ENTRY = ("problem", "order", "solver")
ENTRIES = (*ENTRY, "status", "detail", "setting", "error", "seconds", "measure")
GROUPS = ("group", "counted", *SPEEDUP, "worst", "cells")


def shown_names(rows: pd.DataFrame, column: str = "solver") -> pd.Series:
    """The rows' solvers or libraries by name, with a remark on any that was given a dense copy."""
    copied = rows.reindex(columns=["input"])["input"] == DENSE_COPY
    return rows[column].where(~copied, rows[column].astype(str) + f" ({DENSE_COPY})")


@dataclass(frozen=True)
class Headline:
    """The geometric mean speed-up over groups, with a 95% interval from their spread."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Speedups:
    """fastreg against the fastest library call. A cell is one workload in one memory order.

    Cells and groups also have an `origin`, real or synthetic. One with none is synthetic.
    """

    cells: Annotated[pd.DataFrame, CELLS]
    entries: Annotated[pd.DataFrame, ENTRIES]
    groups: Annotated[pd.DataFrame, GROUPS]
    mean: Headline | None  # on synthetic data
    complete: bool  # every counted workload has a speed-up
    gemm_gflops: float
    real_mean: Headline | None = None

    def of(self, origin: str) -> tuple[pd.DataFrame, pd.DataFrame, Headline | None]:
        """Select the cells, the groups and the mean of one origin."""
        cells, groups = (
            rows[rows.reindex(columns=["origin"], fill_value="synthetic")["origin"] == origin]
            for rows in (self.cells, self.groups)
        )
        return cells, groups, self.real_mean if origin == "real" else self.mean

    @property
    def losses(self) -> pd.DataFrame:
        """The cells that fastreg failed, and then those in which it was slower, the worst first."""
        verdicts = self.cells["verdict"].astype(str)
        lost = (verdicts == "loss") | verdicts.str.startswith("fastreg: ")
        return self.cells[lost].sort_values("speedup", na_position="first")


@dataclass(frozen=True)
class CompareFindings:
    """`absent` and `left_out` name peer libraries. The tables before `workloads` are of races."""

    summary: list[str]
    standings: Annotated[pd.DataFrame, STANDINGS]
    best_of_libraries: Annotated[pd.DataFrame, BEST_OF_LIBRARIES]
    against_peers: Annotated[pd.DataFrame, AGAINST_PEERS]
    profiles: Annotated[pd.DataFrame, PROFILES]
    curves: Annotated[pd.DataFrame, CURVES]
    workloads: Speedups
    first_calls: Annotated[pd.DataFrame, FIRST_CALLS]
    absent: list[str]
    left_out: list[str]
    against_fastreg: Annotated[pd.DataFrame, AGAINST_PEERS] = field(
        default_factory=lambda: pd.DataFrame(columns=AGAINST_PEERS)
    )
    scaling: Annotated[pd.DataFrame, SCALING] = field(
        default_factory=lambda: pd.DataFrame(columns=SCALING)
    )
    conditions: list[str] = field(default_factory=list)  # the summary's sentences on how it ran
    details: list[str] | None = None  # what the report adds to its own sentences and tables
