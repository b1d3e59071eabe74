"""Finds and runs asv benchmarks, with asv's own runner."""

from __future__ import annotations

import contextlib
import io
import itertools
import math
import os
import pickle
import shutil
from pathlib import Path
from typing import Any

from asv_runner.benchmarks._base import Benchmark
from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.benchmarks.time import TimeBenchmark
from asv_runner.discovery import disc_benchmarks, get_benchmark_from_name, update_sys_path

from .imports import OwnBuild
from .profiler import CallProfiler
from .protocol import TURN, Channel


def main(channel: Channel, finder: OwnBuild, folder: str, launch_method: str) -> None:
    finder.install()
    update_sys_path(folder)
    if launch_method == "forkserver":
        list(disc_benchmarks(folder, ignore_import_errors=True))
    channel.serve_jobs(lambda: discover(folder), lambda job: serve_samples(channel, folder, job))


def discover(suite: str) -> dict[str, object]:
    """Describe each benchmark, and the suite's import errors."""
    with contextlib.redirect_stderr(io.StringIO()) as output:
        benchmarks = list(disc_benchmarks(suite, ignore_import_errors=True))
    entries = {}
    for benchmark in benchmarks:
        timed = isinstance(benchmark, TimeBenchmark)
        for index, choice in enumerate(itertools.product(*benchmark.params)):
            entries[benchmark.name + (f"({', '.join(choice)})" if choice else "")] = {
                "id": f"{benchmark.name}-{index}" if choice else benchmark.name,
                "unit": str(benchmark.unit),
                "noisy": timed or benchmark.type == "peakmemory",
                "repeats": timed and (benchmark.repeat, benchmark.warmup_time) != (1, 0),
                "profiles": type(benchmark) is TimeBenchmark,  # timeraw_ runs in another process
                "timeout": benchmark.timeout,
                "cache": benchmark.setup_cache_key,
                "cache_timeout": benchmark.setup_cache_timeout,
            }
    failed = "Traceback (most recent call last)" in output.getvalue()
    return {"benchmarks": entries, "errors": output.getvalue() if failed else ""}


def serve_samples(channel: Channel, suite: str, job: dict[str, Any]) -> None:
    os.chdir(job["folder"])
    benchmark = get_benchmark_from_name(suite, job["id"], TURN if job["repeats"] else None)
    if benchmark.setup_cache_key is not None:
        benchmark.set_cache(load_cache(benchmark, Path(job["cache"]), job["folder"]))
    profiler = CallProfiler() if job["profile"] else None
    if profiler:
        benchmark.func = profiler.watch(benchmark.func)
    skipped = benchmark.do_setup()
    try:
        if job["repeats"] and not skipped:
            skipped = sample(benchmark) is None  # the first call loads and compiles
        if profiler and not skipped:
            channel.serve_turns(lambda: profiler.record(benchmark.do_run))
        else:
            channel.serve_turns(lambda: None if skipped else sample(benchmark))
    finally:
        benchmark.do_teardown()


def load_cache(benchmark: Benchmark, cache: Path, folder: str) -> object:
    """Run `setup_cache` once, in `cache`. Link its files into `folder`, and return its result."""
    stored = cache / "cache.pickle"
    if not stored.exists():
        cache.mkdir(parents=True, exist_ok=True)
        os.chdir(cache)
        stored.write_bytes(pickle.dumps(benchmark.do_setup_cache()))
        os.chdir(folder)
    shutil.copytree(cache, folder, symlinks=True, copy_function=os.link, dirs_exist_ok=True)
    return pickle.loads(stored.read_bytes())


def sample(benchmark: Benchmark) -> list[float] | None:
    """Run one turn. Return None where asv records no number: a skip, a NaN or another type."""
    try:
        result = benchmark.do_run()
    except SkipNotImplemented:
        return None
    if isinstance(result, dict) and "samples" in result:
        return result["samples"]
    return [float(result)] if hasattr(result, "__float__") and math.isfinite(result) else None
