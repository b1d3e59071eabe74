"""How a chart's values become positions and colours, as Vega-Lite encodings."""

import math
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from fastreg.report.blocks import Axis

Spec = dict[str, Any]

# Okabe and Ito's palette less its yellow, then three of Tol's. Shapes repeat the distinction, and
# with 9 colours and 7 shapes no pair comes back before the 64th series.
COLOURS = "#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #56b4e9 #332288 #882255 #999933".split()  # noqa: SIM905
SHAPES = (
    "M-1,0A1,1 0 1 0 1,0A1,1 0 1 0 -1,0Z",
    "M-.9,-.9H.9V.9H-.9Z",
    "M0,-1.2L1.15,.9H-1.15Z",
    "M0,-1.25L1.25,0L0,1.25L-1.25,0Z",
    "M0,1.2L1.15,-.9H-1.15Z",
    "M-.4,-1.1H.4V-.4H1.1V.4H.4V1.1H-.4V.4H-1.1V-.4H-.4Z",
    "M1.2,0L-.9,1.15V-1.15Z",
)
_AMOUNTS = ("integer", "floating", "mixed-integer-float", "integer-na")
_REACH = 2
_SI = "replace(format(datum.value, '.3~s'), /([a-zA-Zµ]?)$/, ' $1')"
_PLAIN = (
    "datum.value != 0 && (abs(datum.value) >= 1e6 || abs(datum.value) < 1e-3)"
    " ? replace(format(datum.value, '~e'), '+', '') : format(datum.value, ',~f')"
)
_LABELS = {
    "s": f"abs(datum.value) >= 1 ? ({_PLAIN}) + ' s' : {_SI} + 's'",
    "B": f"{_SI} + 'B'",
    "x": f"({_PLAIN}) + 'x'",
}


def is_category(values: pd.Series) -> bool:
    """Say whether the values are names rather than amounts."""
    kind = infer_dtype(values, skipna=True)
    return kind not in _AMOUNTS and bool(values.notna().any())


def categories(axis: Axis, values: pd.Series) -> list[str]:
    """List the names on an axis: those that it lists, then any others in order of appearance."""
    listed = () if axis.domain is None else axis.domain
    return list(dict.fromkeys(map(str, [*listed, *values.dropna()])))


def series(axis: Axis, values: pd.Series) -> list[dict[str, str]]:
    """Give each drawn series its colour and shape. An absent one keeps its colour unused."""
    drawn = set(values.dropna().map(str))
    styles = zip(categories(axis, values), cycle(COLOURS), cycle(SHAPES))
    return [{"name": n, "colour": c, "shape": s} for n, c, s in styles if n in drawn]


def position(axis: Axis, values: pd.Series, channel: str, padded: bool) -> Spec:
    """Return the x or y encoding of one panel, which shows `values`."""
    if is_category(values):
        drawn = set(values.dropna().map(str))
        names = [name for name in categories(axis, values) if name in drawn]
        crowded = channel == "x" and len(names) * max(map(len, names)) > 36
        guide: Spec = {"labelAngle": -55 if crowded else 0, "ticks": False, "grid": padded}
        guide |= {"title": axis.title if channel == "x" else None, "labelPadding": 6}
        return {"type": "nominal", "scale": {"domain": names, "type": "band"}, "axis": guide}
    scale, guide = _continuous(axis, values)
    if padded:
        scale["padding"] = 10 if axis.domain is None else 5
    return {"type": "quantitative", "scale": scale, "axis": guide | {"tickCount": 6}}


def within_reach(limits: pd.Series, estimates: pd.Series) -> pd.Series:
    """Clip limits on a log axis, where a few samples can give intervals that span decades."""
    known = estimates.to_numpy(float)
    if np.isnan(known).all():
        return limits
    reach = np.nanmin(known) / _REACH, np.nanmax(known) * _REACH
    return pd.Series(limits.to_numpy(float).clip(*reach))


def gradient(axis: Axis, values: pd.Series) -> Spec:
    """Return a continuous colour encoding. Viridis is ordered by lightness as well as hue."""
    scale, guide = _continuous(axis, values)
    legend = guide | {"direction": "horizontal", "gradientLength": 220, "labelOverlap": True}
    scale |= {"scheme": "viridis", "clamp": True}
    return {"type": "quantitative", "scale": scale, "legend": legend}


def cell_edges(centres: pd.Series, log: bool) -> tuple[pd.Series, pd.Series]:
    """Find the sides of heat-map cells on a numeric axis: halfway to each neighbour."""
    levels = np.unique(centres.dropna())
    at = np.log(levels) if log else levels.astype(float)
    half = np.diff(at) / 2 if len(at) > 1 else np.array([0.5])
    edges = np.r_[at[0] - half[0], at[:-1] + half[: len(at) - 1], at[-1] + half[-1]]
    edges = np.exp(edges) if log else edges
    low, high = (dict(zip(levels, side, strict=True)) for side in (edges[:-1], edges[1:]))
    return centres.map(low), centres.map(high)


def _continuous(axis: Axis, values: pd.Series) -> tuple[Spec, Spec]:
    known = values.dropna().astype(float)
    extent = (known.min(), known.max()) if len(known) else (1, 1)
    low, high = map(float, extent if axis.domain is None else axis.domain)
    if axis.log and low <= high < 2 * low:  # a narrower range would blow noise up into a trend
        low, high = (math.sqrt(low * high * factor) for factor in (0.5, 2))
    elif low == high:
        low, high = low - 1, high + 1
    scale = {"type": "log" if axis.log else "linear", "domain": [low, high], "nice": False}
    spelled = axis.unit in _LABELS or not axis.unit
    guide: Spec = {
        "title": axis.title if spelled else f"{axis.title} ({axis.unit})",
        "labelExpr": _LABELS.get(axis.unit, _PLAIN),
    }
    if axis.log and (ticks := _log_ticks(*sorted((low, high)))):
        guide["values"] = ticks
    return scale, guide


def _log_ticks(low: float, high: float) -> list[float]:
    """Choose evenly spaced round values: at least three, and about eight at most."""
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    powers = [p for p in range(first, last + 1) if p % math.ceil((last - first + 1) / 9) == 0]
    for leads in (
        (1,),
        (1, 3),
        (1, 2, 5),
        (1, 1.5, 2, 3, 5, 7),
        (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8),
    ):
        ticks = [float(f"{lead}e{power}") for power in powers for lead in leads]
        if len(inside := [tick for tick in ticks if low <= tick <= high]) >= 3:
            return inside
    return []
