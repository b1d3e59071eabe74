"""The accuracy study's findings, as the analysis stores them and the report reads them."""

from dataclasses import dataclass
from typing import Annotated

import pandas as pd

OURS, EXACT = "fastreg", "exact arithmetic"
SOLVERS = ("solver", "nist_sets", "nist_mean", "nist_worst", "nist_without_a_digit", "usable_kappa")
CONDITIONING = ("problem", "n", "solver", "kappa", "digits", "low", "high")
LOSSES = ("problem", "n", "kappa", "draw", "ours", "solver", "digits")


@dataclass(frozen=True)
class AccuracyFindings:
    """`losses` are the problems on which some peer has over half a digit more than fastreg."""

    summary: list[str]
    solvers: Annotated[pd.DataFrame, SOLVERS]
    conditioning: Annotated[pd.DataFrame, CONDITIONING]
    losses: Annotated[pd.DataFrame, LOSSES]
    details: list[str] | None = None  # what the report adds to its own sentences and tables
