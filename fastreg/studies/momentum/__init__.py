"""Find when momentum helps, and by how much."""

from dataclasses import dataclass

from fastreg.measure.settings import MAX_REPEATS, DataSettings, option
from fastreg.studies.runner import Study, Tracked


@dataclass(frozen=True)
class MomentumSettings(DataSettings):
    """The grids. A step is given in units of 1/L, where L is the Hessian's largest eigenvalue."""

    epsilons: tuple[float, ...] = option(
        (1e-3, 1e-6, 1e-10), "Errors to reach; the findings use the smallest.", low=1e-16, below=1
    )
    betas: tuple[float, ...] = option(
        (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99),
        "Momentum coefficients.",
        low=0,
        below=1,
    )
    steps: tuple[float, ...] = option(
        (0.3, 0.65, 1, 1.45, 1.9, 2.3, 2.7, 3.1, 3.5, 3.85),
        "Steps of the step-by-β map, in units of 1/L.",
        above=0,
    )
    kappas: tuple[float, ...] = option(
        (10, 30, 100, 300, 1e3, 3e3, 1e4, 1e5, 1e6),
        "Condition numbers of the synthetic problems.",
        low=1,
        high=1e14,
    )
    kappa: float = option(1e3, "The κ of the map and of the N x D grid.", low=1, high=1e14)
    columns: int = option(100, "D of the problems over κ, whose N is five times that.", low=2)
    n: tuple[int, ...] = option((500, 2000, 8000), "Rows of the N x D grid.", low=3)
    d: tuple[int, ...] = option((16, 32, 64, 128), "Columns of the N x D grid.", low=2)
    size_betas: tuple[float, ...] = option((0, 0.5, 0.9), "β on the N x D grid.", low=0, below=1)
    penalties: tuple[float, ...] = option(
        (0.1, 0.01, 0.001), "Lasso penalties, as shares of the largest.", above=0, below=1
    )
    correlations: tuple[float, ...] = option(
        (0, 0.5, 0.9, 0.97), "Correlations of neighbouring lasso columns.", low=0, below=1
    )
    max_iter: int = option(100_000, "A longer run is censored.", low=1, high=10**7)
    repeats: int = option(5, "Timings of each run.", low=1, high=MAX_REPEATS)
    timing: float = option(0.5, "Seconds for timing a group of runs, shortest first.", low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.limit_grid("betas", "steps", "epsilons")
        self.limit_grid("n", "d", "size_betas", "epsilons")
        self.limit_grid("n", "d", "correlations", "penalties", "epsilons")
        if not self.epsilons:
            raise ValueError("--epsilons needs at least one value")


run = Study(
    "momentum",
    default=MomentumSettings(),
    quick=MomentumSettings(
        betas=(0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.99),
        kappas=(10, 30, 100, 300, 1e3, 1e4, 1e5, 1e6),
        kappa=100,
        columns=50,
        n=(200, 800, 3200),
        d=(16, 32, 64),
        correlations=(0, 0.5, 0.9),
        max_iter=20_000,
        repeats=3,
        timing=0.2,
    ),
    full=MomentumSettings(
        columns=200,
        n=(1000, 4000, 16_000, 64_000),
        d=(16, 32, 64, 128, 256),
        max_iter=200_000,
        timing=4.0,
    ),
    tracked=Tracked(
        keys=("problem", "solver", "n", "d", "beta", "step", "correlation", "penalty", "epsilon"),
        measures={"first": "iterations"},
        only={"experiment": ["solvers", "beta", "size", "sweeps"]},
    ),
)
