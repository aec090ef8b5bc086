"""Turns the data sets that people have into cases: sheets, rows of JSON, promptfoo's tests and ADK's eval sets."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.tables import TABLE_SUFFIXES, Sheet, column_key, read_tables
from evaluator_agent._util.translation import sentences, t
from evaluator_agent.suite.documents import DataFile, read_document, require_file
from evaluator_agent.suite.importers import adk
from evaluator_agent.suite.importers.columns import Columns, NoQuestion, by_usual_name, choose_columns, known_names
from evaluator_agent.suite.importers.rows import GROUPS, Imported, case_of_row, flatten, with_ids
from evaluator_agent.suite.model import Case
from evaluator_agent.suite.problems import refusal
from evaluator_agent.suite.values import too_deep

_ROW_LISTS = ("examples", "data", "questions", "rows", "items", "samples")


def read_cases_file(path: Path, columns: Columns) -> DataFile:
    """Reads a suite, a file of cases or a data set. The data of a data set is a list of cases."""
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return import_data_set(read_document(path), columns)
    require_file(path)
    return _as_cases(path, _from_tables(read_tables(path, known_names(columns)), columns))


def import_data_set(document: DataFile, columns: Columns) -> DataFile:
    """The document with its rows turned into cases, if it is a data set."""
    data, location = document.data, []
    if adk.is_eval_set(data):
        cases = adk.read_eval_set(document, columns.get("expected_result") != "")
        return replace(_as_cases(document.path, cases), has_columns=False)
    if isinstance(data, Mapping):
        location = [key for key in _ROW_LISTS if isinstance(data.get(key), list) and "cases" not in data][:1]
        data = data[location[0]] if location else None
    elif isinstance(data, Iterator):
        head = [next(data, None)]
        data = chain(head, data) if head != [None] else data
        document = replace(document, data=data)
        return _from_records(document, [], list(data), columns) if _is_row(head[0]) else document
    if isinstance(data, list | tuple) and data and _is_row(data[0]):
        return _from_records(document, location, data, columns)
    return document


def is_adk_or_langsmith(data: Any) -> bool:
    """Whether JSON data has the form of ADK's eval sets or of LangSmith's rows."""
    rows = data.get("examples") if isinstance(data, Mapping) else data
    first = rows[0] if isinstance(rows, list) and rows else None
    return adk.is_eval_set(data) or (isinstance(first, Mapping) and {"inputs", "outputs"} <= first.keys())


def _is_row(first: Any) -> bool:
    """Whether a record is a data set's row. A case with a mistake in it is not, so that the mistake is named."""
    if not isinstance(first, Mapping):
        return False
    if first.keys() <= Case.__pydantic_fields__.keys():
        return False
    has_checks = isinstance(first.get("expected"), Mapping) or not first.keys().isdisjoint(("assertions", "milestones"))
    has_input = any(str(key).startswith(("task_d", "turn")) for key in first) or any(
        isinstance(first.get(key), Mapping) for key in ("user", "state")
    )
    has_mocks = isinstance(first.get("tools"), Mapping)
    return not ("id" in first and (has_checks or has_input or has_mocks))


def _from_tables(tables: list[Sheet], columns: Columns) -> Iterator[Imported]:
    without_questions, tables = [], [table for table in tables if not _explains_columns(table, tables)]
    for table in tables:
        rows, names = [row.cells for row in table.rows], table.columns
        if rows and not set(names).isdisjoint(GROUPS):
            names = _names_in(rows := [*map(flatten, rows)])
        try:
            layout = choose_columns(table.origin, names, columns)
        except NoQuestion as error:  # a workbook may have a worksheet of notes
            if tables[1:] and table.rows and by_usual_name("expected_result", names):
                advice = t("To leave this worksheet out, hide it.")
                raise EvaluatorError(sentences([str(error), advice])) from None
            without_questions.append(error)
            continue
        for row, cells in zip(table.rows, rows, strict=True):
            if not layout.is_unused(cells):
                yield case_of_row(table.place(row), cells, layout)
    if tables and len(without_questions) == len(tables):
        raise without_questions[0]


def _explains_columns(table: Sheet, tables: list[Sheet]) -> bool:
    """Whether it lists another worksheet's columns, one to a row. The line on the question looks like a header."""
    names = {column_key(name) for other in tables if other is not table for name in other.columns}
    return any(
        sum(column_key(row.cells.get(column, "")) in names for row in table.rows) * 2 > len(table.rows)
        for column in by_usual_name("task_description", table.columns)
    )


def _from_records(document: DataFile, location: list[str], records: Iterable[Any], columns: Columns) -> DataFile:
    rows = []
    for index, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise refusal(document, [*location, index], "", t("A row must be a mapping of names to values."))
        rows.append(flatten(record))
    origin = str(document.path or t("The data set"))
    questions = [] if "task_description" in columns else by_usual_name("task_description", _names_in(rows))
    # Rows may differ in where they put the question, as long as none has two.
    if questions[1:] and all(sum(name in row for name in questions) == 1 for row in rows):
        rows = [{questions[0] if name in questions else name: value for name, value in row.items()} for row in rows]
    layout = choose_columns(origin, _names_in(rows), columns)
    places = document.line_places() or [
        t("{origin}, row {row}", origin=origin, row=number) for number in range(1, len(rows) + 1)
    ]
    return _as_cases(document.path, (case_of_row(place, row, layout) for place, row in zip(places, rows, strict=True)))


def _names_in(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _as_cases(path: Path | None, imported: Iterable[Imported]) -> DataFile:
    try:
        found = with_ids(list(imported))
    except RecursionError:
        raise EvaluatorError(t("{place}: {problem}", place=path or t("The data set"), problem=too_deep())) from None
    return DataFile([each.case for each in found], path, places=[each.place for each in found], has_columns=True)
