"""The named problems: real data sets, and synthetic data of any shape.

The benchmark suites load this file from the checkout, so its top-level imports are relative.
"""

import hashlib
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from . import synthetic
from .bundled import Dataset, boston, external
from .options import ReadOptions
from .r_sets import R_SETS
from .synthetic import Matrix


@dataclass(frozen=True)
class Synthetic:
    """A seeded N x D problem, whose `values` are normal unless it says otherwise.

    X is sparse if it has a `density`, and has a chosen spectrum if it has a `kappa`. `support` of
    the true coefficients are nonzero. The last `dependent` columns are sums of two others.
    """

    n: int
    d: int
    support: int | None = None
    correlation: float = 0.0
    kappa: float | None = None
    density: float | None = None
    dependent: int = 0
    targets: int = 1
    values: Literal["normal", "float32", "genotypes", "tf-idf"] = "normal"
    title: str = "synthetic"

    @property
    def entries(self) -> float:
        """The number of values that X stores."""
        return self.n * self.d * (self.density or 1)

    @property
    def sparse(self) -> bool:
        return self.density is not None

    @property
    def digest(self) -> str:
        """Identifies the data, given a seed."""
        return repr(self)

    def draw(self, seed: int = 0) -> tuple[Matrix, np.ndarray]:
        """Generate X and y."""
        n, d, support = self.n, self.d, self.support
        X: Matrix
        if self.values == "genotypes":
            X, y = synthetic.genotypes(n, d, support, seed)
        elif self.values == "tf-idf":
            X, y = synthetic.documents(n, d, round(self.entries / n), support, seed)
        elif self.density:
            X, y = synthetic.sparse_gaussian(n, d, density=self.density, support=support, seed=seed)
        elif self.kappa:
            X, y = synthetic.conditioned(n, d, self.kappa, seed=seed)
        else:
            X, y = synthetic.gaussian(
                n, d, correlation=self.correlation, support=support, seed=seed
            )
        if count := self.dependent:
            X[:, -count:] = X[:, :count] + X[:, count : 2 * count]
        if self.targets > 1:
            y = y[:, None] + synthetic.gaussian(n, self.targets, seed=seed + 1)[0]
        if self.values == "float32":
            return X.astype(np.float32), y.astype(np.float32)
        return X, y


class RealData:
    """A loaded data set, with the interface of `Synthetic`."""

    def __init__(self, title: str, dataset: Dataset) -> None:
        self.title, self.dataset = title, dataset
        self.n, self.d = dataset.X.shape
        self.entries = dataset.X.size
        self.sparse = sparse.issparse(dataset.X)

    @cached_property
    def digest(self) -> str:
        """Identifies the data by its values."""
        X: Matrix = self.dataset.X
        arrays = [X] if isinstance(X, np.ndarray) else [X.data, X.indices, X.indptr]
        digest = hashlib.sha256(f"{self.title} {X.shape}".encode())
        for array in *arrays, self.dataset.y:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def draw(self, seed: int = 0) -> tuple[Matrix, np.ndarray]:
        """Return X, standardised unless it is sparse, and y. The seed changes nothing."""
        X = self.dataset.X
        return synthetic.standardised(X) if isinstance(X, np.ndarray) else X, self.dataset.y


NamedProblem = Synthetic | RealData


def load_table(path: Path, target: str | None, options: ReadOptions) -> RealData:
    """Load a user's table, under its file's name."""
    return RealData(path.name, _read(path, target, options))


def load_arrays(path: Path) -> RealData:
    """Load an .npz file that holds `y`, and either `X` or the arrays of `scipy.sparse.save_npz`."""
    with path.open("rb") as file:
        try:
            if not zipfile.is_zipfile(file):
                raise ValueError("it is not an .npz archive")
            with np.load(path) as arrays:
                if "y" not in arrays or not {"X", "data"} & {*arrays}:
                    raise ValueError(f"it needs arrays X and y, and has {', '.join(arrays)}")
                X = arrays["X"] if "X" in arrays else _sparse_in(arrays, path)
                return RealData(path.name, checked_arrays(X, arrays["y"]))
        except (ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            message = f"{path}: {error}"
            if "pickle" in str(error):
                message += ". Store a sparse X as data, indices, indptr, shape and format"
            raise ValueError(message) from None


def _sparse_in(arrays: Mapping[str, np.ndarray], path: Path) -> Matrix:
    if "format" not in arrays:
        raise ValueError("a sparse X needs the array format, such as 'csr', beside its others")
    X = sparse.load_npz(path)
    if hasattr(X, "check_format"):
        X.check_format()  # an index out of range would be read unchecked
    return X


def checked_arrays(X: ArrayLike | Matrix, y: ArrayLike) -> Dataset:
    """Convert a user's X to float64, dense or CSR, and y to a vector. Raises ValueError."""
    if np.iscomplexobj(X) or np.iscomplexobj(y):
        raise ValueError("X and y must be real")
    target = np.asarray(y, float)
    target = target[:, 0] if target.shape[1:] == (1,) else target
    features: Matrix
    if sparse.issparse(X):
        features = sparse.csr_array(X, dtype=float)
        features.sum_duplicates()
        if max(features.nnz, *features.shape) < 2**31:  # most peers take no longer indices
            features.indices = features.indices.astype(np.int32)
            features.indptr = features.indptr.astype(np.int32)
    else:
        features = np.asarray(X, float)
    if features.ndim != 2 or target.shape != features.shape[:1] or 0 in features.shape:
        shapes = f"{features.shape} and {target.shape}"
        raise ValueError(f"X and y must have shapes (N, D) and (N,), got {shapes}")
    values = features if isinstance(features, np.ndarray) else features.data
    if not (np.isfinite(values).all() and np.isfinite(target).all()):
        raise ValueError("X and y must hold no NaN or infinity")
    return Dataset(features, target, ())


def _read(path: Path, target: str | None, options: ReadOptions) -> Dataset:
    from fastreg.data.tables import read_xy  # slow to import

    table = read_xy(path, target, options=options)
    notes = tuple(note.replace(str(path), path.name) for note in table.notes)
    return Dataset(table.X, table.y, table.names, notes)


def _external(filename: str, target: str | None) -> Dataset:
    if not (path := external(filename)):
        raise FileNotFoundError(f"{filename} is not in the folder that FASTREG_DATA names")
    return _read(path, target, ReadOptions())


REAL_SETS: dict[str, Callable[[], Dataset]] = {
    "boston": boston,
    "california": partial(_external, "california.csv", "median_house_value"),
    "wine": partial(_external, "winequality-white.csv", "quality"),
    "riboflavin": partial(_external, "riboflavin.csv", "y"),
    "surveying": partial(_external, "surveying.svm", None),
}
"""The loader of each real data set. It raises FileNotFoundError if the set is absent."""

FAMILIES = {
    "tall": (20_000, 50),
    "wide": (200, 2_000),
    "correlated": (2_000, 200),
    "ill-conditioned": (5_000, 50),
    "sparse": (3_000, 300),
}
"""The default shape of each family of synthetic problems."""


def load(name: str) -> RealData:
    """Load one of the `REAL_SETS` or `R_SETS`. Raises FileNotFoundError if it is absent."""
    return RealData(name.capitalize(), (REAL_SETS | R_SETS)[name]())


def from_family(family: str, n: int, d: int, kappa: float, correlation: float) -> Synthetic:
    """Describe the N x D problem of one of the `FAMILIES`."""
    if family == "ill-conditioned":
        return Synthetic(n, d, kappa=kappa, title=family)
    if family == "sparse":
        return Synthetic(n, d, density=max(0.01, 3 / n), title=family)
    support = max(1, min(n, d) // 4)
    return Synthetic(n, d, support, correlation if family == "correlated" else 0.0, title=family)
