"""Loads and validates a suite, from a file or from Python data."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.references import make_importable
from evaluator_agent._util.translation import sentences, t
from evaluator_agent.suite.documents import DataFile, Location
from evaluator_agent.suite.importers import import_data_set, read_cases_file
from evaluator_agent.suite.importers.columns import Columns
from evaluator_agent.suite.metrics import unknown_tag
from evaluator_agent.suite.model import Case, Suite, repeated_id
from evaluator_agent.suite.problems import explain_validation_error, refusal
from evaluator_agent.suite.values import too_deep

SuiteSource = str | os.PathLike[str] | Suite | Mapping[str, Any] | Sequence[Case | Mapping[str, Any]]

_NOT_SETTINGS = ("cases", "$schema")
_CHECKS = ("expected", "assertions")
_MAX_SHARED = 1000
_Entry = tuple[DataFile, Location, Any]


class LoadedSuite(NamedTuple):
    suite: Suite
    references_in_columns: bool  # some reference answers come from a data set's column


def load_suite(
    source: SuiteSource, *, to_run: bool = True, columns: Columns | None = None, trusts: Callable[[Path], bool] = bool
) -> Suite:
    """Returns the suite with its paths made absolute. Raises EvaluatorError at the first mistake in it.

    Args:
        source: A path, a `Suite`, a mapping of settings and cases, or a list of cases or of a data set's rows.
        to_run: False for a suite that only scores transcripts. It needs no cases, and its cases need no input.
        trusts: Tells which files are the user's own. No other is included, or has its folder made importable.
        columns: For a data set, the column that fills each field. They override the suite's own `columns`.
    """
    return load_with_origin(source, to_run=to_run, columns=columns, trusts=trusts).suite


def load_with_origin(
    source: SuiteSource, *, to_run: bool = True, columns: Columns | None = None, trusts: Callable[[Path], bool] = bool
) -> LoadedSuite:
    """As `load_suite`, with what the suite itself does not tell of where its cases came from."""
    columns = columns or {}
    if isinstance(source, str | os.PathLike):
        document = read_cases_file(Path(source), columns)
    else:
        document = import_data_set(DataFile(source), columns)
    if isinstance(source, Suite):
        suite, entries = source, _entries(document, (), source.cases)
    elif _has_settings(document.data):
        suite = _settings(document, document.data)
        entries = _listed_cases(document, {**suite.columns, **columns}, trusts)
    else:
        suite, entries = _settings(document, {}), _cases_in(document)
    cases, documents = _cases(entries, to_run, needs_data_set=bool(columns))
    if to_run and not cases and document.places is not None:
        raise EvaluatorError(
            t("{path} has no cases. A data set needs a header, and a row for each question.", path=document.path)
        )
    if to_run and not cases:
        if document.path:
            raise EvaluatorError(
                t("{path} has no cases. Add one: {{id: ..., task_description: ...}}", path=document.path)
            )
        raise EvaluatorError(t("The suite has no cases. Add one: {{id: ..., task_description: ...}}"))
    if document.path and to_run and (message := unknown_tag(suite.metrics, (case.ability_tags for case in cases))):
        raise refusal(document, ["metrics"], "metrics", message)
    if document.path and trusts(document.path):
        make_importable(document.folder)
    in_columns = any(case.expected_result and each.has_columns for case, each in zip(cases, documents, strict=True))
    return LoadedSuite(suite.model_copy(update={"cases": cases}), in_columns)


def _has_settings(data: Any) -> bool:
    return isinstance(data, Mapping) and ("cases" in data or "id" not in data)


def _settings(document: DataFile, written: Mapping[str, Any]) -> Suite:
    settings = {"name": document.path.stem} if document.path else {}
    settings |= {key: value for key, value in written.items() if key not in _NOT_SETTINGS}
    try:
        return Suite.model_validate(settings, context=document.folder)
    except ValidationError as error:
        raise explain_validation_error(document, (), error) from None


def _entries(document: DataFile, location: Location, items: Iterable[Any]) -> Iterator[_Entry]:
    return ((document, (*location, index), item) for index, item in enumerate(items))


def _listed_cases(document: DataFile, columns: Columns, trusts: Callable[[Path], bool]) -> Iterator[_Entry]:
    """The entries under `cases`, with paths and globs replaced by the cases in their files."""
    written = document.data.get("cases") or ()
    if isinstance(written, Mapping) and "id" not in written:
        raise refusal(document, ["cases"], "cases", t("This takes a list. Start each case with '- id: ...'."))
    single = isinstance(written, str | Mapping | Case) or not isinstance(written, Iterable)
    read = {document.path.resolve()} if document.path else set()
    for _, location, item in _entries(document, ["cases"], [written] if single else written):
        if not isinstance(item, str | os.PathLike):
            yield document, location, item
            continue
        for path in _files(document, location, os.fspath(item)):
            if not trusts(path) or (document.path and not trusts(document.path)):
                message = t(
                    "A skill's own files neither include others nor are included. Name {path} with --cases.", path=path
                )
                raise refusal(document, location, "cases", message)
            if path.resolve() not in read:
                read.add(path.resolve())
                yield from _cases_in(read_cases_file(path, columns))


def _files(document: DataFile, location: Location, pattern: str) -> list[Path]:
    folder = document.path.parent if document.path else Path()
    names = [pattern] if os.path.exists(folder / pattern) else glob.glob(pattern, root_dir=folder, recursive=True)
    if files := [folder / name for name in sorted(names) if (folder / name).is_file()]:
        return files
    message = t(
        "No file matches '{pattern}' in {folder}. Give a case, or a path or glob such as cases/*.yaml.",
        pattern=pattern,
        folder=document.folder,
    )
    raise refusal(document, location, "cases", message)


def _cases_in(document: DataFile) -> Iterator[_Entry]:
    """The cases of a document that has no settings."""
    data = document.data
    if _has_settings(data):
        if setting := next((key for key in data if key not in _NOT_SETTINGS), None):
            message = t(
                "A file of cases holds a list of cases, each with an id. Settings belong in the suite's own file."
            )
            raise refusal(document, [setting], setting, message)
        if isinstance(data.get("cases"), list):
            return _entries(document, ["cases"], data["cases"])
    elif isinstance(data, Mapping | Case):
        return iter([(document, (), data)])
    elif data is None or (isinstance(data, Iterable) and not isinstance(data, str | bytes)):
        return _entries(document, (), data or ())
    message = t("This is not a suite. Write a list of cases, or a mapping with 'cases', in YAML, JSON or JSON Lines.")
    raise refusal(document, (), "", message)


def _cases(entries: Iterable[_Entry], to_run: bool, *, needs_data_set: bool) -> tuple[tuple[Case, ...], list[DataFile]]:
    """The cases, and the document that each is in."""
    cases: list[Case] = []
    places: list[tuple[DataFile, Location]] = []
    known: dict[Any, Any] = {}
    for document, location, written in entries:
        try:
            case = _case(document, written, known)
        except ValidationError as error:
            name = written.get("id") if isinstance(written, Mapping) else None
            subject = _named_case(name) if isinstance(name, str | int | float) else _numbered_case(len(cases))
            raise explain_validation_error(document, location, error, subject) from None
        except RecursionError:
            raise refusal(document, location, "", too_deep()) from None
        if to_run and (message := _why_it_cannot_run(case)):
            raise refusal(document, location, _named_case(case.id), message)
        cases.append(case)
        places.append((document, location))
    if needs_data_set and cases and all(document.places is None for document, _ in places):
        raise EvaluatorError(
            t("Columns were named, but these cases come from no sheet or data set. Leave out --column.")
        )
    if repeated := repeated_id(cases):
        (first, first_location), (second, location) = (places[at] for at in repeated)
        other = first.place(first_location) or _numbered_case(repeated[0])
        message = t("Duplicate id: {other} has it too. Give each case its own.", other=other)
        if second.places:
            message = sentences([message, t("To have ids made from the questions, add --column id= with no name.")])
        raise refusal(second, location, _named_case(cases[repeated[0]].id), message)
    return tuple(cases), [document for document, _ in places]


def _named_case(name: object) -> str:
    return t("case '{name}'", name=name)


def _numbered_case(index: int) -> str:
    return t("case {number}", number=index + 1)


def _why_it_cannot_run(case: Case) -> str | None:
    if (
        not (case.turns or case.user or (case.task_description or "").strip() or case.attachments)
        and case.state is None
    ):
        return t("It has nothing to say to the agent. Add 'task_description', 'turns' or 'user', or a graph's 'state'.")
    for path in case.attached_files:
        if not os.path.isfile(path):
            return t("The attachment {path} is not a file.", path=path)
    return None


def _case(document: DataFile, written: Any, known: dict[Any, Any]) -> Case:
    """Validates one case. What is the same in many is shared through `known`, which halves a large suite's memory."""
    if document.path is None or not isinstance(written, dict):
        return Case.model_validate(written, context=document.folder)
    given, new = written.copy(), {}
    for key in _CHECKS:
        if key in written:
            spelling = str(document.folder), key, repr(written[key])
            if spelling in known:
                given[key] = known[spelling]
            elif len(known) < _MAX_SHARED:
                new[spelling] = key
    case: Case = Case.__pydantic_validator__.validate_python(given, context=document.folder)
    for spelling, key in new.items():
        known[spelling] = getattr(case, key)
    # A case is frozen, and a copy of it gets a set of its own.
    object.__setattr__(case, "__pydantic_fields_set__", known.setdefault(tuple(written), case.__pydantic_fields_set__))
    return case
