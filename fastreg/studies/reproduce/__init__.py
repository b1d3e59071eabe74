"""Recompute two published papers with fastreg's solvers, and judge each number and claim."""

from dataclasses import dataclass

from fastreg.measure.settings import Settings, option
from fastreg.studies.runner import Study, Tracked


@dataclass(frozen=True)
class ReproduceSettings(Settings):
    """The papers fix the splits and the grids, which leaves these."""

    seeds: int = option(1000, "Runs of SGD, each with its own seed.", low=20, high=100_000)
    tol: float = option(1e-18, "The ε to which gradient descent and momentum run.", above=0, high=1)


run = Study(
    "reproduce",
    default=ReproduceSettings(),
    quick=ReproduceSettings(seeds=200),
    full=ReproduceSettings(seeds=2000),
    tracked=Tracked(keys=("experiment",), measures={}),  # the papers' numbers are its reference
)
