"""Why measured exponents fall short of the flop counts, and which phase takes the time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fastreg.measure.roofline import Roofline
from fastreg.stats.bounds import Verdict
from fastreg.studies.complexity import operations as ops
from fastreg.studies.complexity.growth import Growth


@dataclass(frozen=True)
class Dominance:
    """The claim that the D³ step is the most expensive, judged on the sizes with N ≥ D."""

    verdict: Verdict
    tall_sizes: int
    gram_longer: int  # sizes at which every repeat says so
    factorisation_longer: int
    largest_aspect: float  # the largest N / D at which the factorisation is clearly the longer
    shares: pd.DataFrame  # n, d, and the factorisation's `share` of the two phases


def roofline(table: pd.DataFrame) -> Roofline | None:
    best = (table.work / table.seconds).groupby(table.operation).max().dropna()
    return Roofline.of(best.to_dict()) if len(best) else None


def rates(growths: list[Growth], roof: Roofline) -> pd.DataFrame:
    """Achieved GFLOP/s and GB/s of each kernel at each size, beside its ceiling."""
    found = []
    for growth in growths:
        if work := ops.WORK.get(growth.operation):
            n, d, seconds = (growth.sizes[column] for column in ("n", "d", "value"))
            flops, moved = work.flops(n, d), work.bytes(n, d)
            columns = {
                "series": growth.name,
                "n": n,
                "d": d,
                "gflops": flops / seconds / 1e9,
                "gigabytes_per_second": moved / seconds / 1e9,
                "flops_per_byte": flops / moved,
                "ceiling": roof.ceiling(flops / moved),
            }
            found.append(pd.DataFrame(columns))
    return pd.concat(found, ignore_index=True) if found else pd.DataFrame()


def dominance(table: pd.DataFrame) -> Dominance | None:
    """Supported if the factorisation is clearly the longer phase at most of the tall sizes."""
    spread = ["min", "median", "max"]
    gram = table[table.operation == ops.GRAM].groupby(["n", "d"]).seconds.agg(spread)
    factor = table[table.operation == ops.FACTORISATION].groupby("d").seconds.agg(spread)
    both = gram.reset_index().join(factor.add_suffix("_factor"), on="d", how="inner")
    tall = both.n >= both.d
    if not tall.any():
        return None
    gram_longer, factor_longer = both["min"] > both.max_factor, both.min_factor > both["max"]
    verdict: Verdict = "undecided"
    if gram_longer[tall].mean() > 0.5:
        verdict = "contradicted"
    elif factor_longer[tall].mean() > 0.5:
        verdict = "supported"
    share = both.median_factor / (both.median_factor + both["median"])
    return Dominance(
        verdict,
        int(tall.sum()),
        int(gram_longer[tall].sum()),
        int(factor_longer[tall].sum()),
        float(np.max((both.n / both.d)[factor_longer])),
        both[["n", "d"]].assign(share=share),
    )
