"""The one list of workloads. `fastreg compare` times them, and the gate takes a selection.

The benchmark suites load this file from the checkout, so its imports are relative.
"""

from dataclasses import dataclass
from functools import partial

from ..data.catalogue import NamedProblem, Synthetic
from .jobs import JOBS, Goal


@dataclass(frozen=True)
class Workload:
    """One job on one problem.

    Parameters
    ----------
    job
        A name in `jobs.JOBS`.
    data
        Synthetic data, or the name of one of the catalogue's `REAL_SETS`.
    group
        The workloads of a group share a line of the report.
    floor
        The speed-up over the fastest peer that fastreg should show.
    counted
        Whether the group is part of the headline mean.
    penalty
        The l1 penalty, or the last of a path, as a share of the least that zeroes all coefficients.
    """

    job: str
    data: Synthetic | str
    group: str
    floor: float = 1.0
    counted: bool = False
    penalty: float = 0.05

    @property
    def name(self) -> str:
        """The name for `--workload`, such as `ols-506x13` or `ols-wine`."""
        data = self.data if isinstance(self.data, str) else f"{self.data.n}x{self.data.d}"
        return f"{self.job}-{data}"

    def goal(self, problem: NamedProblem, seed: int = 0) -> Goal:
        """Set the job on the workload's problem, which the caller has loaded if it is real."""
        return JOBS[self.job](self.job, *problem.draw(seed), self.penalty)


def _counted(
    group: str, floor: float, jobs: list[str], *problems: Synthetic, penalty: float = 0.05
) -> list[Workload]:
    """Each job on each problem, as a group of the headline mean."""
    return [Workload(job, data, group, floor, True, penalty) for job in jobs for data in problems]


_DIRECT, _L1, _PATH = ["ols", "ridge"], ["lasso", "enet"], ["lasso-path"]
_ONE_FIT, _CV, _MOMENTUM = "One lasso or elastic net", "Cross-validation", "60 momentum steps"
_AWKWARD, _GATE = "Awkward shapes", "Regression gate"

_MEDIUM = Synthetic(200_000, 50), Synthetic(100_000, 200)
_MANY_ROWS = Synthetic(200_000, 50), Synthetic(20_000, 500)
_sparse_truth = partial(Synthetic, support=50)
_SMALL, _NARROW = _sparse_truth(506, 13), _sparse_truth(20_640, 8)
_TALL, _LARGE = _sparse_truth(100_000, 100), _sparse_truth(10_000, 1_000)
_WIDE, _WIDEST = _sparse_truth(500, 5_000), _sparse_truth(200, 20_000)
_CORRELATED = _sparse_truth(5_000, 500, correlation=0.95)
_gate_data = partial(Synthetic, correlation=0.7)

WORKLOADS = (
    *_counted("OLS and ridge, small", 4, _DIRECT, Synthetic(506, 13)),
    *_counted("OLS and ridge, narrow", 3, _DIRECT, Synthetic(1_000_000, 10)),
    *_counted("OLS and ridge, medium", 2, _DIRECT, *_MEDIUM),
    *_counted("OLS and ridge, 1,000 columns", 1.3, _DIRECT, Synthetic(20_000, 1_000)),
    *_counted("Lasso path, tall", 2, _PATH, _SMALL, _TALL, _LARGE, penalty=1e-3),
    *_counted("Lasso path, correlated", 5, _PATH, _CORRELATED, penalty=1e-3),
    *_counted("Lasso path, wide", 8, _PATH, _WIDE, _WIDEST, penalty=1e-2),
    *_counted(_ONE_FIT, 2, _L1, _TALL, _WIDE),
    *_counted(_ONE_FIT, 2, _L1, Synthetic(20_000, 50_000, support=200, density=1e-3)),
    *_counted(_CV, 5, ["lasso-cv", "cross-validate"], _SMALL, _NARROW, _TALL, _LARGE, penalty=1e-3),
    *_counted(_CV, 5, ["enet-cv"], _SMALL, _NARROW, _TALL, penalty=1e-3),
    *_counted("RidgeCV", 4, ["ridge-cv"], *_MANY_ROWS),
    *_counted("SGD", 2.5, ["sgd"], *_MANY_ROWS),
    *_counted(_MOMENTUM, 2, ["momentum"], Synthetic(1_000_000, 10)),
    *_counted(_MOMENTUM, 1.5, ["momentum"], *_MEDIUM, Synthetic(20_000, 1_000)),
    Workload("predict", Synthetic(506, 13), "predict"),
    Workload("predict", Synthetic(1_000_000, 10), "predict"),
    Workload("predict", Synthetic(100_000, 200), "predict"),
    Workload("ols", Synthetic(300_000, 1), _AWKWARD),
    Workload("ols", Synthetic(410, 400), _AWKWARD),
    Workload("ols", Synthetic(100, 600), _AWKWARD),
    Workload("ridge", Synthetic(150, 7_000), _AWKWARD),
    Workload("ridge", Synthetic(50_000, 150, density=0.03), _AWKWARD),
    Workload("ridge", Synthetic(6_000, 3_000, density=0.004), _AWKWARD),
    Workload("lasso", Synthetic(410, 400), _AWKWARD, penalty=1e-3),
    Workload("lasso", Synthetic(50_000, 150, density=0.03), _AWKWARD),
    Workload("ols", _gate_data(100, 5), _GATE),
    Workload("ols", _gate_data(40_000, 100), _GATE),
    Workload("ols", _gate_data(5_000, 50, dependent=10), _GATE),
    Workload("ols", Synthetic(5_000, 200, density=0.02), _GATE),
    Workload("partial-fit", _gate_data(5_000, 50), _GATE),
    Workload("ridge", _gate_data(200, 2_000), _GATE),
    Workload("ridge", _gate_data(2_000, 20, targets=50), _GATE),
    Workload("lasso", _gate_data(100, 10, support=5), _GATE),
    Workload("lasso", Synthetic(5_000, 2_000, support=20, density=0.02), _GATE),
    Workload("lasso-path", _gate_data(100, 1_000, support=20), _GATE, penalty=1e-2),
    Workload("lasso-cv", _gate_data(2_000, 50, support=20), _GATE, penalty=1e-2),
    Workload("ridge-cv", _gate_data(2_000, 50), _GATE),
    Workload("cross-validate", _gate_data(5_000, 50), _GATE),
)
