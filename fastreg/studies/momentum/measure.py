"""Which experiment runs on which problem."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from pathlib import Path

from scipy import sparse

from fastreg.core.threads import serial_blas
from fastreg.data import bundled, synthetic
from fastreg.data.tables import ReadOptions, read_xy
from fastreg.measure.recorder import Recorder, Task
from fastreg.measure.units import scientific
from fastreg.studies.momentum import MomentumSettings, experiments
from fastreg.studies.momentum.counting import Subject
from fastreg.studies.momentum.experiments import Rows

_BYTES_A_CELL = 8 * 6  # X, its centred copy, and the work of drawing or decomposing it


@dataclass(frozen=True)
class Source:
    """A problem that is built when a task first needs it. `origin` is yours, real or synthetic."""

    name: str
    origin: str
    shape: tuple[int, ...]
    make: Callable[[], synthetic.XY]

    @cached_property
    def subject(self) -> Subject:
        """The problem with its optimum and spectrum."""
        with serial_blas():
            return Subject(self.name, *self.make())

    def task(self, name: str, experiment: Callable[..., Rows], *args: object) -> Task:
        """The task of one experiment on this problem."""
        return _task(
            name, self.origin, self.name, self.shape, lambda: experiment(self.subject, *args)
        )


def measure(settings: MomentumSettings, recorder: Recorder) -> None:
    """Run the experiments. The user's table goes first, so that a budget never leaves it out."""
    if settings.data:
        data = read_xy(Path(settings.data), settings.target, options=settings.reading)
        recorder.note(*data.notes)
        recorder.run(_in_depth(_tabular(Path(settings.data).name, "yours", data), settings))
    tasks = [task for source in _real() for task in _in_depth(source, settings)]
    tasks += _in_depth(_conditioned(settings.kappa, settings), settings)
    for kappa in settings.kappas:
        if kappa != settings.kappa:
            tasks += _in_brief(_conditioned(kappa, settings), settings)
    recorder.run([*tasks, *_over_shapes(settings, recorder)])


def _in_brief(source: Source, settings: MomentumSettings) -> Iterator[Task]:
    yield source.task("solvers", experiments.solvers, settings)
    yield source.task("tuning", experiments.tuning, settings)


def _in_depth(source: Source, settings: MomentumSettings) -> Iterator[Task]:
    yield from _in_brief(source, settings)
    yield source.task("beta", experiments.grid, settings, settings.betas, [1.0])
    yield source.task("map", experiments.grid, settings, settings.betas, settings.steps)
    yield source.task("curves", experiments.curves, settings)
    yield source.task("stopping", experiments.stopping, settings)


def _over_shapes(settings: MomentumSettings, recorder: Recorder) -> Iterator[Task]:
    for n, d in product(settings.n, settings.d):
        shape = f"{n} x {d}"
        if n > d:
            yield _task(
                "size", "synthetic", shape, (n, d), partial(experiments.size, n, d, settings)
            )
        else:
            recorder.skip(f"size, {shape}", "a chosen κ needs N > D")
        for correlation in settings.correlations:
            rows = partial(experiments.sweeps, n, d, correlation, settings)
            yield _task("sweeps", "synthetic", f"{shape}, correlation {correlation}", (n, d), rows)


def _task(
    experiment: str, origin: str, problem: str, shape: tuple[int, ...], rows: Callable[[], Rows]
) -> Task:
    n, d = shape
    return Task(
        key=f"{experiment}, {problem}",
        rows=lambda: ({"experiment": experiment, "origin": origin} | row for row in rows()),
        bytes=_BYTES_A_CELL * (n + min(n, d)) * d,
    )


def _real() -> Iterator[Source]:
    yield _tabular("Boston", "real", bundled.boston())
    if path := bundled.external("california.csv"):
        numeric = ReadOptions(ignore=("ocean_proximity",))
        yield _tabular("California", "real", read_xy(path, "median_house_value", options=numeric))


def _tabular(name: str, origin: str, data: bundled.Dataset) -> Source:
    def make() -> synthetic.XY:
        X = data.X.toarray() if isinstance(data.X, sparse.sparray) else data.X
        return synthetic.standardised(X), data.y

    return Source(name, origin, data.X.shape, make)


def _conditioned(kappa: float, settings: MomentumSettings) -> Source:
    shape = 5 * settings.columns, settings.columns
    make = partial(synthetic.conditioned, *shape, kappa, seed=settings.seed)
    shown = scientific(kappa) if float(f"{kappa:.3g}") == kappa else kappa
    return Source(f"Synthetic, κ = {shown}", "synthetic", shape, make)
