"""The findings in plain words. Each function gives nothing if its measurements are missing."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from fastreg.measure.roofline import Roofline
from fastreg.measure.units import seconds, size
from fastreg.studies.complexity import operations as ops
from fastreg.studies.complexity.efficiency import Dominance
from fastreg.studies.complexity.growth import Growth

TOO_MUCH_OVERHEAD = 0.1
TOO_SMALL = " Fixed overhead is {:.0%} of the largest cost: the grid is too small to trust this."
TIGHTNESS = {
    "tight": " The bound is tight.",
    "loose": " The bound is not tight at these sizes.",
    "undecided": " Whether the bound is tight is undecided.",
}


def verdicts(growths: list[Growth], source: str | None = None) -> Iterator[str]:
    for growth in growths:
        bound = growth.bound
        supported = bound.verdict == "supported"
        ranges = {"n": bound.n_range, "d": bound.d_range}
        where = " and ".join(_span(name.upper(), *ranges[name]) for name in growth.exponents)
        remark = TIGHTNESS[bound.tightness] + _small(growth.overhead) if supported else ""
        yield (
            f"{bound.claim} is {bound.verdict} for {_subject(growth)} at {where}: "
            f"{bound.reason}.{remark}"
        )
    if source:
        yield f"The timings were made elsewhere, and come from {source}."


def dominance(found: Dominance | None) -> Iterator[str]:
    if found is None:
        return
    reach = (
        "No size, of any shape, had the factorisation clearly the longer."
        if pd.isna(found.largest_aspect)
        else f"The factorisation was the longer only where N ≤ {found.largest_aspect:.3g} D."
    )
    yield (
        f"The claim that the D³ step dominates is {found.verdict}: of {found.tall_sizes} sizes "
        f"with N ≥ D, the Gram matrix was clearly the longer phase at {found.gram_longer} and the "
        f"factorisation at {found.factorisation_longer}. {reach}"
    )


def cost_model(growths: list[Growth]) -> Iterator[str]:
    for growth in growths:
        powers = " and ".join(
            f"{name.upper()}^{e}" for name, e in growth.exponents.items() if pd.notna(e.low)
        )
        if (contest := growth.bound.held_out) and (trial := growth.trial):
            rival = ", which beats the claimed one," if trial.beats_claim else ""
            count = contest.held_out_sizes
            yield (
                f"The cost model {trial.model}{rival} predicts {count} unseen "
                f"size{'s' * (count > 1)}, up to {contest.reach:.3g} times the largest it was "
                f"fitted to, with a median error of {trial.median_error:.1%} "
                f"(worst {trial.worst_error:.1%})."
            )
        if powers:
            yield f"One power law over the whole grid, overheads and all, gives {powers}."


def efficiency(rates: pd.DataFrame, roof: Roofline | None) -> Iterator[str]:
    if roof is None or rates.empty:
        return
    yield (
        f"This machine reached {roof.gflops:.0f} GFLOP/s in registers, "
        f"{roof.gemm_gflops:.0f} in BLAS's matrix product, and "
        f"{roof.gigabytes_per_second:.0f} GB/s from main memory."
    )
    for name, rows in rates.groupby("series", sort=False):
        line = rows[rows.n == rows.n.max()].sort_values("d")
        first, last = line.iloc[0], line.iloc[-1]
        share = f"{last.gflops / last.ceiling:.0%} of its roofline"
        if name in (ops.STEP, ops.SWEEP):
            yield f"The largest {name} read X at {last.gigabytes_per_second:.3g} GB/s, {share}."
        elif len(line) > 1:
            shift = -math.log(last.gflops / first.gflops) / math.log(last.d / first.d)
            yield (
                f"The {name} ran at {first.gflops:.3g} GFLOP/s at D = {first.d:,.0f} and "
                f"{last.gflops:.3g} at D = {last.d:,.0f} ({share}); that change of rate moves "
                f"its exponent of D by {shift:+.2f}."
            )


def fastest(cells: pd.DataFrame, epsilon: float) -> Iterator[str]:
    if cells.empty:
        return
    wins = cells.solver.mask(cells.tied, "a tie").value_counts()
    counts = ", ".join(f"{name} in {count}" for name, count in wins.items())
    yield f"Fastest to a verified ε = {epsilon:g}, over N, D and κ: {counts} (of {len(cells)})."


def predictions(rows: list[dict[str, Any]]) -> Iterator[str]:
    """The first series' time at each size and, for our own solver, the memory."""
    memory = {(r["n"], r["d"]): r["value"] for r in rows if r["series"] == ops.MEMORY}
    for row in rows:
        if row["series"] == rows[0]["series"] and row["unit"] == "seconds":
            needed = memory.get((row["n"], row["d"]))
            room = f" and {size(needed)}, data included" if needed else ""
            far = row["beyond_grid"]
            caveat = f" The model was off by {row['held_out_error']:.0%} on unseen sizes"
            caveat += f", and this is {far:,.0f} times beyond the grid." if far > 2 else "."
            if row["series"] == ops.TOTAL and row["n"] <= row["d"]:
                caveat += " With N ≤ D, fastreg solves a smaller N x N system instead."
            yield (
                f"Predicted for '{row['series']}' at {row['n']:,} x {row['d']:,}: "
                f"{seconds(row['value'])}{room}.{caveat}{_small(row['overhead'])}"
            )


def failures(failed: pd.DataFrame) -> Iterator[str]:
    for row in failed.itertuples():
        detail = f" ({row.detail})" if isinstance(row.detail, str) and row.detail else ""
        yield f"{row.solver} ended as '{row.status}' on {row.problems} of its problems{detail}."


def _small(overhead: float) -> str:
    return TOO_SMALL.format(overhead) if overhead > TOO_MUCH_OVERHEAD else ""


def _subject(growth: Growth) -> str:
    named_by_user = growth.operation in (ops.USER, ops.IMPORTED)
    return f"'{growth.name}'" if named_by_user else f"the {growth.name}"


def _span(name: str, low: int, high: int) -> str:
    return f"{name} = {low:,}" + (f" to {high:,}" if high > low else "")
