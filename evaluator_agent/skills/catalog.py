"""The catalog of skills that a run offers: copies of them, without expected answers or credentials."""

import os
import re
import shutil
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.files import scratch_folder
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.fingerprints import tree_digest
from evaluator_agent.skills.cases import case_files
from evaluator_agent.skills.lint_rules import PLACEHOLDER
from evaluator_agent.skills.loading import PRIVATE_FILES, Skill
from evaluator_agent.skills.sandbox import SKILLS_MOUNT

# Cases, and the results of earlier evaluations.
_ANSWER_FILES = re.compile(r"\.?evals?|.*-workspace|(grading|benchmark)\.json", re.IGNORECASE)
_SETTINGS_FILES = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".properties", ".env", "")
_MIN_MARKER_CHARS = 20


class SkillCatalog:
    """The skills that the host agent can open, copied into `folder`, which the sandbox mounts at SKILLS_MOUNT."""

    def __init__(self, folder: Path, skills: Sequence[Skill], withheld: Sequence[Path]) -> None:
        self.folder = folder
        self.skills = {skill.name: skill for skill in sorted(skills, key=lambda skill: skill.name)}
        self._copies: dict[str, Path] = {}
        for skill in self.skills.values():
            # A skill's name may not be a valid file name, so the copy is named after its folder.
            copy = folder / skill.folder.name
            self._copies[skill.name] = copy.with_name(f"{copy.name}-{len(self._copies)}") if copy.exists() else copy
            _copy_without_answers(skill, self._copies[skill.name], withheld)

    def folder_name(self, name: str) -> str:
        return self._copies[name].name

    def mount_path(self, name: str) -> str:
        """The path of a skill's folder inside the sandbox."""
        return f"{SKILLS_MOUNT}/{self._copies[name].name}"

    def instructions(self, name: str) -> str:
        """The text that activating a skill returns: its whole body, and the names of its other files."""
        skill, mount, copy = self.skills[name], self.mount_path(name), self._copies[name]
        files = sorted(f"{mount}/{file.relative_to(copy).as_posix()}" for file in copy.rglob("*") if file.is_file())
        others = [file for file in files if file != f"{mount}/{skill.file.name}"]
        listing = "\nIts files:\n" + "\n".join(others[:100]) if others else ""
        body = PLACEHOLDER.sub(lambda _: mount, Masker().code(skill.body))
        return f"{body}\n\nThis skill's folder is {mount}, and its relative paths start there.{listing}"

    def shown_in(self, request: str, output: str) -> list[str]:
        """Name the skills whose text is in `output`, the result of the file read or shell command `request`."""
        shown = [skill for skill in self.skills.values() if _marker_line(skill) in output]
        named = [skill for skill in shown if f"{self._copies[skill.name].name}/" in f"{request.replace(' ', '/')}/"]
        # Skills may share their text, and then only the path tells which one was read.
        named_markers = {_marker_line(skill) for skill in named}
        return [skill.name for skill in shown if skill in named or _marker_line(skill) not in named_markers]


def _marker_line(skill: Skill) -> str:
    """A line of the body whose presence in an output shows that the skill was read."""
    lines = skill.body.splitlines()  # headings are skipped, as they also show up in listings
    long_enough = (line for line in lines if len(line) >= _MIN_MARKER_CHARS and not line.startswith("#"))
    return next(long_enough, skill.body or f"description: {skill.description}")


def copy_skill(root: Path, destination: Path, is_answer: Callable[[Path], object] = lambda path: False) -> None:
    """Copy the skill in `root`, leaving out private files and each path for which `is_answer` is true."""
    root = root.resolve()

    def is_left_out(path: Path) -> bool:
        return bool(PRIVATE_FILES.fullmatch(path.name) or is_answer(path)) or not (path.is_file() or path.is_dir())

    def ignored(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if is_left_out(Path(folder, name))]

    try:
        # Links stay links, so one that leaves the skill leads nowhere in the sandbox.
        shutil.copytree(root, destination, symlinks=True, ignore=ignored)
        for link in [path for path in destination.rglob("*") if path.is_symlink()]:
            if link.readlink().is_absolute() and (target := link.resolve()).is_relative_to(root):
                link.unlink()
                link.symlink_to(os.path.relpath(destination / target.relative_to(root), link.parent))
    except OSError as error:
        raise EvaluatorError(
            t("The skill in {root} cannot be copied into the sandbox: {error}", root=root, error=error)
        ) from error


def skill_digest(skill: Skill, withheld: Sequence[Path]) -> str:
    """A digest of the skill's files as a trial sees them."""
    with scratch_folder() as folder:
        _copy_without_answers(skill, folder / "skill", withheld)
        return tree_digest(folder)


def _copy_without_answers(skill: Skill, destination: Path, withheld: Sequence[Path]) -> None:
    answers = {path.resolve() for path in (*withheld, *case_files(skill))}
    copy_skill(skill.folder, destination, lambda path: _ANSWER_FILES.fullmatch(path.name) or path in answers)
    mask_credentials(destination)


def mask_credentials(copy: Path) -> None:
    """Mask the keys in the text files below a folder of copies."""
    masker = Masker()
    for path in copy.rglob("*"):
        if path.is_file() and not path.is_symlink():
            with suppress(UnicodeDecodeError):
                text = path.read_bytes().decode()
                is_settings = path.suffix.lower() in _SETTINGS_FILES and not text.startswith("#!")
                if (masked := masker.text(text) if is_settings else masker.code(text)) != text:
                    path.chmod(path.stat().st_mode | stat.S_IWUSR)
                    path.write_bytes(masked.encode())
