"""Measure `partial_fit` and Dask fits: the figures of docs/large-data.md.

    python benchmarks/scripts/large_data.py {stream,chunks,workers,peers} [--scale 0.1]

Every timed answer is checked. Peak memory needs Linux or macOS.
"""

import argparse
import math
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from statistics import median

import numpy as np

import fastreg
from fastreg.measure.machine import fingerprint
from fastreg.measure.timing import interleave, sample

D = 20
COEF = np.linspace(-1, 1, D)
BLOCK = 250_000  # rows: 40 MB
TARGET = 1e-8  # the relative error in norm that counts as equal accuracy


def block(index, height=BLOCK):
    """[X, y], uniform because that is the cheapest to draw."""
    rows = np.random.default_rng(index).random((height, D + 1))
    rows -= 0.5
    rows[:, D] += rows[:, :D] @ COEF
    return rows


def check_recovered(model, n):
    """The noise has the features' variance, so a slope's standard error is 1 / sqrt(n)."""
    assert np.abs(model.coef_ - COEF).max() < 6 / math.sqrt(n)


def peak_megabytes():
    unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def stream_once(n):
    fastreg.LinearRegression().partial_fit(*np.hsplit(block(0), [D]))  # loads the kernels
    model, fitting, start = fastreg.LinearRegression(), 0.0, time.perf_counter()
    for index in range(n // BLOCK):
        rows = block(index)
        fitting += sample(partial(model.partial_fit, rows[:, :D], rows[:, D]), min_time=0)
    check_recovered(model, n)
    return fitting, time.perf_counter() - start, peak_megabytes()


def stream(scale):
    """`partial_fit` on 1e7 and 1e8 rows, each in a new process."""
    for n in (int(1e7 * scale), int(1e8 * scale)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            fitting, total, peak = process.submit(stream_once, n).result()
        print(f"{n:,} rows: {fitting:.3f} s fitting, {total:.2f} s in all, peak {peak:.0f} MB")


def chunks(scale):
    """The cost of one small chunk, if the coefficients are read after it and if not."""
    rng = np.random.default_rng(0)
    for d, height in [(20, 1), (20, 100), (200, 10), (1000, 10)]:
        rows = rng.normal(size=(4 * d + height, d + 1))
        model = fastreg.Ridge().partial_fit(rows[:, :d], rows[:, d])
        add = partial(model.partial_fit, rows[:height, :d], rows[:height, d])
        calls = {"unread": add, "read": lambda add=add: add().coef_}
        times = interleave(calls, max(1, int(7 * scale)), rng, min_time=0.01)
        shown = ", ".join(f"{key} {1e3 * median(t):.3f} ms" for key, t in times.items())
        print(f"{height} x {d}: {shown}")


@contextmanager
def cluster(count):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=count, **options) as local, Client(local) as client:
        client.run(stream_once, BLOCK)
        yield client


def generated(blocks, height=BLOCK):
    import dask.array as da

    def make(block_id=None):
        return block(block_id[0], height)

    rows = da.map_blocks(make, chunks=((height,) * blocks, (D + 1,)), meta=np.empty((0, 0)))
    # Unlike slices, these fuse with the making of a block and with its summary: one task in all.
    X = rows.map_blocks(lambda part: part[:, :D], chunks=(rows.chunks[0], D))
    return X, rows.map_blocks(lambda part: part[:, D:], chunks=(rows.chunks[0], 1))


def fit_generated(blocks, height=BLOCK):
    model = fastreg.LinearRegression()
    seconds = sample(partial(model.fit, *generated(blocks, height)), min_time=0)
    check_recovered(model, blocks * height)
    return seconds


def workers(scale):
    """Generated blocks on one worker and on two, and what the costs imply for a hundred."""
    blocks, seconds = int(1e8 * scale) // BLOCK, {}
    for count in (1, 2):
        with cluster(count) as client:
            fit_generated(8)
            tenth = median(fit_generated(blocks // 10) for _ in range(3))
            seconds[count] = fit_generated(blocks)
            print(
                f"{count} worker(s): {blocks // 10 * BLOCK:,} rows {tenth:.2f} s, "
                f"{blocks * BLOCK:,} rows {seconds[count]:.2f} s; peak "
                f"{max(client.run(peak_megabytes).values()):.0f} MB a worker, "
                f"{peak_megabytes():.0f} MB for client and scheduler"
            )
            if count == 2:
                overhead = fit_generated(2 * blocks, 100) / (2 * blocks)
    print(f"two workers are {seconds[1] / seconds[2]:.2f} times as fast as one")
    per_row = 2 * seconds[2] / (blocks * BLOCK)
    print(f"{1e9 * per_row:.0f} ns a row on a worker; {1e3 * overhead:.2f} ms a near-empty block")
    for height in (BLOCK, 4 * BLOCK):
        work, scheduling = 1e10 * per_row / 100, 1e10 / height * overhead
        print(
            f"PROJECTION, 1e10 rows on 100 workers in blocks of {height:,}: {work:.0f} s of work "
            f"+ at most {scheduling:.0f} s of scheduling"
        )


def peers(scale):
    """Rows held in two workers' memory. The peers get their column of ones for free."""
    import dask.array as da
    from distributed import wait

    with cluster(2):
        X, y = generated(max(2, int(12 * scale)))
        Z = da.hstack([X, da.ones_like(y)]).rechunk({1: -1})
        X, y, Z = (a.map_blocks(np.ascontiguousarray).persist() for a in (X, y[:, 0], Z))
        wait([X, y, Z])
        exact = np.linalg.solve(*da.compute(Z.T @ Z, Z.T @ y))  # Z's condition number is 3.5

        def ours():
            model = fastreg.LinearRegression().fit(X, y)
            return np.append(model.coef_, model.intercept_)

        calls = {"fastreg": ours, "lstsq": lambda: da.linalg.lstsq(Z, y)[0].compute()}
        calls |= dask_ml_calls(Z, y)
        errors = {name: [] for name in calls}

        def checked(name):
            errors[name].append(np.linalg.norm(calls[name]() - exact) / np.linalg.norm(exact))

        times = interleave({k: partial(checked, k) for k in calls}, 5, np.random.default_rng(0))
    print(f"{len(y):,} rows")
    for name, samples in times.items():
        error, ratio = max(errors[name]), median(samples) / median(times["fastreg"])
        verdict = f"{ratio:.1f}x" if error <= TARGET else "not accurate enough"
        print(
            f"{name}: {median(samples):.3f} s ({min(samples):.3f} to {max(samples):.3f}), "
            f"error {error:.0e}, {verdict}"
        )


def dask_ml_calls(Z, y):
    """Unpenalised, and stopped as early as the target allows: one Newton step is exact."""
    try:
        from dask_ml.linear_model import LinearRegression
    except ImportError as error:
        print(f"dask-ml is left out: {error}")
        return {}
    settings = {
        "newton": {"max_iter": 0},  # it counts from 0
        "lbfgs": {"C": 1e30, "tol": TARGET * len(y) / 50},
    }

    def fit(solver):
        model = LinearRegression(solver=solver, fit_intercept=False, **settings[solver])
        return model.fit(Z, y).coef_

    return {f"dask-ml {solver}": partial(fit, solver) for solver in settings}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (stream, chunks, workers, peers)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--scale", type=float, default=1.0, help="of the sizes, from 0.025")
    arguments, machine = parser.parse_args(), fingerprint()
    print(f"{machine['cpu']}, {machine['cores']} cores")
    parts[arguments.part](arguments.scale)
