"""One trial's private work folder. Nothing here follows a path or a link out of it."""

import os
import re
import shutil
import threading
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any
from uuid import uuid4

from evaluator_agent._util.files import scratch_folder
from evaluator_agent.skills.cases import EVALS_FOLDER, SkillCase
from evaluator_agent.skills.catalog import SkillCatalog, copy_skill
from evaluator_agent.skills.expectations import Expectation
from evaluator_agent.skills.sandbox import HOW_TO_INSTALL, SKILLS, WORK, CommandResult, Sandbox, SandboxFolders
from evaluator_agent.trajectory.text import shorten

PASSED = "passed"
NO_SANDBOX = "This machine has no sandbox, so commands cannot run."
MAX_READ_BYTES = 10_000_000
MAX_LISTED = 200
_NOT_WORK = (".git", ".venv", "node_modules", "__pycache__")
_MAX_FILES_KEPT = 20
_MAX_CHARS_KEPT = 40_000  # of all files together


class WorkspaceError(Exception):
    """A message for the agent."""


def check_key(number: int, check: Expectation) -> str:
    """Where a check's result stands in the end state."""
    return f"check {number} ({check.text})"


class Workspace:
    def __init__(self, folder: Path, shelf: SkillCatalog, sandbox: Sandbox | None, case: SkillCase) -> None:
        self.shelf, self.case = shelf, case
        self.opened: list[str] = []  # skills, in order
        self.finished = False  # the host came to an end of its own
        self._folder, self._sandbox = folder, sandbox
        # One thing at a time, or a command could swap a link in between the check of a path and its use.
        self._turn = threading.RLock()
        self._over = threading.Event()
        self._inputs: dict[str, tuple[int, int]] = {}

    def add_inputs(self, skill_folder: Path) -> None:
        self._skill_folder = skill_folder
        for place, source in self.case.files.items():
            (self._folder / place).parent.mkdir(parents=True, exist_ok=True)
            if (skill_folder / source).is_dir():
                shutil.copytree(skill_folder / source, self._folder / place, ignore=_links, dirs_exist_ok=True)
            else:
                shutil.copyfile(skill_folder / source, self._folder / place)
        for place, text in self.case.inline_files.items():
            self.write(place, text)
        self._inputs = self._stamps()

    def note_opened(self, names: list[str]) -> None:
        with self._turn:
            self.opened += [name for name in names if name not in self.opened]

    def read(self, path: str) -> str:
        """A file's text, or a folder's entries. A relative path may also mean a file of an opened skill."""
        with self._turn:
            places = [path, *(str(PurePosixPath(self.shelf.place(name), path)) for name in reversed(self.opened))]
            real = (self._locate(place, skills=True) for place in places)
            if (found := next(filter(os.path.exists, real), None)) is None:
                raise WorkspaceError(f"There is no {path}.")
            if not found.is_dir():
                return _text_of(found)
            names = sorted(entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in os.scandir(found))
            return "\n".join(names[:MAX_LISTED]) or "(an empty folder)"

    def write(self, path: str, text: str) -> None:
        with self._turn:
            file = self._locate(path)
            if self._over.is_set() or (file.exists() and not file.is_file()):
                raise WorkspaceError(f"{path} cannot be written.")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode(errors="replace"))

    def execute(self, command: str) -> CommandResult:
        with self._turn:
            return self._run(command, self.shelf.folder, self._over)

    def close(self) -> None:
        """Stop any command that an abandoned agent left running, and wait for it."""
        self._over.set()
        with self._turn:
            pass

    def end_state(self) -> dict[str, Any]:
        """The skills that were opened, the files that the agent made or changed, and each check of the folder."""
        self.close()
        with self._turn:
            made = self._made()
            files = {
                path: self._excerpt(path, _MAX_CHARS_KEPT // len(made[:_MAX_FILES_KEPT]))
                for path in made[:_MAX_FILES_KEPT]
            }
            files |= dict.fromkeys(made[_MAX_FILES_KEPT:], "[not shown]")
            checks = [(number, check) for number, check in enumerate(self.case.checks, 1) if check.needs_work_folder]
            # Commands go last, as they may change the files.
            checks.sort(key=lambda numbered: numbered[1].kind == "command")
            results = {check_key(number, check): self._apply(check) for number, check in checks}
            return {"opened": list(self.opened), **results, "files": files}

    def _run(self, command: str, skills: Path, cancelled: threading.Event | None) -> CommandResult:
        if self._sandbox is None:
            raise WorkspaceError(f"{NO_SANDBOX} {HOW_TO_INSTALL}")
        if cancelled and cancelled.is_set():
            raise WorkspaceError("The trial is over.")
        return self._sandbox.run(command, SandboxFolders(self._folder, skills), cancelled)

    def _run_check(self, command: str) -> CommandResult:
        """The agent has finished, so in every arm the author's checkers can be put where the command expects them."""
        name = self._skill_folder.resolve().name
        with scratch_folder() as skills:
            copy_skill(self._skill_folder, skills / name)
            for entry in (skills / name).iterdir():
                link = self._folder / entry.name
                if entry.is_dir() and f"{entry.name}/" in command:
                    if entry.name == EVALS_FOLDER and os.path.lexists(link) and not self._holds_inputs(entry.name):
                        link.rename(link.with_name(f"{entry.name}-{uuid4().hex}"))  # the agent's own is no checker
                    if not os.path.lexists(link):
                        link.symlink_to(f"{SKILLS}/{name}/{entry.name}")
            return self._run(command, skills, None)

    def _holds_inputs(self, folder: str) -> bool:
        return any(path.startswith(f"{folder}/") for path in self._inputs)

    def _locate(self, path: str, *, skills: bool = False) -> Path:
        """Where a path, as the agent writes it, lies on this machine."""
        seen = PurePosixPath(WORK, path)
        roots = {WORK: self._folder} | ({SKILLS: self.shelf.folder} if skills else {})
        for shown, root in roots.items():
            if seen.is_relative_to(shown):
                real = Path(os.path.realpath(root / seen.relative_to(shown)))
                # At a loop of links, realpath gives up and leaves the rest of the path unresolved.
                if real.is_relative_to(root) and os.path.realpath(real) == str(real):
                    return real
        raise WorkspaceError(f"{path} lies outside {' and '.join(roots)}.")

    def _made(self) -> list[str]:
        return [path for path, stamp in self._stamps().items() if self._inputs.get(path) != stamp]

    def _stamps(self) -> dict[str, tuple[int, int]]:
        stamps = {}
        for folder, subfolders, names in islice(os.walk(self._folder), MAX_LISTED):
            subfolders[:] = sorted(set(subfolders).difference(_NOT_WORK))
            for file in (Path(folder, name) for name in sorted(names)[:MAX_LISTED]):
                with suppress(OSError):
                    status = file.lstat()
                    stamps[file.relative_to(self._folder).as_posix()] = (status.st_size, status.st_mtime_ns)
        return stamps

    def _excerpt(self, path: str, room: int) -> str:
        try:
            return shorten(_text_of(self._locate(path)), room)
        except (WorkspaceError, OSError) as error:
            return f"[{reason(error)}]"

    def _apply(self, check: Expectation) -> str:
        try:
            holds, evidence = self._observe(check)
        except (WorkspaceError, OSError, ValueError) as error:
            return f"failed: {reason(error)}"
        return PASSED if holds != check.negated else f"failed: {evidence}"

    def _observe(self, check: Expectation) -> tuple[bool, str]:
        if check.command:
            code, output = self._run_check(check.command)
            return code == 0, f"exit code {code}. {shorten(output.strip(), 300)}".strip()
        path = check.path or ""
        matching = [each for each in self._made() if "*" in path and PurePosixPath(each).match(path)]
        files = [file for each in matching or [path] if (file := self._locate(each)).exists()]
        if check.kind == "file_exists":
            return bool(files), f"{path} {'exists' if files else 'does not exist'}"
        if not files:
            raise WorkspaceError(f"{path} does not exist")
        pattern = check.pattern if check.kind == "regex" else re.escape(check.pattern)
        found = any(re.search(pattern, _text_of(file), re.MULTILINE) for file in files)
        return found, f"{path} {'matches' if found else 'does not match'} {check.pattern}"


def reason(error: Exception) -> str:
    """Without this machine's paths."""
    return (error.strerror if isinstance(error, OSError) else None) or str(error)


def _links(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if Path(folder, name).is_symlink()]


def _text_of(file: Path) -> str:
    if not file.is_file():
        raise WorkspaceError("This is not a regular file.")
    if (size := file.stat().st_size) > MAX_READ_BYTES:
        raise WorkspaceError(f"The file has {size:,} bytes, too many to read at once.")
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise WorkspaceError(f"The file has {size:,} bytes, and is not UTF-8 text.") from None
