"""Stored studies, from their files to the page. fastreg 0.1.0 wrote the fixture."""

import gzip
import json
import re
from html import unescape

import pandas as pd
import pytest

from fastreg.cli.main import main
from fastreg.measure.store import load, plain, save
from fastreg.report.blocks import Table
from fastreg.report.render import render
from fastreg.report.sections import compare
from fastreg.stats.orders import parse_order
from fastreg.studies.accuracy.findings import AccuracyFindings
from fastreg.studies.compare.findings import CompareFindings
from fastreg.studies.complexity.findings import ComplexityFindings
from fastreg.studies.momentum.findings import MomentumFindings
from fastreg.studies.reproduce.findings import ReproduceFindings

FINDINGS = {
    "accuracy": AccuracyFindings,
    "compare": CompareFindings,
    "complexity": ComplexityFindings,
    "momentum": MomentumFindings,
    "reproduce": ReproduceFindings,
}


def only(folder, name):
    for other in FINDINGS.keys() - {name}:
        (folder / f"{other}.json").unlink()
    return folder


def as_first_stored(complexity):
    """Take out the fields that 0.1.0 lacked, and spell each model's powers of N and D as it did."""
    assert complexity.pop("load") is None
    for claim in complexity["claims"]:
        assert [claim.pop(key) for key in ("ranges", "resolution", "subject")] == [{}, None, ""]
        assert all(slope.pop("tilts") == {} for slope in claim["slopes"])
        for trial in claim["held_out"]["trials"] if claim["held_out"] else []:
            trial["order"] = [[t.power("n"), t.power("d")] for t in parse_order(trial["model"])]


@pytest.mark.parametrize("name", FINDINGS)
def test_a_stored_study_loses_nothing_to_its_types_or_to_being_saved_again(stored, name):
    record = json.loads((stored / f"{name}.json").read_bytes())
    result = load(stored, name)
    typed = plain(result.read("findings", FINDINGS[name]))
    assert typed.pop("details") is None
    if name == "compare":
        assert typed["workloads"].pop("real_mean") is None  # that run had no real workload
        assert [typed.pop(key) for key in ("against_fastreg", "scaling", "conditions")] == [[]] * 3
    if name == "complexity":
        as_first_stored(typed)
    assert typed == record["findings"]
    save(result, stored / "again")
    assert json.loads((stored / "again" / f"{name}.json").read_bytes()) == record
    before, after = (pd.read_csv(folder / f"{name}.csv") for folder in (stored, stored / "again"))
    pd.testing.assert_frame_equal(after, before, check_exact=True)


def test_a_study_whose_table_was_compressed_serves_every_command(stored):
    before = load(stored, "complexity").table
    for table in stored.glob("*.csv"):
        table.with_suffix(".csv.gz").write_bytes(gzip.compress(table.read_bytes()))
        table.unlink()
    pd.testing.assert_frame_equal(load(stored, "complexity").table, before, check_exact=True)
    with pytest.raises(SystemExit, match="0"):
        main(["diff", str(stored), str(stored)])
    with pytest.raises(SystemExit, match="0"):
        main(["complexity", "--from", str(stored), "--out", str(stored / "again")])
    assert (
        "complexity.csv.gz (fastreg complexity"
        in load(stored / "again", "complexity").findings["source"]
    )


def test_the_page_has_every_stored_sentence_and_every_chart(published):
    page = unescape((published / "index.html").read_text(encoding="utf-8"))
    for name in FINDINGS:
        assert all(sentence in page for sentence in load(published, name).findings["summary"])
    assert page.count("<figure") == 38  # the 33 of 0.1.0, and one more for each study


def test_a_study_that_names_its_details_has_only_those_folded(stored):
    result = load(only(stored, "accuracy"), "accuracy")
    result.findings["details"] = ["A further finding."]
    save(result, stored)
    page = unescape(render(stored).read_text(encoding="utf-8"))
    assert "A further finding." in page
    assert not any(sentence in page for sentence in result.findings["summary"])


def test_a_term_is_defined_where_it_first_appears(published):
    html = (published / "index.html").read_text(encoding="utf-8")
    text = unescape(re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", html, flags=re.S))
    for term, definition in ("β", "β is the"), ("ε", "ε is the"), ("Polyak", "Polyak's β and step"):
        assert 0 <= text.index(definition) - text.index(term) < 1500


def compare_tables(folder):
    blocks = compare.section(load(folder, "compare")).blocks
    return {block.title: block.frame for block in blocks if isinstance(block, Table)}


def test_the_winners_have_the_runner_up_the_margin_and_the_undecided(stored):
    record = json.loads((stored / "compare.json").read_bytes())
    second, third = record["findings"]["standings"][1:3]
    second.update(rank="undecided", ratio=2.0, ratio_low=0.5, ratio_high=8.0)
    third.update(rank="undecided")
    (stored / "compare.json").write_text(json.dumps(record))
    row = compare_tables(stored)["The fastest verified solver"].iloc[0]
    assert (row["Runner-up"], row["Margin"]) == (second["solver"], "2.00x (0.50 to 8.00)")
    assert row["Undecided"] == f"{second['solver']}, {third['solver']}"


def test_lost_races_and_workloads_share_one_table(stored):
    record = json.loads((stored / "compare.json").read_bytes())
    races, cells = record["findings"]["against_peers"], record["findings"]["workloads"]["cells"]
    for each in races + cells:
        each.update(verdict="win")
    races[0].update(verdict="loss", speedup=0.25)
    cells[0].update(verdict="loss", speedup=0.5)
    (stored / "compare.json").write_text(json.dumps(record))
    losses = compare_tables(stored)["Every loss"]
    assert losses.speedup.tolist() == [0.25, 0.5]
    assert losses.peer.tolist() == [races[0]["peer"], cells[0]["peer"]]
    assert losses[["seconds", "peer_seconds"]].notna().all(axis=None)


@pytest.mark.parametrize(
    ("name", "damage", "place"),
    [
        ("momentum", lambda r: r["findings"].pop("best"), "'best' is missing @ findings"),
        ("compare", lambda r: r["findings"]["standings"][1].pop("rank"), "'rank' .*standings"),
        ("compare", lambda r: r["settings"].pop("draws"), "'draws' is missing @ settings"),
        ("accuracy", lambda r: r["machine"].pop("cpu"), "'cpu' is missing @ machine"),
        ("complexity", lambda r: r["findings"]["exponents"][0].update(low="x"), r"\[0\]\.low"),
    ],
)
def test_a_damaged_file_is_refused_with_the_place(stored, name, damage, place):
    path = only(stored, name) / f"{name}.json"
    record = json.loads(path.read_bytes())
    damage(record)
    path.write_text(json.dumps(record))
    with pytest.raises(ValueError, match=rf"{name}\.json is not as the study wrote it: .*{place}"):
        render(stored)


def test_a_fault_in_a_section_is_not_blamed_on_the_file(stored, monkeypatch):
    monkeypatch.setattr("fastreg.report.sections.accuracy.section", lambda _: {}["typo"])
    with pytest.raises(KeyError, match="typo"):
        render(only(stored, "accuracy"))


def test_a_bundler_that_aborts_costs_only_the_page(stored, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(stored / "cache"))
    monkeypatch.setattr("fastreg.report.vega._BUNDLE", "import os; os._exit(133)")
    (only(stored, "accuracy") / "index.html").write_text("earlier")
    with pytest.raises(SystemExit, match="2"):
        main(["render", str(stored)])
    assert "the page was not written: vl-convert" in capsys.readouterr().err
    assert (stored / "index.html").read_text() == "earlier"
    assert not (stored / "cache").exists()
