"""Pages and exports, with charts drawn by the same Vega that the page carries."""

import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import vl_convert
from markdown_it import MarkdownIt

from fastreg.report.blocks import (
    Axis,
    Band,
    Bars,
    Cells,
    Chart,
    Line,
    Points,
    Rule,
    Section,
    Table,
    Whiskers,
)
from fastreg.report.charts import figure
from fastreg.report.page import write_page
from fastreg.report.scales import cell_edges
from fastreg.report.tables import FormattedTable

NAME = "</script><img src=x>\"'\\ a.b[0] | *x* $1 & 5%"
ROWS = pd.DataFrame({NAME: [NAME, NAME, "b", "b"], "n": [1, 10] * 2, "t": [1e-3, 2e-3, 0, np.inf]})
ROWS = ROWS.assign(low=ROWS.t / 2, high=ROWS.t * 2, group=["g", "h"] * 2)
N, TIME, WHO = Axis("n", NAME, log=True), Axis("t", "Time", "s", log=True), Axis(NAME, NAME)
SPANS = Whiskers(ROWS, "low", "high")
CHARTS = {
    "lines": Chart(NAME, N, TIME, [Band(ROWS, "low", "high"), Line(ROWS), Rule(y=1e-3)], WHO, NAME),
    "dots": Chart(NAME, TIME, WHO, [SPANS, Points(ROWS), Rule(x=1e-3, label=NAME)], WHO),
    "bars": Chart(NAME, TIME, Axis("group", "Group"), [Bars(ROWS), SPANS], WHO),
    "heat": Chart(NAME, N, WHO, [Cells(ROWS, label=NAME)], TIME),
    "winners": Chart(NAME, N, Axis("group", "Group"), [Cells(ROWS, label="n")], WHO),
}


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.links = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("href", "src")]

    def handle_data(self, data):
        self.text.append(data)


@pytest.mark.parametrize("kind", CHARTS)
def test_each_kind_of_chart_draws_and_shows_names_as_text(kind):
    drawn = figure(CHARTS[kind])
    spec = {"concat": drawn["panels"], "config": drawn["config"], "params": [{"name": "chosen"}]}
    svg = ElementTree.fromstring(vl_convert.vegalite_to_svg(spec))
    assert NAME in svg.itertext()
    assert "NaN" not in ElementTree.tostring(svg, encoding="unicode")
    assert kind == "winners" or any(re.fullmatch(r"[\d.]+ [mµ]s", text) for text in svg.itertext())


def test_the_page_is_self_contained_and_names_stay_text(tmp_path, monkeypatch, unpacked):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    empty = Chart("Empty", N, TIME, [Line(ROWS[:0])], WHO)
    blocks = [NAME, Table(NAME, ROWS, NAME), CHARTS["lines"], empty]
    write_page(tmp_path / "index.html", NAME, [Section(NAME, [NAME], blocks, [NAME])], NAME)
    page = Parsed(html := (tmp_path / "index.html").read_text(encoding="utf-8"))
    assert "img" not in page.tags
    assert page.tags.count("script") == 2
    assert all(link.startswith(("#", "data:")) for link in page.links)
    stored = next(json.loads(text) for text in unpacked(html) if text.startswith('{"title"'))
    assert stored["legend"][0]["name"] == NAME


def test_table_exports_keep_names_as_text():
    grid = FormattedTable.of(
        Table("κ", pd.DataFrame({"name": [NAME, "[a]\nb"], "value": [1234.5, np.nan]}))
    )
    shown = Parsed(MarkdownIt().enable("table").render(grid.markdown()))
    cells = [text for text in shown.text if text.strip()]
    assert cells == ["name", "value", NAME, "1,234", "[a] b", "–"]
    assert r"\textbackslash{} a.b{[}0{]} $|$ {*}x{*} \$1 \& 5\% & 1,234 \\" in grid.latex()
    assert r"\caption{$\kappa$}" in grid.latex()


def test_values_with_a_large_offset_stay_apart():
    rows = pd.DataFrame({"x": 1e9 + np.array([0.125, 0.5]), "y": [1.0, 2.0]})
    panel = figure(Chart("", Axis("x", ""), Axis("y", ""), [Points(rows)]))["panels"][0]
    assert [row["x"] for row in panel["layer"][0]["data"]["values"]] == rows.x.tolist()


def test_cells_meet_halfway_on_a_log_axis():
    low, high = cell_edges(pd.Series([1.0, 100.0]), log=True)
    np.testing.assert_allclose([low, high], [[0.1, 10], [10, 1000]])


def test_a_huge_interval_does_not_set_the_scale():
    rows = pd.DataFrame({"who": ["a", "b"], "t": [1, 4], "low": [0.9, 1e-6], "high": [1.1, 1e7]})
    layers = [Whiskers(rows, "low", "high"), Points(rows)]
    panel = figure(Chart("", TIME, Axis("who", ""), layers))["panels"][0]
    assert panel["layer"][0]["layer"][0]["encoding"]["x"]["scale"]["domain"] == [0.5, 8]
    assert panel["layer"][0]["data"]["values"][1]["high"] == 1e7
