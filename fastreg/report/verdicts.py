"""The outcome of `check`, `diff` or `bisect`, drawn for a terminal or for a pull request."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from fastreg.gate.verdicts import Cause, Comparison, Outcome, Verdict
from fastreg.measure.units import amount, seconds
from fastreg.report.markdown import markdown_code, markdown_table, markdown_text, printable

if TYPE_CHECKING:  # it needs the bench extra, and `diff` does not
    from fastreg.gate.bisect import Bisection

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
        for cause in each.causes:
            name.append(f"\n  {printable(_cause(cause))}", "dim")
        table.add_row(Text(_verdict(each), _COLOURS.get(each.verdict, "")), name, *_figures(each))
    return Group(
        Text(printable(f"From {outcome.base} to {outcome.head}") + "\n"),
        table,
        Text(),
        *(Text(printable(note)) for note in _notes(outcome)),
        Text(outcome.headline, "bold red" if outcome.exit_code else "bold green"),
    )


def markdown(outcome: Outcome) -> str:
    """Write a comment that shows what needs attention, and folds the rest away."""
    sides = f"From {markdown_code(outcome.base)} to {markdown_code(outcome.head)}."
    parts = [f"### {outcome.headline}", sides]
    if notable := [each for each in outcome.benchmarks if each.verdict not in _QUIET]:
        parts.append(_markdown_table(notable))
    if explained := [each for each in outcome.benchmarks if each.causes]:
        parts += ["Where the time was added, in one call under the profiler:", _causes(explained)]
    if rest := [each for each in outcome.benchmarks if each.verdict in _QUIET]:
        summary = f"<details><summary>{len(rest)} unchanged</summary>"
        parts += [summary, _markdown_table(rest), "</details>"]
    parts += map(markdown_text, _notes(outcome))
    return "\n\n".join(parts) + "\n"


def bisection_lines(found: "Bisection") -> list[str]:
    """Describe each commit that is slower than its parent, with its causes, then the conclusion."""
    lines = []
    if found.ratio:
        lines.append(f"{found.benchmark} is {found.ratio:.3f} times as slow on the bad commit.")
    for step in found.steps:
        base, head, ratio, interval = _figures(step.result)
        lines.append(f"{step.commit[:8]} {step.subject}")
        lines.append(f"  against its parent: {base} to {head}, ratio {ratio} ({interval})")
        lines += [f"  {_cause(cause)}" for cause in step.result.causes]
    for commit, cause in found.skipped.items():
        lines.append(f"Skipped {commit[:8]}: {cause.strip().splitlines()[-1].strip()}")
    return [printable(line) for line in (*lines, *found.notes, found.headline)]


def _cause(cause: Cause) -> str:
    place = f"{cause.function} ({cause.file}:{cause.line})"
    return f"+{seconds(cause.added)} in {place}, from {seconds(cause.base)}"


def _notes(outcome: Outcome) -> list[str]:
    used = {side: str(environment) for side, environment in outcome.environments.items()}
    if len(set(used.values())) == 1:
        return [f"Both sides ran on {used['head']}.", *outcome.notes]
    return [*(f"The {side} ran on {text}." for side, text in used.items()), *outcome.notes]


def _causes(comparisons: list[Comparison]) -> str:
    rows = [
        [each.name, c.function, f"{c.file}:{c.line}", *map(seconds, (c.base, c.head, c.added))]
        for each in comparisons
        for c in each.causes
    ]
    header = ["benchmark", "function", "file", "base", "head", "added"]
    return _capped_table(header, rows, figures=header[3:], code=header[:3])


def _markdown_table(comparisons: list[Comparison]) -> str:
    header = ["verdict", "benchmark", *_FIGURES, "note"]
    rows = [[_verdict(each), each.name, *_figures(each), each.note] for each in comparisons]
    return _capped_table(header, rows, _FIGURES, code=("benchmark", "note"))


def _capped_table(
    header: list[str], rows: list[list[str]], figures: Sequence[str], code: Sequence[str]
) -> str:
    shown, rest = rows[:_MARKDOWN_ROWS], rows[_MARKDOWN_ROWS:]
    table = markdown_table(header, shown, [name in figures for name in header], code=code)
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
