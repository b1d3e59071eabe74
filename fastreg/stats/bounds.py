"""Verdicts on claims of the form "the cost is O(ND² + D³)".

N^a D^b is O(ND² + D³) exactly when a ≤ 1, b ≤ 3 and a + b ≤ 3. So a bound is tested in several
directions: each variable alone, all together, and wherever two of its terms grow alike.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from fastreg.stats.cost_model import (
    SPARSE,
    Extrapolation,
    factor_values,
    hold_out,
    rivals_of,
    term_values,
)
from fastreg.stats.intervals import Interval, Judgement
from fastreg.stats.orders import Order, Term, spell, symbol, variable_of, variables_of
from fastreg.stats.power_law import PowerLaw

MARGIN = 0.15
"""An interval wholly above the claimed slope plus this contradicts it; support needs it below."""
TOLERANCE = 0.05
"""An interval wholly above the claimed slope plus this is never support."""
BUSY = 1.1  # a load above this is worth a mention
FEWEST_LEVELS = 4
FEWEST_FOR_BEND = 9
LEAST_SPREAD = 0.1  # of a variable's logarithm, beyond what the other variables account for

DISTURBANCES = {
    "load": "other load on the machine",
    "entry_seconds": "X outgrowing a cache",
}
"""Optional columns of the sizes, and what each can show to have tilted a slope.

`load` is the wall time over the time with the processor. `entry_seconds` is what a plain pass over
X took for each entry.
"""

Tightness = Literal["tight", "loose", "exceeded", "undecided"]
Direction = dict[str, float]
"""Each variable grows by a common factor, raised to its power here."""


@dataclass(frozen=True)
class Slope:
    """The large-size slope in one direction, beside the exponent that the claim allows.

    `tilts` has the most that each disturbance may have added to it.
    """

    direction: str
    claimed: float
    measured: Interval
    verdict: Judgement
    tilts: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Bound:
    """What the measurements say of an upper bound, over the large sizes in `ranges`.

    Had the values been larger by the power `resolution` of any one variable, the bound could not
    have been supported.
    """

    claim: str
    verdict: Judgement
    reason: str
    tightness: Tightness
    slopes: list[Slope]
    held_out: Extrapolation | None
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict, kw_only=True)
    resolution: float = field(default=math.nan, kw_only=True)


def judge_bound(sizes: pd.DataFrame, claim: Order, variables: Sequence[str] = ("n", "d")) -> Bound:
    """Judge `claim` on a table with one row a size: the `variables`, and `value`.

    `variables` are those that the cost can depend on: the claim's own, and any that it says the
    cost does not grow with.
    """
    large = large_sizes(sizes, variables)
    law = _law(large, claim, variables)
    directions = _directions(claim, variables)
    slopes = {name: _slope(name, along, claim, large, law) for name, along in directions.items()}
    rivals = rivals_of(claim, variables)
    held_out = hold_out(sizes, variables, claim, rivals)
    steeper = {
        spell(rival)
        for rival in rivals
        for name, along in directions.items()
        if _growth(rival, along, large) > slopes[name].claimed + TOLERANCE
    }
    listed = list(slopes.values())
    verdict, reason = _decide(listed, held_out, steeper)
    return Bound(
        f"O({spell(claim)})",
        verdict,
        reason,
        "exceeded" if verdict == "contradicted" else _tightness(listed),
        listed,
        held_out,
        ranges={name: (large[name].min(), large[name].max()) for name in variables},
        resolution=_resolution(slopes, directions, variables),
    )


def separable(sizes: pd.DataFrame, claim: Order, candidates: Sequence[str]) -> list[str]:
    """Choose the claim's variables, and each other candidate that varies independently of them.

    If N, D and nnz move at one density, all three stay: O(nnz) is then not told from O(ND).
    """
    chosen, logs = variables_of(claim), np.log(sizes[list(candidates)])
    sparse = "nnz" in chosen and set(SPARSE) <= set(candidates)
    if sparse and (logs.nnz - logs.n - logs.d).std(ddof=0) < LEAST_SPREAD:
        chosen += ["n", "d"]
    for name in candidates:
        known = np.column_stack([np.ones(len(logs)), logs[chosen]])
        if np.std(logs[name] - known @ np.linalg.lstsq(known, logs[name])[0]) >= LEAST_SPREAD:
            chosen.append(name)
    return [name for name in candidates if name in chosen]


def large_sizes(sizes: pd.DataFrame, variables: Sequence[str]) -> pd.DataFrame:
    """Select the upper half of each variable's values, at least four, or more if rows are few."""
    rank = sizes[list(variables)].rank(method="dense", ascending=False)
    for share in (0.5, 0.6, 0.7, 0.8, 0.9):
        corner = sizes[(rank <= (share * rank.max()).clip(lower=FEWEST_LEVELS)).all(axis=1)]
        if len(corner) >= 5 * len(variables):
            return corner
    return sizes


def _law(large: pd.DataFrame, claim: Order, variables: Sequence[str]) -> PowerLaw:
    """Fit a plane to the logarithms, with a bend where one term of a sum overtakes the next."""
    columns = {name: np.log(large[name].to_numpy(float)) for name in variables}
    if len(variables) > 1 and len(large) >= FEWEST_FOR_BEND + 3 * (len(claim) - 2):
        for first, second in itertools.pairwise(claim):
            ratio = np.log(term_values(large, first) / term_values(large, second))
            columns[f"{first} against {second}"] = (ratio - ratio.mean()) ** 2
    values = np.log(large["value"].to_numpy())
    return PowerLaw(tuple(columns), np.column_stack(list(columns.values())), values)


def _directions(claim: Order, variables: Sequence[str]) -> dict[str, Direction]:
    """Name the directions in which to take slopes. In the last, all variables grow alike."""
    together = dict.fromkeys(variables, 1.0)
    edges = {symbol(name): {name: 1.0} for name in variables}
    if set(SPARSE) <= set(variables):  # nnz cannot outgrow ND, nor N or D outgrow nnz
        edges = {f"{symbol(name)} at one density": {name: 1.0, "nnz": 1.0} for name in "nd"}
        edges["N, D and nnz together"] = dict.fromkeys(SPARSE, 1.0)
        edges |= {symbol(name): {name: 1.0} for name in variables if name not in SPARSE}
    named = dict(edges)
    pairs = itertools.product(itertools.combinations(claim, 2), itertools.permutations(edges, 2))
    for (first, second), (one, other) in pairs:
        tie = _tie(first * second**-1, edges[one], edges[other])
        if tie and tie not in (*named.values(), together):
            named[_grown_together(tie)] = tie
    if together not in named.values():
        named["both together" if len(variables) == 2 else "all together"] = together
    return named


def _tie(ratio: Term, one: Direction, other: Direction) -> Direction | None:
    """Find the direction between two others in which the ratio of two terms stays level."""
    rise, fall = (sum(ratio.power(x) * along[x] for x in along) for along in (one, other))
    if not rise > 0 > fall:
        return None
    mixed = {x: rise * other.get(x, 0) - fall * one.get(x, 0) for x in one | other}
    return {x: round(power / max(mixed.values()), 9) for x, power in mixed.items()}


def _grown_together(along: Direction) -> str:
    """Write a direction as "N with D as its 0.5 power"."""
    lead, *others = sorted(along, key=lambda name: -along[name])
    return f"{symbol(lead)} with " + " and ".join(
        symbol(name) + (f" as its {along[name]:.2g} power" if along[name] < 1 else "")
        for name in others
    )


def _growth(order: Order, along: Direction, large: pd.DataFrame) -> float:
    """The slope of the steepest term. That of a logarithm is taken across these sizes."""

    def rate(factor: str) -> float:
        name = variable_of(factor)
        ends = pd.DataFrame({name: [large[name].min(), large[name].max()]})
        (rise,), (run,) = (np.diff(np.log(factor_values(ends, x))) for x in (factor, name))
        return along.get(name, 0.0) * (rise / run if run else factor == name)

    return float(max(sum(power * rate(factor) for factor, power in t.powers) for t in order))


def _slope(name: str, along: Direction, claim: Order, large: pd.DataFrame, law: PowerLaw) -> Slope:
    claimed, measured, tilts = _growth(claim, along, large), law.slope(along), {}
    weights = law.weights(along)
    if weights is not None and "load" in large:
        # At worst, the load has slowed just those sizes that steepen the slope.
        tilts["load"] = float(weights.clip(min=0) @ np.log(large.load))
    if weights is not None and "entry_seconds" in large:
        tilts["entry_seconds"] = max(float(weights @ np.log(large.entry_seconds)), 0.0)
    verdict: Judgement = "undecided"
    if measured.low - sum(tilts.values()) > claimed + MARGIN:
        verdict = "contradicted"
    elif measured.high < claimed + MARGIN and measured.low <= claimed + TOLERANCE:
        verdict = "supported"
    return Slope(name, claimed, measured, verdict, tilts)


def _decide(
    slopes: list[Slope], held_out: Extrapolation | None, steeper: set[str]
) -> tuple[Judgement, str]:
    steepest_first = sorted(slopes, key=lambda s: np.nan_to_num(s.claimed - s.measured.low))
    for verdict in ("contradicted", "undecided"):
        for slope in steepest_first:
            if slope.verdict == verdict:
                return slope.verdict, _describe(slope)
    if held_out is None:
        return "undecided", "the grid is too small to test the model on held-out sizes"
    if (best := held_out.winner).model in steeper:
        return "undecided", f"the slopes are within it, but {best.model} predicts better"
    listed = "; ".join(f"{s.measured} in {s.direction}" for s in slopes)
    return "supported", f"the slope there is {listed}; and no steeper model predicts better"


def _describe(slope: Slope) -> str:
    found, claimed = slope.measured, f"{slope.claimed:.3g}"
    if pd.isna(found.estimate):
        return (
            f"these sizes cannot show the growth in {slope.direction}: "
            "each variable must vary, independently of the others"
        )
    start = f"the slope there in {slope.direction} is {found}"
    if pd.isna(found.low):
        return start
    if slope.verdict == "contradicted":
        return f"{start}, above {claimed} + {MARGIN}"
    if tilted := [cause for cause, tilt in slope.tilts.items() if tilt > TOLERANCE]:
        causes = " and ".join(f"{DISTURBANCES[c]} by up to {slope.tilts[c]:.2f}" for c in tilted)
        return f"{start} against {claimed}, but it may have been tilted: {causes}"
    if found.low > slope.claimed + TOLERANCE:
        return (
            f"{start}, above {claimed} + {TOLERANCE}, though not clearly above {claimed} + {MARGIN}"
        )
    return f"{start}, on both sides of {claimed} + {MARGIN}"


def _tightness(slopes: list[Slope]) -> Tightness:
    """Say whether the cost, as all variables grow together, is within the margin of the claim."""
    if any(slope.measured.low > slope.claimed + TOLERANCE for slope in slopes):
        return "undecided"
    together = slopes[-1]
    near = together.measured.judge(together.claimed - MARGIN, together.claimed + MARGIN)
    if near == "supported":
        return "tight"
    return "loose" if near == "contradicted" else "undecided"


def _resolution(
    slopes: Mapping[str, Slope], directions: Mapping[str, Direction], variables: Sequence[str]
) -> float:
    """The least extra power, of whichever variable, that lifts an interval past the tolerance."""
    needed = pd.DataFrame(np.nan, index=list(slopes), columns=list(variables))
    for name, slope in slopes.items():
        room = max(slope.claimed, slope.measured.estimate) + TOLERANCE - slope.measured.low
        for variable, power in directions[name].items():
            needed.loc[name, variable] = room / power
    return float(needed.min().max(skipna=False))
