"""One question a study: measurements in, findings out.

    from fastreg.studies import momentum
    table, findings = momentum.run("quick")

Every module of this package but `runner` is a study: it defines `run`, a `Study`, with `measure`
and `analyse`. `fastreg --help` imports each, so their top levels hold only settings.
"""

from importlib import import_module
from pkgutil import iter_modules

from fastreg.studies.runner import Study

_LEADING = ["complexity", "momentum", "compare", "accuracy", "reproduce"]

NAMES = _LEADING + sorted(
    {module.name for module in iter_modules(__path__)} - {*_LEADING, "runner"}
)
"""Every study, in the order of the report."""


def study_named(name: str) -> Study:
    """Return the study of one of the `NAMES`."""
    return import_module(f"{__name__}.{name}").run
