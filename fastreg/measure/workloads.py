"""The one list of workloads. `fastreg compare` times them, and the gate takes a selection.

The benchmark suites load this file from the checkout, so its imports are relative.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..data.catalogue import NamedProblem, Synthetic
from .jobs import JOBS, Goal, JobOptions

EIGHT_DIGITS = 1e-16
"""The ε of fitted values that are right to eight digits."""
LOOSE, LOOSE_LASSO = 1e-6, "Lasso to ε = 1e-6"


@dataclass(frozen=True)
class Workload:
    """One job on one problem.

    Parameters
    ----------
    job
        A name in `jobs.JOBS`.
    data
        Synthetic data, or the name of one of the catalogue's real sets.
    group
        The workloads of a group share a line of the report, and one weight in its mean.
    options
        The job's penalties, folds and accuracy.
    variant
        Ends the name, where the job and the data do not tell two workloads apart.
    """

    job: str
    data: Synthetic | str
    group: str
    options: JobOptions = JobOptions()  # noqa: RUF009
    variant: str = ""

    @property
    def name(self) -> str:
        """The name for `--workload`, such as `ols-506x13` or `lasso-grants-loose`."""
        data = self.data if isinstance(self.data, str) else f"{self.data.n}x{self.data.d}"
        return "-".join(filter(None, [self.job, data, self.variant]))

    @property
    def origin(self) -> str:
        """Either "real" or "synthetic". The report never pools the two."""
        return "real" if isinstance(self.data, str) else "synthetic"

    @property
    def counted(self) -> bool:
        """Whether it is part of the mean, which is of fits."""
        return self.job != "predict"

    def goal(self, problem: NamedProblem, seed: int = 0, fit_intercept: bool = True) -> Goal:
        """Set the job on the workload's problem, which the caller has loaded if it is real."""
        options = replace(self.options, fit_intercept=fit_intercept)
        return JOBS[self.job](self.job, *problem.draw(seed), options)


def _each(
    group: str, jobs: str, *problems: Synthetic | str, variant: str = "", **options: Any
) -> list[Workload]:
    """Put each of the `jobs`, which spaces separate, on each problem."""
    chosen = JobOptions(**options)
    return [Workload(job, it, group, chosen, variant) for job in jobs.split() for it in problems]


_SMALL_DENSE_SETS = "nci60", "riboflavin", "caravan", "diamonds"
_SMALL_SETS = *_SMALL_DENSE_SETS, "surveying"
_LARGE_SETS = "grants", "insteval", "movielens", "reviews"  # their paths end sooner, to save time
_SETS = *_SMALL_SETS, *_LARGE_SETS

_MEDIUM = Synthetic(200_000, 50), Synthetic(100_000, 200)
_MANY_ROWS = Synthetic(200_000, 50), Synthetic(20_000, 500)
_MANY_COLUMNS, _LONG = Synthetic(20_000, 1_000), Synthetic(1_000_000, 10)
_sparse_truth = partial(Synthetic, support=50)
_SMALL, _NARROW = _sparse_truth(506, 13), _sparse_truth(20_640, 8)
_TALL, _LARGE = _sparse_truth(100_000, 100), _sparse_truth(10_000, 1_000)
_WIDE, _WIDEST = _sparse_truth(500, 5_000), _sparse_truth(200, 20_000)
_CORRELATED = _sparse_truth(5_000, 500, correlation=0.95)
_SPARSE = Synthetic(20_000, 50_000, support=200, density=1e-3)
_SPARSE_TALL = Synthetic(50_000, 150, density=0.03)
_MANY_TARGETS = Synthetic(500, 2_000, targets=500), Synthetic(2_000, 300, targets=1_000)
_GENOTYPES = Synthetic(1_000, 10_000, values="genotypes")
_FLOAT32 = Synthetic(100_000, 200, values="float32")
_TEXTS = Synthetic(5_000, 20_000, support=2_000, density=0.005, values="tf-idf")
_gate_data = partial(Synthetic, correlation=0.7)

_awkward, _gate = partial(_each, "Awkward shapes"), partial(_each, "The gate's small problems")
_other = partial(_each, "Other shapes")

WORKLOADS = (
    *_each("OLS", "ols", *_SETS, epsilon=EIGHT_DIGITS),
    *_each("Ridge", "ridge", *_SETS, epsilon=EIGHT_DIGITS),
    *_each("Lasso", "lasso", *_SETS, penalty=0.03),
    *_each(LOOSE_LASSO, "lasso", *_SETS, variant="loose", penalty=0.03, epsilon=LOOSE),
    *_each("Elastic net", "enet", *_SETS, l1_ratio=0.03),
    *_each("Lasso path", "lasso-path", *_SMALL_SETS, penalty=1e-2),
    *_each("Lasso path", "lasso-path", *_LARGE_SETS, penalty=0.05, alphas=30),
    *_each("LassoCV", "lasso-cv", *_SMALL_SETS, penalty=1e-2, alphas=30, folds=5),
    *_each("LassoCV", "lasso-cv", *_LARGE_SETS, penalty=0.05, alphas=30, folds=5),
    *_each("RidgeCV", "ridge-cv", *_SMALL_DENSE_SETS, "grants", alphas=20, epsilon=EIGHT_DIGITS),
    *_each("OLS and ridge, small", "ols ridge", Synthetic(506, 13)),
    *_each("OLS and ridge, narrow", "ols ridge", _LONG),
    *_each("OLS and ridge, medium", "ols ridge", *_MEDIUM),
    *_each("OLS and ridge, 1,000 columns", "ols ridge", _MANY_COLUMNS),
    *_each("Lasso path, tall", "lasso-path", _SMALL, _TALL, _LARGE, penalty=1e-3),
    *_each("Lasso path, correlated", "lasso-path", _CORRELATED, penalty=1e-3),
    *_each("Lasso path, wide", "lasso-path", _WIDE, _WIDEST, penalty=1e-2),
    *_each("One lasso or elastic net", "lasso enet", _TALL, _WIDE, _SPARSE),
    *_each(LOOSE_LASSO, "lasso", _TALL, _WIDE, _SPARSE, variant="loose", epsilon=LOOSE),
    *_each("Cross-validation", "lasso-cv", _SMALL, _NARROW, _TALL, _LARGE, penalty=1e-3),
    *_each("Cross-validation", "cross-validate", _SMALL, _NARROW, _TALL, _LARGE),
    *_each("Cross-validation", "enet-cv", _SMALL, _NARROW, _TALL, penalty=1e-3),
    *_each("RidgeCV", "ridge-cv", *_MANY_ROWS, alphas=30),
    *_each("SGD", "sgd", *_MANY_ROWS),
    *_each("60 momentum steps", "momentum", _LONG, *_MEDIUM, _MANY_COLUMNS),
    *_other("ridge-cv", *_MANY_TARGETS, variant="targets", alphas=20, epsilon=EIGHT_DIGITS),
    *_other("ridge-cv", _GENOTYPES, variant="genotypes", alphas=20, epsilon=EIGHT_DIGITS),
    *_other("ridge", Synthetic(5_000, 200, targets=2_000), variant="targets", epsilon=EIGHT_DIGITS),
    *_other("ridge", _FLOAT32, variant="float32", epsilon=1e-10),  # float32 holds seven digits
    *_other("enet", _WIDE, variant="mostly-l2", l1_ratio=0.01),
    *_other("lasso", Synthetic(6_000, 1_500), penalty=1e-3),
    *_other("lasso", Synthetic(50_000, 250, support=5)),
    *_other("lasso-path", _TEXTS, variant="tf-idf", penalty=0.05, alphas=30),
    *_other("lasso-path", _SPARSE, penalty=0.05, alphas=30),
    *_other("lasso-cv enet-cv", _sparse_truth(200, 5_000), penalty=1e-2, alphas=30, folds=5),
    *_other("momentum", Synthetic(506, 13)),
    *_awkward("ols", Synthetic(300_000, 1), Synthetic(410, 400), Synthetic(100, 600)),
    *_awkward("ridge", Synthetic(150, 7_000), _SPARSE_TALL, Synthetic(6_000, 3_000, density=0.004)),
    *_awkward("lasso", Synthetic(410, 400), penalty=1e-3),
    *_awkward("lasso", _SPARSE_TALL),
    *_gate("ols", _gate_data(100, 5), _gate_data(40_000, 100)),
    *_gate("ols", _gate_data(5_000, 50, dependent=10), Synthetic(5_000, 200, density=0.02)),
    *_gate("partial-fit cross-validate", _gate_data(5_000, 50)),
    *_gate("ridge", _gate_data(200, 2_000), _gate_data(2_000, 20, targets=50)),
    *_gate("lasso", _gate_data(100, 10, support=5)),
    *_gate("lasso", Synthetic(5_000, 2_000, support=20, density=0.02)),
    *_gate("lasso-path", _gate_data(100, 1_000, support=20), penalty=1e-2),
    *_gate("lasso-cv", _gate_data(2_000, 50, support=20), penalty=1e-2),
    *_gate("ridge-cv", _gate_data(2_000, 50), alphas=30),
    *_each("predict", "predict", Synthetic(506, 13), _LONG, Synthetic(100_000, 200)),
)
