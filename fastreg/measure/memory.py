"""The peak memory that one call adds to its process."""

import ctypes
import re
import tracemalloc
from collections.abc import Callable
from pathlib import Path

_PROCESS = Path("/proc/self")


def peak_growth(call: Callable[[], object]) -> float:
    """Measure the larger of the traced peak and, on Linux, the resident peak's growth, in bytes.

    Tracing is exact for Python, NumPy and Numba but blind to native libraries' own workspace. The
    resident set sees that, to within some pages.
    """
    before = _reset_resident_peak()
    traced = traced_peak(call)
    return traced if before is None else max(traced, float(_resident_peak() - before))


def traced_peak(call: Callable[[], object]) -> float:
    """Measure the most bytes that Python, NumPy and Numba hold at once during the call."""
    tracemalloc.start()
    try:
        call()
        return float(tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()


def _reset_resident_peak() -> int | None:
    try:
        # Freed heap that stays resident would be reused unseen.
        ctypes.CDLL("libc.so.6").malloc_trim(0)
        (_PROCESS / "clear_refs").write_text("5")
        return _resident_peak()
    except OSError:
        return None


def _resident_peak() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", (_PROCESS / "status").read_text())[0])
