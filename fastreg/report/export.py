"""Every chart and table of a report as files for a paper."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from fastreg.data.atomic import replacing
from fastreg.report import vega
from fastreg.report.blocks import Chart, Section, Table
from fastreg.report.charts import figure
from fastreg.report.outline import Outline, slug
from fastreg.report.scales import Spec
from fastreg.report.tables import FormattedTable
from fastreg.report.terms import standalone

_COLUMN_POINTS = 252  # 3.5 inches
_PANELS_HEIGHT = 640  # pixels, which leave room on a page for the legend and the caption
_PANEL_MARGIN = 65  # its title and its axis
_SIZE = re.compile(r'width="([\d.]+)" height="([\d.]+)"')


def write_files(folder: Path, sections: Mapping[str, Section]) -> None:
    """Write charts as SVG and PDF and tables as LaTeX and Markdown, named by study and title."""
    import vl_convert

    sheets: dict[str, Spec] = {}
    for name, block in _named(sections):
        if isinstance(block, Table):
            table = FormattedTable.of(block)
            _write(folder / f"{name}.tex", table.latex().encode("ascii"))
            _write(folder / f"{name}.md", table.captioned_markdown().encode(errors="replace"))
        else:
            parts = list(_sheets(block))
            for k, part in enumerate(parts, 1):
                sheets[name if len(parts) == 1 else f"{name}-part-{k}"] = part
    for name, svg in zip(sheets, vega.draw(list(sheets.values())), strict=True):
        _write(folder / f"{name}.svg", _column_wide(svg, "pt").encode())
        _write(folder / f"{name}.pdf", vl_convert.svg_to_pdf(_column_wide(svg, "")))


def _named(sections: Mapping[str, Section]) -> Iterator[tuple[str, Chart | Table]]:
    """Give each chart and table a name of its own, in ASCII so that TeX can include it."""
    seen: Counter[str] = Counter()
    for study, section in sections.items():
        for block in Outline.of(section).blocks:
            if isinstance(block, Chart | Table):
                name = f"{study}-{slug(block.title)}"
                seen[name] += 1
                unique = name if seen[name] == 1 else f"{name}--{seen[name]}"
                yield unique, standalone(block, section.terms)


def _sheets(chart: Chart) -> Iterator[Spec]:
    """Stack the panels in one column, and start a new file where a page would be full."""
    drawn = figure(chart)
    stack: list[Spec] = []
    for panel, narrow in zip(drawn["panels"], drawn["narrow"], strict=True):
        sized = panel | narrow["size"]
        heights = (each["height"] + _PANEL_MARGIN for each in (*stack, sized))
        if stack and sum(heights) > _PANELS_HEIGHT:
            yield drawn["paper"] | {"vconcat": stack}
            stack = []
        stack.append(sized)
    yield drawn["paper"] | {"vconcat": stack}


def _column_wide(svg: str, unit: str) -> str:
    """Scale a drawing to a journal's column. vl-convert makes each pixel a point of its PDF."""

    def scaled(size: re.Match[str]) -> str:
        height = _COLUMN_POINTS * float(size[2]) / float(size[1])
        return f'width="{_COLUMN_POINTS}{unit}" height="{height:.1f}{unit}"'

    return _SIZE.sub(scaled, svg, count=1)


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
