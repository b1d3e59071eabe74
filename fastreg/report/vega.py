"""Vega itself, by way of vl-convert.

Its engine, V8, aborts the process if it cannot reserve gigabytes of address space, so a child
runs it.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from fastreg.data.atomic import replacing
from fastreg.report.scales import Spec

_BUNDLE = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"
_DRAW = (
    "import json, sys, vl_convert; "
    "json.dump([vl_convert.vegalite_to_svg(spec) for spec in json.load(sys.stdin)], sys.stdout)"
)


def script() -> str:
    """Return Vega and Vega-Lite as one script. Bundling is slow, so the script is cached."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "fastreg")  # noqa: PTH111
    kept = folder / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return kept.read_text(encoding="utf-8")
    bundle = _run(_BUNDLE, "the page was not written")
    with suppress(OSError), replacing(kept) as scratch:  # a read-only home only costs the time
        scratch.write_bytes(bundle)
    return bundle.decode()


def draw(specs: Sequence[Spec]) -> list[str]:
    """Return the SVG of each Vega-Lite specification."""
    return json.loads(_run(_DRAW, "the charts were not exported", json.dumps(specs).encode()))


def _run(program: str, failure: str, given: bytes = b"") -> bytes:
    child = subprocess.run([sys.executable, "-P", "-c", program], input=given, capture_output=True)
    if child.returncode:
        raise OSError(
            f"{failure}: vl-convert, which runs the chart library, ended with code "
            f"{child.returncode}. It cannot run under an address-space limit (ulimit -v): run "
            "`fastreg render` without the limit."
        )
    return child.stdout
