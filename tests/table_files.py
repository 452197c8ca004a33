"""Small files of tables, for the tests that read them."""

import openpyxl


def saved(tmp_path, content, name="t.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(path, *sheets, **named):
    book = openpyxl.Workbook()
    for title, rows in ({f"part {number}": rows for number, rows in enumerate(sheets)} | named).items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(path)
    return path
