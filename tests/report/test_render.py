"""Stored studies, from their files to the page. fastreg 0.1.0 wrote the fixture."""

import json
import shutil
from html import unescape
from pathlib import Path

import pandas as pd
import pytest

from fastreg.cli.main import main
from fastreg.measure.store import load, plain, save
from fastreg.report.render import render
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


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "fixtures" / "studies-format-1.zip", tmp_path)
    return tmp_path


def only(folder, name):
    for other in FINDINGS.keys() - {name}:
        (folder / f"{other}.json").unlink()
    return folder


@pytest.mark.parametrize("name", FINDINGS)
def test_a_stored_study_loses_nothing_to_its_types_or_to_being_saved_again(stored, name):
    record = json.loads((stored / f"{name}.json").read_bytes())
    result = load(stored, name)
    typed = plain(result.read("findings", FINDINGS[name]))
    if name == "compare":
        assert typed["workloads"].pop("real_mean") is None  # that run had no real workload
    assert typed == record["findings"]
    save(result, stored / "again")
    assert json.loads((stored / "again" / f"{name}.json").read_bytes()) == record
    before, after = (pd.read_csv(folder / f"{name}.csv") for folder in (stored, stored / "again"))
    pd.testing.assert_frame_equal(after, before, check_exact=True)


def test_the_page_has_every_stored_sentence_and_every_chart(stored):
    page = unescape(render(stored).read_text(encoding="utf-8"))
    for name in FINDINGS:
        assert all(sentence in page for sentence in load(stored, name).findings["summary"])
    assert page.count("<figure") == 38  # the 33 of 0.1.0, and one more for each study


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
