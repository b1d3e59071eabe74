"""The problems of the races: synthetic families, real sets and the user's table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from fastreg.data import bundled, synthetic
from fastreg.data.options import ReadOptions
from fastreg.measure.objective import Centred, Matrix
from fastreg.measure.race.entrants import Job
from fastreg.measure.recorder import Recorder
from fastreg.measure.settings import parse_shape
from fastreg.studies.compare import CompareSettings

SPARSE_DENSITY = 0.01
SIZES = {
    "tall": (20_000, 50),
    "wide": (200, 2_000),
    "correlated": (2_000, 200),
    "ill-conditioned": (5_000, 50),
    "sparse": (3_000, 300),
}
FILES = {
    "california": ("california.csv", "median_house_value"),
    "wine": ("winequality-white.csv", "quality"),
    "riboflavin": ("riboflavin.csv", "y"),
    "surveying": ("surveying.svm", None),
}
NAMES = (*SIZES, "boston", *FILES)
_L1_MODELS = ("lasso", "enet")


@dataclass(frozen=True)
class Source:
    """A problem's label and shape. `draw(seed)` gives X and y; real data ignores the seed."""

    label: str
    n: int
    d: int
    draw: Callable[[int], tuple[Matrix, np.ndarray]]
    density: float = 1.0

    def cells(self, model: str) -> float:
        """The numbers in a copy of X. The optimum of OLS or ridge is certified on a dense one."""
        return self.n * self.d * (self.density if model in _L1_MODELS else 1.0)


def sources(settings: CompareSettings, recorder: Recorder) -> list[Source]:
    """The problems chosen. A real set that is not on this machine goes on record as skipped."""
    chosen = settings.problem or (() if settings.workload else ("all",))
    specs = [s for spec in chosen for s in {"all": NAMES, "none": ()}.get(spec, (spec,))]
    found = []
    if settings.data is not None:
        path = Path(settings.data)
        found.append(_table(path.name, path, settings.target, settings.reading, recorder))
    for spec in specs:
        if spec == "boston":
            found.append(_real("Boston", bundled.boston().X, bundled.boston().y))
        elif spec not in FILES:
            found.append(_synthetic(spec, settings))
        elif file := bundled.external(FILES[spec][0]):
            found.append(_table(spec.capitalize(), file, FILES[spec][1], ReadOptions(), recorder))
        else:
            recorder.skip(spec, f"{FILES[spec][0]} is not in the folder that FASTREG_DATA names")
    return list({source.label: source for source in found}.values())


def job_for(X: Matrix, y: np.ndarray, model: str, settings: CompareSettings) -> Job:
    """Dense data is centred for everybody, and laid out as the peers of that model prefer."""
    data = Centred(X, y)
    spread = np.sqrt(2 * data.null_loss)
    l1 = settings.l1_share * data.l1_max / spread if model in _L1_MODELS else 0.0
    l2 = {"ridge": settings.l2, "enet": l1}.get(model, 0.0)
    if sparse.issparse(X):
        return Job(data.X if l1 else sparse.csr_array(X), y / spread, l1, l2)
    lay_out = np.asfortranarray if l1 else np.ascontiguousarray
    return Job(lay_out(data.X), data.y / spread, l1, l2, fit_intercept=False)


def _synthetic(spec: str, settings: CompareSettings) -> Source:
    family, _, size = spec.partition(":")
    if family not in SIZES:
        raise ValueError(
            f"--problem takes {', '.join(NAMES)}, all or none, and a size as in tall:100000x20 "
            f"for the first {len(SIZES)}; got {spec!r}"
        )
    n, d = parse_shape(size, f"--problem {family}:") if size else SIZES[family]
    if n < 3 or (family == "ill-conditioned" and n <= d):
        raise ValueError(f"--problem {spec} has too few rows or columns")
    support = max(1, min(n, d) // 4)
    density = max(SPARSE_DENSITY, 3 / n) if family == "sparse" else 1.0
    generate = {
        "ill-conditioned": partial(synthetic.conditioned, kappa=settings.kappa),
        "correlated": partial(
            synthetic.gaussian, correlation=settings.correlation, support=support
        ),
        "sparse": partial(synthetic.sparse_gaussian, density=density),
    }.get(family, partial(synthetic.gaussian, support=support))
    return Source(f"{family} {n}x{d}", n, d, lambda seed: generate(n, d, seed=seed), density)


def _table(
    name: str, path: Path, target: str | None, reading: ReadOptions, recorder: Recorder
) -> Source:
    from fastreg.data.tables import read_xy

    table = read_xy(path, target, options=reading)
    recorder.note(*(f"{name}: {note.replace(str(path), path.name)}" for note in table.notes))
    return _real(name, table.X, table.y)


def _real(name: str, X: Matrix, y: np.ndarray) -> Source:
    X = X if sparse.issparse(X) else synthetic.standardised(X)
    if not Centred(X, y).l1_max:
        raise ValueError(
            f"{name} leaves nothing to fit: its target or all its features are constant"
        )
    n, d = X.shape
    return Source(f"{name} {n}x{d}", n, d, lambda seed: (X, y), X.size / (n * d))
