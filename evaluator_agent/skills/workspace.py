"""One trial's work folder: the agent's reads, writes and commands.

No operation follows a path or a link out of the folder.
"""

import os
import shutil
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from io import TextIOWrapper
from pathlib import Path, PurePosixPath
from typing import TypeVar

from evaluator_agent._util.files import scratch_folder
from evaluator_agent._util.language import use_language
from evaluator_agent.scoring.recorded_text import FILE_PROBLEMS
from evaluator_agent.skills.catalog import SkillCatalog
from evaluator_agent.skills.sandbox import (
    SKILLS_MOUNT,
    TEMPORARY_MOUNT,
    WORK_MOUNT,
    AllowedHost,
    CommandResult,
    Sandbox,
    SandboxAccess,
    SandboxFolders,
    SandboxSession,
    how_to_install,
)
from evaluator_agent.skills.sandbox.files import open_file
from evaluator_agent.suite.model import DEFAULT_SECONDS, Case

T = TypeVar("T")

NO_SANDBOX = "This machine has no sandbox, so commands cannot run."
MAX_READ_BYTES = 10_000_000
MAX_LISTED = 200


class WorkspaceError(Exception):
    """A failed operation. The agent is shown the message."""


class Workspace:
    def __init__(self, folder: Path, catalog: SkillCatalog, sandbox: Sandbox | None, case: Case) -> None:
        self.catalog, self.case = catalog, case
        self._opened: dict[str, None] = {}
        self.folder, self._sandbox = folder, sandbox
        self._skills = catalog.folder  # until the first command, which gets a copy
        self._session: SandboxSession | None = None  # started by the first command
        self._granted, self._until_closed = SandboxAccess(), ExitStack()
        self._temporary = self._until_closed.enter_context(scratch_folder())
        self.lock = threading.RLock()
        self._closed = threading.Event()

    def mark_opened(self, names: list[str]) -> None:
        self._opened.update(dict.fromkeys(names))  # without the lock, which a long command holds

    @property
    def opened(self) -> list[str]:
        """The skills that were opened, in order."""
        return list(self._opened)

    @property
    def allowed_hosts(self) -> Sequence[AllowedHost]:
        return self._sandbox.access.hosts if self._sandbox else ()

    def has_mount(self, path: str) -> bool:
        return self._sandbox is not None and path in self._sandbox.access.read_only

    @property
    def refused_hosts(self) -> list[str]:
        """The hosts that the trial's commands asked for in vain."""
        return sorted(map(str, self._session.refused_hosts)) if self._session else []

    def grant(self, access: SandboxAccess) -> None:
        """Give the trial's sandbox more, before its first command. A case's own commands do not get it."""
        self._granted = access

    def keep(self, resource: AbstractContextManager[T]) -> T:
        """Enter a context manager that lasts until the trial's sandbox has ended."""
        with self.lock:
            self._raise_if_closed()
            return self._until_closed.enter_context(resource)

    def write(self, path: str, text: str | bytes) -> None:
        with self.lock:
            file = self.real_path(path)
            if self._closed.is_set() or (file.exists() and not file.is_file()):
                raise WorkspaceError(f"{path} cannot be written.")
            with open_file(file, "wb") as opened:
                opened.write(text.encode(errors="replace") if isinstance(text, str) else text)

    def execute(self, command: str, *, seconds: float | None = None, output_bytes: int | None = None) -> CommandResult:
        """Run a bash command in the trial's one sandbox. The limits, if given, replace the sandbox's own."""
        with self.lock:
            self._raise_if_closed()
            self._session = self._session or self._start_session()
            # A case that gives its trial more time than usual gives its commands as much more.
            seconds = seconds or self._required_sandbox().limits.seconds + max(
                0, self.case.time_limit - DEFAULT_SECONDS
            )
            return self._session.run(command, self._closed, seconds=seconds, output_bytes=output_bytes)

    def _start_session(self) -> SandboxSession:
        """Scripts keep caches and settings beside themselves, so the trial gets its own copy of the skills."""
        sandbox, skills = self._required_sandbox().with_access(self._granted), self.keep(scratch_folder())
        self._skills = shutil.copytree(self.catalog.folder, skills, symlinks=True, dirs_exist_ok=True)
        sandbox = sandbox.with_access(SandboxAccess(writable={SKILLS_MOUNT: skills}))
        return self.keep(sandbox.start(SandboxFolders(self.folder, skills, self._temporary)))

    def close(self) -> None:
        """End the sandbox, with its background processes and any command of an abandoned agent, and wait for it."""
        self._closed.set()
        with self.lock:
            self._until_closed.close()

    def run_apart(self, command: str, skills: Path) -> CommandResult:
        """Run a case's own command on the work folder, in a new sandbox that has `skills` in place of the catalog."""
        return self._required_sandbox().run(command, SandboxFolders(self.folder, skills))

    def _raise_if_closed(self) -> None:
        if self._closed.is_set():
            raise WorkspaceError("The trial is over.")

    def _required_sandbox(self) -> Sandbox:
        if self._sandbox is None:
            with use_language("en"):  # the model reads it
                raise WorkspaceError(f"{NO_SANDBOX} {how_to_install()}")
        return self._sandbox

    def real_path(self, path: str, *, skills: bool = False) -> Path:
        """Translate a path inside the sandbox to one on this machine. With `skills`, it may be in the catalog.

        A background process may change the path at any moment, so open it with `sandbox.files` alone.
        """
        mounted = PurePosixPath(WORK_MOUNT, path)
        roots = {WORK_MOUNT: self.folder, TEMPORARY_MOUNT: self._temporary}
        roots |= {SKILLS_MOUNT: self._skills} if skills else {}
        for mount, root in roots.items():
            if mounted.is_relative_to(mount):
                real = Path(os.path.realpath(root / mounted.relative_to(mount)))
                # At a loop of links, realpath gives up and leaves the rest of the path unresolved.
                if real.is_relative_to(root) and os.path.realpath(real) == str(real):
                    return real
        raise WorkspaceError(f"{path} lies outside {' and '.join(roots)}.")


def error_message(error: Exception) -> str:
    """The error's message, without this machine's paths."""
    return (error.strerror if isinstance(error, OSError) else None) or str(error)


def read_text(file: Path) -> str:
    if not file.is_file():
        raise WorkspaceError(FILE_PROBLEMS["not_regular"])
    if (size := file.stat().st_size) > MAX_READ_BYTES:
        raise WorkspaceError(FILE_PROBLEMS["too_big_for_text"].format(detail=f"{size:,}"))
    try:
        with TextIOWrapper(open_file(file, "rb"), encoding="utf-8-sig") as opened:
            return opened.read(MAX_READ_BYTES)
    except UnicodeDecodeError:
        raise WorkspaceError(FILE_PROBLEMS["not_utf_8"].format(detail=f"{size:,}")) from None
