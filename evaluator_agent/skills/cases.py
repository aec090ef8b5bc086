"""Finds and reads a skill's cases. They are a suite's cases, written as a suite or imported from `evals.json`."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.skill_report import LintProblem
from evaluator_agent.skills.case_set import CaseSet, is_trigger_request
from evaluator_agent.skills.evals_json import import_evals, is_evals_json
from evaluator_agent.skills.front_matter import LoadError
from evaluator_agent.skills.loading import EVALS_FOLDER, Skill
from evaluator_agent.skills.trust import check_input_file, refuse_untrusted_keys
from evaluator_agent.suite.importers.columns import Columns
from evaluator_agent.suite.loading import load_suite
from evaluator_agent.suite.model import Case, Suite

_CASE_FILE = re.compile(r"(evals?|eval[-_]set|evals-drafted.*|.*trigger.*)\.json|evals?\.ya?ml", re.IGNORECASE)
# A skill's runs set these themselves.
_NOT_FOR_SKILLS = ("agent", "setup", "setup_overlaps", "real_tools", "candidates", "tunable")


class OwnedCase(NamedTuple):
    """A case, and the skill whose author wrote it."""

    skill: Skill
    case: Case


def case_files(skill: Skill) -> list[Path]:
    """Find the skill's own case files, in `evals/` and beside SKILL.md."""
    folders = [folder for folder in (skill.folder / EVALS_FOLDER, skill.folder) if os.path.isdir(folder)]
    found = (file for folder in folders for file in sorted(folder.iterdir(), key=lambda file: (file.stem, file.suffix)))
    # Beside SKILL.md, a file such as triggers.json may be the skill's own data.
    return [f for f in found if _CASE_FILE.fullmatch(f.name) and (f.parent != skill.folder or "eval" in f.name.lower())]


def read_cases(
    skill: Skill,
    extra_files: Sequence[Path] = (),
    others: Sequence[Skill] = (),
    columns: Columns | None = None,
    drafts: Path | None = None,
) -> CaseSet:
    """Read the skill's own case files, then `extra_files` and `drafts`. What cannot be read is listed in `problems`.

    No file in the folder of the skill, or of one of the `others`, is trusted. `columns` are for data sets.
    """
    found, own = CaseSet(), case_files(skill)
    files = list({os.path.abspath(file): file for file in (*own, *extra_files, *filter(None, [drafts]))}.values())
    for unread in sorted((skill.folder / EVALS_FOLDER).glob("*.*")) if not files else ():
        if unread.suffix.lower() in (".json", ".jsonl", ".yaml", ".yml"):
            message = t("This file was not read. Cases go in evals/evals.yaml, evals/evals.json or a file for --cases.")
            found.problems.append(LintProblem("cases-not-read", message, os.path.relpath(unread, skill.folder)))
    for file in files:
        place = os.path.relpath(file, skill.folder)
        is_data_set = columns and file not in own and file != drafts and file.suffix.lower() not in (".yaml", ".yml")
        try:
            if file in own and not Path(os.path.realpath(file)).is_relative_to(skill.folder.resolve()):
                raise LoadError("file-outside-skill", t("This is a link out of the skill. Name it with --cases."), None)
            if file.suffix.lower() == ".json" and not is_data_set and is_evals_json(file):
                import_evals(skill, file, files, found)
            else:
                _read_suite(skill, file, files, [skill, *others], columns if is_data_set else None, found)
        except LoadError as error:
            found.problems.append(LintProblem(error.rule, str(error), place, error.line, "error"))
        except (EvaluatorError, ValidationError) as error:
            line, message = _without_place(str(error), file)
            found.problems.append(LintProblem("evals-invalid", message, place, line, "error"))
    return found


def _without_place(message: str, file: Path) -> tuple[int | None, str]:
    place = re.match(rf"{re.escape(str(file))}(?::(\d+))?(?:: |：)", message)
    return (int(place[1]) if place[1] else None, message[place.end() :]) if place else (None, message)


def _read_suite(
    skill: Skill, file: Path, answers: list[Path], untrusted: list[Skill], columns: Columns | None, found: CaseSet
) -> None:
    def owner(path: Path) -> Skill | None:
        ways = (Path(os.path.abspath(path)), path.resolve())
        folders = ((each, folder) for each in untrusted for folder in (each.folder, each.folder.resolve()))
        return next((each for each, folder in folders if any(way.is_relative_to(folder) for way in ways)), None)

    suite = load_suite(file, to_run=False, columns=columns, trusts=lambda path: owner(path) is None)
    if author := owner(file):
        refuse_untrusted_keys(suite)
    if key := next((key for key in _NOT_FOR_SKILLS if key in suite.model_fields_set), None):
        raise LoadError(
            "evals-invalid", t("A skill's suite has no '{key}': `skill` sets the agent up. Remove it.", key=key), None
        )
    found.add_settings(suite)
    place = os.path.relpath(file, skill.folder)
    for written in suite.cases:
        case = found.without_skill(written, skill, place, None)
        if found.has(case.id):
            raise LoadError(
                "id-repeated", t("The id {case} is taken by a case of another file. Change it.", case=case.id), None
            )
        try:
            for path in (*case.attached_files, *(each.source for each in case.files if each.source)):
                check_input_file(Path(path), author, [skill.file, *answers])
        except LoadError as error:
            found.not_run[case.id] = str(error)
            found.problems.append(
                LintProblem(error.rule, t("Case {case} cannot run: {error}.", case=case.id, error=error), place)
            )
        else:
            load_suite(Suite(cases=(case,)))  # refuses a case that has nothing to say
        found.add(case)
        if not is_trigger_request(case):
            found.lint_task(case, skill, place, None)
