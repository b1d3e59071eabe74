"""Sections as one HTML file that needs no network."""

import base64
import gzip
from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup

from fastreg.data.atomic import replacing
from fastreg.report import vega
from fastreg.report.blocks import Section
from fastreg.report.charts import figure
from fastreg.report.outline import Outline, slug
from fastreg.report.tables import FormattedTable
from fastreg.report.terms import Glossary, standalone

_ASSETS = Path(__file__).parent / "assets"


def write_page(path: Path, title: str, sections: Sequence[Section], subtitle: str = "") -> None:
    """Write the page, whose first screen has each section's verdict and first chart."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters |= {"figure": figure, "grid": FormattedTable.of, "slug": slug, "kind": _kind}
    templates.filters |= {"standalone": standalone, "packed": _packed}
    html = templates.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        outlines=[Outline.of(section) for section in sections],
        glossary=Glossary(),
        vega=Markup(vega.script()),
    )
    with replacing(path) as scratch:
        scratch.write_text(html, encoding="utf-8", errors="replace")


def without_folder(note: str, file: Path) -> str:
    """Name a file without its folder, which is private: a page is sent to others."""
    for path in file.resolve(), file:
        if len(path.parts) > 1:
            note = note.replace(str(path), path.name)
    return note


def _packed(text: str) -> str:
    """Compress a chart's data or a download, which would otherwise be most of the page."""
    return base64.b64encode(gzip.compress(text.encode(errors="replace"), mtime=0)).decode()


def _kind(block: object) -> str:
    return type(block).__name__
