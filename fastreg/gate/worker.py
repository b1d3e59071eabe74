"""Runs asv benchmarks on request, inside the environment of one side.

This is a script for the project's own Python, so it imports asv_runner and nothing of fastreg.
Every job runs in a fork, as asv gives every benchmark its own process. A benchmark stays set up
between requests for a sample, which lets the two sides take turns within milliseconds.
"""

from __future__ import annotations

import contextlib
import io
import itertools
import json
import math
import os
import pickle
import shutil
import sys
import traceback
from pathlib import Path
from typing import Any

from asv_runner.benchmarks._base import Benchmark
from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.benchmarks.time import TimeBenchmark
from asv_runner.discovery import disc_benchmarks, get_benchmark_from_name, update_sys_path

# One turn: batches of at least a millisecond, for 10 ms in all or one call if that is longer.
TURN = {"repeat": (1, 1000, 0.01), "sample_time": 0.001, "warmup_time": 0, "min_run_count": 1}


class Channel:
    """The child's end of the pipes of `measure/child.py`, taken from the suite's reach."""

    def __init__(self) -> None:
        self._requests, self._replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def receive(self) -> object:
        message, _array_sizes = pickle.load(self._requests)
        return pickle.loads(message)

    def send(self, **message: object) -> None:
        # JSON leaves only built-in types: the parent may lack the suite's packages.
        pickle.dump((pickle.dumps(json.loads(json.dumps(message))), []), self._replies)
        self._replies.flush()


def main(suite: str, suite_tree: str, own_tree: str, launch_method: str) -> None:
    channel = Channel()
    del sys.path[0]  # this file's folder
    update_sys_path(suite)
    redirect_imports(Path(suite), Path(suite_tree), Path(own_tree))
    if launch_method == "forkserver":
        list(disc_benchmarks(suite, ignore_import_errors=True))
    while True:
        job = channel.receive()
        if not isinstance(job, dict):  # meant for a fork that has since died
            continue
        sys.stdout.flush()
        child = os.fork()
        if child == 0:
            os._exit(run_job(channel, suite, job))
        status = os.waitpid(child, 0)[1]
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        channel.send(exit=code)


def redirect_imports(suite: Path, suite_tree: Path, own_tree: Path) -> None:
    """Give this side's code, not HEAD's, to a suite that puts its checkout on sys.path."""

    def finder(entry: str) -> Any:
        path = Path(entry).resolve()
        inside = suite_tree in (path, *path.parents) and suite not in (path, *path.parents)
        if not (inside and entry in sys.path):
            raise ImportError
        return default(str(own_tree / path.relative_to(suite_tree)))

    default = sys.path_hooks[-1]
    sys.path_hooks.insert(0, finder)


def run_job(channel: Channel, suite: str, job: dict[str, Any]) -> int:
    try:
        if "id" in job:
            serve_samples(channel, suite, job)
        else:
            channel.send(value=discover(suite, job["module"]))
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    return 0


def discover(suite: str, module: str) -> dict[str, object]:
    """Describe each benchmark, the suite's import errors, and where it found `module`."""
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
                "timeout": benchmark.timeout,
                "cache": benchmark.setup_cache_key,
                "cache_timeout": benchmark.setup_cache_timeout,
            }
    failed = "Traceback (most recent call last)" in output.getvalue()
    origin = getattr(sys.modules.get(module), "__file__", None)
    return {"benchmarks": entries, "errors": output.getvalue() if failed else "", "origin": origin}


def serve_samples(channel: Channel, suite: str, job: dict[str, Any]) -> None:
    os.chdir(job["folder"])
    benchmark = get_benchmark_from_name(suite, job["id"], TURN if job["repeats"] else None)
    if benchmark.setup_cache_key is not None:
        benchmark.set_cache(load_cache(benchmark, Path(job["cache"]), job["folder"]))
    skipped = benchmark.do_setup()
    try:
        if job["repeats"] and not skipped:
            skipped = sample(benchmark) is None  # the first call loads and compiles
        channel.send(value=None)
        while channel.receive() == "sample":
            channel.send(value=None if skipped else sample(benchmark))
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


if __name__ == "__main__":
    main(*sys.argv[1:])
