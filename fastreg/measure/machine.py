"""What a measurement was made on. Nothing here names the host, the user or a path."""

import os
import platform
import re
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import scipy.linalg  # noqa: F401  (loads both BLAS libraries, so that threadpoolctl sees them)
from threadpoolctl import threadpool_info

from fastreg import __version__
from fastreg.core.limits import machine_memory, usable_cores
from fastreg.measure.race import r_glmnet
from fastreg.measure.race.peers import PEERS

_PACKAGES = ("numba", "llvmlite", "numpy", "scipy", "pandas")
# The peers' libraries that are installed under another name than their module's.
_DISTRIBUTIONS = {
    "sklearn": "scikit-learn",
    "sklearnex": "scikit-learn-intelex",
    "glmnet": "python-glmnet",
}
# Variables that change which machine code runs, or how threads are used.
_ENVIRONMENT = (
    *("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OPENBLAS_THREAD_TIMEOUT", "OMP_WAIT_POLICY"),
    *("MKL_ENABLE_INSTRUCTIONS", "NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_DISABLE_JIT"),
    "NUMBA_NUM_THREADS",
)


def fingerprint() -> dict[str, Any]:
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


def _processor() -> str:
    """The model's name, with LLVM's name for its design: virtual machines often hide the model."""
    from llvmlite.binding import get_host_cpu_name

    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    model = re.search(r"model name\s*:\s*(.+)", info)
    return f"{model[1].strip() if model else platform.processor()} ({get_host_cpu_name()})"


def _versions() -> dict[str, str]:
    versions = {"fastreg": __version__}
    libraries = sorted({peer.library for peer in PEERS})
    for name in (*_PACKAGES, *(_DISTRIBUTIONS.get(library, library) for library in libraries)):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    if r_version := r_glmnet.version():
        versions["R glmnet"] = r_version
    return versions
