"""Is it O(ND² + D³)? Growth of time and memory, the fastest solver, and predictions."""

from dataclasses import dataclass

from fastreg.measure.settings import MAX_REPEATS, MAX_TIMEOUT, ReadingSettings, option, parse_shape
from fastreg.studies.runner import Study, Tracked


@dataclass(frozen=True)
class ComplexitySettings(ReadingSettings):
    """Each grid holds half its largest size, so a model is judged at twice what it has seen.

    Sizes are not powers of two, whose strides collide in the cache.
    """

    # Threads join in as a problem grows, which would read as a lower exponent.
    threads: int | None = option(1, "Threads for every solver.", low=1)
    n: tuple[int, ...] = option(
        (125, 250, 500, 1_000, 2_000, 4_000, 8_000, 16_000),
        "Rows, for the normal equations and your own solvers.",
        low=2,
    )
    d: tuple[int, ...] = option((50, 100, 200, 400, 800), "Columns, likewise.", low=1)
    # A pass over X slows down where X outgrows the cache, so these sizes all lie beyond it.
    pass_n: tuple[int, ...] = option(
        (100_000, 140_000, 200_000, 280_000),
        "Rows, for a gradient step and a coordinate sweep.",
        low=2,
    )
    pass_d: tuple[int, ...] = option((50, 70, 100, 140), "Columns, likewise.", low=1)
    map_n: tuple[int, ...] = option((1_000, 4_000), "Rows of the fastest-solver map.", low=2)
    map_d: tuple[int, ...] = option((10, 100, 500), "Columns of the map.", low=1)
    kappa: tuple[float, ...] = option((2, 100, 10_000), "Condition numbers of the map.", low=1)
    epsilon: float = option(1e-8, "The verified ε at which solvers are timed.", low=1e-14, below=1)
    repeats: int = option(5, "Timed runs at each size.", low=1, high=MAX_REPEATS)
    predict: tuple[str, ...] = option(("1000000x100",), "Predict time and memory at this NxD.")
    solver: tuple[str, ...] = option((), "Your own solver, file.py:name.", code=True)
    timeout: float = option(10.0, "Seconds allowed for one solve.", above=0, high=MAX_TIMEOUT)
    source: str | None = option(
        None,
        "Measure nothing: analyse asv results, pytest-benchmark JSON or a CSV of n, d, seconds.",
        flag="--from",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.limit_grid("n", "d", "repeats")
        self.limit_grid("pass_n", "pass_d", "repeats")
        self.limit_grid("map_n", "map_d", "kappa", "repeats")
        if self.source is not None and self.solver:
            raise ValueError("--from analyses stored timings, so it cannot run a --solver")
        for text in self.predict:
            parse_shape(text, "--predict")


run = Study(
    "complexity",
    default=ComplexitySettings(),
    quick=ComplexitySettings(repeats=3),
    full=ComplexitySettings(
        n=(125, 250, 500, 1_000, 2_000, 4_000, 8_000, 16_000, 32_000),
        d=(25, 50, 100, 200, 400, 800, 1_600),
        pass_d=(50, 70, 100, 140, 200),
        map_n=(500, 2_000, 8_000),
        map_d=(10, 100, 400, 1_600),
        kappa=(2, 10, 100, 10_000),
        repeats=7,
    ),
    tracked=Tracked(
        keys=("operation", "solver", "n", "d", "kappa", "sampler"),
        without={"operation": ["fma", "gemm", "stream"]},  # these measure the machine
    ),
)
