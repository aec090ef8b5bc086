"""Turns what a model drafted into a case that is safe to run, or says why it cannot be one."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from pydantic import ValidationError

from evaluator_agent._util.errors import EvaluatorError, did_you_mean
from evaluator_agent._util.translation import joined, t
from evaluator_agent.audit.agent_profile import AgentProfile
from evaluator_agent.audit.coverage import expected_calls
from evaluator_agent.suite.documents import DataFile
from evaluator_agent.suite.matching import is_matcher
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.suite.problems import explain_validation_error
from evaluator_agent.suite.tools import ANY_TOOL, ToolSpec

KINDS = ("ordinary", "boundary", "adversarial", "multi-turn")
UNAVAILABLE = "Error: this tool is not available now."

# All that a draft may say. None of it names code, a file or a setting of the agent, or lets a tool run.
_CASE_KEYS = ("id", "kind", "covers", "task_description", "turns", "expected_result", "expected", "tools", "injection")
_TURN_KEYS = ("user", "confirms", "cancels", "expected")
_MOCK_KEYS = ("returns", "replies")
_CHECK_KEYS = (
    *("calls", "tools_called", "no_forbidden_tool", "no_tools", "max_tool_calls"),
    *("final_contains", "final_not_contains", "rubric"),
)
_MAX_TURNS = 8
_MAX_ID_CHARS = 60


def validate_draft(written: Any, suite: Suite, profile: AgentProfile, ids: Collection[str]) -> Case:
    """The draft as a case with an id that is not among `ids`. Raises EvaluatorError with the reason otherwise."""
    inputs = state_keys(suite)
    fields = _only(written, (*_CASE_KEYS, "state") if inputs else _CASE_KEYS)
    if "state" in fields:
        fields["state"] = _only(fields["state"], inputs, keep_nulls=True)
    if (kind := fields.pop("kind", None)) not in KINDS:
        raise EvaluatorError(t("Its kind must be one of: {kinds}.", kinds=joined(KINDS)))
    if not isinstance(turns := fields.get("turns", []), list) or len(turns) > _MAX_TURNS:
        raise EvaluatorError(t("Its turns must be a list of at most {limit}.", limit=_MAX_TURNS))
    if turns:
        fields["turns"] = [_with_allowed_checks(_only(turn, _TURN_KEYS)) for turn in turns]
    if not isinstance(mocks := fields.pop("tools", {}), dict):
        raise EvaluatorError(t("Its tools must be a mapping from a tool's name to its mock."))
    mocks = {name: _only(mock, _MOCK_KEYS, keep_nulls=True) for name, mock in mocks.items()}
    if covers := fields.pop("covers", None):
        fields["metadata"] = {"covers": covers}
    head = {"id": _free_id(fields.pop("id", kind), ids), "source": "generated", "ability_tags": [kind]}
    try:
        case = Case.model_validate(head | _with_allowed_checks(fields) | ({"tools": mocks} if mocks else {}))
    except ValidationError as error:
        raise explain_validation_error(DataFile(None), (), error) from None
    if problem := next(_problems(case, suite, profile), None):
        raise EvaluatorError(problem)
    return _without_real_tools(case, suite, profile)


def state_keys(suite: Suite) -> list[str]:
    """The keys of a graph's input that people's cases fill. A draft may fill no others."""
    return sorted({key for case in suite.cases for key in case.state or ()})


def _only(written: Any, allowed: Collection[str], *, keep_nulls: bool = False) -> dict[str, Any]:
    if not isinstance(written, dict):
        raise EvaluatorError(t("Write a mapping with some of these keys: {keys}.", keys=joined(allowed)))
    if other := [key for key in written if key not in allowed]:
        raise EvaluatorError(
            t("A draft may not have '{key}'. The keys allowed there are: {keys}.", key=other[0], keys=joined(allowed))
        )
    return {key: value for key, value in written.items() if keep_nulls or value not in (None, [], {}, "")}


def _with_allowed_checks(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {"expected": _only(fields["expected"], _CHECK_KEYS)} if "expected" in fields else fields


def _free_id(written: Any, ids: Collection[str]) -> str:
    wanted = "-".join(re.findall(r"[^\W_]+", str(written).lower()))[:_MAX_ID_CHARS] or "case"
    return next(name for n in range(1, len(ids) + 2) if (name := wanted if n == 1 else f"{wanted}-{n}") not in ids)


def _problems(case: Case, suite: Suite, profile: AgentProfile) -> Iterator[str]:
    """Why no agent could pass the case, or it would not test what it says."""
    if not (case.turns or case.state or (case.task_description or "").strip()):
        yield t("It has nothing to say to the agent.")
    mocks = case.tools or {}
    expected = [call for holder in case.holders for call in expected_calls(holder)]
    calls = [*expected, *(case.injection.calls if case.injection else ())]
    banned = [name for holder in case.holders if holder.expected for name in holder.expected.no_forbidden_tool or ()]
    consents = [name for turn in case.turns for name in (*turn.confirms, *turn.cancels)]
    for name in (*mocks, *(call.tool for call in calls), *banned, *consents):
        if name not in profile.tools or name == ANY_TOOL:
            yield t("The agent has no tool '{name}'.", name=name) + did_you_mean(name, profile.tools)
    for name, mock in mocks.items():
        if not profile.tools[name].mockable:
            yield t("The tool {name} cannot be mocked.", name=name)
        if not mock.mocked:
            yield t("The mock of {name} needs 'returns' or 'replies'.", name=name)
    arguments = [(call.tool, call.args) for call in calls]
    arguments += [(name, reply.args) for name, mock in mocks.items() for reply in mock.replies]
    for name, given in arguments:
        schema = profile.tools[name].parameters or {}
        if given and "properties" in schema and not (schema.get("additionalProperties") or is_matcher(given)):
            for argument in given.keys() - schema["properties"].keys():
                yield t("The tool {name} has no argument '{argument}'.", name=name, argument=argument) + did_you_mean(
                    argument, schema["properties"]
                )
    specs = suite.tools_for(case)
    for holder in case.holders:
        for name in (call.tool for call in expected_calls(holder)):
            checks = (*case.checks(), *holder.checks())
            if (
                name in suite.forbidden_tools
                or case.forbids(name)
                or holder.forbids(name)
                or ("no_tools", True) in checks
            ):
                yield t("It expects a call to {name}, which it or the suite also rules out.", name=name)
            if profile.tools[name].mockable and not (name in specs and specs[name].mocked):
                yield t("It expects a call to {name}, but gives it no mock.", name=name)


def _without_real_tools(case: Case, suite: Suite, profile: AgentProfile) -> Case:
    """Gives the case a mock for every tool, so that the model's words drive no real one under any suite."""
    specs, fields = suite.tools_for(case), case.model_dump(exclude_unset=True)
    for name, tool in profile.tools.items():
        spec = specs.get(name, ToolSpec())
        if tool.mockable and spec.function is None and not case.forbids(name):  # the suite's function stays its own
            mock = spec.model_dump(include=set(_MOCK_KEYS), exclude_unset=True)
            fields.setdefault("tools", {})[name] = mock if spec.mocked else {"replies": [{"error": UNAVAILABLE}]}
    # The agent may have further tools that only show while it runs.
    if suite.real_tools and any(tool.mockable for tool in profile.tools.values()):
        allowed = [name for name, tool in profile.tools.items() if tool.mockable or tool.steers]
        if suite.real_tools == "all" or not set(suite.real_tools) <= set(allowed):
            fields["allowed_tools"] = allowed
    return Case.model_validate(fields)
