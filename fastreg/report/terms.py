"""Definitions, which are shown where a term first appears and go with every exported file."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from fastreg.report.blocks import Block, Chart, Heading, Rule, Table

COMMON_TERMS = {
    r"\b(N|D|ND)\b|N?D[²³]": "N counts rows, and D columns.",
    "ε": "ε is the error left: the loss above its minimum, as a share of the "
    "intercept-only model's.",
    "κ": "κ is the Hessian's largest eigenvalue over its smallest.",
    r"\b[Pp]eers?\b": "A peer is a solver from a library other than fastreg.",
    r"\b[Vv]erified\b": "An answer is verified if an independent check finds it accurate enough.",
    r"\b[Oo]utpaced\b": "An outpaced solver was stopped, short of the target and far behind.",
    r"\bGram\b": "The Gram matrix is X'X.",
    r"\b[Ss]weeps?\b": "A sweep updates every coefficient once.",
    r"\bSGD\b": "SGD is stochastic gradient descent.",
    r"\bGD\b": "GD is gradient descent.",
    r"/L\b": "L is the Hessian's largest eigenvalue.",
    "β": "β is the momentum: the share of each step carried into the next.",
    "Polyak": "Polyak's β and step are the best in theory, given κ.",
    "GFLOP": "A GFLOP is a billion floating-point operations (flops).",
}


class Glossary:
    """Remembers which definitions a page has given."""

    def __init__(self) -> None:
        self._shown: set[str] = set()
        self._folded: set[str] = set()

    def introduce(
        self, terms: Mapping[str, str], *blocks: Block | None, folded: bool = False
    ) -> str:
        """Define the blocks' new terms. A definition inside a fold counts only for other folds."""
        given = self._folded if folded else self._shown
        text = "\n".join(words for block in blocks if block for words in _words(block))
        new = []
        while found := [
            definition
            for pattern, definition in terms.items()
            if definition not in given and re.search(pattern, text)
        ]:
            new += found
            given.update(found)
            text = " ".join(found)  # a definition may use another term
        self._folded.update(new)
        return " ".join(new)


def standalone(block: Chart | Table, terms: Mapping[str, str]) -> Chart | Table:
    """Add its terms' definitions to the caption of a chart or a table that leaves the page."""
    definitions = Glossary().introduce(terms, block)
    if isinstance(block, Chart):
        return replace(block, caption=f"{block.caption} {definitions}".strip())
    return replace(block, note=f"{block.note} {definitions}".strip())


def _words(block: Block) -> Iterator[str]:
    """Yield the text that a reader sees."""
    if isinstance(block, Chart):
        axes = [axis for axis in (block.x, block.y, block.color) if axis]
        yield from (block.title, block.caption, *(f"{a.title} {a.unit}" for a in axes))
        names = [axis.column for axis in axes] + [block.panel]
        frames = [it.frame for it in block.layers if not isinstance(it, Rule)]
    elif isinstance(block, Table):
        yield from (block.title, block.note, *map(str, block.headers.values() or block.frame))
        names, frames = list(block.headers or block.frame), [block.frame]
    else:
        yield block.text if isinstance(block, Heading) else block
        names, frames = [], []
    for frame in frames:
        for name in names:
            if name in frame:
                yield from {cell for cell in frame[name].tolist() if isinstance(cell, str)}
