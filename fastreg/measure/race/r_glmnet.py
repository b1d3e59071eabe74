"""R's glmnet as a peer. A worker starts one R process, which runs `r_glmnet.R`.

Sending the data and reading the answer are off the clock, so R is timed on a matrix that it
already holds by column. Only one line each way through a pipe is added to its time.
"""

import shutil
import subprocess
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fastreg.measure.calls import Answer, Call, Instance

LIBRARY = "r-glmnet"
_LOAD, _CONFIGURE, _FIT, _REPORT = 1, 2, 3, 4


@cache
def version() -> str:
    """Return the version of glmnet that the `Rscript` on the PATH has; empty if there is none."""
    if not shutil.which("Rscript"):
        return ""
    command = ["Rscript", "-e", "cat(format(packageVersion('glmnet')))"]
    answer = subprocess.run(command, capture_output=True, text=True)
    return "" if answer.returncode else answer.stdout.rpartition("\n")[2]


def prepare(instance: Instance, alpha: float, lambdas: np.ndarray, tol: float, method: str) -> Call:
    """Prepare the call of `glmnet`, or for a search `cv.glmnet`, with that `type.gaussian`."""
    _load(instance)
    folds = np.array_split(instance.y, instance.folds) if instance.job.endswith("-cv") else []
    options = [alpha, tol, instance.fit_intercept, method == "covariance"]
    _ask(_CONFIGURE, options, lambdas, [len(fold) for fold in folds])

    def fit() -> Instance:
        _ask(_FIT)
        return instance

    return fit


def read(instance: object) -> Answer:
    """Fetch the answer of the last fit, whose call returned its instance."""
    assert isinstance(instance, Instance)
    (chosen,), intercepts, places, values = (
        np.array(part.split(), float) for part in _ask(_REPORT).split(";")
    )
    path = np.zeros((len(intercepts), instance.X.shape[1]))
    path.flat[places.astype(int)] = values
    if instance.job == "lasso-path":
        return Answer(path)
    alpha = instance.alphas[int(chosen)] if instance.alphas else None
    return Answer(path[int(chosen)], intercepts[int(chosen)], alpha=alpha)


@lru_cache(maxsize=1)
def _load(instance: Instance) -> None:
    X = instance.X
    if isinstance(X, np.ndarray):
        _ask(_LOAD, X.shape, instance.y, X.ravel("F"), [], [])
    else:
        columns = X.tocsc()
        _ask(_LOAD, X.shape, instance.y, columns.data, columns.indices, columns.indptr)


@cache
def _session() -> subprocess.Popen[bytes]:
    """Start R. It is in the worker's process group, and ends when its input closes."""
    command = ["Rscript", str(Path(__file__).with_suffix(".R"))]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _ask(request: int, *vectors: ArrayLike) -> str:
    """Send a request as doubles, with each vector's length before it, and return R's line."""
    session = _session()
    assert session.stdin and session.stdout
    session.stdin.write(np.float64(request).tobytes())
    for vector in vectors:
        session.stdin.write(np.append(np.size(vector), vector).astype(float).tobytes())
    session.stdin.flush()
    status, _, reply = session.stdout.readline().decode().partition(" ")
    if status != "ok":
        raise RuntimeError(f"R: {reply.strip() or 'its process ended'}")
    return reply
