"""Workbooks as other programs write them."""

import re
from datetime import datetime, time, timedelta

import openpyxl
import pytest

from imbtk.data.io import ReadOptions, read_table
from imbtk.errors import InputError


def text(value, attributes=""):
    return f'<c {attributes} t="inlineStr"><is><t>{value}</t></is></c>'


def rows(*cells):
    return f"<row>{text('v')}{text('y')}</row>" + "".join(
        f"<row>{cell}<c><v>1</v></c></row>" for cell in cells
    )


def strict(xml):
    old, new = "http://schemas.openxmlformats.org/", "http://purl.oclc.org/ooxml/"
    return re.sub(rf"{old}(spreadsheetml|officeDocument)/2006/", rf"{new}\1/", xml)


def prefixed(xml):
    return re.sub(r"<(/?)", r"<\1x:", xml).replace("xmlns=", "xmlns:x=") if "<sheetData>" in xml else xml


def empty_fill(xml):
    return re.sub(r"<fill>.*?</fill>", "<fill/>", xml)


@pytest.mark.parametrize("edit", [strict, prefixed, empty_fill])
def test_other_writers(workbook, edit):
    cells = [
        "<c><v>2.5</v></c>",
        "<c><v>12345678901234567891</v></c>",
        '<c t="e"><f>1/0</f><v>#DIV/0!</v></c>',
    ]
    cells += ["<c><f>1+2</f><v>3</v></c>", '<c t="str"><f>""</f><v></v></c>']
    table = read_table(workbook(rows(*cells), edit))
    assert table.column("v").tolist() == [2.5, 12345678901234567891, "#DIV/0!", 3, None]


@pytest.mark.parametrize(
    "cell", ["<c><f>1+1</f></c>", '<c r="A3"><f>1+1</f><v /></c>', '<c t="str"><f t="shared" si="0"/></c>']
)
@pytest.mark.parametrize("edit", [str, prefixed])
def test_a_formula_without_a_result_is_not_a_gap(workbook, cell, edit):
    path = workbook(rows("<c><f>1+1</f><v>2</v></c>", cell), edit)
    with pytest.raises(InputError, match=r"Line 3 .* no saved result, in column 'v'"):
        read_table(path)
    assert len(read_table(path, ReadOptions(skip_lines=[3]))) == 1


def test_values_are_those_of_openpyxl(tmp_path):
    book = openpyxl.Workbook()
    book.active["B2"] = "v"
    given = [1, 0.1, 1e20, True, " a ", "007", "#N/A", datetime(2024, 2, 29), datetime(9999, 12, 31, 1, 2, 3)]
    for row, value in enumerate([*given, time(13, 45), timedelta(hours=30)], 3):
        book.active.cell(row, 2, value)
    book.active["XFD9"] = "stray"
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx", ReadOptions(header_line=2))
    expected = [cell.value for cell in openpyxl.load_workbook(tmp_path / "a.xlsx").active["B"][2:]]
    assert list(map(repr, table.column("v"))) == list(map(repr, expected))
    assert table.n_columns == 2 and table.values(1)[6] == "stray" and table.place(6) == "line 9"


def test_a_stray_cell_costs_no_memory(workbook):
    xml = rows(*["<c><v>2</v></c>"] * 10_000).replace("</row>", text("x", 'r="XFD1"') + "</row>", 1)
    table = read_table(workbook(xml))
    assert table.columns == ["v", "y", "x"] and table.column("v").sum() == 20_000
