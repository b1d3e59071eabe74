"""What the study times, the bound claimed for each, and the work that each must do."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from fastreg.stats.cost_model import Order, Term

# Values of the table's `operation` column. For the last three, `solver` says what was timed.
TOTAL = "normal equations"
GRAM = "Gram matrix"
FACTORISATION = "factorisation"
STEP = "gradient step"
SWEEP = "coordinate sweep"
MEMORY = "working memory"
USER = "solve"
IMPORTED = "imported"
MAP = "map"

# In the map, a solver is given up on once it takes this many times the fastest solver's time.
PATIENCE = 3

MAIN_CLAIM = (Term(1, 2), Term(0, 3))
Count = Callable[[pd.Series, pd.Series], pd.Series]


@dataclass(frozen=True)
class Row:
    """One measurement. `work` is the flops or bytes of a roofline probe."""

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


@dataclass(frozen=True)
class Operation:
    """A bound on the cost, and the variables that the cost can depend on."""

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
    IMPORTED: Operation(MAIN_CLAIM),
    GRAM: Operation((Term(1, 2),)),
    FACTORISATION: Operation((Term(0, 3),), variables=("d",)),
    STEP: Operation((Term(1, 1),)),
    SWEEP: Operation((Term(1, 1),)),
}
OUR_MEMORY = Operation((Term(1, 0), Term(0, 2)))
USER_MEMORY = Operation((Term(1, 1), Term(0, 2)))  # room for a copy of X

WORK = {
    GRAM: Work(lambda n, d: n * (d + 1) * (d + 2), lambda n, d: 8 * n * (d + 1)),
    FACTORISATION: Work(lambda n, d: d**3 / 3, lambda n, d: 8 * d**2),
    STEP: Work(lambda n, d: 4 * n * d, lambda n, d: 8 * n * (d + 1)),
    # Its duality gap takes one more product with X.
    SWEEP: Work(lambda n, d: 6 * n * d, lambda n, d: 16 * n * (d + 1)),
}
