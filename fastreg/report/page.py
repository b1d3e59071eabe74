"""Sections as one HTML file that needs no network."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import jinja2
from markupsafe import Markup

from fastreg.data.atomic import replacing
from fastreg.report.blocks import Section
from fastreg.report.charts import figure
from fastreg.report.tables import FormattedTable

_ASSETS = Path(__file__).parent / "assets"
_BUNDLE = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"


def write_page(path: Path, title: str, sections: Sequence[Section], subtitle: str = "") -> None:
    """Write the page, which opens with the sections' findings and ends with their methods."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters |= {"figure": figure, "grid": FormattedTable.of, "slug": _slug, "kind": _kind}
    html = templates.get_template("page.html").render(
        title=title, subtitle=subtitle, sections=sections, vega=Markup(_vega())
    )
    with replacing(path) as scratch:
        scratch.write_text(html, encoding="utf-8", errors="replace")


def _vega() -> str:
    """Return Vega and Vega-Lite as one script. Bundling is slow, so the script is cached."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "fastreg")  # noqa: PTH111
    kept = folder / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return kept.read_text(encoding="utf-8")
    # V8 aborts its process if it cannot reserve gigabytes of address space, so a child runs it.
    child = subprocess.run([sys.executable, "-P", "-c", _BUNDLE], capture_output=True)
    if child.returncode:
        raise OSError(
            "the page was not written: vl-convert, which bundles its chart script, ended with code "
            f"{child.returncode}. It cannot run under an address-space limit (ulimit -v): write "
            "one page without the limit, and the script is cached."
        )
    with suppress(OSError), replacing(kept) as scratch:  # a read-only home only costs the time
        scratch.write_bytes(child.stdout)
    return child.stdout.decode()


def _slug(title: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", title.lower()))[:80] or "untitled"


def _kind(block: object) -> str:
    return type(block).__name__
