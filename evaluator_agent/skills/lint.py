"""Lints skills without a model: whether each loads, where it departs from the specification, and its cases."""

import os
from pathlib import Path

from msgspec import Struct

from evaluator_agent._util.formatting import label, one_line
from evaluator_agent._util.translation import N_, joined, plural, t
from evaluator_agent.analysis.skill_report import LintProblem
from evaluator_agent.skills.case_set import (
    CaseSet,
    describe_checks,
    is_draft,
    names_skill,
    request_text,
    should_trigger,
)
from evaluator_agent.skills.cases import read_cases
from evaluator_agent.skills.loading import Skill, read_skills
from evaluator_agent.suite.model import Case

# Lint gives these kinds of check shorter names.
_KINDS = {
    "rubric": "judge",
    "command_succeeds": "command",
    "file_not_exists": "file_exists",
    **dict.fromkeys(("final_contains", "final_not_contains", "file_contains", "file_not_contains"), "contains"),
    **dict.fromkeys(("final_matches", "file_matches", "file_not_matches"), "regex"),
}


class CheckSummary(Struct):
    kind: str
    text: str


class CaseSummary(Struct, omit_defaults=True):
    """How a case was read, as lint shows it."""

    id: str
    prompt: str
    expected_output: str | None = None
    checks: list[CheckSummary] = []
    files: dict[str, str] = {}  # path in the work folder -> path in the skill
    inline_files: dict[str, str] = {}  # path in the work folder -> text
    should_trigger: bool = True
    names_skill: bool = False
    generated: bool = False
    cannot_run: str | None = None  # the reason


class SkillLint(Struct):
    loads: bool
    name: str
    description: str | None
    conforms: bool  # SKILL.md keeps to the specification
    folder: str
    problems: list[LintProblem]
    cases: list[CaseSummary]
    triggers: list[CaseSummary]


class LibraryLint(Struct):
    loads: bool  # every skill does
    skills: list[SkillLint]


def lint(folder: str | Path) -> SkillLint | LibraryLint:
    """Lint the skill in a folder, or else every skill below it."""
    skills = read_skills(folder)
    first_with_name: dict[str, Skill] = {}
    for skill in skills:
        if skill.loads and (first := first_with_name.setdefault(skill.name, skill)) is not skill:
            message = t(
                "{folder} has the same name, and a host loads only one of the two.",
                folder=os.path.relpath(first.folder),
            )
            skill.problems.append(LintProblem("name-repeated", message, skill.file.name))
    results = [_lint_skill(skill) for skill in skills]
    return results[0] if len(results) == 1 else LibraryLint(all(result.loads for result in results), results)


def _lint_skill(skill: Skill) -> SkillLint:
    contents = read_cases(skill)
    conforms = all(problem.level == "advice" for problem in skill.problems)
    problems = skill.problems + contents.problems
    folder = os.path.relpath(skill.folder)
    tasks, triggers = (
        [_summary(case, skill, contents) for case in each] for each in (contents.tasks, contents.triggers)
    )
    return SkillLint(skill.loads, skill.name, skill.description, conforms, folder, problems, tasks, triggers)


def _summary(case: Case, skill: Skill, contents: CaseSet) -> CaseSummary:
    checks = [CheckSummary(_KINDS.get(each.type, each.type), text) for text, each in describe_checks(case)]
    return CaseSummary(
        id=case.id,
        prompt=request_text(case),
        expected_output=case.expected_result,
        checks=checks + [CheckSummary(*each) for each in contents.skipped.get(case.id, ())],
        files={f.target: os.path.relpath(f.source, skill.folder.resolve()) for f in case.files if f.source},
        inline_files={file.target: file.content for file in case.files if file.content is not None},
        should_trigger=should_trigger(case),
        names_skill=names_skill(case, skill.name),
        generated=is_draft(case),
        cannot_run=contents.not_run.get(case.id),
    )


def format_lint(result: SkillLint | LibraryLint) -> str:
    """A line for each problem, in the form that editors can jump to, and one for each skill."""
    skills = result.skills if isinstance(result, LibraryLint) else [result]
    lines = []
    for skill in skills:
        lines += [
            f"{problem.place(skill.folder)}: {label(problem.level)}: {problem.message} [{problem.rule}]"
            for problem in skill.problems
        ]
        counts = [
            plural(len(skill.problems), "{count} problem", "{count} problems"),
            plural(len(skill.cases), "{count} case", "{count} cases"),
            plural(len(skill.triggers), "{count} trigger request", "{count} trigger requests"),
        ]
        state = N_("{skill} loads: {counts}.") if skill.loads else N_("{skill} does not load: {counts}.")
        lines.append(t(state, skill=skill.name, counts=joined(counts)))
    if len(skills) > 1:
        lines.append(
            t(
                "{count} of {total} skills load.",
                count=f"{sum(skill.loads for skill in skills):,}",
                total=f"{len(skills):,}",
            )
        )
    return "\n".join(map(one_line, lines))
