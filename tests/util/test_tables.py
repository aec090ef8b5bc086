from datetime import datetime
from pathlib import Path

import pytest
from openpyxl import Workbook

from evaluator_agent import EvaluatorError
from evaluator_agent._util.tables import read_tables

KNOWN = ["question", "answer", "问题"]


def cells(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    (table,) = read_tables(Path(name), KNOWN)
    return [list(row.cells.values()) for row in table.rows]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(("怎么退货？", encoding) for encoding in ("gbk", "utf-8", "utf-8-sig", "utf-16")),
        ("你好", "gbk"),
        ("Größe in Pérou – it’s £5", "cp1252"),
        ("😀😀😀 !!!???###$$$ \x1b[0m", "utf-8"),
    ],
)
@pytest.mark.parametrize("rows_before", [0, 500])
def test_encodings(text, encoding, rows_before):
    content = "question,answer\n" + "plain,row\n" * rows_before + f"{text},x\n"
    assert cells("a.csv", content.encode(encoding))[-1] == [text, "x"]


@pytest.mark.parametrize(
    "content",
    [
        'question,answer\n"a, b; c",1\nd,\n',
        'Tests, week 3\r\n\r\nQuestion ;ANSWER\r\n"a, b; c";1\r\n;\r\n  \r\nd\r\n',
        "sep=\t\nExported\ttoday\tby\tme\nquestion\tanswer\na, b; c\t1\rd\t",
        '```csv\nquestion, answer\n"a, b; c", 1\nquestion,answer\nd,\n```\n',
        'question,answer,\n"a, b; c",1,\nd,,\n',
        'title\nfirst;second\n"a, b; c";1\nd;\n',
    ],
)
def test_separators_titles_and_empty_rows(content):
    assert cells("a.csv", content) == [["a, b; c", "1"], ["d", ""]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "question,answer\na,b,c\n", "row 2 has more cells"),
        ("a.csv", 'question,answer\na,b\n"c,d\ne,f\n', "row 3: .* quotation marks"),
        ("a.csv", "question,answer,Answer\n", "two 'Answer' columns"),
        ("a.csv", bytes(range(256)), "is not text"),
        ("a.xlsx", "question,answer\n", "not a readable .xlsx"),
    ],
)
def test_refusals(name, content, message):
    with pytest.raises(EvaluatorError, match=message):
        cells(name, content)


def test_a_workbook_reads_as_it_looks():
    book = Workbook()
    sheet = book.active
    rows = [["测试集"], [], ["类别", "问题", "答案"], ["退货", "a", 0.15], [None, "b", 7], ["物流", "c", 0.1 + 0.2]]
    for row in [*rows, [None, "d", datetime(2024, 1, 2)]]:
        sheet.append(row)
    sheet.merge_cells("A1:C1")
    sheet.merge_cells("A4:A5")
    sheet["C4"].number_format, sheet["C5"].number_format, sheet["XFD1048576"].number_format = "0%", "000", "0"
    book.create_sheet("empty")
    hidden = book.create_sheet("hidden")
    hidden["A1"], hidden.sheet_state = "问题", "hidden"
    book.save("a.xlsx")
    (table,) = read_tables(Path("a.xlsx"), KNOWN)
    assert table.place(table.rows[0]) == "a.xlsx [Sheet], row 4"
    assert [list(row.cells.values()) for row in table.rows] == [
        ["退货", "a", "15%"],
        ["退货", "b", "007"],
        ["物流", "c", "0.3"],
        ["", "d", "2024-01-02"],
    ]
