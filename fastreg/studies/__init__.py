"""One question a study: measurements in, findings out.

    from fastreg.studies import momentum
    table, findings = momentum.run("quick")

A study is a module of this package that defines `run`, a `Study`, with `measure` and `analyse`.
`fastreg --help` imports each, so their top levels hold only settings.
"""

NAMES: list[str] = [
    # In the order of the report.
    "complexity",
    "momentum",
    "compare",
    "accuracy",
    "reproduce",
]
