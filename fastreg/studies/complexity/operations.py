"""What the study times, the bound claimed for each, and the work that each must do."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from fastreg.stats.orders import Order, parse_order

# Values of the table's `operation` column. For the last four, `solver` says what was timed.
TOTAL = "normal equations"
GRAM = "Gram matrix"
FACTORISATION = "factorisation"
STEP = "gradient step"
SWEEP = "coordinate sweep"
MEMORY = "working memory"
USER = "solve"
ITERATION = "iteration"
IMPORTED = "imported"
MAP = "map"

# In the map, a solver is given up on once it takes this many times the fastest solver's time.
PATIENCE = 3

DENSE_COPY = "given a dense copy of X"

MAIN_CLAIM = parse_order("ND² + D³")
Count = Callable[[pd.Series, pd.Series], pd.Series]


@dataclass(frozen=True)
class Row:
    """One measurement. `work` is the flops or bytes of a roofline probe.

    `load` is the wall time of the measurement over its time with the processor.
    `entry_seconds` is what a plain product with the same X took for each entry.
    """

    operation: str
    n: int
    d: int
    seconds: float | None = None
    bytes: float | None = None
    work: float | None = None
    solver: str | None = None
    kappa: float | None = None
    status: str | None = None
    epsilon: float | None = None
    detail: str | None = None
    sampler: str | None = None
    model: str | None = None
    nnz: int | None = None
    load: float | None = None
    entry_seconds: float | None = None


@dataclass(frozen=True)
class Operation:
    """A bound on the cost, empty if none is claimed, and the variables that it can depend on."""

    claim: Order
    variables: tuple[str, ...] = ("n", "d")


@dataclass(frozen=True)
class Work:
    """Useful flops, and the bytes that must be read, given N and D. Padding counts for neither."""

    flops: Count
    bytes: Count


OPERATIONS = {
    TOTAL: Operation(MAIN_CLAIM),
    USER: Operation(MAIN_CLAIM),
    ITERATION: Operation(()),
    IMPORTED: Operation(MAIN_CLAIM),
    GRAM: Operation(parse_order("ND²")),
    FACTORISATION: Operation(parse_order("D³"), variables=("d",)),
    STEP: Operation(parse_order("ND")),
    SWEEP: Operation(parse_order("ND")),
}
OF_SOLVERS = (USER, ITERATION, IMPORTED)
OUR_MEMORY = Operation(parse_order("N + D²"))
USER_MEMORY = Operation(parse_order("ND + D²"))  # room for a copy of X

WORK = {
    GRAM: Work(lambda n, d: n * (d + 1) * (d + 2), lambda n, d: 8 * n * (d + 1)),
    FACTORISATION: Work(lambda n, d: d**3 / 3, lambda n, d: 8 * d**2),
    STEP: Work(lambda n, d: 4 * n * d, lambda n, d: 8 * n * (d + 1)),
    # Its duality gap takes one more product with X.
    SWEEP: Work(lambda n, d: 6 * n * d, lambda n, d: 16 * n * (d + 1)),
}
