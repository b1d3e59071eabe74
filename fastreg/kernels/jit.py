"""The one way to declare a kernel: serial, free of the GIL, and cached on disk."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

# Numba invalidates a cached function only when its own file changes, so a kernel would keep the old
# code of a helper defined elsewhere. Its name is in its cache key: hash all sources into that.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile with strict IEEE arithmetic, which error-free transformations depend on."""
    return _declare(function, fastmath=False)


def reassociating_kernel(function: Callable[..., Any]) -> Any:
    """Compile with freedom to reorder and fuse, so that sums vectorise. NaN still propagates."""
    return _declare(function, fastmath={"reassoc", "contract"})


def _declare(function: Callable[..., Any], fastmath: bool | set[str]) -> Any:
    function.__qualname__ += f"_{_DIGEST}"
    options: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(function, nogil=True, fastmath=fastmath, **options)
    with contextlib.suppress(RuntimeError):  # no folder is writable: run uncached
        compiled.enable_caching()
    return compiled
