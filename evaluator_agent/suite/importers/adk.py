"""Turns an eval set of Google's Agent Development Kit into cases, from its present form or its older one."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import t
from evaluator_agent.suite.assertions import AGREES_WITH
from evaluator_agent.suite.documents import DataFile
from evaluator_agent.suite.importers.rows import Imported

_CASE_KEYS = {"eval_id", "conversation", "conversation_scenario", "session_input", "final_session_state", "rubrics"}
_TURN_KEYS = {"user_content", "final_response", "intermediate_data", "rubrics"}
_BOOKKEEPING = {"creation_timestamp", "invocation_id", "app_details", "name", "description"}


def is_eval_set(data: Any) -> bool:
    if isinstance(data, Mapping):
        return "eval_cases" in data or "evalCases" in data
    first = data[0] if isinstance(data, list) and data else None
    return isinstance(first, Mapping) and ({"query", "expected_tool_use"} <= first.keys() or _is_old_case(first))


def _is_old_case(record: Mapping[str, Any]) -> bool:
    return "name" in record and isinstance(record.get("data"), list)


def read_eval_set(document: DataFile, with_references: bool) -> Iterator[Imported]:
    data, origin = document.data, str(document.path or t("The eval set"))
    if isinstance(data, Mapping):
        written = _fields(data).get("eval_cases", [])
    elif _is_old_case(data[0]):
        written = data
    else:  # a file of the older form is one conversation
        written = [{"name": document.path.name.partition(".")[0] if document.path else "conversation", "data": data}]
    for number, each in enumerate(written if isinstance(written, list) else [written], 1):
        place = t("{origin}, eval case {number}", origin=origin, number=number)
        try:
            fields = _fields(each if isinstance(data, Mapping) else _in_present_form(each))
            yield Imported(place, _case(fields, with_references))
        except KeyError as error:
            raise EvaluatorError(t("{place}: The key {error} is missing. Add it.", place=place, error=error)) from None
        except (TypeError, AttributeError):
            raise EvaluatorError(
                t("{place}: This does not have the form of ADK's eval cases. Export it again.", place=place)
            ) from None
        except ValueError as error:
            raise EvaluatorError(t("{place}: {problem}", place=place, problem=error)) from None


def _fields(record: Any) -> dict[str, Any]:
    """The keys that have a value, in snake case, as ADK also writes them in camel case."""
    pairs = (record or {}).items()
    return {re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower(): value for key, value in pairs if value is not None}


def _refuse_others(fields: Mapping[str, Any], known: set[str]) -> None:
    if other := [key for key in fields if key not in known and fields[key]]:
        raise ValueError(t("ADK's '{key}' cannot be acted on here. Remove it.", key=other[0]))


def _in_present_form(case: Mapping[str, Any]) -> dict[str, Any]:
    def invocation(turn: Mapping[str, Any]) -> dict[str, Any]:
        uses = [
            {"name": use["tool_name"], "args": use.get("tool_input")} for use in turn.get("expected_tool_use") or ()
        ]
        return {
            "user_content": {"parts": [{"text": turn["query"]}]},
            "final_response": {"parts": [{"text": turn.get("reference")}]},
            "intermediate_data": {"tool_uses": uses} if "expected_tool_use" in turn else None,
        }

    turns = [*map(invocation, case["data"])]
    return {"eval_id": case["name"], "conversation": turns, "session_input": case.get("initial_session")}


def _case(fields: dict[str, Any], with_references: bool) -> dict[str, Any]:
    _refuse_others(fields, _CASE_KEYS | _BOOKKEEPING)
    case: dict[str, Any] = {"id": fields["eval_id"]}
    expected: dict[str, Any] = {}
    if scenario := _fields(fields.get("conversation_scenario")):
        persona = scenario.get("user_persona")
        case["user"] = {
            "goal": f"Open with these words: {scenario['starting_prompt']}\n{scenario['conversation_plan']}",
            "persona": persona.get("description") if isinstance(persona, Mapping) else persona,
        }
    elif turns := [_turn(_fields(each)) for each in fields["conversation"]]:
        for turn, reference in turns[:-1]:
            if reference and with_references:
                turn["expected"].setdefault("rubric", []).append(AGREES_WITH + reference)
        if turns[-1][1] and with_references:
            case |= {"expected_result": turns[-1][1], "grade_answer": True}  # ADK too compares the response
        if len(turns) == 1:
            case["task_description"], expected = turns[0][0]["user"], turns[0][0]["expected"]
        else:
            case["turns"] = [turn for turn, _ in turns]
    session = _fields(fields.get("session_input"))
    if state := session.pop("state", None):
        case["state"] = state
    if session:
        case["metadata"] = session
    if final_state := fields.get("final_session_state"):
        expected["final_state"] = _literal(final_state)
    if rubric := _statements(fields):
        expected.setdefault("rubric", []).extend(rubric)
    return case | {"expected": expected}


def _turn(fields: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The turn, and its reference answer."""
    _refuse_others(fields, _TURN_KEYS | _BOOKKEEPING)
    expected: dict[str, Any] = {}
    if "intermediate_data" in fields:
        # ADK's default is an exact match: these calls, in this order, and no other.
        if calls := _calls(_fields(fields["intermediate_data"])):
            expected = {"calls": calls, "tool_sequence": [call["tool"] for call in calls]}
        else:
            expected = {"no_tools": True}
    if rubric := _statements(fields):
        expected["rubric"] = rubric
    return {"user": _text(fields["user_content"]), "expected": expected}, _text(fields.get("final_response"))


def _calls(steps: dict[str, Any]) -> list[dict[str, Any]]:
    _refuse_others(steps, {"tool_uses", "tool_responses", "intermediate_responses", "invocation_events"})
    parts = (part for event in steps.get("invocation_events", ()) for part in _parts(event.get("content")))
    uses = [*steps.get("tool_uses", ()), *(part["function_call"] for part in parts if "function_call" in part)]
    return [{"tool": use["name"], "args": _literal(use.get("args") or {})} for use in uses]


def _literal(values: Mapping[str, Any]) -> dict[str, Any]:
    """Keeps a value with a key such as `$gt` from being read as a matcher."""
    return {key: {"$exactly": value} if "'$" in repr(value) else value for key, value in values.items()}


def _parts(content: Any) -> list[dict[str, Any]]:
    return [_fields(part) for part in _fields(content).get("parts", ())]


def _text(content: Any) -> str:
    parts = [part for part in _parts(content) if not part.get("thought")]
    for part in parts:
        _refuse_others(part, {"text", "thought_signature"})
    return "\n".join(part["text"] for part in parts if part.get("text")).strip()


def _statements(fields: dict[str, Any]) -> list[str]:
    return [_fields(_fields(rubric)["rubric_content"])["text_property"] for rubric in fields.get("rubrics", ())]
