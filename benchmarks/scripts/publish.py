"""Copy the published comparison into docs/results.md, and draw the README's chart.

python benchmarks/scripts/publish.py [REPORTS [DOCS]]
"""

import sys
from pathlib import Path

import vl_convert

from fastreg.core.wording import listed
from fastreg.measure.store import load
from fastreg.report.blocks import Table
from fastreg.report.markdown import markdown_text
from fastreg.report.sections.compare import cell_table, group_table, shortfalls
from fastreg.report.tables import FormattedTable
from fastreg.studies.compare.findings import ORIGINS, CompareFindings

ROOT = Path(__file__).resolve().parents[2]
MARK = "<!-- The rest of this page is written by benchmarks/scripts/publish.py. -->"


def measured_on(result):
    machine, minutes = result.machine, result.run["seconds"] / 60
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return (
        f"Measured in {minutes:.0f} minutes on {machine['threads']} threads of {machine['cpu']}, "
        f"with Python {machine['python']}, {versions}."
    )


def tables(findings):
    parts = [(origin, *findings.workloads.of(origin)[:2]) for origin in ORIGINS]
    yield from (group_table(groups, origin) for origin, _, groups in parts if len(groups))
    yield from (block for block in shortfalls(findings) if isinstance(block, Table))
    for origin, cells, _ in parts:
        if len(cells):
            yield cell_table(cells, f"Every workload on {origin} data")


def not_measured(result):
    for reason in dict.fromkeys(each["reason"] for each in result.skipped):
        tasks = [each["task"] for each in result.skipped if each["reason"] == reason]
        yield f"Not measured ({reason}): {listed(tasks, len(tasks), '; ')}."


def markdown(result, findings):
    skipped = list(not_measured(result))
    sentences = "".join(f"- {markdown_text(text)}\n" for text in findings.summary + skipped)
    parts = [markdown_text(measured_on(result)) + "\n", sentences]
    for table in tables(findings):
        note = f"\n{table.note}\n" if table.note else ""
        parts.append(f"### {table.title}\n\n{FormattedTable.of(table).markdown()}{note}")
    return "\n".join(parts)


def panel(origin, cells, groups, mean):
    counted = groups[groups.counted].sort_values("speedup", ascending=False)
    ticks = {"values": [0.1, 0.3, 1, 3, 10, 30, 100, 300], "labelExpr": "datum.value + 'x'"}
    label = "Fastest library call's time over fastreg's (diamond: group; dots: workloads)"
    scale = {"type": "log", "nice": False, "padding": 12}
    x = {"field": "speedup", "type": "quantitative", "scale": scale, "axis": ticks, "title": label}
    y = {"field": "group", "type": "nominal", "title": None}
    y["scale"] = {"domain": list(counted.group)}

    def points(frame, **style):
        values = frame[["group", "speedup"]].dropna().to_dict("records")
        mark = {"type": "point", "filled": True, **style}
        return {"data": {"values": values}, "mark": mark, "encoding": {"x": x, "y": y}}

    layers = [
        {"data": {"values": [{"speedup": 1}]}, "mark": "rule", "encoding": {"x": x}},
        points(cells[cells.counted], color="#999999", size=25),
        points(counted, color="#0072b2", shape="diamond", size=130, opacity=1),
    ]
    title = f"{origin.capitalize()} data: {mean.value:.3g}x in the geometric mean"
    return {"title": title, "width": 480, "layer": layers}


def chart(workloads):
    parts = [(origin, *workloads.of(origin)) for origin in ORIGINS]
    panels = [panel(*part) for part in parts if part[-1]]
    config = {"axis": {"labelFontSize": 12, "labelLimit": 300, "titleFontWeight": "normal"}}
    shared = {"scale": {"x": "shared"}}
    return vl_convert.vegalite_to_svg({"vconcat": panels, "resolve": shared, "config": config})


def main(reports=ROOT / "reports", docs=ROOT / "docs"):
    result = load(reports, "compare")
    findings, page = result.read("findings", CompareFindings), Path(docs, "results.md")
    prose = page.read_text("utf-8").partition(MARK)[0]
    page.write_text(f"{prose}{MARK}\n\n{markdown(result, findings)}", "utf-8")
    Path(docs, "speedups.svg").write_text(chart(findings.workloads), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
