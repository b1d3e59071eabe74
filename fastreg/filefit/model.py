"""A fitted linear model with the encoding of its table, and its JSON file."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fastreg.data.atomic import replacing
from fastreg.data.json_files import read_json
from fastreg.data.tables.encoding import Category, Encoding

FORMAT = 1


@dataclass(frozen=True)
class TableModel:
    """`coef` is in the table's own units, one for each of `encoding.names`.

    `units` and `missing` are how the table wrote its numbers, which new rows must not contradict.
    """

    kind: str
    alpha: float | None
    l1_ratio: float | None
    target: str
    encoding: Encoding
    coef: np.ndarray
    intercept: float
    units: dict[str, str]
    missing: tuple[str, ...]

    def save(self, path: Path) -> None:
        encoding, coef = self.encoding, self.coef.tolist()
        stored = {
            "format": FORMAT,
            "model": self.kind,
            "alpha": self.alpha,
            "l1_ratio": self.l1_ratio,
            "target": self.target,
            "intercept": self.intercept,
            "coefficients": dict(zip(encoding.numeric, coef, strict=False)),
            "categories": {
                category.name: dict(zip(category.levels, coef[span.start :], strict=False))
                for category, span in zip(encoding.categories, encoding.spans, strict=True)
            },
            "units": self.units,
            "missing": self.missing,
            "exact_labels": encoding.exact_labels,
            "libsvm": encoding.sparse,
        }
        if encoding.decimal_marks:
            stored["decimal_marks"] = encoding.decimal_marks
        text = json.dumps(stored, indent=2, ensure_ascii=False, allow_nan=False)
        with replacing(path) as draft:
            draft.write_text(text + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> "TableModel":
        refusal = f"{path} is not a model saved by `fastreg fit --save`"
        try:
            stored = read_json(path)
        except ValueError as error:
            raise ValueError(
                f"{error}, so it is not a model. The model comes first, then the table."
            ) from None
        version = stored.get("format") if isinstance(stored, dict) else None
        if not isinstance(version, int) or version < 1:
            raise ValueError(f"{refusal}. The model comes first, then the table.")
        if version > FORMAT:
            raise ValueError(
                f"{path} has format {version}, but this fastreg reads up to format {FORMAT}. "
                "Upgrade fastreg, or fit the model again."
            )
        try:
            return cls._from_json(stored)
        except KeyError as error:
            raise ValueError(f"{refusal}: it has no {error}") from None
        except (AttributeError, OverflowError, TypeError, ValueError) as error:
            raise ValueError(f"{refusal}: {error}") from None

    @classmethod
    def _from_json(cls, stored: dict[str, Any]) -> "TableModel":
        numeric, categories = stored["coefficients"], stored["categories"]
        if stored["libsvm"]:
            numeric = dict(sorted(numeric.items(), key=lambda item: int(item[0])))
        encoding = Encoding(
            tuple(numeric),
            tuple(Category(name, tuple(levels)) for name, levels in categories.items()),
            bool(stored["exact_labels"]),
            bool(stored["libsvm"]),
            dict(stored.get("decimal_marks", {})),
        )
        if not set(encoding.decimal_marks.values()) <= {".", ","}:
            raise ValueError("a decimal mark is neither '.' nor ','")
        if not encoding.names:
            raise ValueError("it has no coefficients")
        coef = [_finite(c) for group in (numeric, *categories.values()) for c in group.values()]
        return cls(
            stored["model"],
            stored["alpha"],
            stored["l1_ratio"],
            stored["target"],
            encoding,
            np.array(coef),
            _finite(stored["intercept"]),
            {name: str(unit) for name, unit in stored["units"].items()},
            tuple(map(str, stored["missing"])),
        )


def _finite(value: object) -> float:
    if not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(f"the coefficient {value!r} is not a finite number")
    return float(value)
