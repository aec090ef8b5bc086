"""Turns promptfoo's `__expected` columns and `assert` lists into checks, and refuses those that have no equivalent."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from evaluator_agent._util.translation import t
from evaluator_agent.suite.importers.cells import as_data, as_items, as_words, fill, is_empty

_RUBRICS = ("llm-rubric", "grade", "g-eval", "model-graded-closedqa")
_REFERENCES = ("factuality", "model-graded-factuality")
_TEXT_TYPES = re.compile(r"(not-)?(equals|starts-with|regex|i?contains(?:-all|-any)?)")
_SUPPORTED = "equals, contains, icontains, contains-all, contains-any, starts-with, regex, is-json, latency, llm-rubric"
# promptfoo's one-word types; all others have a hyphen. A cell that starts with no type is the exact answer.
_ONE_WORD_TYPES = (
    "bleu|classifier|contains|cost|equals|eval|factuality|file|fn|gleu|grade|guardrails|human|icontains|javascript|"
    "latency|levenshtein|meteor|moderation|perplexity|pi|python|regex|ruby|similar|trajectory|webhook"
)
_FAMILIES = "answer|contains|context|conversation|finish|g|icontains|is|llm|max|model|perplexity|rouge|search|select"
_CELL = re.compile(
    rf"(?P<type>(?:not-)?(?:{_ONE_WORD_TYPES}|(?:{_FAMILIES}|skill|starts|tool|trace|word)(?:-[a-z0-9]+)+))"
    r"(?:\((?P<threshold>[\d.]+)\))?(?::(?P<value>.*))?",
    re.DOTALL,
)
_ASSERTION_KEYS = {"type", "value", "threshold", "metric", "provider"}


def apply_special_columns(case: dict[str, Any], row: Mapping[str, Any], columns: Sequence[str]) -> None:
    """Adds to `case` what these columns say. Raises ValueError at one that cannot be acted on."""
    for column in columns:
        if is_empty(value := row.get(column)) or column == "__description":
            continue
        if column == "assert":
            written = as_data(value)
            for assertion in written if isinstance(written, list) else [written]:
                _add_assertion(case, row, assertion)
        elif column.lower().startswith("__expected"):
            found = _CELL.fullmatch(text := as_words(value).strip())
            _add_assertion(case, row, found.groupdict() if found else {"type": "equals", "value": text})
        elif column in ("__prefix", "__suffix") and "task_description" in case:
            parts = [as_words(value), case["task_description"]]
            case["task_description"] = " ".join(parts if column == "__prefix" else reversed(parts))
        elif column.startswith("__metadata:") and column.endswith("[]"):
            items = [item.replace("\\,", ",") for item in as_items(value, r"(?<!\\),")]
            case.setdefault("metadata", {})[column.removeprefix("__metadata:").removesuffix("[]")] = items
        elif column.startswith(("__threshold", "__providerOutput", "__config", "__prefix", "__suffix")):
            raise ValueError(t("promptfoo's column {column} cannot be acted on here. Remove it.", column=column))
        else:
            case.setdefault("metadata", {})[column.removeprefix("__metadata:").removeprefix("__")] = value
    if "assert" in columns and (setting := next((key for key in ("threshold", "options") if row.get(key)), None)):
        raise ValueError(t("promptfoo's setting '{setting}' cannot be acted on here. Remove it.", setting=setting))


def _add_assertion(case: dict[str, Any], row: Mapping[str, Any], written: Any) -> None:
    if not isinstance(written, Mapping) or not isinstance(kind := written.get("type"), str):
        raise ValueError(t("Each of promptfoo's assertions needs a 'type'."))
    is_text = _TEXT_TYPES.fullmatch(kind)
    if not (is_text or kind in (*_RUBRICS, *_REFERENCES, "is-json", "latency")):
        raise ValueError(
            t(
                "promptfoo's assertion '{kind}' cannot be acted on here. Remove it, or use one of: {supported}.",
                kind=kind,
                supported=_SUPPORTED,
            )
        )
    if unknown := sorted(written.keys() - _ASSERTION_KEYS):
        raise ValueError(
            t(
                "The setting '{setting}' of promptfoo's assertion '{kind}' cannot be acted on. Remove it.",
                setting=unknown[0],
                kind=kind,
            )
        )
    value, threshold = _rendered(written.get("value"), row), written.get("threshold")
    if (threshold is not None) != (kind == "latency"):
        raise ValueError(
            t("The assertion '{kind}' cannot be acted on: only latency takes a threshold, and it needs one.", kind=kind)
        )
    if is_empty(value) and kind not in ("is-json", "latency"):
        raise ValueError(t("promptfoo's assertion '{kind}' needs a value.", kind=kind))
    if kind in _REFERENCES:
        case["expected_result"] = "\n".join(filter(None, (case.get("expected_result"), as_words(value))))
        case["grade_answer"] = True  # it is an assertion, which must hold beside the others
        return
    if is_text:
        check = _text_check(is_text[2], bool(is_text[1]), value)
    elif kind == "is-json":
        check = "final_json_schema", as_data(value) or {}
    else:
        check = ("rubric", value) if threshold is None else ("max_seconds", float(as_words(threshold)) / 1000)
    case.setdefault("assertions", []).append({"type": check[0], "value": check[1]})


def _rendered(value: Any, row: Mapping[str, Any]) -> Any:
    def variable(name: str) -> Any:
        if name not in row and f"vars.{name}" not in row:
            template = "{{" + name + "}}"
            raise ValueError(
                t(
                    "The template {template} cannot be acted on: only a column's name can stand there.",
                    template=template,
                )
            )
        return row.get(name, row.get(f"vars.{name}"))

    if isinstance(value, list):
        return [_rendered(each, row) for each in value]
    if not isinstance(value, str):
        return value
    if value.strip().startswith(("file://", "package:")) or "{%" in value:
        raise ValueError(t("The value {value} cannot be acted on here. Write the value itself.", value=value[:60]))
    return fill(value.strip(), variable)


def _text_check(kind: str, negated: bool, value: Any) -> tuple[str, Any]:
    several = kind.endswith(("-all", "-any"))
    if not several and isinstance(value, list | Mapping):
        raise ValueError(t("promptfoo's assertion '{kind}' can be acted on only with a text.", kind=kind))
    texts = [as_words(each) for each in (as_items(value, ",") if several else [value])]
    if kind == "contains" or kind == ("contains-any" if negated else "contains-all"):
        return "final_not_contains" if negated else "final_contains", texts
    escaped = [re.sub(r"[.^$*+?{}\[\]\\|()]", r"\\\g<0>", text) for text in texts]
    if kind == "regex":
        pattern = texts[0]
    elif kind in ("equals", "starts-with"):
        pattern = rf"\A\s*{escaped[0]}" + (r"\s*\Z" if kind == "equals" else "")
    elif kind.endswith("-all"):
        pattern = r"\A" + "".join(rf"(?=[\s\S]*{text})" for text in escaped)
    else:
        pattern = "|".join(escaped)
    if negated:
        pattern = rf"\A(?![\s\S]*?(?:{pattern}))"
    return "final_matches", f"(?i){pattern}" if kind.startswith("i") else pattern
