"""The fixed list of estimator workloads, each with a floor for its speed-up over any peer."""

from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True)
class Workload:
    """A job of `contests.JOBS` on seeded normal data; X is sparse if it has a `density`.

    Workloads of one `group` share a line of the table of floors. The headline mean is taken over
    the groups that are `counted`. `penalty` is the (last) l1 as a share of the l1 that zeroes all.
    """

    job: str
    n: int
    d: int
    group: str
    floor: float = 1.0
    counted: bool = False
    support: int | None = None
    correlation: float = 0.0
    density: float | None = None
    penalty: float = 0.05

    @property
    def name(self) -> str:
        return f"{self.job}-{self.n}x{self.d}"

    @property
    def cells(self) -> float:
        return self.n * self.d * (self.density or 1)


def _group(
    title: str, floor: float, jobs: list[str], *shapes: tuple[int, int], **data: float
) -> list[Workload]:
    return [
        Workload(job, n, d, title, floor, counted=True, **data)  # type: ignore[arg-type]
        for job in jobs
        for n, d in shapes
    ]


_DIRECT, _PATH, _L1 = ["ols", "ridge"], ["lasso-path"], ["lasso", "enet"]
_ONE_FIT, _CV, _MOMENTUM = "One lasso or elastic net", "Cross-validation", "60 momentum steps"
_AWKWARD = "Awkward shapes"
_CV_SHAPES = (506, 13), (20_640, 8), (100_000, 100), (10_000, 1_000)

WORKLOADS = (
    *_group("OLS and ridge, small", 4, _DIRECT, (506, 13)),
    *_group("OLS and ridge, narrow", 3, _DIRECT, (1_000_000, 10)),
    *_group("OLS and ridge, medium", 2, _DIRECT, (200_000, 50), (100_000, 200)),
    *_group("OLS and ridge, 1,000 columns", 1.3, _DIRECT, (20_000, 1_000)),
    *_group(
        "Lasso path, tall",
        2,
        _PATH,
        (506, 13),
        (100_000, 100),
        (10_000, 1_000),
        support=50,
        penalty=1e-3,
    ),
    *_group(
        "Lasso path, correlated", 5, _PATH, (5_000, 500), support=50, correlation=0.95, penalty=1e-3
    ),
    *_group("Lasso path, wide", 8, _PATH, (500, 5_000), (200, 20_000), support=50, penalty=1e-2),
    *_group(_ONE_FIT, 2, _L1, (100_000, 100), (500, 5_000), support=50),
    *_group(_ONE_FIT, 2, _L1, (20_000, 50_000), support=200, density=1e-3),
    *_group(_CV, 5, ["lasso-cv", "cross-validate"], *_CV_SHAPES, support=50, penalty=1e-3),
    *_group(_CV, 5, ["enet-cv"], *_CV_SHAPES[:3], support=50, penalty=1e-3),
    *_group("RidgeCV", 4, ["ridge-cv"], (200_000, 50), (20_000, 500)),
    *_group("SGD", 2.5, ["sgd"], (200_000, 50), (20_000, 500)),
    *_group(_MOMENTUM, 2, ["momentum"], (1_000_000, 10)),
    *_group(_MOMENTUM, 1.5, ["momentum"], (200_000, 50), (100_000, 200), (20_000, 1_000)),
    # A workload outside the headline mean is one line, like these.
    Workload("predict", 506, 13, "predict"),
    Workload("predict", 1_000_000, 10, "predict"),
    Workload("predict", 100_000, 200, "predict"),
    Workload("ols", 300_000, 1, _AWKWARD),
    Workload("ols", 410, 400, _AWKWARD),
    Workload("ols", 100, 600, _AWKWARD),
    Workload("ridge", 150, 7_000, _AWKWARD),
    Workload("ridge", 50_000, 150, _AWKWARD, density=0.03),
    Workload("ridge", 6_000, 3_000, _AWKWARD, density=0.004),
    Workload("lasso", 410, 400, _AWKWARD, penalty=1e-3),
    Workload("lasso", 50_000, 150, _AWKWARD, density=0.03),
)


def select(patterns: tuple[str, ...]) -> list[Workload]:
    """The workloads that match any pattern, in the list's order."""
    patterns = tuple("*" if pattern == "all" else pattern for pattern in patterns)
    for pattern in patterns:
        if not any(fnmatchcase(workload.name, pattern) for workload in WORKLOADS):
            names = ", ".join(workload.name for workload in WORKLOADS)
            raise ValueError(f"--workload {pattern!r} matches none of: {names}")
    return [w for w in WORKLOADS if any(fnmatchcase(w.name, pattern) for pattern in patterns)]
