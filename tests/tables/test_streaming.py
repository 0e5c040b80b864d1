import numpy as np
import pytest

from regretless.errors import InputError
from regretless.tables import is_libsvm, open_libsvm, open_table, store, text
from regretless.tables.readers import delimited

pytestmark = pytest.mark.usefixtures("small_blocks")
HOURS = np.datetime64("2024-02-01T00", "h") + np.arange(400)


def make_lines():
    return [f"{hour}:00,{i / 8},NA" for i, hour in enumerate(HOURS)]


def open_rows(open_content, rows, header="date,x,y"):
    return open_content("\n".join([header, *rows]))


@pytest.mark.parametrize("step", [1, -1])
def test_chunks_can_be_iterated_repeatedly(open_content, step):
    table = open_rows(open_content, [*make_lines()[::step], "Total,1,"])
    for _ in range(2):
        chunks = list(table.chunks(17))
        assert [c.start for c in chunks] == np.cumsum([0, *map(len, chunks)])[:-1].tolist()
        assert max(map(len, chunks)) == 17
        assert np.vstack([c.numbers(["x"]) for c in chunks])[:, 0].tolist() == [
            i / 8 for i in range(400)
        ]
    np.testing.assert_array_equal(table.read().dates("date"), HOURS)
    assert table.kinds["y"] == "empty"


@pytest.mark.parametrize("mark", ".,")
def test_regular_blocks_are_parsed_by_arrow(open_content, monkeypatch, mark):
    split, calls = delimited.split_rows, []
    monkeypatch.setattr(delimited, "split_rows", lambda *args: calls.append(1) or split(*args))
    rows = [f'"r{i}";{i}{mark}5;{"NA" if i % 2 else i};NA' for i in range(400)]
    chunk = open_rows(open_content, ["r;0;0;US", *rows], "id;x;y;country").read()[1:]
    assert len(calls) == 2
    assert chunk.numbers(["x"])[:, 0].tolist() == [i + 0.5 for i in range(400)]
    assert set(chunk.text("country")) == {"NA"}


@pytest.mark.parametrize("cell", ["oops", "1_0", "+-1"])
def test_invalid_cell_in_a_later_block_is_reported(open_content, cell):
    rows = make_lines()
    rows[100] += "\n"
    rows[300] = f"{HOURS[300]}:00,{cell},"
    with pytest.raises(InputError, match=r"line 303 \(2024-02-13T12:00:00\), column 'x'"):
        open_rows(open_content, rows).read().numbers(["x"])


@pytest.mark.parametrize(("cell", "kind"), [("3", "number"), ("a", "text"), ("2024-01-01", "date")])
def test_column_with_empty_first_blocks(open_content, cell, kind):
    table = open_rows(open_content, [f"{i},{cell * (i >= 700)}" for i in range(900)], "x,y")
    assert table.kinds["y"] == kind
    assert table.read().text("y").tolist() == [""] * 700 + [cell] * 200


@pytest.mark.parametrize("date_format", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_later_block_determines_the_date_order(open_content, date_format):
    table = open_rows(
        open_content, [f"{hour:{date_format}},1" for hour in HOURS.tolist()], "date,x"
    )
    np.testing.assert_array_equal(table.read().dates("date"), HOURS)


def test_multiline_cells_span_blocks(open_content):
    rows = open_rows(open_content, [f'{i},"a\n""{i}"",\nb"' for i in range(400)], "x,text").read()
    assert rows.text("text").tolist() == [f'a\n"{i}",\nb' for i in range(400)]
    assert rows.describe_row(399).endswith("line 1199")


def test_wide_table(open_content):
    values = np.arange(12 * 1200).reshape(12, 1200) / 4
    header = ",".join(f"s{i}" for i in range(1200))
    table = open_rows(open_content, [",".join(map(str, row)) for row in values], header)
    matrix = table.read().numbers(table.columns)
    assert matrix.flags.c_contiguous
    np.testing.assert_array_equal(matrix, values)


def test_libsvm(write_file):
    path = write_file("# about\n+1 qid:3 7:-2e1 2:.5 # note\n\n-1\n0:1\t4:2 \n", "t.txt")
    assert is_libsvm(path)
    table = open_libsvm(path)
    (chunk,) = table.chunks()
    assert (len(table), table.width) == (3, 8)
    np.testing.assert_array_equal(chunk.labels, [1, -1, np.nan])
    assert chunk.indptr.tolist() == [0, 2, 2, 4]
    assert chunk.indices.tolist() == [2, 7, 0, 4]
    assert chunk.values.tolist() == [0.5, -20, 1, 2]
    assert (chunk[1:].indptr.tolist(), chunk[1:].indices.tolist()) == ([0, 0, 2], [0, 4])
    assert chunk.describe_row(2).endswith("line 5")


@pytest.mark.parametrize("line", ["1 2:x", "1 2", "a 1:1", "1 2:1 2:1", "1 2:1e999", "1 -2:1"])
def test_libsvm_errors_name_the_line(write_file, line):
    with pytest.raises(InputError, match="line 501:"):
        open_libsvm(write_file("1 1:1\n" * 500 + line))


def test_other_sources_are_not_libsvm(write_file):
    assert not is_libsvm(write_file("time,x\n12:30,1\n"))
    assert not is_libsvm(write_file("1\n2\n"))
    assert not is_libsvm(open_table([1.0]))


def test_factorize_and_read_large_stored_blocks(open_content, monkeypatch):
    monkeypatch.setattr(store, "_MIN_MAPPED_SIZE", 0)
    monkeypatch.setattr(text, "_MIN_VALUES_FOR_ARROW", 0)
    cells = [["06", "6", "12", "US", ""][i % 5] for i in range(900)]
    table = open_rows(
        open_content, [f"{cell},n{i % 7},{i}" for i, cell in enumerate(cells)], "a,b,c"
    )
    for source in (table, table.read()):
        codes, strings = source.factorize("a")
        assert (strings[codes].tolist(), len(strings)) == (cells, 5)
    assert table.read().text("b").tolist() == [f"n{i % 7}" for i in range(900)]
