"""Shrink a report's folder for the repository, and copy its comparison and chart into the docs.

python benchmarks/scripts/publish.py [REPORTS [DOCS]]
"""

import gzip
import json
import shutil
import sys
import tempfile
from pathlib import Path

from fastreg.core.wording import listed
from fastreg.measure.store import load
from fastreg.report.markdown import markdown_text
from fastreg.report.render import render
from fastreg.report.sections.compare.workloads import group_table
from fastreg.report.tables import FormattedTable
from fastreg.studies.compare.findings import ORIGINS, CompareFindings

ROOT = Path(__file__).resolve().parents[2]
MARK = "<!-- The rest of this page is written by benchmarks/scripts/publish.py. -->"
CHART = "compare-speed-up-over-the-best-other-library-on-real-data.svg"


def shrink(reports):
    for table in reports.glob("*.csv"):
        table.with_suffix(".csv.gz").write_bytes(gzip.compress(table.read_bytes(), mtime=0))
        table.unlink()
    for record in reports.glob("*.json"):
        text = json.dumps(json.loads(record.read_bytes()), separators=",:", ensure_ascii=False)
        record.write_text(text + "\n", "utf-8")


def measured_on(result):
    machine, minutes = result.machine, result.run["seconds"] / 60
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return (
        f"Measured in {minutes:.0f} minutes on {machine['threads']} threads of {machine['cpu']}, "
        f"with Python {machine['python']}, {versions}."
    )


def not_measured(result):
    for reason in dict.fromkeys(each["reason"] for each in result.skipped):
        tasks = [each["task"] for each in result.skipped if each["reason"] == reason]
        yield f"Not measured ({reason}): {listed(tasks, len(tasks), '; ')}."


def markdown(result):
    findings = result.read("findings", CompareFindings)
    sentences = [*findings.summary, *not_measured(result)]
    parts = [markdown_text(measured_on(result)) + "\n"]
    parts.append("".join(f"- {markdown_text(text)}\n" for text in sentences))
    for origin in ORIGINS:
        _, groups, _ = findings.workloads.of(origin)
        if len(groups):
            parts.append(FormattedTable.of(group_table(groups, origin)).captioned_markdown())
    return "\n".join(parts)


def main(reports=ROOT / "reports", docs=ROOT / "docs"):
    shrink(Path(reports))
    with tempfile.TemporaryDirectory() as exported:
        render(reports, export=exported)
        shutil.copy(Path(exported, CHART), Path(docs, "speedups.svg"))
    page = Path(docs, "results.md")
    prose = page.read_text("utf-8").partition(MARK)[0]
    page.write_text(f"{prose}{MARK}\n\n{markdown(load(reports, 'compare'))}", "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
