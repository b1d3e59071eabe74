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
        (NEW + "Paris,1,2,3\n", "row 6, column 'city': the model has not seen 'Paris'"),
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
        ("--target price --cv 41", "40 rows"),
        ("--target price --cv loo --model lasso", "ols and ridge"),
        ("--target price --features price", "is the target"),
        ("--target price --report new.csv", "is a file"),
        ("--target price --report page --save page/index.html", "where --report writes"),
    ],
)
def test_bad_options_are_named(sales, options, words):
    assert words in run(f"fit sales.csv {options}", 2)
