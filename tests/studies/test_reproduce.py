"""The reproduce study against the papers' own numbers."""

from collections import Counter

import pandas as pd
import pytest

from fastreg.studies import reproduce
from fastreg.studies.reproduce import published
from fastreg.studies.reproduce.analyse import analyse

SETTINGS = reproduce.ReproduceSettings(seeds=40)


@pytest.fixture
def without_california(monkeypatch, tmp_path):
    monkeypatch.setenv("FASTREG_DATA", str(tmp_path))
    return reproduce.run("quick", out=tmp_path / "out", seeds=40)[0]


def verdicts(table, source):
    return Counter(n.verdict for n in analyse(table, SETTINGS).numbers if n.source == source)


def test_boston_matches_and_the_absence_of_california_is_explained(without_california):
    assert verdicts(without_california, "Boston") == {"matches": 30}
    assert verdicts(without_california, "Table 3") == {"matches": 3, "inside our spread": 1}
    assert verdicts(without_california, "Grid search") == {"matches": 3}
    assert verdicts(without_california, "California") == {"not measured": 30}
    assert "FASTREG_DATA" in analyse(without_california, SETTINGS).summary[1]


def test_table_two_matches(data_file):
    data_file(published.CALIFORNIA_FILE)
    findings = analyse(reproduce.run("quick", seeds=20)[0], SETTINGS)
    table = [number for number in findings.numbers if number.source == "California"]
    assert all(n.verdict == "matches" for n in table if n.method == published.DIRECT)
    assert {n.verdict for n in table} <= {"matches", "within 1e-5"}
    assert "not measured" not in {claim.verdict for claim in findings.claims}


def test_verdicts_follow_the_measurements(without_california):
    table = without_california
    momentum = table.method == published.MOMENTUM
    spoilt = table.assign(mse=table.mse * 1.1, iterations=table.iterations * (1 + 99 * momentum))
    assert verdicts(spoilt, "Boston")["differs"] == 6
    assert verdicts(spoilt, "Table 3") == {"differs": 3, "outside our spread": 1}
    faster = [analyse(rows, SETTINGS).claims[0].verdict for rows in (table, spoilt)]
    assert faster == ["supported", "contradicted"]


def test_a_run_cut_short_is_still_analysed(without_california):
    for count in (10, 20, 30):
        findings = analyse(pd.DataFrame(without_california[:count]).dropna(axis=1), SETTINGS)
        assert sum(number.ours is not None for number in findings.numbers) == count
