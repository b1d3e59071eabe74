"""`fastreg fit` and `fastreg predict`, as a user runs them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook
from typer.testing import CliRunner

from fastreg.cli.main import app

# price = 10 + 2 size - age / 4 + 100 in Salem
FORMAT_1 = Path(__file__).parent / "fixtures" / "model-format-1.json"
NEW = "CITY,zip,Age,size\nsalem,007,4,1.50\nBoston,010,,2\nBoston,1e3,8,3\nSalem,,-999,1\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(FORMAT_1, "model.json")
    Path("new.csv").write_text(NEW)


def run(command, code=0):
    result = CliRunner().invoke(app, command.split())
    assert result.exit_code == code, result.output
    assert "Traceback" not in result.output
    return result.output


def predicted(content):
    Path("new.csv").write_text(content, encoding="utf-8")
    run("predict model.json new.csv --out out.csv")
    return Path("out.csv").read_text(encoding="utf-8")


@pytest.fixture
def sales(rng):
    frame = pd.DataFrame(rng.normal(size=(40, 2)), columns=["size", "<b>[red]age</script>"])
    frame["city"] = ["Boston", "Salem"] * 20
    frame["price"] = 10 + 2 * frame["size"] + 100 * (frame.city == "Salem")
    frame.to_csv("sales.csv", index=False)
    return frame


def test_fit_save_and_predict(sales):
    shown = run("fit sales.csv --target PRICE --save new/model.json")
    for words in "city=Salem", "baseline", "[red]age", "R²", "MAE", "MedAE", "MSE", "RMSE":
        assert words in shown
    stored = json.loads(Path("new/model.json").read_text())
    assert set(stored.pop("decimal_marks").values()) == {"."}
    assert stored.keys() == json.loads(FORMAT_1.read_text(encoding="utf-8")).keys()
    assert stored["coefficients"]["size"] == pytest.approx(2)
    for name, read in ("p.csv.gz", pd.read_csv), ("p.parquet", pd.read_parquet):
        run(f"predict new/model.json sales.csv --out {name}")
        np.testing.assert_allclose(read(name).prediction, sales.price)


@pytest.mark.parametrize("model", ["ols", "elastic-net"])
def test_the_report_has_its_parts_and_keeps_names_as_text(sales, model):
    run(f"fit sales.csv --target price --model {model} --report page")
    page = Path("page/index.html").read_text(encoding="utf-8")
    for part in "Predicted against actual", "Residuals", "Penalty path", "Rank":
        assert part in page
    assert "<b>[red]" not in page
    assert "age</script>" not in page


def test_a_report_of_a_model_with_no_free_column(sales):
    sales.assign(city="Salem").to_csv("sales.csv", index=False)
    run("fit sales.csv --target price --features city --report page")
    assert "No feature varies" in Path("page/index.html").read_text(encoding="utf-8")


def test_predict_neither_suggests_nor_ignores_the_options_of_fit():
    assert "model settles" in run("predict model.json new.csv --out out.csv --ignore zip", 2)
    Path("new.csv").write_text(NEW + "Salem,1,2,3x\n")
    assert "--ignore" not in run("predict model.json new.csv --out out.csv", 2)


def test_the_file_that_receives_what_is_printed_is_not_replaced():
    Path("log.csv").write_text("earlier\n")
    command = [sys.executable, "-m", "fastreg", "predict", "model.json", "new.csv", "--out=log.csv"]
    with Path("log.csv").open("a") as log:
        result = subprocess.run(command, stdout=log, stderr=subprocess.PIPE, text=True)
    assert "where this command prints" in result.stderr
    assert Path("log.csv").read_text() == "earlier\n"


def test_fit_starts_without_scikit_learn():
    script = "import sys, fastreg.filefit.fit; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_rows_keep_their_order_and_their_cells():
    assert predicted(NEW).splitlines() == [
        "CITY,zip,Age,size,prediction",
        "salem,007,4,1.50,112",
        "Boston,010,,2,",
        "Boston,1e3,8,3,14",
        "Salem,,-999,1,",
    ]


@pytest.mark.parametrize(
    ("change", "content", "expected"),
    [
        ({"coefficients": {"size": 2}, "categories": {}}, "size,price\n1,\n2,\n", [12, 14]),
        ({"coefficients": {"size": 2}, "categories": {}}, "size\n1\n\n2\n", [12, np.nan, 14]),
        ({"coefficients": {}}, "city,price\nSalem,\nBoston,\n", [110, 10]),
    ],
)
def test_a_row_of_one_cell_can_be_complete(change, content, expected):
    Path("model.json").write_text(json.dumps(json.loads(FORMAT_1.read_bytes()) | change))
    predicted(content)
    np.testing.assert_array_equal(pd.read_csv("out.csv").prediction, expected)


def test_semicolons_and_decimal_commas_are_kept():
    written = predicted('size;age;city;note\n1,25;0;Boston;"a;""b""\nc"\n')
    assert written == 'size;age;city;note;prediction\n1,25;0;Boston;"a;""b""\nc";12,5\n'


def test_formulas_stay_text():
    written = predicted("size,age,city,=A1\n-1,0,Boston,=1+1\n1,0,Boston,-5\n1,0,Boston,@SUM(A1)\n")
    assert [line.split(",")[3] for line in written.splitlines()] == [
        "'=A1",
        "'=1+1",
        "-5",
        "'@SUM(A1)",
    ]
    run("predict model.json new.csv --out out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert (sheet["D2"].value, sheet["D2"].data_type) == ("=1+1", "s")
    assert (sheet["A2"].value, sheet["E2"].value) == (-1, 8)


def test_libsvm_round_trip():
    Path("a.svm").write_text("".join(f"{3 * i + i % 2} 2:{i} 9:{i % 2}\n" for i in range(12)))
    Path("b.svm").write_text("0 2:10\n0 1:5 9:1 77:1\n")
    run("fit a.svm --save sparse.json")
    run("predict sparse.json b.svm --out out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv").prediction, [30, 1])
    assert "libsvm" in run("predict sparse.json new.csv --out out.csv", 2)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("size,age,city\n1,2%,Salem\n", "fitted on numbers with no unit"),
        (NEW + "Salem,1,2,3x\n", "row 6, column 'size'"),
        (NEW.replace("Age", "year"), "no column 'age'"),
        (NEW.replace("zip", "Prediction"), "--column"),
        ("size,age,city\n1 ft²,2,Salem\n", "fitted on 'm²'"),
        ("size,age,city\n", "no rows"),
    ],
)
def test_a_failed_prediction_names_its_cause_and_keeps_the_earlier_output(content, words):
    earlier = predicted(NEW)
    Path("new.csv").write_text(content, encoding="utf-8")
    assert words in run("predict model.json new.csv --out out.csv", 2)
    assert Path("out.csv").read_text() == earlier
    assert {path.name for path in Path().iterdir()} == {"model.json", "new.csv", "out.csv"}


@pytest.mark.parametrize(
    "command",
    [
        "predict model.json new.csv --out ./new.csv",
        "predict model.json new.csv --out link.csv",
        "predict model.json new.csv --out model.json",
        "predict model.json . --out more.csv",
        "fit new.csv --target size --save link.csv",
        "fit . --target size --save new.csv",
    ],
)
def test_inputs_are_never_replaced(command):
    Path("link.csv").symlink_to("new.csv")
    assert "input" in run(command, 2)
    assert Path("new.csv").read_text() == NEW
    assert Path("model.json").read_bytes() == FORMAT_1.read_bytes()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": 2}, "has format 2"),
        ({"format": None}, "not a model"),
        ({"intercept": "ten"}, "not a finite number"),
        ({"categories": []}, "not a model"),
        ({"decimal_marks": {"size": "x"}}, "not a model"),
    ],
)
def test_a_newer_or_damaged_model_is_refused(change, words):
    Path("model.json").write_text(json.dumps(json.loads(FORMAT_1.read_bytes()) | change))
    assert words in run("predict model.json new.csv --out out.csv", 2)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "--target"),
        ("--target price --alpha 1", "penalised"),
        ("--target price --model forest", "--model"),
        ("--target price --model lasso --alpha nan", "--alpha"),
        ("--target price --cv 1", "--cv"),
        ("--target price --cv 1000000000", "to 1,000 folds"),
        ("--target price --header-row 1000000000", "up to 10,000"),
        ("--target price --cv 41", "40 rows"),
        ("--target price --cv loo --model lasso", "ols and ridge"),
        ("--target price --features price", "is the target"),
        ("--target price --report new.csv", "is a file"),
        ("--target price --report page --save page/index.html", "where --report writes"),
    ],
)
def test_bad_options_are_named(sales, options, words):
    assert words in run(f"fit sales.csv {options}", 2)


def test_a_model_saved_by_the_first_release_predicts_as_it_did():
    # price = 1 + 2 size + 100 rate + 5 if doors is "four", + 9 if "two"; "?" was a level then
    shutil.copy(FORMAT_1.with_name("model-0.1.0.json"), "model.json")
    predicted("size,rate,doors\n3,5%,?\n1.250,10%,two\n4,0%,four\n")
    np.testing.assert_allclose(pd.read_csv("out.csv").prediction, [12, 22.5, 14])


def test_unseen_levels_are_all_named_and_only_their_rows_are_empty():
    change = {"categories": {"city": {"NA": 0, "Salem": 100}, "zone": {"a": 0, "b": 1}}}
    stored = json.loads(FORMAT_1.read_bytes()) | change | {"exact_labels": True}
    Path("model.json").write_text(json.dumps(stored))
    places = ["NA,b", "Paris,a", "Salem,NA", "Rome,c", "Paris,b", "Salem,a"]
    Path("new.csv").write_text("size,age,city,zone\n" + "".join(f"0,0,{p}\n" for p in places))
    shown = run("predict model.json new.csv --out out.csv")
    np.testing.assert_array_equal(pd.read_csv("out.csv").prediction, [11, *[np.nan] * 4, 110])
    for words in "4 of 6 rows", "'Paris' (2), 'Rome' (1)", "'NA' (1), 'c' (1)", "row 3":
        assert words in shown


GERMAN = [f"{i}.{i * 37:03},5" for i in range(1, 13)], [1037 * i + 0.5 for i in range(1, 13)]
ENGLISH = [f"{value:,}" for value in GERMAN[1]], GERMAN[1]
PERCENT = [f"{i}%" for i in range(12)], [i / 100 for i in range(12)]
THOUSANDS = [f"{i}.5k" for i in range(12)], [i + 0.5 for i in range(12)]
KILOS = [f"{i} kg" for i in range(12)], list(range(12))


@pytest.mark.parametrize(
    ("column", "new", "expected"),
    [
        (GERMAN, "x\tother\n9.100\t3\n", 9100),
        (GERMAN, "x\tother\n9,100\t3\n", 9.1),
        (GERMAN, "x,other\n9.15,3\n", 9.15),
        (GERMAN, "x,other\n9.100,3.5\n", "ambiguous"),
        (ENGLISH, "x\tother\n9,100\t3\n", 9100),
        (ENGLISH, "x;other\n9,100;3\n", "ambiguous"),
        (ENGLISH, "x;other\n9.100;3,5\n", "ambiguous"),
        (ENGLISH, "x;other\n9,1;3\n", 9.1),
        (PERCENT, "x\n10%\n", 0.1),
        (PERCENT, "x\n10\n", "not a number in '%'"),
        (PERCENT, 0.1, 0.1),
        (PERCENT, 10, "not a number in '%'"),
        (THOUSANDS, "x\n3.5k\n", 3.5),
        (THOUSANDS, "x\n850\n", "not a number in 'k'"),
        (KILOS, "x\n70kg\n", 70),
        (KILOS, "x\n70\n", 70),
    ],
)
def test_predict_reads_numbers_as_fit_did_or_refuses_them(column, new, expected):
    Path("a.tsv").write_text(
        "x\ty\n" + "".join(f"{c}\t{y}\n" for c, y in zip(*column, strict=True))
    )
    run("fit a.tsv --target y --save m.json")
    if isinstance(new, str):
        Path("b").write_text(new)
    else:
        pd.DataFrame({"x": [new]}).to_parquet("b")
    if isinstance(expected, str):
        assert expected in run("predict m.json b --out p.parquet", 2)
    else:
        run("predict m.json b --out p.parquet")
        assert pd.read_parquet("p.parquet").prediction[0] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["p.xlsx.gz", "p.parquet.gz", "p.csv.xz", "p.feather", "p.xls"])
def test_no_format_is_written_under_the_name_of_another(name):
    assert "the formats written are" in run(f"predict model.json new.csv --out {name}", 2)


def test_a_workbook_holds_each_cell_whole_or_is_refused():
    cells = ["a\x0bb", "0.12345678901234567890123", "z" * 32_767]
    Path("new.csv").write_text("size,age,city,n\n" + "".join(f"1,0,Salem,{c}\n" for c in cells))
    run("predict model.json new.csv --out out.xlsx")
    sheet = CalamineWorkbook.from_path("out.xlsx").get_sheet_by_index(0, load_merged_cells=False)
    assert [row[3] for row in sheet.to_python()[1:]] == cells
    Path("new.csv").write_text(f"size,age,city,n\n1,0,Salem,{'z' * 32_768}\n")
    assert "32,767 characters" in run("predict model.json new.csv --out out.xlsx", 2)


def test_the_loss_of_most_rows_is_said_first_with_the_option_that_keeps_them(sales):
    gaps = {"pool size": [1, 2, 3] * 3 + [None] * 31, "fence": [4, 1] * 10 + [None] * 20}
    sales.assign(**gaps, rarely=[None, *range(39)]).to_csv("sales.csv", index=False)
    first = run("fit sales.csv --target price").splitlines()[0]
    assert "32 of 40 rows were left out" in first
    assert first.endswith("give --ignore 'pool size' --ignore fence")


def test_options_that_change_nothing_are_named():
    Path("t.svm").write_text("".join(f"{k % 7} 1:{k} 2:{k * k % 11}\n" for k in range(1, 30)))
    said = " ".join(run("fit t.svm --cv loo --seed 3 --exact-labels --save m.json").split())
    assert "--exact-labels does not apply" in said
    assert "--seed changes no result" in said
    assert "does not apply" not in run("predict m.json t.svm --out out.csv")
