"""Verdicts on claims of the form "the cost is O(ND² + D³)".

N^a D^b is O(ND² + D³) exactly when a ≤ 1, b ≤ 3 and a + b ≤ 3. So a bound is tested in three
directions: N alone, D alone, and both together. The last is what catches N·D³.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from fastreg.stats.cost_model import Extrapolation, Order, Term, hold_out, spell
from fastreg.stats.intervals import Interval, Judgement
from fastreg.stats.power_law import PowerLaw, fit_power_law

MARGIN = 0.15
FEWEST_LEVELS = 4
FEWEST_FOR_BEND = 9
RIVALS: list[Order] = [
    (Term(1, 1),),
    (Term(1, 2),),
    (Term(0, 2),),
    (Term(0, 3),),
    (Term(1, 2), Term(0, 3)),
    (Term(2, 1),),
    (Term(2, 2),),
    (Term(1, 3),),
    (Term(0, 4),),
]

Tightness = Literal["tight", "loose", "exceeded", "undecided"]


@dataclass(frozen=True)
class Slope:
    """The large-size slope in one direction, beside the exponent that the claim allows."""

    direction: str
    claimed: int
    measured: Interval
    verdict: Judgement


@dataclass(frozen=True)
class Bound:
    """What the measurements say of an upper bound, over the large sizes in `n_range`, `d_range`."""

    claim: str
    verdict: Judgement
    reason: str
    tightness: Tightness
    n_range: tuple[int, int]
    d_range: tuple[int, int]
    slopes: list[Slope]
    held_out: Extrapolation | None


def judge_bound(sizes: pd.DataFrame, claim: Order, variables: Sequence[str] = ("n", "d")) -> Bound:
    """Judge `claim` on a table with one row a size: `n`, `d`, `value`.

    `variables` are those that the cost can depend on: a factorisation never sees N.
    """
    large = large_sizes(sizes, variables)
    law = fit_power_law(large, variables, "value")
    if len(claim) > 1 and len(variables) > 1 and len(large) >= FEWEST_FOR_BEND:
        law = _with_bend(law)
    directions = dict.fromkeys([*((name,) for name in variables), tuple(variables)])
    slopes = [_slope(claim, direction, law.exponent(*direction)) for direction in directions]
    rivals = [order for order in RIVALS if "n" in variables or not any(t.n for t in order)]
    held_out = hold_out(sizes, claim, rivals)
    verdict, reason = _decide(slopes, held_out)
    n_range, d_range = ((int(large[name].min()), int(large[name].max())) for name in "nd")
    tightness = "exceeded" if verdict == "contradicted" else _tightness(slopes[-1])
    return Bound(
        f"O({spell(claim)})", verdict, reason, tightness, n_range, d_range, slopes, held_out
    )


def large_sizes(sizes: pd.DataFrame, variables: Sequence[str]) -> pd.DataFrame:
    """Select the upper half of each variable's values, at least four, or more if rows are few."""
    rank = sizes[list(variables)].rank(method="dense", ascending=False)
    for share in (0.5, 0.6, 0.7, 0.8, 0.9):
        corner = sizes[(rank <= (share * rank.max()).clip(lower=FEWEST_LEVELS)).all(axis=1)]
        if len(corner) >= 5 * len(variables):
            return corner
    return sizes


def _with_bend(law: PowerLaw) -> PowerLaw:
    """Add a quadratic term in log(N / D): a sum bends where one term overtakes the other."""
    aspect = law.log_sizes @ [1, -1]
    columns = np.column_stack([law.log_sizes, (aspect - aspect.mean()) ** 2])
    return PowerLaw((*law.variables, "bend"), columns, law.log_values)


def _slope(claim: Order, direction: tuple[str, ...], measured: Interval) -> Slope:
    claimed = max(sum(getattr(term, name) for name in direction) for term in claim)
    name = direction[0].upper() if len(direction) == 1 else "both together"
    return Slope(name, claimed, measured, measured.judge(high=claimed + MARGIN))


def _decide(slopes: list[Slope], held_out: Extrapolation | None) -> tuple[Judgement, str]:
    for verdict in ("contradicted", "undecided"):
        for slope in slopes:
            if slope.verdict == verdict:
                return slope.verdict, _describe(slope)
    if held_out is None:
        return "undecided", "the grid is too small to test the model on held-out sizes"
    if (best := held_out.winner).beats_claim:
        return "undecided", f"the slopes are within it, but {best.model} predicts better"
    listed = ", ".join(f"{s.measured} in {s.direction}" for s in slopes)
    return "supported", f"the slope there is {listed}, and no rival model predicts better"


def _describe(slope: Slope) -> str:
    found = slope.measured
    if pd.isna(found.estimate):
        return (
            f"these sizes cannot show the growth in {slope.direction}: "
            "N and D must each vary, independently of the other"
        )
    start = f"the slope there in {slope.direction} is"
    if pd.isna(found.low):
        return f"{start} {found}"
    side = {"supported": "below", "contradicted": "above", "undecided": "on both sides of"}
    return f"{start} {found}, {side[slope.verdict]} {slope.claimed} + {MARGIN}"


def _tightness(slope: Slope) -> Tightness:
    """Say whether the cost, as all variables grow together, is within the margin of the claim."""
    near = slope.measured.judge(slope.claimed - MARGIN, slope.claimed + MARGIN)
    return "tight" if near == "supported" else "loose" if near == "contradicted" else "undecided"
