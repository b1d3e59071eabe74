"""How each measured series grows: exponents, a verdict, a cost model and its predictions."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from fastreg.stats.bounds import Bound, judge_bound
from fastreg.stats.cost_model import CostModel, Term, Trial, fit_cost_model
from fastreg.stats.power_law import Exponent, fit_power_law, local_slopes, per_size
from fastreg.studies.complexity import operations as ops


@dataclass(frozen=True)
class Growth:
    """One series, in seconds or bytes. `sizes` has `n`, `d` and the median `value`."""

    name: str
    operation: str
    unit: str
    sizes: pd.DataFrame
    exponents: dict[str, Exponent]
    bound: Bound
    model: CostModel
    trial: Trial | None  # how that model did on the held-out sizes

    @property
    def overhead(self) -> float:
        """The share of the greatest modelled cost that does not depend on size."""
        return self.model.coefficients.get(Term(0, 0), 0.0) / self.model.predict(self.sizes).max()


def growths(table: pd.DataFrame) -> list[Growth]:
    """Every series that was measured at more than one size, the main claim's first."""
    found = []
    for name, operation, unit, rows, claimed in _series(table):
        rows = rows.dropna(subset=unit)
        if len(rows.drop_duplicates(["n", "d"])) > 1:
            sizes = per_size(rows, ["n", "d"], unit).rename(columns={unit: "value"})
            found.append(_growth(name, operation, unit, sizes, claimed))
    return found


def exponent_rows(growth: Growth) -> list[dict[str, object]]:
    return [
        {"variable": variable, **asdict(exponent), "series": growth.name}
        for variable, exponent in growth.exponents.items()
    ]


def slope_rows(growth: Growth) -> list[dict[str, object]]:
    return [
        {"series": growth.name, "variable": variable, **row}
        for variable in growth.exponents
        for row in local_slopes(growth.sizes, ["n", "d"], "value", variable).to_dict("records")
    ]


def size_rows(growth: Growth) -> list[dict[str, object]]:
    fitted = growth.sizes.assign(modelled=growth.model.predict(growth.sizes))
    return fitted.assign(series=growth.name, unit=growth.unit).to_dict("records")


def prediction(growth: Growth, n: int, d: int) -> dict[str, object] | None:
    """None unless the model was tested, on sizes that tell N from D. Memory includes X and y."""
    if growth.trial is None or any(np.isnan(e.estimate) for e in growth.exponents.values()):
        return None
    size = pd.DataFrame({"n": [n], "d": [d]})
    data = 8 * n * (d + 1) if growth.unit == "bytes" else 0
    return {
        "series": growth.name,
        "n": n,
        "d": d,
        "unit": growth.unit,
        "value": growth.model.predict(size)[0] + data,
        "beyond_grid": max(size[name][0] / growth.sizes[name].max() for name in growth.exponents),
        "overhead": growth.overhead,
        "model": growth.trial.model,
        "held_out_error": growth.trial.median_error,
    }


def _series(table: pd.DataFrame) -> Iterator[tuple[str, str, str, pd.DataFrame, ops.Operation]]:
    for operation, claimed in ops.OPERATIONS.items():
        rows = table[table.operation == operation]
        for name, series in rows.groupby(rows.solver.fillna(operation)):
            yield str(name), operation, "seconds", series, claimed
    rows = table[(table.operation == ops.MEMORY) & (table.bytes > 0)]
    yield ops.MEMORY, ops.MEMORY, "bytes", rows[rows.solver.isna()], ops.OUR_MEMORY
    for name, series in rows.groupby("solver"):
        yield f"{ops.MEMORY} of {name}", ops.MEMORY, "bytes", series, ops.USER_MEMORY


def _growth(
    name: str, operation: str, unit: str, sizes: pd.DataFrame, claimed: ops.Operation
) -> Growth:
    law = fit_power_law(sizes, claimed.variables, "value")
    exponents = {variable: law.exponent(variable) for variable in claimed.variables}
    bound = judge_bound(sizes, claimed.claim, claimed.variables)
    trial = bound.held_out.winner if bound.held_out else None
    order = trial.order if trial else claimed.claim
    return Growth(
        name, operation, unit, sizes, exponents, bound, fit_cost_model(sizes, order), trial
    )
