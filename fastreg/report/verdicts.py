"""The outcome of `check` or `diff`, drawn for a terminal or for a pull request."""

import re

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from fastreg.gate.verdicts import Comparison, Outcome, Verdict
from fastreg.report.blocks import seconds, size

_FIGURES = ("base", "head", "ratio", "interval")
_COLOURS = {
    Verdict.FAILED: "bold red",
    Verdict.SLOWER: "bold red",
    Verdict.UNDECIDED: "yellow",
    Verdict.BROKEN: "yellow",
    Verdict.FASTER: "green",
}
_QUIET = (Verdict.SAME, Verdict.SKIPPED)
_MARKDOWN_ROWS = 100  # of each table: GitHub refuses a comment above 65,536 characters


def terminal(outcome: Outcome) -> RenderableType:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column("verdict", no_wrap=True)
    table.add_column("benchmark", overflow="fold")
    for heading in _FIGURES:
        table.add_column(heading, justify="right", no_wrap=True)
    for each in outcome.benchmarks:
        name = Text(_printable(each.name))
        if each.note:
            name.append(f"\n  {_printable(each.note)}", "dim")
        table.add_row(Text(_verdict(each), _COLOURS.get(each.verdict, "")), name, *_figures(each))
    return Group(
        Text(_printable(f"From {outcome.base} to {outcome.head}") + "\n"),
        table,
        Text(),
        *(Text(_printable(note)) for note in outcome.notes),
        Text(outcome.headline, "bold red" if outcome.exit_code else "bold green"),
    )


def markdown(outcome: Outcome) -> str:
    """What needs attention comes first; the rest is folded away."""
    parts = [f"### {outcome.headline}", f"From {_code(outcome.base)} to {_code(outcome.head)}."]
    if notable := [each for each in outcome.benchmarks if each.verdict not in _QUIET]:
        parts.append(_markdown_table(notable))
    if rest := [each for each in outcome.benchmarks if each.verdict in _QUIET]:
        summary = f"<details><summary>{len(rest)} unchanged</summary>"
        parts += [summary, _markdown_table(rest), "</details>"]
    parts += [re.sub(r"[\\`*_\[\]<>&~$@#|]", _entity, _printable(note)) for note in outcome.notes]
    return "\n\n".join(parts) + "\n"


def _markdown_table(comparisons: list[Comparison]) -> str:
    rows = [["verdict", "benchmark", *_FIGURES, "note"], ["---"] * 2 + ["---:"] * 4 + ["---"]]
    for each in comparisons[:_MARKDOWN_ROWS]:
        rows.append([_verdict(each), _code(each.name), *_figures(each), _code(each.note)])
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    if len(comparisons) > _MARKDOWN_ROWS:
        lines.append(f"\nThe JSON output holds {len(comparisons) - _MARKDOWN_ROWS} more.")
    return "\n".join(lines)


def _verdict(comparison: Comparison) -> str:
    return comparison.verdict + " (accepted)" * comparison.accepted


def _figures(comparison: Comparison) -> list[str]:
    values = [_value(value, comparison.unit) for value in (comparison.base, comparison.head)]
    ratio = "" if comparison.ratio is None else f"{comparison.ratio:.3f}"
    match comparison.interval:
        case None:
            interval = ""
        case low, high if low == high:
            interval = "exact"
        case low, high:
            interval = f"{low:.3f} to {high:.3f}" if high < 1000 else f"above {low:.3f}"
    return [*values, ratio, interval]


def _value(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    if unit in ("seconds", "bytes") and value > 0:
        return seconds(value) if unit == "seconds" else size(value)
    return f"{value:.6g}"


def _printable(text: str) -> str:
    """One line, with no control character to move a cursor or end a table row."""
    return "".join(character if character.isprintable() else " " for character in text)


def _code(text: str) -> str:
    """A code span, within which nothing is markup, a link or a mention."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {_printable(text)} {fence}" if text else ""


def _entity(match: re.Match[str]) -> str:
    return f"&#{ord(match[0])};"
