"""The complexity study's findings, as the analysis stores them and the report reads them."""

import math
from dataclasses import dataclass
from typing import Annotated

import pandas as pd

from fastreg.stats.bounds import Bound
from fastreg.stats.intervals import Interval, Judgement

CELL = ["n", "d", "kappa"]
LOCAL_SLOPES = ("series", "variable", "n", "d", "slope")
SIZES = ("n", "d", "value", "modelled", "series", "unit")
RATES = ("series", "n", "d", "gflops", "gigabytes_per_second", "flops_per_byte", "ceiling")
FASTEST = (*CELL, "solver", "seconds", "runner_up", "lead", "tied")


@dataclass(frozen=True)
class SeriesBound(Bound):
    """The verdict on one series' bound. `model` gives the cost of each term, in `unit`.

    `subject` says what was timed, and on which problems.
    """

    series: str
    unit: str
    model: dict[str, float]
    n_range: tuple[float, float] | None
    d_range: tuple[float, float] | None
    subject: str = ""


@dataclass(frozen=True)
class Exponent(Interval):
    """The exponent of one variable in one series, over the whole grid."""

    series: str
    variable: str


@dataclass(frozen=True)
class Prediction:
    """A series' cost at a size that the user named."""

    series: str
    n: int
    d: int
    unit: str
    value: float
    beyond_grid: float  # N or D, over the largest that was measured
    overhead: float
    model: str
    held_out_error: float


@dataclass(frozen=True)
class PeakRates:
    """The machine's roofline: its best rates of arithmetic, of BLAS's gemm, and of reading."""

    gflops: float
    gemm_gflops: float
    gigabytes_per_second: float


@dataclass(frozen=True)
class Dominance:
    """The claim that the D³ step is the most expensive, judged on the sizes with N ≥ D."""

    verdict: Judgement
    tall_sizes: int
    gram_longer: int  # sizes at which every repeat says so
    factorisation_longer: int
    largest_aspect: float  # the largest N / D at which the factorisation is clearly the longer
    shares: Annotated[pd.DataFrame, ("n", "d", "share")]  # the factorisation's, of the two phases


@dataclass(frozen=True)
class ComplexityFindings:
    """docs/complexity.md describes each field."""

    summary: list[str]
    claims: list[SeriesBound]
    exponents: list[Exponent]
    local_slopes: Annotated[pd.DataFrame, LOCAL_SLOPES]
    sizes: Annotated[pd.DataFrame, SIZES]
    predictions: list[Prediction]
    roofline: PeakRates | None
    rates: Annotated[pd.DataFrame, RATES]
    dominance: Dominance | None
    map_times: Annotated[pd.DataFrame, (*CELL, "solver", "min", "median", "max")]
    fastest: Annotated[pd.DataFrame, FASTEST]
    failures: Annotated[pd.DataFrame, ("solver", "status", "problems", "detail")]
    source: str | None
    load: float = math.nan
    details: list[str] | None = None  # what the report adds to its own sentences and tables
