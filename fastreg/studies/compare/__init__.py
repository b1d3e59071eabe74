"""Which solver should I use? Times ours, the installed peers' and yours, at equal accuracy."""

from dataclasses import dataclass

from fastreg.measure.settings import MAX_REPEATS, MAX_TIMEOUT, DataSettings, option
from fastreg.studies.runner import Study, Tracked

MODELS = ("ols", "ridge", "lasso", "enet")


@dataclass(frozen=True)
class CompareSettings(DataSettings):
    """The problems, the entrants and the effort."""

    solver: tuple[str, ...] = option((), "Your own solver, file.py:name or module:name.", code=True)
    problem: tuple[str, ...] = option(
        (),
        "tall, wide, correlated, ill-conditioned or sparse, each with an optional size as in "
        "tall:100000x20; a real set, such as boston or california; all; none. "
        "If not given: all, or none when --workload is.",
    )
    model: tuple[str, ...] = option(MODELS, "Models to fit to each problem.", choices=MODELS)
    workload: tuple[str, ...] = option(
        (),
        "Estimator workloads to time: a name, a pattern such as 'ridge-*', real, synthetic or all.",
    )
    peer: tuple[str, ...] = option(("all",), "Libraries to enter, such as sklearn,skglm; or all.")
    epsilon: float = option(1e-8, "The ε that an answer must reach.", low=1e-16, below=1)
    l1_share: float = option(0.05, "l1, as a share of the l1 that zeroes all.", above=0, below=1)
    l2: float = option(0.001, "The ridge penalty; the elastic net's equals its l1.", above=0)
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

    def __post_init__(self) -> None:
        super().__post_init__()
        self.limit_grid("draws", "repeats")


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
        keys=("problem", "model", "solver", "order", "sampler"),
        measures={"seconds": "seconds", "iterations": "iterations"},
        only={"kind": ["run"], "role": ["fastreg", "user"]},
    ),
)
