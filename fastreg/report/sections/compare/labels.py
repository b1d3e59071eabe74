"""How the comparison's tables and charts name races, workloads and intervals."""

from collections.abc import Callable

import pandas as pd

from fastreg.report.blocks import Axis
from fastreg.studies.compare.findings import shown_names

_MODELS = {"ols": "OLS", "ridge": "Ridge", "lasso": "Lasso", "enet": "Elastic net"}
_MODELS |= {"lasso-path": "Lasso path"}
VERDICT = Axis("verdict", "Outcome", domain=["win", "loss", "tie", "undecided"])
TIMES = "{:.3g}x"


def titled(frame: pd.DataFrame) -> pd.DataFrame:
    """Spell the models for a reader, mark the dense copies, and name each race."""
    names = {name: shown_names(frame, name) for name in ("solver", "library") if name in frame}
    frame = frame.assign(model=frame["model"].map(lambda job: _MODELS.get(job, job)), **names)
    if "problem" not in frame:
        return frame
    return frame.assign(race=[f"{row.model} on {row.problem}" for row in frame.itertuples()])


def in_order(frame: pd.DataFrame, column: str) -> list[str]:
    """Name each workload with its memory order."""
    return [f"{name} ({order})" for name, order in zip(frame[column], frame["order"], strict=True)]


def spans(
    low: pd.Series, high: pd.Series, show: Callable[[float], str] = "{:.3g}".format
) -> list[str | None]:
    """Write each interval as text, or None where there is none."""
    pairs = zip(low, high, strict=True)
    return [None if pd.isna(a) else f"{show(a)} to {show(b)}" for a, b in pairs]
