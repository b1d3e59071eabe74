"""Which solver should I use? Times ours, the installed peers' and yours, at equal accuracy."""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fastreg.measure.settings import MAX_REPEATS, MAX_TIMEOUT, ReadingSettings, option
from fastreg.studies.runner import Study, Tracked

log = logging.getLogger(__name__)

PATH = "lasso-path"
MODELS = ("ols", "ridge", "lasso", "enet", PATH)
L1_MODELS = ("lasso", "enet", PATH)
_DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".xlsx", ".xls", ".svm", ".npz")


def names_function(spec: str) -> bool:
    """Say whether a value of --data is code to run, `file.py:name` or `module:name`."""
    parts = re.fullmatch(r"(.+?\.py|[\w.]+):[^\W\d][\w.]*(\[.*\])?", spec, re.DOTALL)
    if not parts or Path(spec).exists():
        return False
    source = parts[1]
    return source.endswith(".py") or not (source.endswith(_DATA_SUFFIXES) or Path(source).exists())


@dataclass(frozen=True)
class CompareSettings(ReadingSettings):
    """The axes of the grid, the entrants and the effort."""

    threads: tuple[int, ...] = option(  # type: ignore[assignment]
        (), "Threads for every solver; all cores if not given.", low=1
    )
    solver: tuple[str, ...] = option(
        (), "Your solver: file.py:name or module:name, with any grid: name[eta=[1,2]].", code=True
    )
    data: tuple[str, ...] = option(
        (),
        "Your data: a table, table:column, an .npz file, a --problem, or file.py:function.",
        whole=True,
    )
    target: str | None = option(None, "The column to predict, in tables that name none.")
    problem: tuple[str, ...] = option(
        (),
        "tall, wide, correlated, ill-conditioned or sparse, each with an optional size as in "
        "tall:100000x20; a real set, such as boston or california; all; none. "
        "If not given: all, or none when --data or --workload is.",
    )
    model: tuple[str, ...] = option(MODELS[:4], "Models to fit to each problem.", choices=MODELS)
    workload: tuple[str, ...] = option(
        (),
        "Estimator workloads to time: a name, a pattern such as 'ridge-*', real, synthetic or all.",
    )
    peer: tuple[str, ...] = option(("all",), "Libraries, such as sklearn,skglm; all; or none.")
    builtin: str = option(
        "all",
        "Which of fastreg's own solvers to enter; auto is its own choice alone.",
        choices=("all", "auto", "none"),
    )
    epsilon: tuple[float, ...] = option(
        (1e-8,), "The ε that an answer must reach.", low=1e-16, below=1
    )
    l1_share: tuple[float, ...] = option(
        (0.05,), "l1, or a path's last, as a share of the l1 that zeroes all.", above=0, below=1
    )
    l2: tuple[float, ...] = option(
        (0.001,), "The ridge penalty; the elastic net's equals its l1.", above=0
    )
    path_length: int = option(10, "Penalties along a lasso path.", low=2, high=1_000)
    standardise: bool = option(True, "Scale y, and dense real features, to unit variance.")
    holdout: float | None = option(
        None, "A share of the rows to keep out of the fit, for the test error.", above=0, below=1
    )
    kappa: float = option(1e10, "κ of the ill-conditioned problem.", low=1, high=1e20)
    correlation: float = option(
        0.95, "Between neighbours in the correlated problem.", low=0, below=1
    )
    draws: int = option(3, "Draws of each synthetic problem.", low=1, high=MAX_REPEATS)
    repeats: int = option(3, "Timed runs of each solver on each draw.", low=1, high=MAX_REPEATS)
    patience: float = option(
        100.0, "Stop sweeping and repeating a solver this many times slower than the best.", low=1
    )
    timeout: float = option(30.0, "Seconds allowed for one solve.", above=0, high=MAX_TIMEOUT)
    reuse: bool = option(False, "Measure only what has changed since the study stored in --out.")
    scheduler: str | None = option(None, "The address of a Dask cluster to run on.", code=True)

    def __post_init__(self) -> None:
        for name in "threads", "data":  # None stands for no values
            object.__setattr__(self, name, () if getattr(self, name) is None else vars(self)[name])
        super().__post_init__()
        for name in "problem", "peer":
            if "none" in getattr(self, name) and len(getattr(self, name)) > 1:
                raise ValueError(f"--{name} none cannot be given with other values")
        for name in "epsilon", "l1_share", "l2":
            if not getattr(self, name):
                raise ValueError(f"--{name.replace('_', '-')} needs at least one value")
        axes = "data", "problem", "model", "l1_share", "l2", "epsilon", "threads"
        self.limit_grid(*(name for name in axes if len(vars(self)[name]) > 1), "draws", "repeats")

    def overridden(self, options: Mapping[str, object]) -> Self:
        """A preset's problems give way to the user's own data or workloads."""
        own = options.get("data") or options.get("workload")
        return super().overridden({"problem": (), **options} if own else options)

    @property
    def problems(self) -> tuple[str, ...]:
        """The values of --problem, or what stands in when there are none."""
        default = () if self.data or self.workload else ("all",)
        return tuple(spec for spec in self.problem or default if spec != "none")

    def unused(self) -> dict[str, str]:
        named = {spec.partition(":")[0] for spec in (*self.problems, *self.data)}
        reasons = {
            "l1_share": not {*self.model} & {*L1_MODELS} and "no --model has an l1 penalty",
            "l2": "ridge" not in self.model and "--model does not include ridge",
            "path_length": PATH not in self.model and f"--model does not include {PATH}",
            "kappa": not named & {"ill-conditioned", "all"} and "no problem is ill-conditioned",
            "correlation": not named & {"correlated", "all"} and "no problem is correlated",
            "target": not self.data and "no table was given with --data",
            "reading": not self.data and "no table was given with --data",
        }
        if self.workload and not named:
            fixed = "model", "epsilon", "l1_share", "l2", "path_length", "standardise", "holdout"
            reasons |= dict.fromkeys(fixed, "a workload fixes its own; give --data or --problem")
        return {name: reason for name, reason in reasons.items() if reason}

    def refuse_unused(self, given: Iterable[str]) -> None:
        super().refuse_unused(given := list(given))
        for name in "draws", "patience":  # these only set the effort, so the study can go on
            if name in given and self.workload:
                log.warning("--%s does not apply to workloads, which set their own.", name)


run = Study(
    "compare",
    default=CompareSettings(),
    quick=CompareSettings(
        problem=(
            "tall:20000x40",
            "wide:100x600",
            "correlated:1000x80",
            "ill-conditioned:2000x30",
            "boston",
        ),
        peer=("numpy", "scipy", "sklearn"),
        patience=30.0,
        timeout=10.0,
    ),
    full=CompareSettings(problem=("all",), workload=("all",), patience=10.0),
    tracked=Tracked(
        keys=("problem", "model", "solver", "order", "sampler", "variant"),
        measures={"seconds": "seconds", "iterations": "iterations"},
        only={"kind": ["run"], "role": ["fastreg", "user"]},
        axes=("l1_share", "l2", "epsilon", "threads", "machine"),
    ),
    names_code={"data": names_function},
)
