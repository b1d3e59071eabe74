"""The compiled parser of large files must read what Arrow and the csv module read."""

from decimal import Decimal

import numpy as np
import pytest

from fastreg.data.tables import ReadOptions, chunks, delimited, large_text, read, read_xy
from fastreg.kernels.delimited import PADDING, split_lines


def converted(cells):
    text = "\n".join([*cells, "9" * PADDING])
    block = np.frombuffer(bytearray(text.encode()), np.uint8)[:-PADDING]
    values, starts = np.empty((1, len(cells))), np.empty(len(cells) + 1, np.int32)
    assert split_lines(block, ord(","), np.array([ord(".")], np.uint8), values, starts)
    return values[0]


@pytest.mark.parametrize("style", ["{!r}", "{:.6f}", "{:.18e}", "{:.16E}", '"{:.3e}"', " {:.0f}"])
def test_numbers_are_rounded_correctly(style):
    rng = np.random.default_rng(0)
    numbers = rng.choice([-1, 1], 20_000) * 10 ** rng.uniform(-3, 9, 20_000)
    cells = [style.format(number) for number in numbers.tolist()]
    assert converted(cells).tolist() == [float(cell.strip('"')) for cell in cells]


def test_a_number_near_a_tie_is_right_or_left_to_arrow():
    lows = 2.0 ** np.random.default_rng(0).uniform(-10, 62, 20_000)
    cells = [f"{(Decimal(low) + Decimal(np.nextafter(low, np.inf))) / 2:.19g}" for low in lows]
    values = converted(cells)
    done = ~np.isnan(values)
    assert 0.7 < done.mean() < 1
    assert (values == [float(cell) for cell in cells])[done].all()


def test_decimals_end_at_the_first_byte_that_is_no_digit():
    numbers = [f"0.{'907182736455463728'[:length]}" for length in range(19)]
    assert converted(numbers).tolist() == list(map(float, numbers))
    assert np.isnan(converted([number + end for number in numbers for end in "/:°\x7f"])).all()


def test_other_cells_are_not_converted():
    cells = ["", "-", ".", "1e", "e1", "1e5.5", "1.2.3", "--1", "1 2", "5%", "1e400", "9" * 20]
    assert np.isnan(converted([*cells, f"1e{2**64}", '"1""2"'])).all()


LABELS = "a", '"a"', '"say ""hi"", twice"', "Zürich and its lake", "Zürich and its lakes", "12"
ROWS = [f"{i / 8},{LABELS[i % 6]},n{i},{i * i % 17}" for i in range(900)]
LATE_ROWS = [
    *(f"{cell},a,n,1" for cell in ["", '""', " ", "NA", "+5", "-999", "1e-30", "5x", '"1"2']),
    *(f"1,{cell},n,1" for cell in ["", "?", "#REF!", '"two\nlines"', '"open', "\udcff"]),
    *["", ",,,", "NA,,,", "7,,,", "Source: a survey", "Total,,,9", "1,a,n,1,1"],
]


@pytest.fixture
def both_ways(tmp_path, monkeypatch):
    def outcome(**options):
        try:
            data = read_xy(tmp_path / "t.csv", "y", options=ReadOptions(**options))
        except ValueError as error:
            return str(error)
        return data.X.tolist(), data.y.tolist(), data.names, data.notes

    def compare(text, **options):
        (tmp_path / "t.csv").write_bytes(text.encode(errors="surrogateescape"))
        small = outcome(**options)
        for module, name in (delimited, "SMALL_BYTES"), (read, "_THREADED_CELLS"):
            monkeypatch.setattr(module, name, 0)
        monkeypatch.setattr(chunks, "MAX_BLOCK_BYTES", 2000)
        assert outcome(**options) == small
        return small

    return compare


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("late", LATE_ROWS, ids=ascii)
def test_a_late_row_means_the_same_in_a_large_file(both_ways, late, end):
    both_ways(end.join(["x,c,name,y", *ROWS[:800], late, *ROWS[800:], ""]))


@pytest.mark.parametrize("start", ["", "\ufeff", "\ufeffTïtle\n\n"])
def test_regular_rows_need_no_other_parser(both_ways, monkeypatch, start):
    blocks, convert = [], large_text._convert
    monkeypatch.setattr(large_text, "_convert", lambda *a: blocks.append(b := convert(*a)) or b)
    X, *_ = both_ways(start + "\n".join(["x,c,name,y", *ROWS]))
    assert [row[0] for row in X] == [i / 8 for i in range(900)]
    assert sum(values.shape[1] for _, values in blocks) == 900


@pytest.mark.parametrize("cell", ['"{},5"', "{}%", "${}", "{}"])
def test_number_formats(both_ways, cell):
    rows = (f"{cell.format(i)},{i % 7}\n" for i in range(900))
    X, *_ = both_ways("x,y\n" + "".join(rows), missing=("3",) * (cell == "{}"))
    assert len(X) == 900 - (cell == "{}") * 129


def test_a_line_longer_than_a_block(both_ways):
    X, *_ = both_ways("\n".join(["x,c,name,y", *ROWS, f"1,a,{'n' * 5000},1", *ROWS[:9]]))
    assert len(X) == 910
