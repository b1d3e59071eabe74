"""Time each feature through each interface beside its usual peer, on the workloads' odd shapes.

    python benchmarks/scripts/interfaces.py [--only PATTERN] [--threads N] [--out FILE.csv]

This looks for slow spots and prints the worst ratio first. Peers run at their default tolerances,
which are looser than fastreg's, so it understates fastreg where the peer iterates. For claims at
equal, verified accuracy, use `fastreg compare --workload`.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.linalg
import statsmodels.api as sm
from sklearn import linear_model, model_selection
from threadpoolctl import threadpool_limits

import fastreg
from fastreg.data.catalogue import Synthetic
from fastreg.data.tables import read_xy
from fastreg.measure.timing import interleave
from fastreg.measure.workloads import WORKLOADS

ODD = Synthetic(30_000, 37)


def workload_data(name):
    return next(workload.data.draw for workload in WORKLOADS if workload.name == name)


def changed(change, data=ODD):
    X, y = data.draw()
    return change(X), y


def with_one_hot(X):
    return np.hstack([X, np.eye(12)[np.arange(len(X)) % 12]])


def frame(X):
    return pd.DataFrame(X).add_prefix("x")


INPUTS = {
    "tiny": workload_data("ols-100x5"),
    "10 million rows": Synthetic(10_000_000, 5).draw,
    "odd D": ODD.draw,
    "D = 1": workload_data("ols-300000x1"),
    "N near D": workload_data("ols-410x400"),
    "wide": workload_data("ridge-150x7000"),
    "float32": partial(changed, np.float32),
    "Fortran": partial(changed, np.asfortranarray),
    "strided": partial(changed, lambda X: X[:, ::2]),
    "one-hot": partial(changed, with_one_hot),
    "DataFrame": partial(changed, frame),
    "small DataFrame": partial(changed, frame, Synthetic(300, 9)),
    "weights": lambda: (*ODD.draw(), np.linspace(0.1, 2, ODD.n)),
    "50 targets": workload_data("ridge-2000x20"),
    "sparse tall": workload_data("ridge-50000x150"),
    "sparse square": workload_data("ridge-6000x3000"),
}
ALPHAS = np.geomspace(1e-2, 1e2, 20)
ESTIMATORS = {
    "LinearRegression": ({}, ""),
    "Ridge": ({}, ""),
    "Lasso": ({"alpha": 0.01}, ""),
    "RidgeCV": ({"alphas": ALPHAS}, "million|square"),
    "LassoCV": ({}, "million|targets|square|near"),
    "SGDRegressor": ({"max_iter": 5, "tol": None, "eta0": 1e-4}, "million|targets"),
}
"""Each estimator's parameters, and the inputs left out because the peer is very slow or refuses."""


def fits(name, data):
    options = ESTIMATORS[name][0]
    return [partial(getattr(home, name)(**options).fit, *data) for home in (fastreg, linear_model)]


def sgd_fits(data):
    weights = {"sample_weight": data[2]} if len(data) > 2 else {}
    return [partial(fit, **weights) for fit in fits("SGDRegressor", data[:2])]


def predictions(data):
    return [partial(fit().predict, data[0]) for fit in fits("Ridge", data)]


def validations(data):
    return [
        partial(fastreg.cross_validate, fastreg.Ridge(), *data[:2]),
        partial(model_selection.cross_validate, linear_model.Ridge(), *data[:2]),
    ]


def summaries(data):
    return [
        lambda: fastreg.LinearRegression().fit(*data[:2]).summary(),
        lambda: sm.OLS(data[1], sm.add_constant(data[0])).fit().summary2(),
    ]


def ranks(data):
    def by_hand():
        centred = data[0] - data[0].mean(axis=0)
        return scipy.linalg.qr(centred, mode="r", pivoting=True), np.linalg.cond(centred)

    return [partial(fastreg.check_rank, data[0]), by_hand]


def solves(data):
    X, y = data
    return [
        lambda: fastreg.solve(fastreg.Problem(X, y)),
        lambda: np.linalg.lstsq(X - X.mean(axis=0), y - y.mean()),
    ]


def paths(data):
    return [partial(home.lasso_path, *data) for home in (fastreg, linear_model)]


DENSE_ONLY = "million|sparse|targets|weights"
FEATURES = {
    **{name: (partial(fits, name), skip) for name, (_, skip) in ESTIMATORS.items()},
    "SGDRegressor": (sgd_fits, ESTIMATORS["SGDRegressor"][1]),
    "predict": (predictions, ""),
    "cross_validate": (validations, "million|weights"),
    "lasso_path": (paths, "million|targets|weights|square"),
    "solve": (solves, DENSE_ONLY),
    "summary": (summaries, DENSE_ONLY + "|wide"),
    "check_rank": (ranks, DENSE_ONLY),
}

PEER_FIT = """
import sys, pandas, sklearn.linear_model as models, sklearn.model_selection as selection
table = pandas.read_csv(sys.argv[1]); y = table.pop("y")
selection.cross_validate(models.LinearRegression().fit(table, y), table, y)
"""
OUR_START = "import fastreg; fastreg.solve(fastreg.Problem([[1], [2], [4]], [1, 2, 3]))"
PEER_START = "from sklearn.linear_model import Ridge; Ridge().fit([[1], [2], [4]], [1, 2, 3])"


def python(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def command_line(folder):
    yield "start-up", "first solve", lambda: [python("-c", OUR_START), python("-c", PEER_START)]
    yield (
        "start-up",
        "--help",
        lambda: [python("-m", "fastreg", "--help"), python("-m", "pip", "--help")],
    )
    for n in (500, 300_000):

        def table(n=n):
            path, (X, y) = folder / f"{n}.csv", Synthetic(n, 12).draw()
            frame(X).assign(y=y).round(6).to_csv(path, index=False)
            return str(path)

        def reads():
            return [partial(read_xy, path := table(), "y"), partial(pd.read_csv, path)]

        def commands():
            ours = python("-m", "fastreg", "fit", path := table(), "--target", "y")
            return [ours, python("-c", PEER_FIT, path)]

        yield "read CSV", f"{n} rows", reads
        yield "fastreg fit", f"{n} rows", commands


def cases(folder):
    """(feature, input, a function that prepares our call and the peer's)."""
    for label, make in INPUTS.items():
        for feature, (prepare, skip) in FEATURES.items():
            if not (skip and re.search(skip, label)):
                yield feature, label, lambda prepare=prepare, make=make: prepare(make())
    yield from command_line(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="a regular expression for 'feature, input'")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--out", type=Path)
    options, rows, rng = parser.parse_args(), [], np.random.default_rng(0)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(options.threads):
        for feature, label, prepare in cases(Path(folder)):
            if re.search(options.only, f"{feature}, {label}"):
                samples = interleave(dict(enumerate(prepare())), options.repeats, rng)
                rows.append((feature, label, np.median(samples[0]), np.median(samples[1])))
                print(*rows[-1], file=sys.stderr)
    table = pd.DataFrame(rows, columns=["feature", "input", "seconds", "peer_seconds"])
    table = table.assign(speedup=table.peer_seconds / table.seconds).sort_values("speedup")
    print(table.to_string(index=False, float_format="{:.3g}".format))
    if options.out:
        table.to_csv(options.out, index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
