"""Numbers, dates, levels, identifiers, text and the target."""

import pytest

from mlcli.base.errors import MlcliError

NUMBERS = {
    "1,234.5": 1234.5, "1.234,5": 1234.5, "1\u202f234,5": 1234.5, "1'234.50": 1234.5, "9,29,796": 929796,
    "1.234.567": 1234567, "0,125": 0.125, " $32,370.00 ": 32370, " $-   ": 0, "($4,533.75)": -4533.75,
    " $(12.50)": -12.5, "-€5": -5, "12,50 €": 12.5, "USD 7": 7, "5%": 5, "30.6M": 30_600_000, "1.1k": 1100,
    "$2B": 2e9, "Rs.500": 500, "5 kr": 5, " -   ": 0,
    "−3": -3, "12-": -12, "１２．５": 12.5, "1,5E-3": 0.0015, "+.5": 0.5, "6:30 PM": 18.5,
}  # fmt: skip

DATES = {
    "2024-01-31": "2024-01-31", "2024/1/31": "2024-01-31", "31.01.2024": "2024-01-31", "1/31/24": "2024-01-31",
    "31-Jan-24": "2024-01-31", "January 31st, 2024": "2024-01-31", "Wed, 31 Jan 2024": "2024-01-31",
    "2024年1月31日": "2024-01-31", "31. März 2024": "2024-03-31", "2024-01": "2024-01-01", "Jan 2024": "2024-01-01",
    "Feb-95": "1995-02-01", "2024Q3": "2024-07-01", "2024-Q1": "2024-01-01", "24-Jan": None,
    "2024-01-31 18:30:05": "2024-01-31T18:30:05", "2024-01-31T18:30:05.000Z": "2024-01-31T18:30:05",
    "2024-01-31T18:30+01:00": "2024-01-31T17:30:00", "1/31/2024 6:30 PM": "2024-01-31T18:30:00",
    "1/31/2024 12:05 am": "2024-01-31T00:05:00", "31/01/2024 18.30.00": "2024-01-31T18:30:00",
    "20240131T183000": "2024-01-31T18:30:00", "31.01.24 18:30": "2024-01-31T18:30:00", "31 01 2024x": None,
}  # fmt: skip


@pytest.mark.parametrize("cell", NUMBERS)
def test_number_formats(read, cell):
    assert read.column([cell, "7", ""]) == ("number", [NUMBERS[cell], 7, None])


@pytest.mark.parametrize("cell", DATES)
def test_date_formats(read, cell):
    kind, values = read.column([cell, cell, "NA"])
    assert (kind, values) == (("date", [DATES[cell]] * 2 + [None]) if DATES[cell] else ("category", [cell, cell, "NA"]))


@pytest.mark.parametrize("cell", ["5 kg", "A5", "5+", "(5", "--5", "1,23,4", "1.2.3", "5-6", "$5$", "5 6"])
def test_cells_that_are_no_numbers(read, cell):
    assert read.column([cell, cell]) == ("category", [cell, cell])


def test_mixed_currencies_are_named(read):
    assert read.column(["$5", "6 €"]) == ("number", [5, 6])
    assert '"$", "€"' in read.notices["currencies"]


def test_dates_as_numbers(read):
    assert read.column(["20240131", "20240201"], "order_date") == ("date", ["2024-01-31", "2024-02-01"])
    assert read.column(["45322", "45323.5"], "sold_on") == ("date", ["2024-01-31", "2024-02-01T12:00:00"])
    assert read.column(["202312", "202401"], "period") == ("date", ["2023-12-01", "2024-01-01"])
    assert read.column(["202312", "202413"], "monthly_pay")[0] == "number"
    assert read.column(["45322", "45323"], "last_seen") == ("date", ["2024-01-31", "2024-02-01"])
    for name in ("salary", "last salary", "tickets_closed"):
        assert read.column(["45322", "45323"], name)[0] == "number"
    assert read.column(["31012024", "01022024"], date_format="%d%m%Y") == ("date", ["2024-01-31", "2024-02-01"])
    assert read.column(["24-01-31", "24-02-01"], date_format="%y-%m-%d") == ("date", ["2024-01-31", "2024-02-01"])


@pytest.mark.parametrize(
    ("cells", "option", "settled", "expected"),
    [
        (["1,234", "5,678"], "--decimal", {"decimal": "."}, [1234, 5678]),
        (["1,234", "5,678"], "--decimal", {"decimal": ","}, [1.234, 5.678]),
        (["1,234", "0,5", "0.5"], "--decimal", {"decimal": ","}, [1.234, 0.5, 0.5]),
        (["03/04/2024", "1/1/2024"], "--date-format", {"date_format": "%m/%d/%Y"}, ["2024-03-04", "2024-01-01"]),
        (["03/04/2024", "1/1/2024"], "--date-format", {"date_format": "%d/%m/%Y"}, ["2024-04-03", "2024-01-01"]),
    ],
)
def test_ambiguity_stops_until_an_option_settles_it(read, cells, option, settled, expected):
    with pytest.raises(MlcliError, match=f"line 2.*{option}"):
        read.column(cells)
    read.column(cells, strict=False)
    assert option in read.notices["ambiguous"]
    assert read.column(cells, **settled)[1] == expected


def test_the_rest_of_the_file_settles_a_column(read):
    assert read('a,b\n"1,234",0.5\n"5,678",2\n', drop=["b"])["a"].values.tolist() == [1234, 5678]
    assert read("a\tb\n1.234\t0,5\n999\t2\n")["a"].values.tolist() == [1234, 999]
    assert read("a,b\n1.234,5\n5.678,2\n")["a"].values.tolist() == [1.234, 5.678]
    assert read.values(read("a,b\n03/04/2024,1/31/2024\n"))["a"] == ["2024-03-04"]
    assert list(read('a,b\n"1,234",5\n', drop=["a"]).columns) == ["b"]
    with pytest.raises(MlcliError, match="--decimal"):
        read("a;b\n1.234;5\n999;2\n")


def test_an_option_that_the_cells_contradict(read):
    with pytest.raises(MlcliError, match='"1/31/2024" at line 3 does not fit'):
        read.column(["1/2/2024", "1/31/2024"], date_format="%d/%m/%Y")


@pytest.mark.parametrize(
    ("early", "late", "kind", "first"),
    [
        ("1,234", "0,5", "number", 1.234),
        ("1.234", "0,5", "number", 1234),
        ("03/04/2024", "1/31/2024", "date", "2024-03-04"),
        ("1.50", "red", "category", "1.50"),
        ("NA", "EU", "category", "NA"),
        ("12345", "01234", "category", "12345"),
        ("", "2024-01-31", "date", None),
        ("-", "$5", "number", 0),
    ],
)
def test_late_rows_decide_how_early_ones_read(read, small_pieces, early, late, kind, first):
    found, values = read.column([early] * 300 + [late] * 300)
    assert (found, values[0], len(values)) == (kind, first, 600)


def test_missing_and_slips_in_numbers(read):
    cells = [str(n + 0.5) for n in range(40)] + ["NA", "n/a", "?", "None", "-", "error", "inf"]
    kind, values = read.column(cells)
    assert (kind, values[39:]) == ("number", [39.5] + [None] * 7)
    assert '2 cells that are not numbers ("error" at line 47)' in read.notices["unreadable"]
    assert read.column(["-200", "-200,0", "1,5", "x"], na=["-200", "x"])[1] == [None, None, 1.5, None]


@pytest.mark.parametrize(
    "cells", [["EU", "NA"], ["None", "Mild"], ["?", "n/a", "yes"], ["0", "1", "2", "3+"], ["01", "12"]]
)
def test_levels_stay_levels(read, cells):
    assert read.column(cells * 10) == ("category", cells * 10)


def test_levels_match_by_case_padding_and_form(read):
    cells = ["YES", "yes", " yes ", "Café", "Cafe\u0301", "Café"]
    assert read.column(cells)[1] == ["yes"] * 3 + ["Café"] * 3
    assert "merged_levels" in read.notices
    assert read.column(["Aa", "AA", "aa"], type={"x": "category"})[1] == ["Aa", "AA", "aa"]


@pytest.mark.parametrize(
    ("name", "write", "kind"),
    [
        ("PassengerId", str, "id"),
        ("customer_id", str, "id"),
        ("Unnamed: 0", str, "id"),
        ("idnum", str, "id"),
        ("caseid", str, "id"),
        ("Order #", str, "id"),
        ("Identifier", str, "id"),
        ("year", lambda n: 1900 + n, "number"),
        ("price_index", str, "number"),
        ("amount_paid", str, "number"),
        ("shop_id", lambda n: n % 7, "number"),
        ("x", lambda n: f"{n:05d}", "id"),
        ("x", lambda n: 10**19 + n, "id"),
        ("x", lambda n: f"AB-{n}", "id"),
        ("x", lambda n: f"AB-{n // 2}", "category"),
        ("x", lambda n: f"Ann{n} Smith", "text"),
        ("x", lambda n: f"Research and development {n % 3}", "category"),
        ("x", lambda n: f"这个产品的质量非常好{chr(0x4E00 + n)}", "text"),
        ("x", lambda n: f"we were told that order {n // 2} would be here by now", "text"),
        ("x", lambda n: f"2024-01-{n % 2 + 10}", "date"),
    ],
)
def test_inferred_type(read, name, write, kind):
    assert read.column([write(n) for n in range(200)], name)[0] == kind


def test_a_hundred_thousand_levels(read):
    column = read("x\n" + "".join(f"k{n}\n" for n in range(100_000)) * 2)["x"]
    assert (column.type, len(column.labels), column.labels[column.values[-1]]) == ("category", 100_000, "k99999")


@pytest.mark.parametrize(
    ("cells", "task", "labels"),
    [
        (["02", "01"], None, ("01", "02")),
        (["TRUE", "FALSE", "?"], None, ("FALSE", "TRUE")),
        (["1", "-1", "NA"], None, ("-1", "1")),
        (["1.5", "2.5"], None, ("1.5", "2.5")),
        (["10", "9", "2", "2", "2.0"], None, ("2", "9", "10")),
        (["None", "Mild"], None, ("Mild", "None")),
        (["+", "-"], None, ("+", "-")),
        (["1.5", "2.5", "3"], None, ()),
        (list(range(11)), None, ()),
        (list(range(11)), "classification", tuple(map(str, range(11)))),
        (["0", "1"], "regression", ()),
    ],
)
def test_target(read, cells, task, labels):
    table = read("n,y\n" + "".join(f"5,{cell}\n" for cell in cells * 3), target="Y", task=task)
    assert (table["y"].type, table["y"].labels) == ("category" if labels else "number", labels)


def test_na_in_a_target_of_words(read):
    cells = ["EU", "NA", "AS"] * 5
    with pytest.raises(MlcliError, match=r"--no-default-na.*--na NA"):
        read.column(cells, target="x")
    assert read.column(cells, target="x", no_default_na=True)[1] == cells
    assert read.column(cells, target="x", na=["NA"])[1] == ["EU", None, "AS"] * 5
    assert read.column(["EU", "AS"] * 20 + ["NA"], target="x")[1][-1] is None


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["", ""], {"target": "x"}, "blank in every row"),
        (["yes", "no"], {"target": "x", "task": "regression"}, '"yes" at line 2.*Regression needs numbers'),
        (["red", "blue"], {"type": {"x": "date"}}, "--date-format"),
        ([f"k{n}" for n in range(10_001)], {"target": "x"}, "10,001 classes"),
    ],
)
def test_columns_that_cannot_serve(read, cells, options, message):
    with pytest.raises(MlcliError, match=message):
        read.column(cells, **options)


def test_choosing_columns(read):
    content = "id,a,b,c,w,y\n" + "".join(f"{n:03d},{n},2,3,4, {n % 2}\n" for n in range(30))
    table = read(content, features=["A"], target="y", roles=["w"], keep="ids")
    assert {name: column.type for name, column in table.columns.items()} == {
        "id": "id", "a": "number", "w": "number", "y": "category"
    }  # fmt: skip
    assert {name: cells[1].as_py() for name, cells in table.cells.items()} == {"id": "001", "y": " 1"}
    assert list(read(content, drop=["id", "b"]).columns) == ["a", "c", "w", "y"]
    assert read(content, type={"id": "number"})["id"].values[7] == 7
    assert read(content, features=["id"])["id"].type == "category"
