"""Amounts as a reader wants them in a sentence or a table."""

from rich.filesize import decimal


def seconds(value: float) -> str:
    """A time to three digits, as in 12.3 ms."""
    rounded = float(f"{value:.3g}")
    for unit, scale in ("s", 1.0), ("ms", 1e-3), ("µs", 1e-6):
        if abs(rounded) >= scale:
            return f"{rounded / scale:,g} {unit}"
    return f"{rounded / 1e-9:g} ns"


def size(value: float) -> str:
    """A number of bytes, as in 80.0 MB."""
    return decimal(int(value))
