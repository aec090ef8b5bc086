"""Makes a case of one row of a data set, and gives it an id that lasts when other rows change."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from string import ascii_uppercase
from typing import Any, NamedTuple, get_args
from unicodedata import normalize

import msgspec

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import t
from evaluator_agent.suite.importers import promptfoo
from evaluator_agent.suite.importers.cells import as_data, as_items, as_messages, as_words, fill, is_empty
from evaluator_agent.suite.importers.columns import CHECKS, PLACEHOLDER, Layout, by_usual_name
from evaluator_agent.suite.metrics import REFERENCE_KEY, RELEVANT_KEY, is_messages
from evaluator_agent.suite.model import Difficulty, difficulty_named
from evaluator_agent.suite.values import storable

GROUPS = ("inputs", "outputs", "reference_outputs", "vars")
_INPUT_FIELDS = ("task_description", "turns", "history", "state", "attachments")
_LISTS_OF_NAMES = (
    *("ability_tags", "reference_path", "tools_called", "tool_sequence", "no_forbidden_tool", "pauses_before"),
    *("attachments", "retrieved", RELEVANT_KEY),
)
_LISTS_OF_PHRASES = ("final_contains", "final_not_contains")
_CHECKS_OF_THE_ANSWER = ("final_contains", "final_matches")
_STRUCTURED = ("state", "metadata", "calls", "final_json_schema", "end_state", "final_state", "final_store", "rubric")
_CHINESE_LEVELS = {
    "简单": "easy",
    "容易": "easy",
    "中等": "medium",
    "困难": "hard",
    "易": "easy",
    "中": "medium",
    "难": "hard",
}
_FORMULA_ERROR = re.compile(r"#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!)")
_MAX_ID_WORDS_CHARS = 24


class Imported(NamedTuple):
    place: str  # for messages
    case: dict[str, Any]


def flatten(record: Mapping[str, Any]) -> dict[str, Any]:
    """A record's values by column. What `inputs`, `outputs` and `vars` hold gets a column such as `inputs.question`."""
    row: dict[str, Any] = {}
    for name, value in record.items():
        if name in GROUPS and isinstance(group := {} if is_empty(value) else as_data(value), Mapping):
            row |= {f"{name}.{key}": item for key, item in group.items()}
        else:
            row[str(name)] = value
    return row


def case_of_row(place: str, row: Mapping[str, Any], layout: Layout) -> Imported:
    try:
        return Imported(place, _case(row, layout))
    except ValueError as error:
        raise EvaluatorError(t("{place}: {problem}", place=place, problem=error)) from None


def _case(row: Mapping[str, Any], layout: Layout) -> dict[str, Any]:
    values = {field: value for field, source in layout.sources.items() if not is_empty(value := _value(row, source))}
    for field in ("task_description", "expected_result"):
        if isinstance(text := values.get(field), str) and _FORMULA_ERROR.fullmatch(text):
            raise ValueError(
                t(
                    "The cell for {field} holds the spreadsheet's error {text}. Correct its formula.",
                    field=field,
                    text=text,
                )
            )
    options = [(column[-1] if column[-1].isascii() else column[0], row.get(column)) for column in layout.options]
    case = _conversation(values, options, layout)
    for field, value in values.items():
        if field in CHECKS:
            case.setdefault("expected", {})[field] = _converted(field, value)
        elif field == "difficulty":
            level = _CHINESE_LEVELS.get(str(value)) or difficulty_named(str(value))
            if level in get_args(Difficulty) or field in layout.given:
                case[field] = level
        else:
            case[field] = _converted(field, value)
    stated = case.pop("metadata", {})
    metadata = dict(stated) if isinstance(stated, Mapping) else {"metadata": stated}
    if RELEVANT_KEY in case:
        metadata[RELEVANT_KEY] = case.pop(RELEVANT_KEY)
    if reference := _reference_data(values.get("expected_result")):
        metadata.setdefault(REFERENCE_KEY, reference)
    if metadata := metadata | {column: row[column] for column in layout.other if not is_empty(row.get(column))}:
        case["metadata"] = metadata
    if layout.special:
        promptfoo.apply_special_columns(case, row, layout.special)
    checks = {*case.get("expected", ()), *(each["type"] for each in case.get("assertions", ()))}
    if "expected_result" in case and checks and checks.isdisjoint(_CHECKS_OF_THE_ANSWER):
        case["grade_answer"] = True  # or a wrong answer would pass for its calls, or its format
    return case


def _value(row: Mapping[str, Any], source: str) -> Any:
    if source in row:
        return row[source]
    if PLACEHOLDER.search(source):
        return fill(source, lambda column: _value(row, column)).strip()
    return {name.partition(".")[2]: value for name, value in row.items() if name.startswith(f"{source}.")}


def _converted(field: str, value: Any) -> Any:
    if field in _LISTS_OF_NAMES:
        return as_items(value, r"[,;|\n，；、]")
    if field in _LISTS_OF_PHRASES:
        return as_items(value, r"[;|\n；、]")  # a phrase may have a comma in it
    if field in _STRUCTURED:
        return as_data(value)
    return _reference(_only_entry(field, value)) if field == "expected_result" else value


def _only_entry(field: str, value: Any) -> Any:
    """What a mapping such as `{"question": "Why?"}` holds, if its one key is a usual name of the field."""
    is_wrapper = isinstance(value, Mapping) and len(value) == 1 and by_usual_name(field, [*map(str, value)])
    return next(iter(value.values())) if is_wrapper else value


def _reference(value: Any) -> str:
    if isinstance(value, str) and is_messages(written := _without_wrapper(value)):
        value = written
    if isinstance(value, Mapping) and "messages" in value:
        value = value["messages"]
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, list | Mapping):
        with suppress(ValueError):  # other data is shown to the judge as JSON
            last = as_messages(value[-1:] if isinstance(value, list) else [value])[0]
            if last["role"] == "assistant" and last["content"] and not last.get("tool_calls"):
                return str(last["content"])
    return as_words(value)


def _reference_data(value: Any) -> Any:
    """A reference that is more than an answer, which a metric may need whole: messages, or a mapping of fields."""
    data = _without_wrapper(value := _only_entry("expected_result", value))
    if isinstance(data, list) and not is_messages(data):
        with suppress(ValueError):  # LangChain's have a `type` in place of a `role`
            data = as_messages(data)
    if isinstance(data, list) and is_messages(data):
        return data if data[1:] or data[0].get("tool_calls") else None
    return value if isinstance(value, Mapping) else None


def _conversation(values: dict[str, Any], options: list[tuple[str, Any]], layout: Layout) -> dict[str, Any]:
    """Takes what the agent is given out of `values`, and returns it as fields of a case."""
    history = [{"role": "system", "content": as_words(values.pop("system"))}] if "system" in values else []
    history += _history(as_data(values.pop("history", [])))
    choices, question = values.pop("choices", None), values.pop("task_description", None)
    if question is None:
        if "state" not in values:
            source = layout.sources.get("task_description") or layout.sources["state"]
            raise ValueError(
                t(
                    "This row has nothing under '{source}' to ask the agent. Fill it in, or remove the row.",
                    source=source,
                )
            )
        return {"history": history} if history else {}
    question = _without_wrapper(_only_entry("task_description", question))
    case: dict[str, Any] = {}
    if isinstance(question, list) and all(isinstance(each, str) for each in question):
        case["turns"] = question
    else:
        if isinstance(question, list):
            history += as_messages(question)
            if history[-1]["role"] == "assistant":
                values.setdefault("expected_result", history.pop()["content"])
            if not history or history[-1]["role"] != "user":
                raise ValueError(t("The messages must end with the user's, or with that and a reference answer."))
            question = history.pop()["content"]
        if choices is not None:
            options = _lettered(choices)
        lines = (f"{letter.upper()}. {as_words(text)}" for letter, text in options if not is_empty(text))
        case["task_description"] = "\n".join([as_words(question), *lines])
    return case | {"history": history} if history else case


def _without_wrapper(question: Any) -> Any:
    """Messages that a sheet holds as JSON, or that stand alone or under `messages`, as a list."""
    data = as_data(question) if isinstance(question, str) and '"content"' in question else question
    if isinstance(data, Mapping):
        data = [data] if "content" in data else data.get("messages")
    if isinstance(data, list) and (data is question or all(isinstance(each, Mapping | list | tuple) for each in data)):
        if not isinstance(question, str) or all("role" in each for each in data):
            return data
        with suppress(ValueError):
            return as_messages(data)
    return question


def _history(written: Any) -> list[dict[str, Any]]:
    if not isinstance(written, list):
        raise ValueError(
            t("The history must be a list of messages in JSON. To keep it as metadata, add --column history=")
        )
    roles = ("user", "human", "assistant", "ai", "system")
    if all(isinstance(each, list) and len(each) == 2 and each[0] not in roles for each in written):
        written = [[role, text] for pair in written for role, text in zip(("user", "assistant"), pair, strict=True)]
    return as_messages(written) if written else []


def _lettered(choices: Any) -> list[tuple[str, Any]]:
    data = as_data(choices)
    if isinstance(data, Mapping):
        both = {"label", "text"} <= data.keys()
        return [
            (str(key), text) for key, text in (zip(data["label"], data["text"], strict=True) if both else data.items())
        ]
    items = data if isinstance(data, list) else as_items(data, r"\n" if "\n" in str(data) else r"[,;|，；]")
    if len(items) > len(ascii_uppercase):
        raise ValueError(t("A question can have at most 26 choices. To keep them as metadata, add --column choices="))
    pairs = zip(ascii_uppercase, map(as_words, items), strict=False)
    return [(letter, re.sub(rf"^{letter}[.．、)] ?", "", text)) for letter, text in pairs]


def with_ids(found: list[Imported]) -> list[Imported]:
    """Gives each case that has no id one made from its input, so that it does not depend on the row's place."""
    unnamed = [each.case for each in found if "id" not in each.case]
    ids = [_id(case, [case.get(field) for field in _INPUT_FIELDS]) for case in unnamed]
    shared, seen = Counter(ids), Counter[str]()
    for case, case_id in zip(unnamed, ids, strict=True):
        if shared[case_id] > 1:  # the rest of the row tells them apart, or else they are interchangeable
            case_id = _id(
                case, [case.get(field) for field in (*_INPUT_FIELDS, "expected_result", "expected", "assertions")]
            )
        seen[case_id] += 1
        case["id"] = case_id if seen[case_id] == 1 else f"{case_id}-{seen[case_id]}"
    return found


def _id(case: dict[str, Any], identity: list[Any]) -> str:
    # A spreadsheet or a keyboard may change spaces and the form of letters.
    plain = normalize("NFKC", msgspec.json.encode(storable(identity), order="sorted").decode())
    digest = sha256(re.sub(r"\s|\\[nrt]", "", plain).encode()).hexdigest()[:8]
    text = normalize("NFKC", case.get("task_description") or next(iter(case.get("turns", ())), "")).strip()
    # Only words of letters, as a part of a number or a key would escape masking.
    words = [word for word in re.findall(r"[\w@-]+", text[:200].casefold()) if word.isalpha()]
    start = "-".join(words)[: _MAX_ID_WORDS_CHARS if text.isascii() else _MAX_ID_WORDS_CHARS // 2].rstrip("-")
    return f"{start or 'row'}-{digest}"
