"""A small file that would fill the memory is refused before it does."""

import gzip
import zipfile

import numpy as np
import openpyxl
import pytest

from storeywatch.domain.errors import BadInputError, TooLargeError
from storeywatch.records import read_record, read_structure


@pytest.mark.parametrize("stray", ["XFD2", "Z1048576"])
def test_a_stray_cell_does_not_make_a_sheet_vast(tmp_path, stray):
    book = openpyxl.Workbook()
    for row in [["time", "f1"], *([n / 100, n] for n in range(50))]:
        book.active.append(row)
    book.active[stray].number_format = "0.00"
    book.save(tmp_path / "a.xlsx")
    assert len(read_record(tmp_path / "a.xlsx").channels["f1"]) == 50
    book.active[stray] = "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(TooLargeError, match="outside its table"):
        read_record(tmp_path / "a.xlsx")


def test_nor_does_one_in_an_open_document(tmp_path):
    row = (
        '<table:table-row table:number-rows-repeated="90000">'
        '<table:table-cell table:number-columns-repeated="999"/>'
        '<table:table-cell office:value-type="float" office:value="1"/></table:table-row>'
    )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("content.xml", f"<table:table>{row}</table:table>")
    with pytest.raises(TooLargeError, match="column 1000 and row 90000"):
        read_record(tmp_path / "a.ods")


def test_arrays_are_counted_by_their_headers(tmp_path):
    import h5py

    header = {"descr": "|i1", "fortran_order": False, "shape": (200_000_000,)}
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("f1.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("f1", header["shape"], "i1", compression="gzip")
    for name in ("a.npz", "a.h5"):
        with pytest.raises(TooLargeError, match="200,000,000 values"):
            read_record(tmp_path / name, rate=100)


@pytest.mark.parametrize("padding", [b"\n", b",\n", b"# a\n"])
def test_endless_lines_with_no_samples_are_refused_early(tmp_path, monkeypatch, padding):
    monkeypatch.setattr("storeywatch.records.tables.table._MOST_PADDING", 5000)
    table = b"time,f1\n" + b"".join(b"%d,1\n" % row for row in range(400))
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(table + padding * 100_000))
    with pytest.raises(TooLargeError, match=r"by line \d{4},"):
        read_record(tmp_path / "a.csv.gz")


@pytest.mark.parametrize("use", ["? *n9\n: 1", "id: *n9", "id: &self [*self]"])
def test_nested_aliases_are_refused(tmp_path, use):
    lines = ["a0: &n0 [x]", *(f"a{n}: &n{n} [{f'*n{n - 1}, ' * 9}x]" for n in range(1, 10)), use]
    (tmp_path / "a.yaml").write_text("\n".join(lines))
    with pytest.raises(BadInputError, match=r"aliases repeat|a key must be a word"):
        read_structure(tmp_path / "a.yaml")
