"""What a measurement was made on. Nothing here names the host, the user or a path."""

import hashlib
import os
import platform
import re
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import scipy.linalg  # noqa: F401  (loads both BLAS libraries, so that threadpoolctl sees them)
from threadpoolctl import threadpool_info

from fastreg import __version__
from fastreg.core.limits import machine_memory, usable_cores
from fastreg.measure.race import r_glmnet
from fastreg.measure.race.peers import PEERS

if TYPE_CHECKING:
    import pandas as pd

    from fastreg.measure.store import Result

_PACKAGES = ("numba", "llvmlite", "numpy", "scipy", "pandas")
# The peers' libraries that are installed under another name than their module's.
_DISTRIBUTIONS = {
    "sklearn": "scikit-learn",
    "sklearnex": "scikit-learn-intelex",
    "glmnet": "python-glmnet",
    r_glmnet.LIBRARY: "R glmnet",
}
# Variables that change which machine code runs, or how threads are used.
_ENVIRONMENT = (
    *("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OPENBLAS_THREAD_TIMEOUT", "OMP_WAIT_POLICY"),
    *("MKL_ENABLE_INSTRUCTIONS", "NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_DISABLE_JIT"),
    "NUMBA_NUM_THREADS",
)


def fingerprint() -> dict[str, object]:
    """Describe the processor, libraries, BLAS kernels and thread limit now in force."""
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    blas = {(p["internal_api"], p["version"] or "", p.get("architecture") or "") for p in pools}
    return {
        "cpu": _processor(),
        "cores": usable_cores(),
        "memory": machine_memory(),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "versions": _versions(),
        "blas": [{"library": a, "version": b, "kernel": c} for a, b, c in sorted(blas)],
        "threads": min((pool["num_threads"] for pool in pools), default=usable_cores()),
        "environment": {name: os.environ[name] for name in _ENVIRONMENT if name in os.environ},
    }


def identified() -> dict[str, object]:
    """The fingerprint, with a short digest of the host's name that tells like machines apart."""
    return fingerprint() | {"host": digest(platform.node())[:4]}


def label(found: dict[str, Any]) -> str:
    """Name a machine by its processor, and a digest of what decides every solver's speed on it."""
    facts = [found.get(key) for key in ("cpu", "cores", "memory", "system", "python", "host")]
    facts += [found.get("versions", {}).get(package) for package in _PACKAGES]
    return f"{found.get('cpu')} #{digest(repr([facts, found.get('environment')]))[:6]}"


@cache
def local_label() -> str:
    """The label of this machine."""
    return label(identified())


def with_machines(result: "Result") -> tuple["pd.DataFrame", dict[str, dict[str, Any]]]:
    """Return a stored table with every row's `machine`, and the fingerprint of each label."""
    if machines := result.run.get("machines"):
        return result.table, machines
    name = label(result.machine)
    return result.table.assign(machine=name), {name: result.machine}


@cache
def source_digest() -> str:
    """Identify fastreg's own source, which holds both its solvers and the harness."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest(repr([source.read_bytes() for source in sources]))[:12]


@cache
def version_of(library: str) -> str:
    """Return the version of a peer's library, or of fastreg; empty if it is not installed."""
    if library == r_glmnet.LIBRARY:
        return r_glmnet.version()
    with suppress(metadata.PackageNotFoundError):
        return __version__ if library == "fastreg" else metadata.version(_distribution(library))
    return ""


def digest(text: str) -> str:
    """Return the SHA-256 of a text, in hexadecimal."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _processor() -> str:
    """The model's name, with LLVM's name for its design: virtual machines often hide the model."""
    from llvmlite.binding import get_host_cpu_name

    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    model = re.search(r"model name\s*:\s*(.+)", info)
    return f"{model[1].strip() if model else platform.processor()} ({get_host_cpu_name()})"


def _versions() -> dict[str, str]:
    libraries = ["fastreg", *_PACKAGES, *sorted({peer.library for peer in PEERS})]
    return {_distribution(name): version_of(name) for name in libraries if version_of(name)}


def _distribution(library: str) -> str:
    return _DISTRIBUTIONS.get(library, library)
