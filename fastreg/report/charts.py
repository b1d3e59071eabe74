"""A `Chart` as Vega-Lite. Users' names enter as data alone, never as a field or an expression."""

import re
import textwrap
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fastreg.measure.store import plain
from fastreg.report import scales
from fastreg.report.blocks import (
    Axis,
    Band,
    Bars,
    Cells,
    Chart,
    Layer,
    Line,
    Points,
    Rule,
    Whiskers,
)
from fastreg.report.scales import Spec

_GREY, _INK = "#6b7280", "#1c2330"
_ON_CELL = f"isValid(datum.c) && luminance(scale('fill', datum.c)) < 0.25 ? 'white' : '{_INK}'"
# The page sets `chosen` when a name in the legend is clicked.
_FADED = {"condition": {"test": "chosen && isValid(datum.c) && datum.c != chosen", "value": 0.08}}
_TICK = "M-.25,-1.2H.25V1.2H-.25Z"
_HOVER = " "  # a mark with a tooltip answers the pointer; any text in it heads the row's values
_CONFIG = {
    "font": "system-ui, -apple-system, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif",
    "aria": False,
    "view": {"stroke": None},
    "mark": {"color": _GREY},
    "title": {"anchor": "start", "color": _INK, "fontSize": 13, "fontWeight": 600},
    "legend": {"orient": "bottom", "labelFontSize": 12, "titleFontSize": 12, "labelLimit": 0},
    "axis": {
        **{"gridColor": "#e9ecf1", "domainColor": "#aab2bf", "tickColor": "#aab2bf"},
        **{"labelColor": "#444d5c", "labelFontSize": 11.5, "labelLimit": 0, "titlePadding": 6},
        **{"titleColor": "#444d5c", "titleFontSize": 12, "titleFontWeight": 500},
    },
    "axisQuantitative": {"labelOverlap": "greedy", "labelSeparation": 6},
}
# Where a panel is narrow, the names of its rows wrap. Python counts the lines that Vega draws.
_LINE = r".{1,20}(?: |$)|.{1,19}-|.{20}"
_LINES = f"split(trim(replace(datum.label, regexp('{_LINE}', 'g'), '$&\\n')), regexp(' ?\\n'))"
_LINE_HEIGHT, _LETTER_WIDTH = 12, 6.5
_WRAPPING = {
    "axisYDiscrete": {
        "labelExpr": _LINES,
        "labelLineHeight": _LINE_HEIGHT,
        "labelOffset": {"expr": f"(1 - length({_LINES})) * {_LINE_HEIGHT / 2}"},
    }
}
_PAPER_FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif"
_PAPER_LETTERS = 50  # of a title, in a journal's column

Drawn = list[tuple[Layer, pd.DataFrame]]
"""Layers, each with its rows under the names that the specification uses."""


def figure(chart: Chart, compact: bool = False) -> Spec:
    """Return the panels' specifications, with the legend, the tooltip and the layout for paper.

    A `compact` chart is low enough to share the first screen with others.
    """
    drawn = [(layer, _rows(chart, layer)) for layer in chart.layers]
    colours = _gathered(drawn, "c")
    graded = any(isinstance(layer, Cells) for layer in chart.layers)
    legend, paint = [], {}
    if chart.color and graded and not scales.is_category(colours):
        paint = {"fill": {"field": "c", **scales.gradient(chart.color, colours)}}
    elif chart.color:
        for _, rows in drawn:
            if "c" in rows:
                rows["c"] = rows["c"].map(_name, na_action="ignore")
        listed = None if chart.color.domain is None else [_name(v) for v in chart.color.domain]
        legend = scales.series(replace(chart.color, domain=listed), _gathered(drawn, "c"))
        paint = _paint(chart.color, legend)
    names = _gathered(drawn, "panel").dropna().unique() if chart.panel else []
    panels = [
        _panel(chart, _in_panel(drawn, name), paint, compact)
        | {"title": textwrap.wrap(_name(name), 36)}
        for name in names
    ]
    if not panels and not is_blank(chart):
        panels = [_panel(chart, drawn, paint, compact)]
    return plain(
        {
            "title": chart.title,
            "config": _CONFIG,
            "panels": panels,
            "wrapping": _WRAPPING,
            "narrow": [_narrow(panel, len(panels) == 1) for panel in panels],
            "paper": _paper(chart),
            "legend": [item | {"shape": scales.SHAPES[1]} for item in legend] if graded else legend,
            "tooltip": [[field, a.title, a.unit] for field, a in _fields(chart).items()],
            "along": "x" if scales.is_category(_gathered(drawn, "y")) else "y",
        }
    )


def is_blank(chart: Chart) -> bool:
    """Say whether the chart has no point to draw."""
    frames = (layer.frame for layer in chart.layers if not isinstance(layer, Rule))
    return all(frame.filter([chart.x.column, chart.y.column]).dropna().empty for frame in frames)


def _narrow(panel: Spec, alone: bool) -> Spec:
    """Return the width below which a panel's row names wrap, and its size on paper."""
    names = panel["usermeta"]["rows"]
    if not names:
        return {"below": 0, "size": {"width": 280, "height": 200 if alone else 145}}
    lines = max(len(re.findall(_LINE, name)) for name in names)
    height = max(panel["height"], len(names) * (lines * _LINE_HEIGHT + 5))
    below = 2 * _LETTER_WIDTH * max(map(len, names))
    return {"below": below, "size": {"width": 215, "height": height}}


def _paper(chart: Chart) -> Spec:
    """Return the frame of a chart that leaves the page: its title and caption go beneath it."""
    title = {
        "text": textwrap.wrap(chart.title, _PAPER_LETTERS),
        "subtitle": textwrap.wrap(chart.caption, int(1.25 * _PAPER_LETTERS)),
        **{"orient": "bottom", "offset": 14, "fontSize": 12, "subtitleFontSize": 11},
        "subtitleColor": _INK,
    }
    config = _CONFIG | _WRAPPING | {"font": _PAPER_FONT}
    return {"title": title, "config": config, "padding": 4, "params": [{"name": "chosen"}]}


def _fields(chart: Chart) -> dict[str, Axis]:
    extra = {f"t{k}": axis for k, axis in enumerate(chart.tooltip)}
    return ({"c": chart.color} if chart.color else {}) | {"x": chart.x, "y": chart.y} | extra


def _rows(chart: Chart, layer: Layer) -> pd.DataFrame:
    """Return the layer's rows. A value that its axis cannot show, such as log 0, is missing."""
    if isinstance(layer, Rule):
        return pd.DataFrame([{"x": layer.x} if layer.y is None else {"y": layer.y}])
    frame, axes = layer.frame.reset_index(drop=True), _fields(chart)
    # A marker inside an interval carries that interval too, for its tooltip.
    if span := next((it for it in (layer, *chart.layers) if isinstance(it, Band | Whiskers)), None):
        across = chart.y.column in frame and scales.is_category(frame[chart.y.column])
        along = chart.x if across else chart.y
        axes |= {"low": replace(along, column=span.low), "high": replace(along, column=span.high)}
    rows = pd.DataFrame(
        {f: _values(frame[a.column], a) for f, a in axes.items() if a.column in frame}
    )
    if chart.panel in frame:
        rows["panel"] = frame[chart.panel]
    if isinstance(layer, Cells) and layer.label:
        rows["label"] = frame[layer.label].map(_name, na_action="ignore")
    return rows


def _values(column: pd.Series, axis: Axis) -> pd.Series:
    if scales.is_category(column):
        return column.astype(object).map(str, na_action="ignore")
    numbers = pd.to_numeric(column).to_numpy(float, na_value=np.nan)
    shown = np.isfinite(numbers) & ((numbers > 0) | (not axis.log))
    # Five digits of the spread are more than a screen shows, and keep the page small.
    spread = np.ptp(numbers[shown]) if shown.any() else 0
    digits = 5 + int(np.log10(np.abs(numbers[shown]).max() / spread) + 1) if spread > 0 else 12
    values = np.where(shown, numbers, np.nan).tolist()
    return pd.Series(
        [v if v.is_integer() else float(f"{v:.{digits}g}") for v in values], dtype=float
    )


def _name(value: object) -> str:
    return f"{value:,.10g}" if isinstance(value, float) else str(value)


def _gathered(drawn: Drawn, *fields: str) -> pd.Series:
    found = [v for _, rows in drawn for f in fields if f in rows for v in rows[f].tolist()]
    return pd.Series(found, dtype=object)


def _in_panel(drawn: Drawn, panel: object) -> Drawn:
    return [
        (layer, rows[rows["panel"] == panel].drop(columns="panel") if "panel" in rows else rows)
        for layer, rows in drawn
    ]


def _paint(axis: Axis, legend: list[dict[str, str]]) -> Spec:
    """Return the colour, shape and fill encodings of a categorical legend."""

    longest = max((len(series["name"]) for series in legend), default=1)
    columns = max(1, (_PAPER_LETTERS - 10) // (longest + 3))

    def channel(style: str) -> Spec:
        scale = {"domain": [s["name"] for s in legend], "range": [s[style] for s in legend]}
        guide = {"title": axis.title, "columns": columns, "symbolOpacity": 1}
        return {"field": "c", "type": "nominal", "scale": scale, "legend": guide}

    return {"color": channel("colour"), "shape": channel("shape"), "fill": channel("colour")}


@dataclass(frozen=True)
class _Encodings:
    """The encodings that the layers of one panel share. `along` is the axis of amounts."""

    x: Spec
    y: Spec
    along: str
    paint: Spec
    dodge: Spec
    kinds: set[type]
    summarised: bool

    def at(self, **fields: str) -> Spec:
        """Return the position channels (x, y, x2, y2) that read the given fields."""
        axes = {"x": self.x, "y": self.y}
        return {channel: axes.get(channel, {}) | {"field": f} for channel, f in fields.items()}

    def painted(self, rows: pd.DataFrame, *channels: str) -> Spec:
        """Return the colour or shape, and the offset, of rows that belong to a series."""
        if "c" not in rows or "color" not in self.paint:
            return {}
        return {name: self.paint[name] for name in channels} | self.dodge


def _panel(chart: Chart, drawn: Drawn, paint: Spec, compact: bool) -> Spec:
    drawn = [(layer, _with_cell_edges(chart, layer, rows)) for layer, rows in drawn if len(rows)]
    kinds: set[type] = {type(layer) for layer, _ in drawn}
    on_cells = Cells in kinds
    horizontal = scales.is_category(_gathered(drawn, "y"))
    along, across = ("x", "y") if horizontal else ("y", "x")
    framing = [(layer, rows) for layer, rows in drawn if isinstance(layer, Cells) or not on_cells]
    axes = {}
    for name, axis in ("x", chart.x), ("y", chart.y):
        values = _gathered(framing, name, f"{name}0", f"{name}1")
        if name == along:
            limits = _gathered(framing, "low", "high")
            if axis.log and Whiskers in kinds:
                limits = scales.within_reach(limits, values)
            values = pd.Series([*values, *limits], dtype=object)
        if name == along and not axis.log and Bars in kinds:
            values = pd.Series([0.0, *values])
        axes[name] = scales.position(axis, values, name, padded=not on_cells)
    dodged = _dodged_series(drawn, across) if axes[across]["type"] == "nominal" else []
    dodge = {"field": "c", "type": "nominal", "scale": {"domain": dodged}}
    offset = {f"{across}Offset": dodge} if dodged else {}
    if dodged and Bars in kinds:
        axes[across]["scale"]["paddingInner"] = 0.3
    summarised = any(isinstance(layer, Points) and layer.summary for layer, _ in drawn)
    shared = _Encodings(axes["x"], axes["y"], along, paint, offset, kinds, summarised)
    names = shared.y["scale"]["domain"] if horizontal else []
    height = 135 if compact else 220 if chart.panel else 290
    if horizontal:
        row_height = 16 if compact else 26 if on_cells else 22
        height = len(names) * max(row_height, 10 * len(dodged) + 8 if dodged else 0)
    return {
        "height": height,
        "usermeta": {"rows": names},
        "layer": [
            {"data": {"values": rows}, "layer": _marks(it, rows, shared)} for it, rows in drawn
        ],
    }


def _with_cell_edges(chart: Chart, layer: Layer, rows: pd.DataFrame) -> pd.DataFrame:
    for name, axis in ("x", chart.x), ("y", chart.y):
        if isinstance(layer, Cells) and not scales.is_category(rows[name]):
            low, high = scales.cell_edges(rows[name], axis.log)
            rows = rows.assign(**{f"{name}0": low, f"{name}1": high})
    return rows


def _dodged_series(drawn: Drawn, across: str) -> list[str]:
    """List the series to offset from each other, as their bars or intervals share a category."""
    for layer, rows in drawn:
        solid = isinstance(layer, Bars | Whiskers) and "c" in rows
        if solid and rows.groupby(across)["c"].nunique().max() > 1:
            return list(rows["c"].dropna().unique())
    return []


def _marks(layer: Layer, rows: pd.DataFrame, shared: _Encodings) -> list[Spec]:
    xy, colour = shared.at(x="x", y="y"), shared.painted(rows, "color")
    span = shared.at(**{"x": "x", "y": "y", shared.along: "low", f"{shared.along}2": "high"})
    match layer:
        case Line():
            return _line(layer, rows, shared)
        case Points():
            return [_points(layer, rows, shared)]
        case Band():
            return [_mark("area", span | colour, 0.16)]
        case Whiskers():
            paint = shared.painted(rows) if Bars in shared.kinds else colour
            return [_mark("rule", span | paint, strokeWidth=2, color=_INK)]
        case Bars():
            scale = xy[shared.along]["scale"]
            base = min(scale["domain"]) / 1e3 if scale["type"] == "log" else 0
            return [
                _mark("bar", xy | colour | {f"{shared.along}2": {"datum": base}}, tooltip=_HOVER)
            ]
        case Cells():
            return _cells(rows, shared)
        case Rule():
            return _rule(layer, shared)


def _mark(kind: str, encoding: Spec, opacity: float = 1, /, **style: object) -> Spec:
    fade = {"opacity": _FADED | {"value": opacity}}
    return {"mark": {"type": kind, "clip": True, **style}, "encoding": fade | encoding}


def _line(line: Line, rows: pd.DataFrame, shared: _Encodings) -> list[Spec]:
    xy = shared.at(x="x", y="y")
    path: Spec = {"interpolate": "step-after" if line.step else "linear"}
    halo = (
        [_mark("line", xy, color="white", strokeWidth=4.5, **path)] if Cells in shared.kinds else []
    )
    path |= {"color": _INK} if Cells in shared.kinds else {}
    path |= {"strokeDash": [5, 4], "strokeWidth": 1.5} if line.dashed else {"strokeWidth": 2}
    stroke = _mark("line", xy | shared.painted(rows, "color"), tooltip=_HOVER, **path)
    return [*halo, stroke, *([_points(Points(rows), rows, shared)] if line.points else [])]


def _points(points: Points, rows: pd.DataFrame, shared: _Encodings) -> Spec:
    hollow = points.hollow
    encoding = shared.at(x="x", y="y") | shared.painted(rows, "color", "shape")
    crowd = len(rows) > 300
    style: Spec = {"filled": not hollow, "size": 14 if crowd else 48}
    style |= {"size": 110, "strokeWidth": 1.2} if hollow else {}  # it can ring a filled one
    opacity = 0.45 if crowd else 0.75 if shared.summarised and not points.summary else 1
    if points.summary:
        shape = _TICK if shared.along == "x" else "diamond"  # a tick hides none of its row's marks
        style = {"filled": True, "shape": shape, "color": _INK, "size": 130}
    if Cells in shared.kinds:
        style = {"filled": True, "color": "white", "stroke": _INK, "strokeWidth": 1.5, "size": 70}
        if hollow:
            style |= {"shape": "diamond", "color": "#d55e00", "stroke": "white", "size": 170}
    encoding |= {"tooltip": {"value": points.meaning or _HOVER}}
    return _mark("point", encoding, opacity, **style)


def _cells(rows: pd.DataFrame, shared: _Encodings) -> list[Spec]:
    sides: dict[str, str] = {}
    for name in "x", "y":
        sides |= {name: f"{name}0", f"{name}2": f"{name}1"} if f"{name}0" in rows else {name: name}
    box, edge = shared.at(**sides), {"stroke": "white", "strokeWidth": 0.6, "tooltip": _HOVER}
    filled = _mark("rect", box | {"fill": shared.paint["fill"]}, **edge)
    marks = [
        _mark("rect", box, color="#e3e6eb", **edge)
        | {"transform": [{"filter": "!isValid(datum.c)"}]},
        filled | {"transform": [{"filter": "isValid(datum.c)"}]},
    ]
    if "label" in rows:
        text = shared.at(x="x", y="y") | {"text": {"field": "label"}}
        label = _mark("text", text, fontSize=11, color={"expr": _ON_CELL})
        marks.append(label | {"transform": [{"filter": "isValid(datum.label)"}]})
    return marks


def _rule(rule: Rule, shared: _Encodings) -> list[Spec]:
    level = rule.y is not None
    where = shared.at(y="y") if level else shared.at(x="x")
    corner = {"x": {"value": 0}} if level else {"y": {"value": 0}}
    style = {"align": "left", "dx": 4, "dy": -7, "clip": False}
    label = _mark("text", where | corner | {"text": {"value": rule.label}}, fontSize=11, **style)
    return [_mark("rule", where, strokeDash=[3, 3]), *([label] if rule.label else [])]
