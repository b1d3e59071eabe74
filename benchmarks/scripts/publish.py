"""Copy the published report's workloads into docs/results.md, and draw the README's chart.

python benchmarks/scripts/publish.py
"""

from pathlib import Path

import pandas as pd
import vl_convert

from fastreg.measure.store import load
from fastreg.measure.units import seconds
from fastreg.report.markdown import markdown_table

ROOT = Path(__file__).resolve().parents[2]
MARK = "<!-- The tables below are written by benchmarks/scripts/publish.py. -->"


def group_table(groups):
    rows = [
        [
            g.group,
            f"{g.speedup:.3g}x",
            f"{g.low:.3g} to {g.high:.3g}",
            f"{g.worst:.3g}x",
            f"{g.floors_met} of {g.cells}",
            "yes" if g.counted else "no",
        ]
        for g in groups.itertuples()
    ]
    header = ["group", "speed-up", "95% interval", "smallest", "floors met", "in the mean"]
    return markdown_table(header, rows, [False, True, True, True, True, False])


def cell_table(cells):
    rows = [
        [
            c.workload,
            c.order,
            seconds(c.seconds),
            c.peer,
            seconds(c.peer_seconds),
            f"{c.speedup:.3g}x",
            c.verdict,
            f"{c.floor:g}x" + ("" if c.floor_met else " missed"),
        ]
        for c in cells.itertuples()
    ]
    header = ["workload", "order", "fastreg", "fastest peer", "its time", "speed-up", "verdict"]
    return markdown_table(
        [*header, "floor"], rows, [False, False, True, False, True, True, False, False]
    )


def chart(groups, cells):
    counted = groups[groups.counted].sort_values("speedup", ascending=False)
    ticks = {"values": [1, 2, 5, 10, 20, 50, 100], "labelExpr": "datum.value + 'x'"}
    title = "Fastest peer's time over fastreg's (diamond: group mean; dots: workloads)"
    x = {"field": "speedup", "type": "quantitative", "scale": {"type": "log", "nice": False}}
    y = {"field": "group", "type": "nominal", "sort": list(counted.group), "title": None}
    encoding = {"x": x | {"axis": ticks, "title": title}, "y": y}

    def layer(frame, **mark):
        values = frame[["group", "speedup"]].to_dict("records")
        return {"data": {"values": values}, "mark": {"type": "point", "filled": True, **mark}}

    layers = [
        layer(cells[cells.counted.astype(bool)], color="#999999", size=25),
        layer(counted, color="#0072b2", shape="diamond", size=130, opacity=1),
    ]
    layers[0]["encoding"] = layers[1]["encoding"] = encoding
    encoding["x"]["scale"]["domainMin"] = min(1, cells.speedup.min())
    config = {"axis": {"labelFontSize": 12, "labelLimit": 300, "titleFontWeight": "normal"}}
    return vl_convert.vegalite_to_svg({"width": 480, "layer": layers, "config": config})


def main():
    workloads = load(ROOT / "reports", "compare").findings["workloads"]
    groups, cells = pd.DataFrame(workloads["groups"]), pd.DataFrame(workloads["cells"])
    page = ROOT / "docs" / "results.md"
    prose = page.read_text("utf-8").partition(MARK)[0]
    tables = f"\n\n### By group\n\n{group_table(groups)}\n### Every workload\n\n{cell_table(cells)}"
    page.write_text(prose + MARK + tables, "utf-8")
    (ROOT / "docs" / "speedups.svg").write_text(chart(groups, cells), "utf-8")


if __name__ == "__main__":
    main()
