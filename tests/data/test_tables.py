"""One small table, saved in the ways that people save tables, must always mean the same."""

import gzip
import subprocess
import sys
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastreg.data.tables import ReadOptions, read_columns, read_xy

ROWS = [
    ["size", "city", "rate", "price"],
    ["1200", "Salem", "-0.035", "250000.5"],
    ["850", "New York", "0.04", "1810.25"],
    ["2300", "Salem", "0.125", "510000"],
    ["990", "New York", "0.5", "720.75"],
]
X = [[1200, -0.035, 1], [850, 0.04, 0], [2300, 0.125, 1], [990, 0.5, 0]]
Y = [250000.5, 1810.25, 510000, 720.75]


def text(separator=",", rows=ROWS, **columns):
    """The table as text, with the named columns written in another way."""
    header, *body = rows
    cells = [
        [columns[name][i] if name in columns else c for name, c in zip(header, row, strict=True)]
        for i, row in enumerate(body)
    ]
    return "".join(separator.join(row) + "\n" for row in [header, *cells])


def named_rows(names, separator):
    """The table as R writes it, with no heading above its row names."""
    head, *body = text(separator, city=['"Salem"', '"New York"'] * 2).splitlines(keepends=True)
    return head + "".join(name + separator + row for name, row in zip(names, body, strict=True))


def typed():
    return [ROWS[0], *([c if c[0].isalpha() else float(c) for c in row] for row in ROWS[1:])]


CLEAN = text()
HEAD, BODY = CLEAN.split("\n", 1)
GERMAN = text(";").replace(".", ",")
SAME = {
    "clean": CLEAN,
    "tabs": text("\t"),
    "bars": text("|"),
    "semicolons": text(";"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200").replace("250000", "250.000"),
    "thousands spaces": GERMAN.replace("1200", "1\u00a0200").replace("250000", "250 000"),
    "thousands commas": text(size=['"1,200"', "850", '"2,300"', "990"]),
    "lakhs": CLEAN.replace("250000.5", '"2,50,000.5"'),
    "currency": text(price=['"$250,000.50"', "$1810.25", "$ 510000", "720.75"]),
    "euros": GERMAN.replace("250000,5", "250.000,50 €").replace("510000", "510.000 €"),
    "units": text(size=["1200 m²", "850 m²", "2300m²", "990 m²"]),
    "percent": text(rate=["-3.5%", "4%", "12.5 %", "50%"]),
    "accountant's minus": CLEAN.replace("-0.035", "(0.035)"),
    "trailing minus": CLEAN.replace("-0.035", "0.035-"),
    "typesetter's minus": CLEAN.replace("-", "−"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "sep line": "sep=;\n" + GERMAN,
    "title": "Sales, by price\n\n" + CLEAN,
    "padded title": "Sales,,,\nTarget:,price,,\n,,,\n" + CLEAN,
    "group names": "house,,,price\n" + CLEAN,
    "units row": f"{HEAD}\nm2,,%,USD\n{BODY}",
    "wrapped heading": 'Sales\n"size\n",' + CLEAN.removeprefix("size,"),
    "empty rows": CLEAN.replace("\n850", "\n\n  \n,,,\n850") + ",,,\n\n",
    "spaces": text(" , "),
    "quotes after spaces": text(", ", city=['"Salem"', '"New York"'] * 2),
    "aligned": text("   ", city=["Salem", '"New York"'] * 2),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": HEAD + "\n" + BODY.replace("\n", ",\n"),
    "footnote": CLEAN + "Source: a survey\n",
    "totals": CLEAN + "Total,,0.63,762531.5\n",
    "totals under a label": CLEAN + "5340,Total,0.63,762531.5\n",
    "labels vary": text(city=["Salem", "new  york", "SALEM.", "New\u00a0York"]),
    "header case": HEAD.upper() + "\n" + BODY,
    "pandas index": text(rows=[[str(i - 1) if i else "", *r] for i, r in enumerate(ROWS)]),
    "R row names": text(rows=[ROWS[0]])
    + "".join(f'"{i}",{",".join(r)}\n' for i, r in enumerate(ROWS[1:], 1)),
    "R row names with gaps": named_rows(['"1"', '"5"', '"2"', '"2.1"'], ","),
    "R row names between spaces": named_rows(['"1"', '"5"', '"2"', '"9"'], " "),
    "R row names without quotes": named_rows(["1", "5", "2", "9"], "\t"),
    "index of two frames": text(rows=[[n, *r] for n, r in zip(["", *"0101"], ROWS, strict=True)]),
    "rownames": text(rows=[[str(i) if i else "rownames", *r] for i, r in enumerate(ROWS)]),
    "aligned, with tabs": text("  ", city=["\tSalem", '\t"New York"'] * 2).replace("5\n", "5 \n"),
    "identifier": text(rows=[[f"A{i}" if i else "ref", *r] for i, r in enumerate(ROWS)]),
    "dates": text(rows=[[f"0{i}/01/2024" if i else "on", *r] for i, r in enumerate(ROWS)]),
}


@pytest.fixture
def read(tmp_path):
    def read(content, target="price", features=None, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_xy(path, target, features, ReadOptions(**options))

    return read


def assert_clean(data):
    assert data.X.tolist() == X
    assert data.y.tolist() == Y


@pytest.mark.parametrize("form", SAME)
def test_an_ordinary_file_reads_as_the_clean_one(read, form):
    assert_clean(read(SAME[form]))


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("identifier", "'ref' was left out: it looks like an identifier"),
        ("dates", "'on' was left out: it holds dates"),
        ("pandas index", "numbers the rows"),
        ("totals", "1 of 5 rows were left out: a row of totals"),
        ("labels vary", "read as one category"),
        ("percent", "5% is 0.05"),
    ],
)
def test_what_is_left_out_or_merged_is_said(read, form, words):
    assert words in " ".join(read(SAME[form]).notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0.04", "#DIV/0!"), "row 3, column 'rate': '#DIV/0!'"),
        (CLEAN.replace("1200", "about 1200"), "row 2, column 'size'"),
        (f"{HEAD}\ntbd,Salem,tbd,tbd\n{BODY}", "row 2, column 'size'"),
        (GERMAN.replace("0,04", "12,5x"), "row 3, column 'rate': '12,5x'"),
        (GERMAN.replace("0,04", "0.04"), "row 3, column 'rate'.*--decimal"),
        (CLEAN.replace("0.5\n", "0.5\n\n").replace("0.125", "inf"), "row 5, column 'rate'"),
        (CLEAN.replace("New York", "#REF!", 1), "row 3, column 'city'"),
        (text(rate=["1%", "2%", "3", "4%"]), "row 4, column 'rate'"),
        (text(size=["1.5 k", "2 k", "850", "3 k"]), "row 4, column 'size': '850' is not"),
        (text(size=["1 kg", "2 kg", "3 kg", "850"]), "row 5, column 'size'"),
        ("price,x\n12,500,1.5\n14,200,2.5\n", "one cell more than the header"),
        (BODY, "no column 'price'.*--header-row 0"),
        (b"\x72\x02\x01\x00\x02\x00", "supported format"),
        (text(price=["$1", "$2", "€3", "$4"]), "row 4, column 'price'"),
        (text(size=["1 kg", "300 g", "2 kg", "3 kg"]), "row 3, column 'size'"),
        ('x,price\n"1,234",1\n"2,345",2\n', "row 2, column 'x'.*ambiguous.*--decimal"),
        ("x;price\n1.234;1\n2.345;2\n", "row 2, column 'x'.*ambiguous.*--decimal"),
        (CLEAN.replace("0.04", "0,04"), "row 3 has 5 cells"),
        (CLEAN.replace("0.04,", ""), "row 3 has 3 cells"),
        ("x,price\n1,2,5\n2,3,5\n3,4,5\n", "one cell more than the header"),
        ('price,x,note\n1,2,"a\n3,4,b\n5,7,c\n', "row 2: a quote is opened"),
        (CLEAN.replace("rate", "size"), "columns 1 and 3 are both named 'size'"),
        (CLEAN.replace("price", "prize"), "no column 'price'. Did you mean 'prize'"),
        (text(price=["a", "b", "a", "b"]), "target must hold numbers"),
        (text(size=["1", "", "", ""], rate=["", "1", "2", "3"]), "No row is complete"),
        (CLEAN.replace("Salem", "Köln").encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        ("x,price\n1,2\n2,3\n3,5\n4,4\n5,7\n15,21\n", "last row is the sum"),
        (HEAD, "no rows"),
        ("", "is empty"),
        (b"PAR1 and no more", "damaged Parquet"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        ("1 1:2\n2 1:3\n3 1:x\n4 2:1\n", "row 3"),
    ],
)
def test_a_faulty_or_ambiguous_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_options_settle_what_is_ambiguous(read):
    ambiguous = 'x,price\n"1,234",1\n"2,345",2\n'
    assert read(ambiguous, decimal=".").X.ravel().tolist() == [1234, 2345]
    assert read(ambiguous, decimal=",").X.ravel().tolist() == [1.234, 2.345]
    assert_clean(read(CLEAN.encode("utf-16"), encoding="utf-16"))
    assert_clean(read(BODY, "column 4", header_row=0))
    assert_clean(read(CLEAN + "-999.0,Salem,1,1\n1,Salem,#REF!,1\n", missing=("-999", "#REF!")))
    assert read(CLEAN, categorical=("SIZE",), ignore=("city,rate",)).X.shape == (4, 3)
    assert read(CLEAN, "PRICE", ["Rate,size"]).names == ("rate", "size")
    genes = text(city=["AA", "Aa", "aa", "NA"])
    exact = read(genes, features=["city"], categorical=("city",), exact_labels=True)
    assert exact.names == ("city=Aa", "city=NA", "city=aa")


@pytest.mark.parametrize("gap", ["", " ", "NA", "n/a", "NaN", "null", "-", "?", "#N/A"])
def test_rows_with_a_gap_are_counted_and_placed(read, gap):
    data = read(CLEAN + f"{gap},Boston,1,2\n")
    assert_clean(data)
    assert "1 of 5 rows were left out: no value for 'size'" in data.notes[0]
    assert "row 6" in data.notes[0]


def test_a_first_row_of_gaps_is_not_taken_for_units(read):
    data = read(f"{HEAD}\ntbd,Boston,tbd,tbd\n{BODY}", missing=("TBD",))
    assert "1 of 5 rows were left out" in data.notes[0]


def test_a_code_is_one_label_however_a_float_writes_it(read):
    assert read("c;price\n1;1\n1,0;2\n2.0;3\n2;4\n", categorical=("c",)).names == ("c=2",)


def test_floats_are_correctly_rounded(read, rng):
    cells = [
        f"{Decimal(v):.24e}" for v in rng.normal(size=500) * 10.0 ** rng.integers(-99, 99, 500)
    ]
    cells += ["9007199254740993", "2.2250738585072011e-308", "0.1"]
    content = "x;price\n" + "".join(f"{cell};1\n" for cell in cells)
    for form in content, content.replace(".", ","):
        assert read(form).X.ravel().tolist() == list(map(float, cells))


def test_late_surprises_in_a_long_file(read):
    start = "x,note,price\n" + "0.5,,1\n" * 200_000
    data = read(start + '"1,234.5",b,2\n  \n3,a,4\n')
    assert data.X.tolist() == [[1234.5, 1], [3, 0]]
    with pytest.raises(ValueError, match="row 200003, column 'x'"):
        read(start + "1,a,2\n1x,b,2\n")


def test_a_late_flood_of_labels_is_refused_by_name(read):
    labels = ["a", "b"] * 600 + [f"id{i}" for i in range(1100)]
    with pytest.raises(ValueError, match="'who' has more than 1,000"):
        read("who,price\n" + "".join(f"{label},1\n" for label in labels))


def test_workbooks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["About this workbook"])
    sheet = book.create_sheet("Data")
    for row in [[], [None, "Sales"], *([None, *row] for row in typed())]:
        sheet.append(row)
    sheet["D6"] = "0.125"
    book.save(path)
    assert_clean(read_xy(path, "price"))

    book.copy_worksheet(sheet)["D5"] = "#DIV/0!"
    book.save(path)
    with pytest.raises(ValueError, match="--sheet"):
        read_xy(path, "price")
    assert_clean(read_xy(path, "price", options=ReadOptions(sheet="data")))
    with pytest.raises(ValueError, match="row 5, column 'rate': '#DIV/0!'"):
        read_xy(path, "price", options=ReadOptions(sheet="Data Copy"))


def test_parquet_types_and_partitions(tmp_path):
    size, city, rate, price = zip(*ROWS[1:], strict=True)
    table = pa.table(
        {
            "size": pa.array(map(int, size), pa.int16()),
            "city": pa.array(city).dictionary_encode(),
            "rate": pa.array(map(Decimal, rate)),
            "when": pa.array(range(4), pa.timestamp("s")),
            "price": pa.array(price, pa.large_string()),
        }
    )
    pq.write_table(table, tmp_path / "misnamed.csv", row_group_size=3)
    assert_clean(read_xy(tmp_path / "misnamed.csv", "price"))
    pq.write_to_dataset(table, tmp_path / "set", partition_cols=["city"])
    assert sorted(read_xy(tmp_path / "set", "price").X.tolist()) == sorted(X)


def test_a_folder_is_its_files_in_numeric_order(tmp_path):
    (tmp_path / "part2.csv").write_text(text(rows=ROWS[:3]))
    reordered = text("\t", [row[::-1] for row in [ROWS[0], *ROWS[3:]]])
    (tmp_path / "part10.tsv.gz").write_bytes(gzip.compress(reordered.encode()))
    (tmp_path / "README.txt").write_text("Two parts.")
    assert_clean(read_xy(tmp_path, "price"))
    (tmp_path / "part11.csv").write_text("size,rate,price\n1,2,3\n")
    with pytest.raises(ValueError, match=r"part11\.csv has no column 'city'"):
        read_xy(tmp_path, "price")


def test_libsvm_keeps_only_the_indices_that_occur(read):
    data = read("# made up\n1.5 1:2 2000000000:3\n\n-1\n+2 qid:1 7:0.5 # note\n", None)
    assert data.names == ("1", "7", "2000000000")
    assert data.X.toarray().tolist() == [[2, 0, 3], [0, 0, 0], [0, 0.5, 0]]
    assert data.y.tolist() == [1.5, -1, 2]


def test_named_columns(tmp_path):
    path = tmp_path / "timings.csv"
    path.write_text("Solver;N;Seconds\nqr;100;0,5\nlu;200;1e-3\n")
    columns = read_columns(path, ["n", "d", "seconds"], ["solver"], optional=["d"])
    assert {name: list(values) for name, values in columns.items()} == {
        "n": [100, 200],
        "seconds": [0.5, 0.001],
        "solver": ["qr", "lu"],
    }
    path.write_text("n,d,seconds\n1,2,3\n4,5,\n")
    with pytest.raises(ValueError, match="row 3: no value for 'seconds'"):
        read_columns(path, ["n", "seconds"])


@pytest.mark.parametrize(
    ("name", "target", "shape"),
    [
        ("california.csv", "median_house_value", (20433, 12)),
        ("winequality-white.csv", "quality", (4898, 11)),
        ("riboflavin.csv", "y", (71, 4088)),
        ("surveying.svm", None, (1850, 712)),
    ],
)
def test_published_sets(data_file, name, target, shape):
    data = read_xy(data_file(name), target)
    assert data.X.shape == shape
    assert np.isfinite(data.y).all()


def column(name, cells):
    return f"{name},price\n" + "".join(f"{cell},{i % 7}\n" for i, cell in enumerate(cells))


def test_only_zero_may_lack_the_unit_of_its_column(read):
    cells = [f"{i}.5k" for i in range(30)]
    assert read(column("views", [*cells, "0"])).X[-2:, 0].tolist() == [29.5, 0]
    with pytest.raises(ValueError, match="row 32, column 'views': '850' is not a number in 'k'"):
        read(column("views", [*cells, "850"]))


@pytest.mark.parametrize(
    "labels",
    [
        ["1. Low", "2. Mid", "3. High"],
        ["1) No", "2) Yes"],
        ["1. <=Good", "2. >=Very Good"],
        ["0 none", "1 pregnant", "1 virgin", "8 pregnant", "8 virgin"],
        ["1970 Q1", "1970 Q2", "1970 Q3", "1970 Q4", "1971 Q1"],
        ["50-", "55-", "60-"],
    ],
)
def test_labels_that_start_with_a_number_are_a_category(read, labels):
    assert read(column("c", labels * 4)).names == tuple(f"c={label}" for label in labels[1:])


def test_a_gap_among_labels_is_no_level_and_a_doubtful_one_is_named(read):
    data = read(column("doors", ["two", "four", "?", ".", "-"] * 3))
    assert data.names == ("doors=four", "doors=two")
    assert "6 of 15 rows were left out" in data.notes[0]
    assert "'-' in 'doors'" in data.notes[1]


def test_a_category_is_told_from_an_identifier_by_more_than_its_first_rows(read):
    assert len(read(column("shop", [f"s{i % 900}" for i in range(2700)])).names) == 899
    rows = [f"{i % 5},s{i % 950 if i < 1900 else i}" for i in range(2700)]
    data = read(column("x,shop", rows))
    assert data.names == ("x",)
    assert "more than 1,000 different values" in data.notes[0]


@pytest.mark.parametrize("index", [None, "__null_dask_index__", "day"])
def test_a_stored_index_is_a_feature_only_on_request(tmp_path, index):
    frame = pd.DataFrame({"x": [1, 5, 2], "y": [1, 2, 3]}, pd.Index([0.5, 0.5, 2], name=index))
    frame.to_parquet(tmp_path / "t.parquet")
    data, name = read_xy(tmp_path / "t.parquet", "y"), index or "__index_level_0__"
    assert data.names == ("x",)
    assert f"{name!r} was left out" in data.notes[0]
    assert read_xy(tmp_path / "t.parquet", "y", [name]).X.ravel().tolist() == [0.5, 0.5, 2]


@pytest.mark.parametrize("mark", [None, ",", "."])
def test_stored_numbers_do_not_depend_on_the_decimal_mark(tmp_path, mark):
    cells = ["6.096", "1.100", "123456789012345.679"]
    beside = ["1.5"] * 3 if mark == "." else ["1,5"] * 3
    table = pa.table({"x": pa.array(map(Decimal, cells)), "text": beside, "y": [1, 2, 3]})
    pq.write_table(table, tmp_path / "t.parquet")
    data = read_xy(tmp_path / "t.parquet", "y", options=ReadOptions(decimal=mark))
    assert data.X.tolist() == [[float(cell), 1.5] for cell in cells]


def test_no_file_of_a_folder_is_skipped_in_silence(tmp_path):
    (tmp_path / "part-0.csv").write_text(text(rows=ROWS[:2]))
    (tmp_path / "part-1").write_text(text(rows=[ROWS[0], *ROWS[2:4]]))
    (tmp_path / "part-2.GZ").write_bytes(gzip.compress(text(rows=[ROWS[0], ROWS[4]]).encode()))
    for name, content in {"part-3": "", "LICENSE": "Free.", "more.dat": CLEAN}.items():
        (tmp_path / name).write_text(content)
    data = read_xy(tmp_path, "price")
    assert_clean(data)
    assert len(data.notes) == 1
    assert data.notes[0].endswith("'more.dat'.")


@pytest.mark.parametrize(("name", "word"), [("t.dta", "Stata"), ("t.ARFF.gz", "ARFF")])
def test_another_format_is_named(tmp_path, name, word):
    (tmp_path / name).write_text("@relation")
    with pytest.raises(ValueError, match=f"{word} files are not supported"):
        read_xy(tmp_path / name, "y")


def test_an_option_for_another_format_is_named(read):
    assert "--sheet does not apply" in read(CLEAN, sheet="Data").notes[0]


def test_a_table_can_be_read_after_the_main_thread_ends(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN + BODY * 29_999)  # several chunks
    code = """
import threading
from fastreg.data.tables import read_xy
read_xy("t.csv", "price")
def late():
    threading.main_thread().join()
    print(len(read_xy("t.csv", "price").y))
threading.Thread(target=late).start()
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).split() == [
        b"120000"
    ]


@pytest.mark.parametrize("flag", ["categorical", "ignore"])
def test_an_option_for_features_that_names_the_target_is_named(read, flag):
    data = read(CLEAN, **{flag: ("price",)})
    assert_clean(data)
    assert f"--{flag} does not apply to 'price'" in data.notes[0]


@pytest.mark.parametrize("rows", [1, 100_000])
def test_a_damaged_archive_is_named(tmp_path, rows):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress((HEAD + "\n" + BODY * rows).encode())[:-12])
    with pytest.raises(ValueError, match=r"t\.csv\.gz cannot be read"):
        read_xy(tmp_path / "t.csv.gz", "price")
