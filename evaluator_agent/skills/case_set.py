"""A skill's cases as they were read from its files, and what can be told of one case by looking at it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field
from pydantic import BaseModel

from evaluator_agent._util.translation import t
from evaluator_agent.analysis.skill_report import LintProblem
from evaluator_agent.skills.loading import Skill
from evaluator_agent.suite.assertions import Assertion
from evaluator_agent.suite.inputs import InputFile
from evaluator_agent.suite.matching import shown
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.trajectory.agents import OPENING_TOOLS

_SKILL_FOLDERS = ("references", "scripts", "assets")


class SkippedCheck(NamedTuple):
    """An imported check that is not applied. No run without the skill could pass one of `activation`."""

    kind: Literal["activation", "unsupported"]
    text: str


class CaseSet(Struct):
    settings: Suite = field(default_factory=Suite)  # those of all the files, which hold for every case
    by_id: dict[str, Case] = {}
    not_run: dict[str, str] = {}  # case id -> why it cannot run
    skipped: dict[str, list[SkippedCheck]] = {}  # by case id
    problems: list[LintProblem] = []

    @property
    def tasks(self) -> list[Case]:
        return [case for case in self.by_id.values() if not is_trigger_request(case)]

    @property
    def triggers(self) -> list[Case]:
        return [case for case in self.by_id.values() if is_trigger_request(case)]

    def has(self, case_id: str) -> bool:
        return case_id in self.by_id

    def add(self, case: Case) -> None:
        self.by_id[case.id] = case

    def add_settings(self, suite: Suite) -> None:
        """Join a file's settings to the earlier ones. Lists and mappings add up; otherwise the later file wins."""
        self.settings = _joined(self.settings, suite).model_copy(update={"cases": ()})

    def without_skill(self, case: Case, skill: Skill, file: str, line: int | None) -> Case:
        """The case without those input files that are the skill itself, which would reach the arm without it too."""
        root = skill.folder.resolve()

        def lies_in(given: InputFile, *parts: str) -> bool:
            return any(given.source and Path(given.source).resolve().is_relative_to(root / part) for part in parts)

        # Some runners load a skill through `files`. Without SKILL.md, a file under assets/ is a real input.
        if not any(lies_in(each, skill.file.name) for each in case.files):
            return case
        kept = tuple(each for each in case.files if not lies_in(each, skill.file.name, *_SKILL_FOLDERS))
        message = t(
            "Case {case} lists the skill's own files as inputs. They are left out, as the skill brings them.",
            case=case.id,
        )
        self.problems.append(LintProblem("skill-as-input", message, file, line))
        return case.model_copy(update={"files": kept})

    def lint_task(self, case: Case, skill: Skill, file: str, line: int | None) -> None:
        if names_skill(case, skill.name):
            message = t("Case {case} names the skill, so it is kept out of the lift.", case=case.id)
            self.problems.append(LintProblem("prompt-names-skill", message, file, line))
        for rule in self.settings.tools_named(case):
            if rule.endswith(")") and not rule.startswith(("Bash(", "Read(")):
                message = t(
                    "'{rule}' is no tool's name, so it has no effect. Use forbidden_paths or may_change.", rule=rule
                )
                self.problems.append(LintProblem("key-ignored", message, file, line))
        if not expects_anything(case):
            self.not_run.setdefault(case.id, t("it has no expected result and no check that can be applied"))
            message = t(
                "Case {case} cannot be scored. Say what is expected of it, or give it `open_ended: true`.", case=case.id
            )
            self.problems.append(LintProblem("nothing-expected", message, file, line))


def _joined(old: Any, new: Any) -> Any:
    if type(old) is not type(new):
        return new
    if isinstance(new, BaseModel):
        return old.model_copy(
            update={key: _joined(getattr(old, key), getattr(new, key)) for key in new.model_fields_set}
        )
    return old | new if isinstance(new, dict) else old + new if isinstance(new, tuple) else new


def expects_anything(case: Case) -> bool:
    bans = case.forbidden_commands or case.forbidden_paths
    stated = (
        case.expected_result or case.reference_path or case.injection or bans or any(turn.slots for turn in case.turns)
    )
    return bool(stated or case.open_ended) or any(holder.checks() for holder in case.holders)


def is_trigger_request(case: Case) -> bool:
    """Whether the case says only if the skill should open."""
    return case.should_trigger is not None and not expects_anything(case)


def should_trigger(case: Case) -> bool:
    return case.should_trigger is not False


def is_draft(case: Case) -> bool:
    """Whether a model wrote the case, and nobody has accepted it yet."""
    return case.source == "generated"


def needs_opening(case: Case) -> bool:
    """Whether a check asks that a skill be opened, which favours the arm that has the skill."""
    named = list(case.reference_path)
    for kind, value in (check for holder in case.holders for check in holder.checks()):
        if kind in ("tools_called", "tool_sequence", "calls"):
            named += [call.tool for call in value] if kind == "calls" else value
    return case.has_check("opens_skill") or any(tool in named for tool in OPENING_TOOLS)


def describe_checks(case: Case) -> Iterator[tuple[str, Assertion]]:
    """Each of the case's own assertions, after its author's words for it. Each rubric statement stands alone."""
    short_forms = (Assertion(type=kind, value=value) for kind, value in case.expected or () if value is not None)
    for each in (*short_forms, *case.assertions):
        if each.type == "rubric":
            yield from ((statement, Assertion(type="rubric", value=statement)) for statement in each.value)
        else:
            yield each.description or f"{each.type} {shown(each.value)}", each


def request_text(case: Case) -> str:
    """All that the user says in the case, or the goal of its simulated user."""
    said = (case.task_description, case.user.goal if case.user else None, *(turn.user for turn in case.turns))
    return "\n".join(filter(None, said))


def names_skill(case: Case, name: str) -> bool:
    """Whether the user asks for the skill by name.

    A name that is an ordinary word, such as `pdf`, counts only where it is called a skill or typed as a command.
    """
    prompt = request_text(case)
    if name.lower() not in prompt.lower():
        return False
    word = rf"(?<![a-z0-9_./-]){re.escape(name)}(?![a-z0-9_-]|\.\w)"
    command = rf"(?:^|\s)[/$@]{re.escape(name)}(?![\w/.-])"
    mention = word if re.search("[-_]", name) else rf"{word}\W{{0,2}}(?:skill|技能)|(?:skill|技能)\W{{0,3}}{word}"
    return bool(re.search(f"{command}|{mention}", prompt, re.IGNORECASE))
