"""`fastreg render --export`, and LaTeX as pdflatex sets it."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest

from fastreg.report.blocks import Table
from fastreg.report.render import render
from fastreg.report.tables import FormattedTable

needs_tex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")),
    reason="needs pdflatex and pdftotext",
)


def typeset(folder, tables):
    """Compile tables with the packages that they name, and return the text with no spaces."""
    preamble = tables[0].splitlines()[0].removeprefix("% ")
    body = "\\clearpage\n".join(tables)
    source = rf"\documentclass{{article}}{preamble}\begin{{document}}{body}\end{{document}}"
    (folder / "all.tex").write_text(source, encoding="ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "all.tex"]
    subprocess.run(command, cwd=folder, capture_output=True)
    log = (folder / "all.log").read_text(errors="replace")
    assert re.findall(r"^!.*|Overfull.*|Float too large.*|Missing character.*", log, re.M) == []
    text = subprocess.check_output(["pdftotext", "-raw", folder / "all.pdf", "-"]).decode()
    return "".join(text.split())


def test_every_chart_and_table_of_the_page_has_its_files(published):
    page = (published / "index.html").read_text(encoding="utf-8")
    names = {
        kind: {path.stem for path in published.glob(f"paper/*.{kind}")}
        for kind in ("svg", "pdf", "tex", "md")
    }
    assert names["svg"] == names["pdf"] and names["tex"] == names["md"]
    assert len({name.partition("-part-")[0] for name in names["svg"]}) == page.count("<figure")
    assert len(names["tex"]) == page.count('<div class="scroll"')


def test_a_chart_is_one_column_wide_and_has_its_caption(published):
    for path in published.glob("paper/*.svg"):
        svg = ElementTree.parse(path).getroot()
        assert svg.get("width") == "252pt" and float(svg.get("height")[:-2]) < 720
        assert float(svg.get("viewBox").split()[2]) < 420  # so that letters stay above 6.5 pt
        assert re.search(rb"/MediaBox \[0 0 252 ", path.with_suffix(".pdf").read_bytes())
    growth = ElementTree.parse(published / "paper/complexity-growth-of-the-normal-equations.svg")
    text = " ".join(growth.getroot().itertext())
    assert "lines are the fitted cost model. N counts rows" in text


@needs_tex
def test_every_table_compiles_fits_the_page_and_keeps_its_numbers(published, tmp_path):
    paths = sorted(published.glob("paper/*.tex"))
    text = typeset(tmp_path, [path.read_text(encoding="ascii") for path in paths])
    for path in paths:
        markdown = path.with_suffix(".md").read_text(encoding="utf-8")
        assert [each for each in re.findall(r"\d[\d,]*\.\d+", markdown) if each not in text] == []


@needs_tex
def test_long_wide_and_odd_tables_fit_too(tmp_path):
    odd = [
        "Δ⁴ ≤ ε²",
        "naïve ç",
        "日本 Ж",
        r"\input{x} $ % & _ ^ ~ # [1] *",
        "W" * 90,
        "--a",
        "\x00",
    ]
    frames = [
        pd.DataFrame({"name": odd, "again": odd, "Σ": range(len(odd))}),
        pd.DataFrame({"row": [f"row{k}end" for k in range(130)], "words": "many words " * 12}),
        pd.DataFrame({f"column{k}end": [k + 0.5] for k in range(40)}),
    ]
    tables = [FormattedTable.of(Table(odd[3], frame, "A note.")).latex() for frame in frames]
    text = typeset(tmp_path, tables)
    assert all(f"row{k}end" in text for k in range(130))
    assert all(f"column{k}end" in text for k in range(40))
    assert "[U+65E5]" in text and "--a" in text and text.count("Anote.") == 3


def test_a_table_leaves_with_its_title_and_its_note():
    table = FormattedTable.of(Table("Times", pd.DataFrame({"a": [1]}), "In *seconds*."))
    assert (
        table.captioned_markdown() == "**Times**\n\n| a |\n| ---: |\n| 1 |\n\nIn \\*seconds\\*.\n"
    )


def test_a_file_is_refused_as_the_folder(stored):
    with pytest.raises(ValueError, match=r"compare\.csv is a file"):
        render(stored, export=stored / "compare.csv")
