"""A table past a limit is refused by name, before its size costs anything."""

import gzip
import re
import zipfile

import openpyxl
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastreg.core import limits
from fastreg.core.limits import MAX_CELL_CHARACTERS, MAX_COLUMNS
from fastreg.data.tables import ReadOptions, encoding, parquet, read_xy

ROWS = [["a", "y"], *([i, i * i] for i in range(5))]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(path, **options):
    with pytest.raises(ValueError, match="limit") as caught:
        read_xy(path, "y", options=ReadOptions(**options))
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("separator", ",; ")
def test_columns_of_text(tmp_path, separator):
    rows = "A title, here\n", f"x{separator}" * MAX_COLUMNS + "y\n", f"1{separator}" * MAX_COLUMNS
    (tmp_path / "t").write_text("".join(rows) + "1\n")
    assert "200,000 columns" in refusal("t")


def test_columns_of_parquet(monkeypatch):
    monkeypatch.setattr(parquet, "MAX_COLUMNS", 20)
    monkeypatch.setattr("fastreg.data.tables.names.MAX_COLUMNS", 20)
    table = pa.table({"y": [1, 2]} | {f"x{j}": [1.5, 2] for j in range(20)})
    pq.write_table(table, "t")
    assert "20 columns" in refusal("t")
    pq.write_table(table.drop_columns("x0"), "t")
    assert len(read_xy("t", "y").names) == 19


def test_columns_of_libsvm(tmp_path, monkeypatch):
    monkeypatch.setattr(encoding, "MAX_SPARSE_COLUMNS", 2)
    (tmp_path / "t").write_text("1 1:1 5:1\n2 9:1\n")
    assert "2 features" in refusal("t")


@pytest.mark.parametrize("start", ["a,y\n1,2\n", "a,y\n" + "1,2\n" * 300, "1 1:2\n" * 300], ids=len)
def test_a_cell_of_text(start):
    with gzip.open("t.gz", "wt", 1) as file:
        file.write(start + "1" * MAX_CELL_CHARACTERS + ",3\n")
    assert f"line {start.count(chr(10)) + 1} is too long" in refusal("t.gz")


def test_a_cell_of_parquet(monkeypatch):
    table = pa.table({"a": [1, 2], "n": ["x" * (MAX_CELL_CHARACTERS + 1), "b"], "y": [1, 2]})
    pq.write_table(table, "t")
    assert "column 'n' has a cell of more than" in refusal("t")
    monkeypatch.setattr(parquet, "MAX_GROUP_BYTES", 1 << 20)
    assert "column 'n': 2 cells unpack to" in refusal("t")
    assert read_xy("t", "y", options=ReadOptions(ignore=("n",))).names == ("a",)


def write_xlsx(edit=lambda xml: xml, stray="Z1048576"):
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    book.active["Z1048576"].number_format = "0.0"  # formatted but empty, which costs nothing
    far = book.create_sheet("Far")
    far["A1"] = far[stray] = "stray"
    book.save("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("t", "w", 8) as edited:
        for name in plain.namelist():
            edited.writestr(name, edit(plain.read(name)))


@pytest.mark.parametrize("declared", [rb"\g<0>", b"", b'<dimension ref="A1:B2"/>'])
def test_the_extent_of_a_sheet_whatever_it_declares(declared, monkeypatch):
    earlier = set(psutil.Process().children())
    write_xlsx(lambda xml: re.sub(rb"<dimension [^>]*>", declared, xml))
    assert len(read_xy("t", "y", options=ReadOptions(sheet="Sheet")).y) == 5
    monkeypatch.setattr(limits, "MAX_WORKBOOK_MEMORY", 100 << 20)
    assert "'Far' needs more than 100 MiB" in refusal("t")
    assert set(psutil.Process().children()) <= earlier


@pytest.mark.parametrize(
    ("stray", "words"), [("Z1000", "1,000 rows and 26 columns"), ("XFD1048576", "more than")]
)
def test_the_extent_of_a_sheet_is_named(monkeypatch, stray, words):
    write_xlsx(stray=stray)
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 25_999)
    assert f"'Far' spans {words}" in refusal("t")


def test_a_cell_of_a_workbook(monkeypatch):
    write_xlsx(lambda xml: xml.replace(b">a<", b">" + b"x" * (MAX_CELL_CHARACTERS + 1) + b"<"))
    assert "a cell of more than" in refusal("t", sheet="Sheet")
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1 << 20)
    assert "unpacks to" in refusal("t", sheet="Sheet")


def write_ods(last_row):
    def cell(value):
        kind = "string" if isinstance(value, str) else "float"
        typed = f'office:value-type="{kind}"' + f' office:value="{value}"' * (kind == "float")
        return f"<table:table-cell {typed}><text:p>{value}</text:p></table:table-cell>"

    gap = '<table:table-cell table:number-columns-repeated="99"/>'
    rows = [f"<table:table-row>{''.join(map(cell, row))}{gap}</table:table-row>" for row in ROWS]
    rows.append(f'<table:table-row table:number-rows-repeated="999993">{gap}</table:table-row>')
    rows.append(f"<table:table-row>{gap}{''.join(map(cell, last_row))}</table:table-row>")
    with zipfile.ZipFile("t", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml", f'<table:table table:name="S">{"".join(rows)}</table:table>'
        )


def test_the_extent_of_an_opendocument_sheet(monkeypatch):
    write_ods([])
    assert len(read_xy("t", "y").y) == 5
    write_ods(["stray"])
    monkeypatch.setattr(limits, "MAX_WORKBOOK_MEMORY", 100 << 20)
    assert "needs more than 100 MiB" in refusal("t")
