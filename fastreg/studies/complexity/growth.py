"""How each measured series grows: exponents, a verdict, a cost model and its predictions."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fastreg.stats.bounds import judge_bound
from fastreg.stats.cost_model import Term, fit_cost_model
from fastreg.stats.power_law import fit_power_law, local_slopes, per_size
from fastreg.studies.complexity import operations as ops
from fastreg.studies.complexity.findings import Exponent, Prediction, SeriesBound


class Growth:
    """The laws fitted to one series, whose `unit` is the column measured: seconds or bytes."""

    def __init__(self, name: str, unit: str, rows: pd.DataFrame, claimed: ops.Operation) -> None:
        self.name, self.unit, self.operation = name, unit, rows.operation.iloc[0]
        sizes = per_size(rows, ["n", "d"], unit).rename(columns={unit: "value"})
        law = fit_power_law(sizes, claimed.variables, "value")
        self.exponents = [
            Exponent(**vars(law.exponent(x)), series=name, variable=x) for x in claimed.variables
        ]
        bound = judge_bound(sizes, claimed.claim, claimed.variables)
        self.score = bound.held_out.winner if bound.held_out else None
        self.model = fit_cost_model(sizes, self.score.order if self.score else claimed.claim)
        costs = {str(term): cost for term, cost in self.model.coefficients.items()}
        self.bound = SeriesBound(**vars(bound), series=name, unit=unit, model=costs)
        self.sizes = sizes.assign(modelled=self.model.predict(sizes), series=name, unit=unit)

    @property
    def overhead(self) -> float:
        """This share of the greatest modelled cost does not depend on size."""
        return self.model.coefficients.get(Term(0, 0), 0.0) / self.sizes.modelled.max()

    def slopes(self) -> Iterator[pd.DataFrame]:
        """Yield the slopes between neighbouring sizes, for each variable."""
        for exponent in self.exponents:
            rows = local_slopes(self.sizes, ["n", "d"], "value", exponent.variable)
            yield rows.assign(series=self.name, variable=exponent.variable)

    def predict(self, n: int, d: int) -> Prediction | None:
        """Predict the cost, if the model was tested on sizes that tell N from D."""
        if self.score is None or any(np.isnan(each.estimate) for each in self.exponents):
            return None
        size = pd.DataFrame({"n": [n], "d": [d]})
        variables = [each.variable for each in self.exponents]
        data = 8 * n * (d + 1) if self.unit == "bytes" else 0  # memory includes X and y
        return Prediction(
            self.name,
            n,
            d,
            self.unit,
            value=self.model.predict(size)[0] + data,
            beyond_grid=(size.max() / self.sizes[variables].max()).max(),
            overhead=self.overhead,
            model=self.score.model,
            held_out_error=self.score.median_error,
        )


def growths(table: pd.DataFrame) -> Iterator[Growth]:
    """Fit every series that was measured at more than one size, the main claim's first."""
    for name, unit, rows, claimed in _series(table):
        rows = rows.dropna(subset=unit)
        if len(rows.drop_duplicates(["n", "d"])) > 1:
            yield Growth(name, unit, rows, claimed)


def _series(table: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame, ops.Operation]]:
    for operation, claimed in ops.OPERATIONS.items():
        rows = table[table.operation == operation]
        for name, series in rows.groupby(rows.solver.fillna(operation)):
            yield str(name), "seconds", series, claimed
    rows = table[(table.operation == ops.MEMORY) & (table.bytes > 0)]
    yield ops.MEMORY, "bytes", rows[rows.solver.isna()], ops.OUR_MEMORY
    for name, series in rows.groupby("solver"):
        yield f"{ops.MEMORY} of {name}", "bytes", series, ops.USER_MEMORY
