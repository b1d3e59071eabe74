"""Is it O(ND² + D³), or whatever you claim? Growth of time and memory, and predictions."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

from fastreg.measure.settings import (
    MAX_REPEATS,
    MAX_TIMEOUT,
    ReadingSettings,
    Settings,
    option,
    parse_shape,
)
from fastreg.stats.orders import Order, parse_order, variables_of
from fastreg.studies.runner import Study, Tracked

DENSITIES = (0.02, 0.04, 0.08, 0.16)
"""The densities of X if the claim is about nnz."""
_MEASURED_VARIABLES = ("n", "d", "nnz", "density", "kappa")


@dataclass(frozen=True)
class ComplexitySettings(ReadingSettings):
    """Each grid holds half its largest size, so a model is judged at twice what it has seen.

    Sizes are not powers of two, whose strides collide in the cache.
    """

    claim: str | None = option(None, "The bound to judge, such as nnz or 'n*d^2 + d^3'.")
    solver: tuple[str, ...] = option((), "Your own solver, file.py:name.", code=True)
    model: str | None = option(
        None,
        "What the solver fits: by default the lasso if it takes l1, and otherwise OLS.",
        choices=("ols", "ridge", "lasso", "enet"),
    )
    per_iteration: bool = option(False, "Time one iteration, not the whole solve.")
    density: tuple[float, ...] = option(
        (), f"Densities of a sparse X; {DENSITIES} if the claim has nnz.", above=0, high=1
    )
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
    kappa: tuple[float, ...] = option(
        (2, 100, 10_000), "Condition numbers of the map, or of a claim in kappa.", low=1
    )
    epsilon: float = option(1e-8, "The verified ε at which solvers are timed.", low=1e-14, below=1)
    repeats: int = option(5, "Timed runs at each size.", low=1, high=MAX_REPEATS)
    predict: tuple[str, ...] = option(("1000000x100",), "Predict time and memory at this NxD.")
    timeout: float = option(10.0, "Seconds allowed for one solve.", above=0, high=MAX_TIMEOUT)
    source: str | None = option(
        None,
        "Measure nothing: analyse asv results, pytest-benchmark JSON or a table of timings.",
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
        variables = variables_of(self.order)
        if self.source is None:
            self._check_measurable(variables)

    @property
    def order(self) -> Order:
        """The terms of the claim; none if there is no claim."""
        try:
            return () if self.claim is None else parse_order(self.claim)
        except ValueError as error:
            raise ValueError(f"--claim {self.claim!r:.60} cannot be read: {error}") from None

    @property
    def solvers_alone(self) -> bool:
        """Whether the study is of solvers over a grid, without fastreg's phases and the map."""
        return bool(self.order or self.model or self.per_iteration or self.density)

    @property
    def densities(self) -> tuple[float, ...]:
        about_nnz = {"nnz", "density"} & set(variables_of(self.order))
        return self.density or (DENSITIES if about_nnz else ())

    @property
    def kappas(self) -> tuple[float, ...]:
        return self.kappa if "kappa" in variables_of(self.order) else ()

    def unused(self) -> dict[str, str]:
        if self.source is not None:
            kept = {"source", "claim", "predict"}
            source = Path(self.source)
            if not (source.is_dir() or source.suffix.lower() == ".json"):
                kept.add("reading")
            idle = {setting.name for setting in fields(self)} - kept
            return dict.fromkeys(idle, "--from measures nothing") | (
                {"reading": f"{source} is not a table"} if "reading" in idle else {}
            )
        idle_here = {"reading": "no table was given with --from"}
        if self.solvers_alone:
            reason = (
                "--claim, --model, --per-iteration and --density study solvers over --n and --d"
            )
            idle_here |= dict.fromkeys(["pass_n", "pass_d", "map_n", "map_d"], reason)
            idle_here |= {} if self.kappas else {"kappa": "the claim has no kappa"}
        if self.densities or self.kappas:
            idle_here["predict"] = "this cost depends on more than N and D"
        return idle_here

    def _check_measurable(self, variables: list[str]) -> None:
        if unknown := [name for name in variables if name not in _MEASURED_VARIABLES]:
            raise ValueError(
                f"--claim has the variable {unknown[0]}, but the study measures only "
                f"{', '.join(_MEASURED_VARIABLES)}. Other variables need a table, with --from"
            )
        if self.densities and self.kappas:
            raise ValueError("--claim cannot have kappa with a sparse X, whose κ is not chosen")
        if self.solvers_alone:
            self.limit_grid("n", "d", "kappa" if self.kappas else "density", "repeats")


class ComplexityStudy(Study):
    """A study whose default grid depends on what it times."""

    def configure(
        self, preset: str | None = None, file: str | Path | None = None, **options: object
    ) -> Settings:
        """A dense iteration is a pass over X, so by default it is timed on the grid of passes."""
        chosen = super().configure(preset, file, **options)
        assert isinstance(chosen, ComplexitySettings)
        grid_given = file is not None or "n" in options or "d" in options
        if chosen.per_iteration and not (chosen.densities or chosen.kappas or grid_given):
            return replace(chosen, n=chosen.pass_n, d=chosen.pass_d)
        return chosen


run = ComplexityStudy(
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
        keys=("operation", "solver", "model", "n", "d", "nnz", "kappa", "sampler"),
        without={"operation": ["fma", "gemm", "stream"]},  # these measure the machine
    ),
)
