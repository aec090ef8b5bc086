"""Turns a skill's cases into the suite of one run: its tasks as they are, or only whether they open the skill."""

from typing import Any

from evaluator_agent.skills.case_set import OPENING_TOOLS, should_trigger
from evaluator_agent.skills.cases import OwnedCase
from evaluator_agent.suite.assertions import Expected
from evaluator_agent.suite.model import Case, Suite, ToolSpec, Turn

# What the model is given, and how a case is labelled. A trigger test keeps nothing else.
_REQUEST_KEYS = {"id", "name", "task_description", "user", "history", "attachments", "files", "tools", "timeout"}
_REQUEST_KEYS |= {"config", "context", "state", "ability_tags", "scenario", "difficulty", "source"}


def task_suite(settings: Suite, tasks: list[OwnedCase]) -> Suite:
    return _with_cases(settings, [_may_open_skills(case) for _, case in tasks])


def trigger_suite(settings: Suite, requests: list[OwnedCase]) -> Suite:
    """It keeps the mocks and the bans, and has no judge and no verifier, as only the choice of skill counts."""
    kept = ("tools", "forbidden_tools", "secrets", "max_steps", "model_params", "simulated_user", "prices", "config")
    plain = Suite(verifier="off").model_copy(update=_stated(settings, {*kept, "context", "input", "output"}))
    return _with_cases(plain, [_trigger_case(request) for request in requests])


def _with_cases(settings: Suite, cases: list[Case]) -> Suite:
    # Otherwise the verifier counts opening a skill as an action that could back any claim.
    tools = dict.fromkeys(OPENING_TOOLS, ToolSpec(side_effect=False)) | settings.tools
    # A skill is tried with the model's usual sampling, as its users would, unless the suite pins it.
    return settings.model_copy(update={"cases": tuple(cases), "tools": tools, "model_params": settings.model_params})


def _may_open_skills(case: Case) -> Case:
    if case.allowed_tools is None:
        return case
    return case.model_copy(update={"allowed_tools": (*case.allowed_tools, *OPENING_TOOLS)})


def _trigger_case(request: OwnedCase) -> Case:
    case, names = request.case, (request.skill.name,)
    expected = Expected(opens_skill=names) if should_trigger(case) else Expected(avoids_skill=names)
    turns = [Turn(**_stated(turn, {"user", "resume", "attachments", "new_thread"})) for turn in case.turns]
    return Case(**_stated(case, _REQUEST_KEYS), turns=tuple(turns), expected=expected)


def _stated(written: Suite | Case | Turn, keys: set[str]) -> dict[str, Any]:
    return {key: getattr(written, key) for key in written.model_fields_set & keys}
