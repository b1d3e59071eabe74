"""Where each block of a section goes: the first screen, the section's opening, or a fold."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from fastreg.report.blocks import Block, Chart, Heading, Section
from fastreg.report.charts import is_blank

_OPENING_SENTENCES = 3


@dataclass(frozen=True)
class Disclosure:
    """A part of a section that is closed at first."""

    title: str
    content: Sequence[Block]


@dataclass(frozen=True)
class Outline:
    """A section in reading order. A chart that has no point, or a fold with nothing, is dropped."""

    section: Section
    headline: Chart | None
    opening: list[Block]
    folds: list[Disclosure]

    @classmethod
    def of(cls, section: Section) -> Self:
        """Arrange a section as its class describes."""
        blocks = [b for b in section.blocks if not (isinstance(b, Chart) and is_blank(b))]
        leading = [block for block in blocks if isinstance(block, Chart)][:2]
        opening: list[Block] = [*leading[1:], *section.findings[:_OPENING_SENTENCES]]
        folds, current = [], opening
        for block in blocks:
            if isinstance(block, Heading):
                current = []
                folds.append(Disclosure(block.text, current))
            elif not any(block is chart for chart in leading):
                current.append(block)
        further = [*section.findings[_OPENING_SENTENCES:], *section.details]
        folds += [Disclosure("Findings in detail", further), Disclosure("Method", section.method)]
        headline = leading[0] if leading else None
        return cls(section, headline, opening, [fold for fold in folds if fold.content])

    @property
    def blocks(self) -> list[Block]:
        """Everything that is shown, folded or not."""
        folded = [block for fold in self.folds for block in fold.content]
        return [*([self.headline] if self.headline else []), *self.opening, *folded]


def slug(title: str) -> str:
    """Make a title into an ASCII name for a file or an anchor, with Greek letters spelled out."""
    spelled = re.sub("[α-ω]", lambda letter: unicodedata.name(letter[0]).split()[-1], title)
    bare = unicodedata.normalize("NFKD", spelled).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", bare.lower().replace("'", "")))[:80] or "untitled"
