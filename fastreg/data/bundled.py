"""The data sets that ship with fastreg, and where to look for those that do not."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

_SETS = Path(__file__).parent / "sets"


@dataclass(frozen=True)
class Dataset:
    """Features, target, the features' names, and `notes` on any rows or columns left out."""

    X: np.ndarray
    y: np.ndarray
    names: tuple[str, ...]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class CertifiedSet:
    """A NIST regression problem. The certified vectors start with the intercept, if it has one."""

    X: np.ndarray
    y: np.ndarray
    fit_intercept: bool
    estimates: np.ndarray
    standard_errors: np.ndarray
    residual_sd: float
    r2: float
    f: float


def boston() -> Dataset:
    """Load Boston housing (Harrison and Rubinfeld, 1978), whose column B is derived from race.

    >>> boston().X.shape
    (506, 13)
    """
    header, *rows = (_SETS / "boston.csv").read_text(encoding="utf-8").splitlines()
    table = np.loadtxt(rows, delimiter=",")
    return Dataset(table[:, :-1].copy(), table[:, -1].copy(), tuple(header.split(",")[:-1]))


def nist() -> dict[str, CertifiedSet]:
    """Load the 11 linear least-squares problems of NIST's Statistical Reference Datasets, by name.

    >>> nist()["Longley"].X.shape
    (16, 6)
    """
    stored = json.loads((_SETS / "nist.json").read_text(encoding="utf-8"))
    return {
        name: CertifiedSet(
            X=np.hstack([np.array(entry["x"]) ** (k + 1) for k in range(entry["degree"])]),
            y=np.array(entry["y"]),
            fit_intercept=entry["intercept"],
            estimates=np.array(entry["estimates"]),
            standard_errors=np.array(entry["standard_errors"]),
            residual_sd=entry["residual_sd"],
            r2=entry["r2"],
            f=np.inf if entry["f"] is None else entry["f"],
        )
        for name, entry in stored.items()
    }


def external(filename: str) -> Path | None:
    """Find a file in the folder that FASTREG_DATA names. Returns None if it is absent."""
    folder = os.environ.get("FASTREG_DATA")
    return Path(folder, filename) if folder and Path(folder, filename).is_file() else None
