"""Splits the study's table into series, and fits the laws of growth to each."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fastreg.stats.bounds import DISTURBANCES, Bound, judge_bound, large_sizes, separable
from fastreg.stats.cost_model import DENSITY, SPARSE, fit_cost_model, rivals_of
from fastreg.stats.orders import Order, Term, parse_order, single, spell, substituted, variables_of
from fastreg.stats.power_law import fit_power_law, local_slopes, per_size
from fastreg.studies.complexity import operations as ops
from fastreg.studies.complexity.findings import Exponent, Prediction, SeriesBound
from fastreg.studies.complexity.imported import size_columns


class Growth:
    """The laws fitted to one series, whose `unit` is the column measured: seconds or bytes.

    `sizes` has a row for each size in `columns`. The cost is fitted in the claim's variables.
    """

    def __init__(
        self, name: str, unit: str, rows: pd.DataFrame, columns: list[str], claimed: ops.Operation
    ) -> None:
        self.name, self.unit, self.operation = name, unit, rows.operation.iloc[0]
        self.subject, self.columns = _subject(name, rows.iloc[0]), columns
        self.variables = variables = list(claimed.variables)
        disturbances = [cause for cause in DISTURBANCES if rows[cause].notna().all()]
        sizes = per_size(rows, columns, unit).rename(columns={unit: "value"})
        sizes[disturbances] = rows.groupby(columns)[disturbances].median().to_numpy()
        self.exponents = self._exponents(sizes)
        self.large = large_sizes(sizes, variables)
        self.large_exponents = self._exponents(self.large)
        self.score = None
        if claimed.claim:
            bound, order = judge_bound(sizes, claimed.claim, variables), claimed.claim
            if bound.held_out:
                self.score = bound.held_out.winner
                rivals = {spell(rival): rival for rival in rivals_of(order, variables)}
                order = rivals.get(self.score.model, order)
        else:
            powers = ((e.variable, np.fmax(e.estimate, 0)) for e in self.large_exponents)
            bound, order = None, (Term.of(powers),)
        self.model = fit_cost_model(sizes, order)
        self.sizes = sizes.assign(modelled=self.model.predict(sizes), series=name, unit=unit)
        self.bound = self._named(bound) if bound else None

    @property
    def overhead(self) -> float:
        """This share of the greatest modelled cost does not depend on size."""
        return self.model.coefficients.get(Term(), 0.0) / self.sizes.modelled.max()

    def slopes(self) -> Iterator[pd.DataFrame]:
        """Yield the slopes between sizes that differ in one variable alone."""
        for variable in self.variables:
            rows = local_slopes(self.sizes, self.columns, "value", variable)
            yield rows.assign(series=self.name, variable=variable)

    def predict(self, n: int, d: int) -> Prediction | None:
        """Predict the cost, if N and D settle it and the model was tested on independent ones."""
        if self.score is None or any(np.isnan(each.estimate) for each in self.exponents):
            return None
        if self.variables != ["n", "d"] and self.operation != ops.FACTORISATION:
            return None
        size = pd.DataFrame({"n": [n], "d": [d]})
        data = 8 * n * (d + 1) if self.unit == "bytes" else 0  # memory includes X and y
        return Prediction(
            self.name,
            n,
            d,
            self.unit,
            value=self.model.predict(size)[0] + data,
            beyond_grid=(size.max() / self.sizes[self.variables].max()).max(),
            overhead=self.overhead,
            model=self.score.model,
            held_out_error=self.score.median_error,
        )

    def _named(self, bound: Bound) -> SeriesBound:
        return SeriesBound(
            **vars(bound),
            series=self.name,
            unit=self.unit,
            model={str(term): cost for term, cost in self.model.coefficients.items()},
            n_range=bound.ranges.get("n"),
            d_range=bound.ranges.get("d"),
            subject=self.subject,
        )

    def _exponents(self, sizes: pd.DataFrame) -> list[Exponent]:
        law = fit_power_law(sizes, self.variables, "value")
        return [
            Exponent(**vars(law.exponent(name)), series=self.name, variable=name)
            for name in self.variables
        ]


def growths(table: pd.DataFrame, claim: Order) -> Iterator[Growth]:
    """Fit every series that was measured at more than one size, the main claim's first.

    The user's `claim` is put to the solvers' times or, if there are none, to all times.
    """
    has_solvers = table.operation.isin(ops.OF_SOLVERS).any()
    for name, unit, rows, usual in _series(table):
        rows = rows.dropna(subset=unit)
        if rows.empty:
            continue
        first = rows.iloc[0]
        columns = size_columns(
            rows if first.operation == ops.IMPORTED else rows[[*SPARSE, "kappa"]]
        )
        if len(rows.drop_duplicates(columns)) < 2:
            continue
        asked = claim or (parse_order(first.claim) if pd.notna(first.claim) else ())
        if asked and unit == "seconds" and (pd.notna(first.solver) or not has_solvers):
            yield _growth(name, unit, rows, columns, asked)
        elif pd.isna(first.solver):
            yield Growth(name, unit, rows, columns, usual)
        else:  # the study's own question is put only to dense least squares
            applies = (
                not asked and columns == ["n", "d"] and rows.model.fillna("ols").iloc[0] == "ols"
            )
            yield _growth(name, unit, rows, columns, usual.claim if applies else ())


def _series(table: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame, ops.Operation]]:
    for operation, claimed in ops.OPERATIONS.items():
        rows = table[table.operation == operation]
        for name, series in rows.groupby(rows.solver.fillna(operation)):
            yield str(name), "seconds", series, claimed
    rows = table[(table.operation == ops.MEMORY) & (table.bytes > 0)]
    yield ops.MEMORY, "bytes", rows[rows.solver.isna()], ops.OUR_MEMORY
    for name, series in rows.groupby("solver"):
        yield f"{ops.MEMORY} of {name}", "bytes", series, ops.USER_MEMORY


def _growth(name: str, unit: str, rows: pd.DataFrame, columns: list[str], claim: Order) -> Growth:
    """Put a claim in terms of variables that grow, and choose those that the sizes tell apart."""
    if set(SPARSE) <= set(columns):
        claim = substituted(claim, {"density": DENSITY})
        columns = [x for x in columns if x != "density" or x in variables_of(claim)]
    for x in variables_of(claim):
        if x not in columns:
            raise ValueError(f"--claim has the variable {x}, which the timings of {name} lack")
        if rows[x].max() < 1 and any(t.power(x) < 0 or t.power(f"log {x}") for t in claim):
            inverse = f"1/{x}"  # a tolerance, whose limit is 0
            meanings = {x: single(inverse) ** -1, f"log {x}": single(f"log {inverse}")}
            claim, rows = substituted(claim, meanings), rows.assign(**{inverse: 1 / rows[x]})
            columns = [inverse if each == x else each for each in columns]
    rows = rows.dropna(subset=columns)
    variables = separable(rows.drop_duplicates(columns), claim, columns) or columns
    return Growth(name, unit, rows, columns, ops.Operation(claim, tuple(variables)))


def _subject(name: str, row: pd.Series) -> str:
    """Name a series in a sentence, with what it was given to solve."""
    if row.operation not in ops.OF_SOLVERS:
        subject = f"the {name}"
    else:
        subject = "an iteration of " * (row.operation == ops.ITERATION) + f"'{name}'"
    given = [row.model, "sparse X" if pd.notna(row.model) and pd.notna(row.nnz) else None]
    if row.detail == ops.DENSE_COPY:
        given[1] = ops.DENSE_COPY
    words = [word for word in given if isinstance(word, str)]
    return subject + (f" ({', '.join(words)})" if words else "")
