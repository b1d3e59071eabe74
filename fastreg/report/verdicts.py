"""The outcome of `check` or `diff`, drawn for a terminal or for a pull request."""

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from fastreg.gate.verdicts import Comparison, Outcome, Verdict
from fastreg.measure.units import amount
from fastreg.report.markdown import markdown_code, markdown_table, markdown_text, printable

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
        name = Text(printable(each.name))
        if each.note:
            name.append(f"\n  {printable(each.note)}", "dim")
        table.add_row(Text(_verdict(each), _COLOURS.get(each.verdict, "")), name, *_figures(each))
    return Group(
        Text(printable(f"From {outcome.base} to {outcome.head}") + "\n"),
        table,
        Text(),
        *(Text(printable(note)) for note in outcome.notes),
        Text(outcome.headline, "bold red" if outcome.exit_code else "bold green"),
    )


def markdown(outcome: Outcome) -> str:
    """Write a comment that shows what needs attention, and folds the rest away."""
    sides = f"From {markdown_code(outcome.base)} to {markdown_code(outcome.head)}."
    parts = [f"### {outcome.headline}", sides]
    if notable := [each for each in outcome.benchmarks if each.verdict not in _QUIET]:
        parts.append(_markdown_table(notable))
    if rest := [each for each in outcome.benchmarks if each.verdict in _QUIET]:
        summary = f"<details><summary>{len(rest)} unchanged</summary>"
        parts += [summary, _markdown_table(rest), "</details>"]
    parts += map(markdown_text, outcome.notes)
    return "\n\n".join(parts) + "\n"


def _markdown_table(comparisons: list[Comparison]) -> str:
    shown, rest = comparisons[:_MARKDOWN_ROWS], comparisons[_MARKDOWN_ROWS:]
    header = ["verdict", "benchmark", *_FIGURES, "note"]
    rows = [[_verdict(each), each.name, *_figures(each), each.note] for each in shown]
    numeric = [name in _FIGURES for name in header]
    table = markdown_table(header, rows, numeric, code=("benchmark", "note"))
    return f"{table}\nThe JSON output holds {len(rest)} more." if rest else table.rstrip()


def _verdict(comparison: Comparison) -> str:
    return f"{comparison.verdict} (accepted)" if comparison.accepted else comparison.verdict


def _figures(comparison: Comparison) -> list[str]:
    sides = comparison.base, comparison.head
    values = ["" if value is None else amount(value, comparison.unit) for value in sides]
    ratio = "" if comparison.ratio is None else f"{comparison.ratio:.3f}"
    match comparison.interval:
        case None:
            interval = ""
        case low, high if low == high:
            interval = "exact"
        case low, high:
            interval = f"{low:.3f} to {high:.3f}" if high < 1000 else f"above {low:.3f}"
    return [*values, ratio, interval]
