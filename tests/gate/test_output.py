from markdown_it import MarkdownIt
from rich.console import Console

from fastreg.gate.verdicts import Comparison, Outcome, Policy, Verdict
from fastreg.report.verdicts import markdown, terminal

NAME = "time_x('a|b', '`c`', '<img src=x>', '[red]', '@team')"
SLOWER = Comparison(NAME, Verdict.SLOWER, "seconds", 0.001, 0.002, 2.0, (1.9, 2.1), note="a\n\x1bb")
OUTCOME = Outcome("*main*", "<b>", Policy(), [SLOWER], notes=["<i> _x_ [y](z)"])


def test_names_stay_text_in_markdown():
    tokens = MarkdownIt().enable("table").parse(markdown(OUTCOME))
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline"}
    texts = [child.content for child in inline]
    row = texts[texts.index("slower") :]
    assert row == [
        "slower",
        NAME,
        "1 ms",
        "2 ms",
        "2.000",
        "1.900 to 2.100",
        "a  b",
        *OUTCOME.notes,
    ]


def test_names_stay_text_in_a_terminal():
    console = Console(width=200, color_system=None)
    with console.capture() as captured:
        console.print(terminal(OUTCOME))
    assert NAME in captured.get()
    assert "\x1b" not in captured.get()
