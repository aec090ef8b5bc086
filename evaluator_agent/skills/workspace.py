"""One trial's work folder: its input files, the agent's reads, writes and commands, and the checks on its files.

No operation follows a path or a link out of the folder.
"""

import os
import shutil
import threading
from contextlib import ExitStack, suppress
from io import TextIOWrapper
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any
from uuid import uuid4

from evaluator_agent._util.files import scratch_folder
from evaluator_agent.skills.cases import EVALS_FOLDER, SkillCase
from evaluator_agent.skills.catalog import SkillCatalog, copy_skill
from evaluator_agent.skills.expectations import PASSED, Expectation, check_key
from evaluator_agent.skills.sandbox import (
    HOW_TO_INSTALL,
    SKILLS_MOUNT,
    TEMPORARY_MOUNT,
    WORK_MOUNT,
    CommandResult,
    Sandbox,
    SandboxFolders,
    SandboxSession,
)
from evaluator_agent.skills.sandbox.files import open_file
from evaluator_agent.suite.text_search import contains, search
from evaluator_agent.trajectory.text import shorten

NO_SANDBOX = "This machine has no sandbox, so commands cannot run."
MAX_READ_BYTES = 10_000_000
MAX_LISTED = 200
_IGNORED_FOLDERS = (".git", ".venv", "node_modules", "__pycache__")
_MAX_FILES_KEPT = 20
_MAX_CHARS_KEPT = 40_000  # of all files together


class WorkspaceError(Exception):
    """A failed operation. The agent is shown the message."""


class Workspace:
    def __init__(self, folder: Path, catalog: SkillCatalog, sandbox: Sandbox | None, case: SkillCase) -> None:
        self.catalog, self.case = catalog, case
        self.opened: list[str] = []  # skills, in order
        self.finished = False  # the agent ended by itself, and not at a time limit
        self._folder, self._sandbox = folder, sandbox
        self._session: SandboxSession | None = None  # started by the first command
        self._until_closed = ExitStack()
        self._temporary = self._until_closed.enter_context(scratch_folder())
        self.lock = threading.RLock()
        self._closed = threading.Event()
        self._inputs: dict[str, tuple[int, int]] = {}

    def add_inputs(self, skill_folder: Path) -> None:
        self._skill_folder = skill_folder
        for target, source in self.case.files.items():
            (self._folder / target).parent.mkdir(parents=True, exist_ok=True)
            if (skill_folder / source).is_dir():
                shutil.copytree(skill_folder / source, self._folder / target, ignore=_symlinks, dirs_exist_ok=True)
            else:
                shutil.copyfile(skill_folder / source, self._folder / target)
        for target, text in self.case.inline_files.items():
            self.write(target, text)
        self._inputs = self._file_versions()

    def mark_opened(self, names: list[str]) -> None:
        with self.lock:
            self.opened += [name for name in names if name not in self.opened]

    def write(self, path: str, text: str) -> None:
        with self.lock:
            file = self.real_path(path)
            if self._closed.is_set() or (file.exists() and not file.is_file()):
                raise WorkspaceError(f"{path} cannot be written.")
            with open_file(file, "wb") as opened:
                opened.write(text.encode(errors="replace"))

    def execute(self, command: str, *, seconds: float | None = None, output_bytes: int | None = None) -> CommandResult:
        """Run a bash command in the trial's one sandbox. The limits, if given, replace the sandbox's own."""
        with self.lock:
            if self._closed.is_set():
                raise WorkspaceError("The trial is over.")
            if self._session is None:
                folders = SandboxFolders(self._folder, self.catalog.folder, self._temporary)
                self._session = self._until_closed.enter_context(self._required_sandbox().start(folders))
            return self._session.run(command, self._closed, seconds=seconds, output_bytes=output_bytes)

    def close(self) -> None:
        """End the sandbox, with its background processes and any command of an abandoned agent, and wait for it."""
        self._closed.set()
        with self.lock:
            self._until_closed.close()

    def end_state(self) -> dict[str, Any]:
        """The skills that were opened, the files that the agent made or changed, and each check of the folder."""
        self.close()
        with self.lock:
            changed = self._changed_files()
            kept = changed[:_MAX_FILES_KEPT]
            files = {path: self._excerpt(path, _MAX_CHARS_KEPT // len(kept)) for path in kept}
            files |= dict.fromkeys(changed[_MAX_FILES_KEPT:], "[not shown]")
            checks = [(number, check) for number, check in enumerate(self.case.checks, 1) if check.needs_work_folder]
            # Commands go last, as they may change the files.
            checks.sort(key=lambda numbered: numbered[1].kind == "command")
            results = {check_key(number, check): self._check_result(check) for number, check in checks}
            return {"opened": list(self.opened), **results, "files": files}

    def _required_sandbox(self) -> Sandbox:
        if self._sandbox is None:
            raise WorkspaceError(f"{NO_SANDBOX} {HOW_TO_INSTALL}")
        return self._sandbox

    def _run_command_check(self, command: str) -> CommandResult:
        """Run a check's command, with links to the skill's folders that it names, so that it works in both arms."""
        name = self._skill_folder.resolve().name
        with scratch_folder() as skills:
            copy_skill(self._skill_folder, skills / name)
            for entry in (skills / name).iterdir():
                link = self._folder / entry.name
                if entry.is_dir() and f"{entry.name}/" in command:
                    if entry.name == EVALS_FOLDER and os.path.lexists(link) and not self._holds_inputs(entry.name):
                        link.rename(link.with_name(f"{entry.name}-{uuid4().hex}"))  # the agent made this one
                    if not os.path.lexists(link):
                        link.symlink_to(f"{SKILLS_MOUNT}/{name}/{entry.name}")
            return self._required_sandbox().run(command, SandboxFolders(self._folder, skills))

    def _holds_inputs(self, folder: str) -> bool:
        return any(path.startswith(f"{folder}/") for path in self._inputs)

    def real_path(self, path: str, *, skills: bool = False) -> Path:
        """Translate a path inside the sandbox to one on this machine. With `skills`, it may be in the catalog.

        A background process may change the path at any moment, so open it with `sandbox.files` alone.
        """
        mounted = PurePosixPath(WORK_MOUNT, path)
        roots = {WORK_MOUNT: self._folder, TEMPORARY_MOUNT: self._temporary}
        roots |= {SKILLS_MOUNT: self.catalog.folder} if skills else {}
        for mount, root in roots.items():
            if mounted.is_relative_to(mount):
                real = Path(os.path.realpath(root / mounted.relative_to(mount)))
                # At a loop of links, realpath gives up and leaves the rest of the path unresolved.
                if real.is_relative_to(root) and os.path.realpath(real) == str(real):
                    return real
        raise WorkspaceError(f"{path} lies outside {' and '.join(roots)}.")

    def _changed_files(self) -> list[str]:
        return [path for path, version in self._file_versions().items() if self._inputs.get(path) != version]

    def _file_versions(self) -> dict[str, tuple[int, int]]:
        """The size and modification time of each file."""
        versions = {}
        for folder, subfolders, names in islice(os.walk(self._folder), MAX_LISTED):
            subfolders[:] = sorted(set(subfolders).difference(_IGNORED_FOLDERS))
            for file in (Path(folder, name) for name in sorted(names)[:MAX_LISTED]):
                with suppress(OSError):
                    status = file.lstat()
                    versions[file.relative_to(self._folder).as_posix()] = (status.st_size, status.st_mtime_ns)
        return versions

    def _excerpt(self, path: str, max_chars: int) -> str:
        try:
            return shorten(read_text(self.real_path(path)), max_chars)
        except (WorkspaceError, OSError) as error:
            return f"[{error_message(error)}]"

    def _check_result(self, check: Expectation) -> str:
        try:
            holds, evidence = self._evaluate_check(check)
        except (WorkspaceError, OSError, ValueError) as error:
            return f"failed: {error_message(error)}"
        return PASSED if holds != check.negated else f"failed: {evidence}"

    def _evaluate_check(self, check: Expectation) -> tuple[bool, str]:
        if check.command:
            code, output = self._run_command_check(check.command)
            return code == 0, f"exit code {code}. {shorten(output.strip(), 300)}".strip()
        path = check.path or ""
        matching = [each for each in self._changed_files() if "*" in path and PurePosixPath(each).match(path)]
        files = [file for each in matching or [path] if (file := self.real_path(each)).exists()]
        if check.kind == "file_exists":
            return bool(files), f"{path} {'exists' if files else 'does not exist'}"
        if not files:
            raise WorkspaceError(f"{path} does not exist")
        texts = map(read_text, files)
        if check.kind == "regex":
            found = any(search(f"(?m){check.pattern}", text) for text in texts)
        else:
            found = any(contains(text, check.pattern) for text in texts)
        return found, f"{path} {'matches' if found else 'does not match'} {check.pattern}"


def error_message(error: Exception) -> str:
    """The error's message, without this machine's paths."""
    return (error.strerror if isinstance(error, OSError) else None) or str(error)


def _symlinks(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if Path(folder, name).is_symlink()]


def read_text(file: Path) -> str:
    if not file.is_file():
        raise WorkspaceError("This is not a regular file.")
    if (size := file.stat().st_size) > MAX_READ_BYTES:
        raise WorkspaceError(f"The file has {size:,} bytes, too many to read at once.")
    try:
        with TextIOWrapper(open_file(file, "rb"), encoding="utf-8-sig") as opened:
            return opened.read(MAX_READ_BYTES)
    except UnicodeDecodeError:
        raise WorkspaceError(f"The file has {size:,} bytes, and is not UTF-8 text.") from None
