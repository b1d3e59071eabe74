"""The one way to declare a kernel: serial, free of the GIL, and cached on disk."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.sigutils import normalize_signature

if vars(numba.config)["DISABLE_JIT"]:
    raise ValueError(
        "NUMBA_DISABLE_JIT is set, but fastreg's kernels use vector instructions and run only "
        "when compiled. Unset the variable."
    )

# Numba invalidates a cached function only when its own file changes, so a kernel would keep the old
# code of a helper defined elsewhere. Its name is in its cache key: hash all sources into that.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile with strict IEEE arithmetic, which error-free transformations depend on."""
    return _declare(function, fastmath=False)


def uncounted_kernel(function: Callable[..., Any]) -> Any:
    """A `kernel` that creates and returns no array, and so is spared counting references to them.

    Those atomic counts are much of the cost of a call that does little.
    """
    return _declare(function, fastmath=False, counted=False)


def reassociating_kernel(function: Callable[..., Any]) -> Any:
    """Compile with freedom to reorder and fuse, so that sums vectorise. NaN still propagates."""
    return _declare(function, fastmath={"reassoc", "contract"})


def _declare(function: Callable[..., Any], fastmath: bool | set[str], counted: bool = True) -> Any:
    function.__qualname__ += f"_{_DIGEST}"
    options: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": counted}
    compiled: Any = numba.njit(function, nogil=True, fastmath=fastmath, **options)
    with contextlib.suppress(RuntimeError):  # no folder is writable: run uncached
        compiled._cache = _ForgivingCache(function)
    return compiled


class _ForgivingCache(FunctionCache):
    """Numba's cache, except that a damaged file or a full disk costs only a compilation."""

    def load_overload(self, signature: object, context: object) -> object:
        try:
            stored = super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            self._empty_index()
            return None
        # Two processes that compile different argument types at once may claim the same file.
        if stored and tuple(stored.signature.args) != tuple(normalize_signature(signature)[0]):
            return None
        return stored

    def save_overload(self, signature: object, compiled: object) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception:  # the index is written first, so it may now name a stale file
            self._empty_index()

    def _empty_index(self) -> None:
        with contextlib.suppress(OSError):
            self.flush()
