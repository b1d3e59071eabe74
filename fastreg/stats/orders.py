"""Orders of growth, such as ND² + D³ or nnz log N, and the reading of one from text.

The settings check a claim with this file, so it imports nothing heavy.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

MAX_LENGTH = 200  # characters
MAX_TERMS = 12
MAX_VARIABLES = 6
MAX_DEGREE = 10

_LOGARITHMS = ("log", "ln", "lg", "log2", "log10")
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e-?[0-9]+)?")
_NAME = re.compile(r"[^\W\d]\w*")
_TOKEN = re.compile(rf"{_NUMBER.pattern}|{_NAME.pattern}|\S")


@dataclass(frozen=True)
class Term:
    """A product of powers. A factor is a variable, such as "n", or a logarithm, such as "log n"."""

    powers: tuple[tuple[str, float], ...] = ()

    @classmethod
    def of(cls, powers: Iterable[tuple[str, float]]) -> "Term":
        """Multiply the factors, and put them in the usual order: N, D, the rest, logarithms."""
        total: dict[str, float] = defaultdict(float)
        for factor, power in powers:
            total[factor] += power
        factors = sorted(total, key=lambda name: (name.count(" "), name != "n", name != "d", name))
        return cls(
            tuple((name, round(total[name], 9)) for name in factors if round(total[name], 9))
        )

    def __mul__(self, other: "Term") -> "Term":
        return Term.of([*self.powers, *other.powers])

    def __pow__(self, exponent: float) -> "Term":
        return Term.of((factor, power * exponent) for factor, power in self.powers)

    def power(self, factor: str) -> float:
        return dict(self.powers).get(factor, 0.0)

    def __str__(self) -> str:
        text = previous = ""
        for factor, power in self.powers:
            whole = power.is_integer() and 1 < power < len(_SUPERSCRIPTS)
            raised = "" if power == 1 else _SUPERSCRIPTS[int(power)] if whole else f"^{power:.4g}"
            *logs, variable = factor.split(" ")
            name = f"({variable})" if "/" in variable else symbol(variable)
            if logs:
                text += " " + " ".join([logs[0] + raised, *logs[1:], name])
            else:
                joined = not previous or ((previous, factor) == ("n", "d") and "^" not in text)
                text += ("" if joined else "·") + name + raised
            previous = factor
        return text.strip() or "1"


Order = tuple[Term, ...]
"""The leading terms of a cost, such as ND² + D³."""


def single(factor: str) -> Term:
    """The term that is one factor alone."""
    return Term(((factor, 1.0),))


def variable_of(factor: str) -> str:
    return factor.rpartition(" ")[2]


def variables_of(order: Order) -> list[str]:
    return list(dict.fromkeys(variable_of(factor) for term in order for factor, _ in term.powers))


def symbol(variable: str) -> str:
    """Write a variable as the reports do: N, D and K, but nnz."""
    return variable.upper() if len(variable) == 1 and variable.isascii() else variable


def spell(order: Order) -> str:
    return " + ".join(map(str, order))


def substituted(order: Order, meanings: Mapping[str, Term]) -> Order:
    """Replace each factor that has a meaning by that term."""
    terms = []
    for term in order:
        product = Term()
        for factor, power in term.powers:
            product *= meanings.get(factor, single(factor)) ** power
        terms.append(product)
    return tuple(dict.fromkeys(terms))


def parse_order(text: str) -> Order:
    """Read a sum of products of powers and logarithms. Nothing in the text is run.

    Parameters
    ----------
    text
        Such as `n*d^2 + d^3`, `O(nnz log n)` or `(n + d) * sqrt(kappa)`, in any case.

    Returns
    -------
    The terms, with products of sums multiplied out and constant factors dropped.

    Examples
    --------
    >>> spell(parse_order("2 * (n + d) * d^2"))
    'ND² + D³'
    """
    if len(text) > MAX_LENGTH:
        raise ValueError(f"it is longer than {MAX_LENGTH} characters")
    parser = _OrderParser(text)
    order = parser.sum()
    parser.expect("")
    if len(variables_of(order)) > MAX_VARIABLES:
        raise ValueError(f"it has more than {MAX_VARIABLES} variables")
    if not all(sum(abs(power) for _, power in term.powers) <= MAX_DEGREE for term in order):
        raise ValueError(f"the powers of a term add up to more than {MAX_DEGREE}")
    return order


class _OrderParser:
    """Recursive descent. Each method reads one construct, and returns its order of growth."""

    def __init__(self, text: str) -> None:
        digits = str.maketrans(_SUPERSCRIPTS, "0123456789")
        text = re.sub(f"[{_SUPERSCRIPTS}]+", lambda run: f"^{run[0].translate(digits)} ", text)
        text = re.sub("[·×]", "*", text.lower().replace("**", "^"))
        self._tokens: list[str] = _TOKEN.findall(re.sub(r"\bnd\b", "n d", text))

    def sum(self) -> Order:
        terms = self._product()
        while self._accept("+"):
            terms = _distinct([*terms, *self._product()])
        return terms

    def expect(self, token: str) -> None:
        if not self._accept(token):
            raise self._unexpected(repr(token) if token else "+, * or the end")

    def _product(self) -> Order:
        terms = self._power()
        while True:
            if self._accept("/"):
                factors = _raised(self._power(), -1)
            elif self._accept("*") or self._next == "(" or _NAME.fullmatch(self._next):
                factors = self._power()
            else:
                return terms
            terms = _distinct(term * factor for term in terms for factor in factors)

    def _power(self) -> Order:
        if any(self._accept(name) for name in _LOGARITHMS):
            power = self._exponent()  # as in log² n
            argument = self._group() if self._next == "(" else self._power()
            return _raised(_logarithm(argument), power * self._exponent())
        if self._accept("sqrt"):
            return _raised(self._group(), 0.5 * self._exponent())
        if self._next == "(" or self._tokens[:2] in (["o", "("], ["max", "("]):
            return _raised(self._group(), self._exponent())
        if _NAME.fullmatch(self._next):
            name = self._tokens.pop(0)
            if self._next == "(" and name == "min":
                raise ValueError("min() is not one order of growth; claim the case that you time")
            if self._next == "(" and len(name) > 1 and name != "nnz":
                raise ValueError(f"{name}() is not log, sqrt or max; for a product, write {name}*(")
            return (single(name) ** self._exponent(),)
        self._number("a variable")
        self._exponent()
        return (Term(),)

    def _group(self) -> Order:
        """Read parentheses, with the O or the max before them. A maximum grows as the sum does."""
        self._accept("o")
        is_max = self._accept("max")
        self.expect("(")
        terms = self.sum()
        while is_max and self._accept(","):
            terms = _distinct([*terms, *self.sum()])
        self.expect(")")
        return terms

    def _exponent(self) -> float:
        """Read ^2, ^-0.5 or ^(3/2). With none of these, the exponent is 1."""
        if not self._accept("^"):
            return 1.0
        enclosed = self._accept("(")
        value = (-1 if self._accept("-") else 1) * self._number("a number as the exponent")
        if enclosed:
            if self._accept("/"):
                if not (denominator := self._number("a number")):
                    raise ValueError("an exponent divides by zero")
                value /= denominator
            self.expect(")")
        return value

    def _number(self, wanted: str) -> float:
        if not _NUMBER.fullmatch(self._next):
            raise self._unexpected(wanted)
        return float(self._tokens.pop(0))

    @property
    def _next(self) -> str:
        return self._tokens[0] if self._tokens else ""

    def _accept(self, token: str) -> bool:
        if self._next != token:
            return False
        del self._tokens[:1]
        return True

    def _unexpected(self, wanted: str) -> ValueError:
        found = repr(self._next) if self._next else "the end"
        return ValueError(f"expected {wanted}, but found {found}")


def _distinct(terms: Iterable[Term]) -> Order:
    order = tuple(dict.fromkeys(terms))
    if len(order) > MAX_TERMS:
        raise ValueError(f"it has more than {MAX_TERMS} terms")
    return order


def _raised(order: Order, exponent: float) -> Order:
    """(a + b)^p grows as a^p + b^p does, if p is positive."""
    if exponent < 0 and len(order) > 1:
        raise ValueError("it divides by a sum")
    return _distinct(term**exponent for term in order)


def _logarithm(order: Order) -> Order:
    """The logarithm of a sum or of a product grows as the sum of its factors' logarithms does."""
    if any(len({power > 0 for _, power in term.powers}) > 1 for term in order):
        raise ValueError("it has the logarithm of a ratio, which must be a variable of its own")
    logs = [single(f"log {factor}") for term in order for factor, _ in term.powers]
    return _distinct(logs or [Term()])
