"""Amounts as a reader wants them in a sentence or a table."""

from rich.filesize import decimal


def seconds(value: float) -> str:
    """Write a time to three digits, as in 12.3 ms."""
    rounded = float(f"{value:.3g}")
    for unit, scale in ("s", 1.0), ("ms", 1e-3), ("µs", 1e-6):
        if abs(rounded) >= scale:
            return f"{rounded / scale:,g} {unit}"
    return f"{rounded / 1e-9:g} ns"


def size(value: float) -> str:
    """Write a number of bytes, as in 80.0 MB."""
    return decimal(int(value))


def amount(value: float, unit: str) -> str:
    """Write a positive number of "seconds" or "bytes" in its unit, and any other number bare."""
    if value > 0 and unit in ("seconds", "bytes"):
        return seconds(value) if unit == "seconds" else size(value)
    return f"{value:.6g}"


def scientific(value: float) -> str:
    """Write three digits at most: 263 and 1,000 in full, 1e6 and 2.5e-10 with an exponent."""
    if value == 0 or 1e-2 <= abs(value) < 99_950:
        return f"{float(f'{value:.3g}'):,g}"
    digits, _, exponent = f"{value:.2e}".partition("e")
    return f"{float(digits):g}e{int(exponent)}" if exponent else digits
