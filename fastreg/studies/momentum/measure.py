"""Which experiment runs on which problem."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import compress, product
from pathlib import Path

from fastreg.data import catalogue
from fastreg.data.catalogue import NamedProblem, RealData, Synthetic
from fastreg.measure.recorder import Recorder, Rows, Task
from fastreg.measure.units import scientific
from fastreg.studies.momentum import MomentumSettings, experiments
from fastreg.studies.momentum.counting import StudiedProblem

_BYTES_AN_ENTRY = 8 * 6  # X, its centred copy, and the work of drawing or decomposing it

_IN_BRIEF = {"solvers": experiments.solvers, "tuning": experiments.tuning}
_IN_DEPTH = _IN_BRIEF | {
    "beta": experiments.over_beta,
    "map": experiments.over_beta_and_step,
    "curves": experiments.curves,
    "stopping": experiments.stopping,
}


def measure(settings: MomentumSettings, recorder: Recorder) -> None:
    """Run the experiments. The user's table goes first, so that a budget never leaves it out."""
    if settings.data:
        table = catalogue.load_table(Path(settings.data), settings.target, settings.reading)
        recorder.note(*table.dataset.notes)
        recorder.run(_tasks(_IN_DEPTH, "yours", table, settings))
    tasks = [task for real in real_problems() for task in _tasks(_IN_DEPTH, "real", real, settings)]
    for kappa in dict.fromkeys([settings.kappa, *settings.kappas]):
        shown = scientific(kappa) if float(f"{kappa:.3g}") == kappa else kappa
        d = settings.columns
        problem = Synthetic(5 * d, d, kappa=kappa, title=f"Synthetic, κ = {shown}")
        chosen = _IN_DEPTH if kappa == settings.kappa else _IN_BRIEF
        tasks += _tasks(chosen, "synthetic", problem, settings)
    recorder.run([*tasks, *_over_shapes(settings, recorder)])


def real_problems() -> Iterator[RealData]:
    """Yield Boston and, if it is present, the numeric columns of California."""
    yield catalogue.load("boston")
    with suppress(FileNotFoundError):
        whole = catalogue.load("california").dataset
        numeric = [not name.startswith("ocean_proximity") for name in whole.names]
        names = tuple(compress(whole.names, numeric))
        yield RealData("California", replace(whole, X=whole.X.compress(numeric, 1), names=names))


def _tasks(
    chosen: Mapping[str, Callable[[StudiedProblem], Rows]],
    origin: str,
    problem: NamedProblem,
    settings: MomentumSettings,
) -> list[Task]:
    """A task for each chosen experiment. The first to run finds the optimum and the spectrum."""
    studied = cache(partial(StudiedProblem, problem, settings))

    def rows(experiment: str) -> Rows:
        return chosen[experiment](studied())

    return [_task(name, problem.title, origin, problem, partial(rows, name)) for name in chosen]


def _over_shapes(settings: MomentumSettings, recorder: Recorder) -> Iterator[Task]:
    for n, d in product(settings.n, settings.d):
        shape = f"{n} x {d}"
        if n > d:
            problem = Synthetic(n, d, kappa=settings.kappa)
            rows = partial(experiments.size, problem, settings)
            yield _task("size", shape, "synthetic", problem, rows)
        else:
            recorder.skip(f"size, {shape}", "a chosen κ needs N > D")
        for correlation in settings.correlations:
            lasso = Synthetic(n, d, support=d // 4 + 1, correlation=correlation)
            rows = partial(experiments.sweeps, lasso, settings)
            yield _task("sweeps", f"{shape}, correlation {correlation}", "synthetic", lasso, rows)


def _task(
    experiment: str, label: str, origin: str, problem: NamedProblem, rows: Callable[[], Rows]
) -> Task:
    return Task(
        key=f"{experiment}, {label}",
        rows=lambda: ({"experiment": experiment, "origin": origin} | row for row in rows()),
        bytes=_BYTES_AN_ENTRY * (problem.n + min(problem.n, problem.d)) * problem.d,
    )
