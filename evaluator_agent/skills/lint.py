"""Lints skills without a model: whether each loads, where it departs from the specification, and its cases."""

import os
from pathlib import Path

from msgspec import Struct

from evaluator_agent._util.formatting import counted, one_line
from evaluator_agent.analysis.skill_report import LintProblem
from evaluator_agent.skills.cases import SkillCase, read_cases
from evaluator_agent.skills.loading import Skill, read_skills


class SkillLint(Struct):
    loads: bool
    name: str
    description: str | None
    conforms: bool  # SKILL.md keeps to the specification
    folder: str
    problems: list[LintProblem]
    cases: list[SkillCase]
    triggers: list[SkillCase]


class LibraryLint(Struct):
    loads: bool  # every skill does
    skills: list[SkillLint]


def lint(folder: str | Path) -> SkillLint | LibraryLint:
    """Lint the skill in a folder, or else every skill below it."""
    skills = read_skills(folder)
    first_with_name: dict[str, Skill] = {}
    for skill in skills:
        if skill.loads and (first := first_with_name.setdefault(skill.name, skill)) is not skill:
            message = f"{os.path.relpath(first.folder)} has the same name, and a host loads only one of the two."
            skill.problems.append(LintProblem("name-repeated", message, skill.file.name))
    results = [_lint_skill(skill) for skill in skills]
    return results[0] if len(results) == 1 else LibraryLint(all(result.loads for result in results), results)


def _lint_skill(skill: Skill) -> SkillLint:
    contents = read_cases(skill)
    conforms = all(problem.level == "advice" for problem in skill.problems)
    problems = skill.problems + contents.problems
    folder = os.path.relpath(skill.folder)
    return SkillLint(
        skill.loads, skill.name, skill.description, conforms, folder, problems, contents.cases, contents.triggers
    )


def format_lint(result: SkillLint | LibraryLint) -> str:
    """A line for each problem, in the form that editors can jump to, and one for each skill."""
    skills = result.skills if isinstance(result, LibraryLint) else [result]
    lines = []
    for skill in skills:
        lines += [
            f"{problem.place(skill.folder)}: {problem.level}: {problem.message} [{problem.rule}]"
            for problem in skill.problems
        ]
        cases = f"{counted(len(skill.cases), 'case')}, {counted(len(skill.triggers), 'trigger request')}"
        state = "loads" if skill.loads else "does not load"
        lines.append(f"{skill.name} {state}: {counted(len(skill.problems), 'problem')}, {cases}.")
    if len(skills) > 1:
        lines.append(f"{sum(skill.loads for skill in skills):,} of {len(skills):,} skills load.")
    return "\n".join(map(one_line, lines))
