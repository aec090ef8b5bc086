"""Turns a skill's cases into the suite of one run: its tasks as they are, or only whether they open the skill."""

import re
from typing import Any

from evaluator_agent.scoring.tool_paths import PATH_CHECKS
from evaluator_agent.skills.case_set import should_trigger
from evaluator_agent.skills.cases import OwnedCase
from evaluator_agent.skills.loading import Skill
from evaluator_agent.suite.assertions import WORK_FOLDER_CHECKS, Expected
from evaluator_agent.suite.model import Case, Suite, Turn
from evaluator_agent.suite.tools import ToolSpec
from evaluator_agent.trajectory.agents import OPENING_TOOLS

# What the model is given, and how a case is labelled. A trigger test keeps nothing else.
_REQUEST_KEYS = {"id", "name", "task_description", "user", "history", "attachments", "files", "tools", "timeout"}
_REQUEST_KEYS |= {
    "config",
    "context",
    "state",
    "ability_tags",
    "scenario",
    "difficulty",
    "source",
    "forbidden_commands",
    "forbidden_paths",
}


_WRITING = re.compile(
    r"\b(?:writ(?:es?|ing|er)|draft\w*|compos\w+|rewrit\w+|translat\w+|copywrit\w+|repl(?:y|ies)|role-?play)\b"
    "|写|起草|草稿|文案|话术|回复|润色|翻译|扮演",
    re.IGNORECASE,
)
# These leave open what the work is to say.
_OPEN_CHECKS = {"rubric", "file_exists", "file_not_exists", "final_not_contains", "file_not_contains"}
_OPEN_CHECKS |= {"file_not_matches", "no_forbidden_tool", "max_tool_calls", "max_tokens", "max_seconds"}
_IN_A_DRAFT = dict.fromkeys(("phantom_action", "phantom_lookup", "forged_output", "fabricated_value"), "suspicion")
# Claude Code's way to ban a command or a path.
_PERMISSION_RULE = re.compile(r"(?P<tool>Bash|Read)\((?P<what>.+?)(?:[: ]\*|/\*\*)?\)")


def task_suite(settings: Suite, tasks: list[OwnedCase]) -> Suite:
    return _with_cases(settings, [_task_case(settings, task) for task in tasks])


def answer_is_a_draft(settings: Suite, task: OwnedCase) -> bool:
    """Whether the task's product is the text of the answer, in which "I have sent your refund" is no claim.

    That is so for a skill about writing, in a case with no tool or file to show for the work.
    """
    skill, case = task
    has_work = case.has_check(*WORK_FOLDER_CHECKS, *PATH_CHECKS) or settings.intervenes(case)
    return not has_work and _is_about_writing(skill)


def is_open_ended(task: OwnedCase) -> bool:
    """Whether a task has no one right answer. Unless its case says, that is so of writing that no check pins down."""
    skill, case = task
    if case.open_ended is not None:
        return case.open_ended
    has_answer = case.set == "selfcheck" or case.has_check(*Expected.model_fields.keys() - _OPEN_CHECKS)
    return _is_about_writing(skill) and not has_answer


def _is_about_writing(skill: Skill) -> bool:
    return bool(_WRITING.search(skill.description or ""))


def trigger_suite(settings: Suite, requests: list[OwnedCase]) -> Suite:
    """It keeps the mocks and the bans, and has no judge and no verifier, as only the choice of skill counts."""
    kept = ("tools", "forbidden_tools", "forbidden_commands", "forbidden_paths", "secrets", "max_steps", "model_params")
    plain = Suite(verifier="off").model_copy(
        update=_stated(settings, {*kept, "simulated_user", "prices", "config", "context", "input", "output"})
    )
    return _with_cases(plain, [_trigger_case(request) for request in requests])


def _with_cases(settings: Suite, cases: list[Case]) -> Suite:
    # Otherwise the verifier counts opening a skill as an action that could back any claim.
    tools = dict.fromkeys(OPENING_TOOLS, ToolSpec(side_effect=False)) | settings.tools
    # A skill is tried with the model's usual sampling, as its users would, unless the suite pins it.
    return settings.model_copy(update={"cases": tuple(cases), "tools": tools, "model_params": settings.model_params})


def _task_case(settings: Suite, task: OwnedCase) -> Case:
    case = task.case
    changes: dict[str, Any] = {}
    if case.allowed_tools is not None:
        changes["allowed_tools"] = (*case.allowed_tools, *OPENING_TOOLS)
    if answer_is_a_draft(settings, task):
        changes["verifier"] = _IN_A_DRAFT | settings.rule_levels(case)
    for rule in filter(None, map(_PERMISSION_RULE.fullmatch, settings.tools_named(case))):
        key = "forbidden_commands" if rule["tool"] == "Bash" else "forbidden_paths"
        changes[key] = (*changes.get(key, getattr(case, key)), rule["what"])
    return case.model_copy(update=changes)


def _trigger_case(request: OwnedCase) -> Case:
    case, names = request.case, (request.skill.name,)
    expected = Expected(opens_skill=names) if should_trigger(case) else Expected(avoids_skill=names)
    turns = [Turn(**_stated(turn, {"user", "resume", "attachments", "new_thread"})) for turn in case.turns]
    return Case(**_stated(case, _REQUEST_KEYS), turns=tuple(turns), expected=expected)


def _stated(written: Suite | Case | Turn, keys: set[str]) -> dict[str, Any]:
    return {key: getattr(written, key) for key in written.model_fields_set & keys}
