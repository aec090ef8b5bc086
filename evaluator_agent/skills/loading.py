"""Finds the skills in a folder, and reads each SKILL.md as a host would."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError, did_you_mean, os_reason
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.skill_report import LintProblem
from evaluator_agent.skills.front_matter import FIRST_LINE, LoadError, read_front_matter
from evaluator_agent.skills.lint_rules import SKILL_FILE, apply_lint_rules

EVALS_FOLDER = "evals"
PRIVATE_FILES = re.compile(
    r"\.(git|hg|svn|venv|evaluator|ssh|aws|netrc|npmrc|pypirc|env.*)|__pycache__|.*\.(pem|key)", re.IGNORECASE
)
MAX_FILE_BYTES = 5_000_000
_BYTE_ORDER_MARK = "\ufeff"
_SKIPPED_FOLDERS = ("node_modules", "site-packages", "__pycache__", ".git", ".evaluator")


class Skill(Struct):
    file: Path  # absolute
    name: str
    problems: list[LintProblem]
    description: str | None = None  # None: the skill does not load
    body: str = ""
    allowed_tools: str = ""  # as written
    manual_only: bool = False  # the user opens it; the model is never offered it

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def loads(self) -> bool:
        return self.description is not None


def read_skill(path: str | Path) -> Skill:
    """The one skill in this folder. One that does not load comes back with the reason among its problems."""
    skills = read_skills(path)
    if len(skills) > 1:
        example = os.path.relpath(skills[0].folder)
        raise EvaluatorError(
            t(
                "{path} holds {count} skills. Name one, as in: skill {example} --library {path}",
                path=path,
                count=len(skills),
                example=example,
            )
        )
    return skills[0]


def read_skills(path: str | Path) -> list[Skill]:
    """The skill in this folder, or else every skill below it."""
    folder = Path(os.path.abspath(os.path.expanduser(path)))
    if folder.name.lower() == SKILL_FILE.lower():
        folder = folder.parent
    if not os.path.isdir(folder):
        nearby = (entry.name for entry in folder.parent.glob("*/")) if os.path.isdir(folder.parent) else ()
        raise EvaluatorError(
            t("{path} is not a folder. Name the one that holds {expected}.", path=path, expected=SKILL_FILE)
            + did_you_mean(folder.name, nearby)
        )
    if skills := [_read_skill_file(file) for file in _find_skill_files(folder)]:
        return skills
    raise EvaluatorError(t("There is no {expected} in {path} or below it.", expected=SKILL_FILE, path=path))


def read_text(file: Path) -> str:
    """Read a skill's file, keeping any byte-order mark. Raises LoadError."""
    try:
        if file.stat().st_size > MAX_FILE_BYTES or not file.is_file():
            raise LoadError(
                "unreadable", t("This is not a file of at most {size} MB.", size=MAX_FILE_BYTES // 10**6), None
            )
        return file.read_text(encoding="utf-8")
    except UnicodeDecodeError:
        raise LoadError("not-utf-8", t("The file is not UTF-8. Save it as UTF-8."), None) from None
    except OSError as error:
        raise LoadError("unreadable", t("The file cannot be read: {reason}.", reason=os_reason(error)), None) from None


def _find_skill_files(root: Path) -> Iterator[Path]:
    """Follows links, as libraries are often made of them. A SKILL.md inside a skill is a fixture, and is skipped."""
    seen = set()
    for folder, subfolders, files in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        spellings = [name for name in files if name.lower() == SKILL_FILE.lower()]
        subfolders[:] = [] if spellings or real in seen else sorted(set(subfolders).difference(_SKIPPED_FOLDERS))
        if spellings and real not in seen:
            yield Path(folder, SKILL_FILE if SKILL_FILE in spellings else spellings[0])
        seen.add(real)


def _read_skill_file(file: Path) -> Skill:
    skill = Skill(file, file.parent.name, [])
    try:
        text = read_text(file)
        if text.startswith(_BYTE_ORDER_MARK):
            message = t("The file starts with a byte-order mark, for which some hosts skip it. Save it without one.")
            skill.problems.append(LintProblem("bom", message, file.name, 1))
        front = read_front_matter(text.removeprefix(_BYTE_ORDER_MARK), file.name)
        texts = {key: field.text for key, field in front.fields.items()}
        skill.name = texts.get("name") or skill.name
        if not texts.get("description"):
            line = front.fields["description"].line if "description" in texts else FIRST_LINE
            message = t(
                "Add a `description`, in lowercase and as text: it is all that a model sees when it picks a skill."
            )
            raise LoadError("description-missing", message, line)
    except LoadError as error:
        skill.problems.append(LintProblem(error.rule, str(error), file.name, error.line, "error"))
        return skill
    skill.description, skill.body = texts["description"], front.body.strip()
    skill.allowed_tools = texts.get("allowed-tools") or ""
    skill.manual_only = (texts.get("disable-model-invocation") or "").lower() == "true"
    skill.problems += front.problems + apply_lint_rules(front, file)
    skill.problems.sort(key=lambda problem: problem.line or 0)
    return skill
