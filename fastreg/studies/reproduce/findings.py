"""The reproduction's findings, as the analysis stores them and the report reads them."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import pandas as pd

from fastreg.studies.reproduce.published import UNMEASURED

ITERATIONS = ("data", "method", "median", "min", "max", "converged")


@dataclass(frozen=True)
class PublishedNumber:
    """One published number, by one method. `ours` is None if it was not measured."""

    paper: str
    source: str
    quantity: str
    method: str
    published: float
    ours: float | None = None
    difference: float | None = None
    verdict: str = UNMEASURED

    def beside(self, ours: float, verdict: str) -> Self:
        """Return this number with our value and the verdict."""
        return replace(self, ours=ours, difference=ours - self.published, verdict=verdict)


@dataclass(frozen=True)
class Claim:
    """A paper's statement in words. `verdict` is supported, contradicted or not measured."""

    paper: str
    claim: str
    verdict: str
    evidence: str


@dataclass(frozen=True)
class ReproduceFindings:
    """`sgd` places the published figure among our seeds; `iterations` is over the folds."""

    summary: list[str]
    numbers: list[PublishedNumber]
    claims: list[Claim]
    iterations: Annotated[pd.DataFrame, ITERATIONS]
    sgd: dict[str, float]
    details: list[str] | None = None  # what the report adds to its own sentences and tables
