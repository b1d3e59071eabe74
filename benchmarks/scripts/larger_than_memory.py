"""Fit and predict on a Parquet file several times larger than a memory cap set on the process.

    python benchmarks/scripts/larger_than_memory.py [--rows 20e6] [--cap-mb 700] [--folder DIR]

Linux only. The cap is RLIMIT_DATA, which bounds all the private writable memory that the process
maps, touched or not. The folder needs room for the table twice; both files are removed.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SLOPES = np.arange(1.0, 21.0)
GROUP_ROWS = 250_000


def write_table(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    names = [*(f"x{j}" for j in range(len(SLOPES))), "y"]
    schema = pa.schema([(name, pa.float64()) for name in names])
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for start in range(0, rows, GROUP_ROWS):
            X = rng.random((len(SLOPES), min(GROUP_ROWS, rows - start)))
            y = SLOPES @ X + rng.standard_normal(X.shape[1])
            writer.write_table(pa.table([*X, y], schema=schema))


def capped(cap: int, *arguments: object) -> str:
    """Run fastreg under the cap; give its wall time, start-up included, and peak resident size."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "fastreg", *map(str, arguments)],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap)),
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"fastreg {arguments[0]} failed under the cap")
    return f"{time.perf_counter() - start:.1f} s, peak {usage.ru_maxrss * 1024 / 1e6:.0f} MB"


def measure(folder: Path, rows: int, cap: int) -> None:
    table, model, out = folder / "table.parquet", folder / "model.json", folder / "out.parquet"
    write_table(table, rows)
    size = table.stat().st_size
    print(f"{rows:,} x {len(SLOPES)}: {size / 1e9:.2f} GB, {size / cap:.1f} times the cap")
    print("  fit:    ", capped(cap, "fit", table, "--target", "y", "--save", model))
    slopes = list(json.loads(model.read_bytes())["coefficients"].values())
    worst = np.abs(slopes - SLOPES).max() / np.sqrt(12 / rows)
    print(f"  the worst slope is {worst:.1f} standard errors from the truth")
    print("  predict:", capped(cap, "predict", model, table, "--out", out), flush=True)
    if worst > 5 or pq.read_metadata(out).num_rows != rows:
        sys.exit("wrong result")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=float, default=20e6)
    parser.add_argument("--cap-mb", type=int, default=700)
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        for rows in options.rows / 10, options.rows:
            measure(Path(folder), int(rows), options.cap_mb * 10**6)


if __name__ == "__main__":
    main()
