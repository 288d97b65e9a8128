"""Large files are read in place by kernels. Every result must equal that of pyarrow, which reads small ones."""

import csv
import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mlcli.base.errors import MlcliError
from mlcli.tables.io import csv_rows, delimited
from mlcli.tables.io.plain_rows import PlainRows

seeded = settings(
    derandomize=True, deadline=None, database=None, max_examples=150, suppress_health_check=list(HealthCheck)
)


def plain_rows(text, width=2):
    return PlainRows.of(text.encode(), ",", width, len(csv_rows.line_ends(text.encode())))


def decimals(cells):
    return plain_rows("".join(f"x,{cell}\n" for cell in cells)).decimals([1], 15).values[0]


def test_decimals_are_the_nearest_floats():
    random = np.random.default_rng(0)
    cells = [repr(value) for value in (random.normal(size=20_000) * 10.0 ** random.integers(-3, 9, 20_000)).tolist()]
    for digits, point in zip(random.integers(10**18, size=20_000).tolist(), random.integers(12, size=20_000).tolist()):
        cells.append(f"{str(digits)[:point]}.{str(digits)[point:]}")
    found, expected = decimals(cells), np.array([float(cell) for cell in cells])
    read = np.isfinite(found)
    assert read.mean() > 0.97
    np.testing.assert_array_equal(found[read], expected[read])


def test_a_decimal_beside_a_power_of_two_is_exact_or_left_to_its_text():
    cells = [f"{2**power * 10**15 + step:018}" for power in range(9) for step in range(-40, 40)]
    cells = [f"{cell[:-15]}.{cell[-15:]}" for cell in cells]
    assert all(found in (float(cell), np.inf) for cell, found in zip(cells, decimals(cells)))


def test_cells_that_are_not_plain_are_left_to_their_text():
    others = ["007", "1e5", "+1", "-", ".", "-.", "1.2.3", "1 ", "NA", "1-2", "1" * 16, "1" * 30 + ".5", "." + "0" * 23]
    assert np.isinf(decimals(others)).all()
    np.testing.assert_array_equal(
        decimals(["", '""', "0", "-7", "5.", ".5", '"2.5"']), [np.nan, np.nan, 0, -7, 5, 0.5, 2.5]
    )


@seeded
@given(st.lists(st.sampled_from(['"', ",", "\n", "\r\n", "\r", "a", "é", '"a,b",', "1,2\n", '"",""\n'])).map("".join))
def test_any_text_is_declined_or_split_as_the_csv_module_splits_it(text):
    text = f"a,{text}\n"
    if rows := plain_rows(text):
        found = [[cell or "" for cell in row] for row in zip(*(column.to_pylist() for column in rows))]
        assert found == list(csv.reader(io.StringIO(text, newline="")))


@pytest.mark.parametrize(
    "text", ['1,"a ""b"""\n', '1,"a\nb"\n', "1,2\n\n3,4\n", "1,2,3\n4\n", '1,5" nail\n', "1,2\r3,4\n"]
)
def test_rows_that_are_not_plain_are_declined(text):
    assert plain_rows('1,"a,b"\r\n' * 2) is not None
    assert plain_rows(text) is None


USUAL = [["1.5", "-0.25", "1234.5"], ["1", "20", "-300"], ["1.234", "22.500"], ['"1,5"', '"2,25"'], ["red", '"a,b"']]
ODD = ["", "NA", "1e-07", "007", "-999", "inf", "2.5", "1.234", '"1,234"', " 3", "5%", "-", "word", "1" * 17, "0.1" * 9]
COLUMNS = st.tuples(st.sampled_from(USUAL), st.dictionaries(st.integers(0, 99), st.sampled_from(ODD), max_size=3))


@seeded
@given(
    st.lists(COLUMNS, min_size=2, max_size=3),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([{}, {"na": "-999"}, {"decimal": ","}, {"no_default_na": True}]),
)
def test_a_large_file_reads_like_a_small_one(read, small_pieces, monkeypatch, columns, line_end, options):
    rows = [[odd.get(row, usual[row % len(usual)]) for usual, odd in columns] for row in range(100)]
    text = "".join(",".join(row) + line_end for row in [list("abc")[: len(columns)], *rows])

    def outcome(large_from):
        monkeypatch.setattr(delimited, "LARGE_CELLS", large_from)
        try:
            table = read(text, **options)
            found = table.specs, read.values(table), table.lines.tolist(), read.notices
            return found, read.values(read.replay(text, table.specs, **options)), read.notices
        except MlcliError as error:
            return str(error)

    assert outcome(0) == outcome(10**6)
