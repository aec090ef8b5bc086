"""The skills that one run's host offers, copied without their answers."""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.files import scratch_folder
from evaluator_agent.skills.cases import case_files
from evaluator_agent.skills.lint_rules import PLACEHOLDER
from evaluator_agent.skills.loading import Skill
from evaluator_agent.skills.sandbox import SKILLS

_PRIVATE = re.compile(
    r"\.(git|hg|svn|venv|evaluator|ssh|aws|netrc|npmrc|pypirc|env.*)|__pycache__|.*\.(pem|key)", re.IGNORECASE
)
# Cases, and the results of earlier evaluations.
_ANSWERS = re.compile(r"\.?evals?|.*-workspace|(grading|benchmark)\.json", re.IGNORECASE)
_SHORTEST_TELLING_LINE = 20


class SkillCatalog:
    """`folder` is what the sandbox shows at SKILLS."""

    def __init__(self, folder: Path, skills: Sequence[Skill], withheld: Sequence[Path]) -> None:
        self.folder = folder
        self.skills = {skill.name: skill for skill in sorted(skills, key=lambda skill: skill.name)}
        self._copies: dict[str, Path] = {}
        for skill in self.skills.values():
            # A name may hold anything, so a copy is called after its folder.
            copy = folder / skill.folder.name
            self._copies[skill.name] = copy.with_name(f"{copy.name}-{len(self._copies)}") if copy.exists() else copy
            _copy_without_answers(skill, self._copies[skill.name], withheld)

    def place(self, name: str) -> str:
        """A skill's folder, as the agent sees it."""
        return f"{SKILLS}/{self._copies[name].name}"

    def instructions(self, name: str) -> str:
        """What opening a skill shows: its whole body, and the names of its other files."""
        skill, place, copy = self.skills[name], self.place(name), self._copies[name]
        files = sorted(f"{place}/{file.relative_to(copy).as_posix()}" for file in copy.rglob("*") if file.is_file())
        others = [file for file in files if file != f"{place}/{skill.file.name}"]
        listing = "\nIts files:\n" + "\n".join(others[:100]) if others else ""
        body = PLACEHOLDER.sub(lambda _: place, skill.body)
        return f"{body}\n\nThis skill's folder is {place}, and its relative paths start there.{listing}"

    def read_by(self, request: str, output: str) -> list[str]:
        """The skills that a file read or a shell command showed to the agent, by whatever path or pattern."""
        shown = [skill for skill in self.skills.values() if _telling_line(skill) in output]
        named = [skill for skill in shown if f"{self._copies[skill.name].name}/" in f"{request.replace(' ', '/')}/"]
        # Skills may share their text, and then only the path tells which one was read.
        twins = {_telling_line(skill) for skill in named}
        return [skill.name for skill in shown if skill in named or _telling_line(skill) not in twins]


@contextmanager
def open_catalog(skills: Sequence[Skill], withheld: Sequence[Path]) -> Iterator[SkillCatalog]:
    with scratch_folder() as folder:
        yield SkillCatalog(folder, skills, withheld)


def _telling_line(skill: Skill) -> str:
    """A line of the body that shows that it was read. A heading alone would also turn up in a listing."""
    lines = skill.body.splitlines()
    telling = (line for line in lines if len(line) >= _SHORTEST_TELLING_LINE and not line.startswith("#"))
    return next(telling, skill.body or f"description: {skill.description}")


def copy_skill(root: Path, destination: Path, is_answer: Callable[[Path], object] = lambda path: False) -> None:
    root = root.resolve()

    def left_behind(folder: str, names: list[str]) -> list[str]:
        paths = (Path(folder, name) for name in names)
        return [
            path.name
            for path in paths
            if _PRIVATE.fullmatch(path.name) or is_answer(path) or not (path.is_file() or path.is_dir())
        ]

    try:
        # Links stay links, so one that leaves the skill leads nowhere in the sandbox.
        shutil.copytree(root, destination, symlinks=True, ignore=left_behind)
        for link in [path for path in destination.rglob("*") if path.is_symlink()]:
            if link.readlink().is_absolute() and (target := link.resolve()).is_relative_to(root):
                link.unlink()
                link.symlink_to(os.path.relpath(destination / target.relative_to(root), link.parent))
    except OSError as error:
        raise EvaluatorError(f"The skill in {root} cannot be copied into the sandbox: {error}") from error


def _copy_without_answers(skill: Skill, destination: Path, withheld: Sequence[Path]) -> None:
    answers = {path.resolve() for path in (*withheld, *case_files(skill))}
    copy_skill(skill.folder, destination, lambda path: _ANSWERS.fullmatch(path.name) or path in answers)
