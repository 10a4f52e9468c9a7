import io
import zipfile

import openpyxl
import pytest


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    """Writes a workbook whose sheet has these rows of XML. `edit` changes the text of every part."""

    def workbook(rows, edit=lambda text: text):
        empty, path = io.BytesIO(), tmp_path / "book.xlsx"
        openpyxl.Workbook().save(empty)
        sheet = '<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>'
        with zipfile.ZipFile(empty) as parts, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
            for name in parts.namelist():
                is_sheet = name.endswith("sheet1.xml")
                book.writestr(
                    name,
                    edit(f"{sheet}{rows}</sheetData></worksheet>" if is_sheet else parts.read(name).decode()),
                )
        return path

    return workbook
