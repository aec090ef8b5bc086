"""What every sandbox shares: its limits, what it may reach, and running a command in a session."""

import copy
import os
import shlex
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any, NamedTuple, Self
from uuid import uuid4

from evaluator_agent._util.loop import start_thread
from evaluator_agent.skills.sandbox.network import AllowedHost

WORK_MOUNT = "/sandbox/work"
SKILLS_MOUNT = "/sandbox/skills"
TEMPORARY_MOUNT = "/tmp"
BASE_VARIABLES = {"HOME": "/tmp", "LANG": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1", "OMP_NUM_THREADS": "1"}
# If npm or pip looked for its own update, a script's failure would be put down to the refused host.
BASE_VARIABLES |= {"npm_config_update_notifier": "false", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
OUT_OF_TIME = "[Stopped at the time limit of"

_POLL_SECONDS = 0.1
_CHUNK_BYTES = 2**16


class SandboxLimits(NamedTuple):
    seconds: float = 60
    memory_bytes: int = 2**32  # for all processes together
    file_bytes: int = 2**28  # for each file
    output_bytes: int = 2**20
    processes: int = 2048  # threads count too, and a browser has hundreds


class SandboxFolders(NamedTuple):
    work: Path
    skills: Path
    temporary: Path | None = None  # shown as /tmp, which is otherwise kept in memory


class SandboxAccess(NamedTuple):
    """What a sandbox gets beyond its folders and the system's programs."""

    variables: Mapping[str, str] = {}
    hosts: Sequence[AllowedHost] = ()
    read_only: Mapping[str, Path] = {}  # path inside -> file or folder on this machine
    writable: Mapping[str, Path] = {}  # it may replace the skills, which are otherwise read-only
    links: Mapping[str, str] = {}  # path inside -> its target inside; only bubblewrap makes them
    path: Sequence[str] = ()  # folders inside, put first on PATH


class Mount(NamedTuple):
    inside: str
    real: Path
    writable: bool


class CommandResult(NamedTuple):
    exit_code: int | None  # None: stopped at a limit, which the output names
    output: str


class RunningCommand(NamedTuple):
    wait: Callable[[], int]
    stop: Callable[[], None]


class Sandbox(ABC):
    """Starts sessions, each with the same limits and access."""

    def __init__(self, program: str, limits: SandboxLimits) -> None:
        self.program, self.limits, self.access = program, limits, SandboxAccess()
        self.name = Path(program).stem

    def with_access(self, more: SandboxAccess) -> Self:
        """A copy that has `more` as well as this one's access."""
        extended, own = copy.copy(self), self.access
        extended.access = SandboxAccess(
            variables={**own.variables, **more.variables},
            hosts=(*own.hosts, *more.hosts),
            read_only={**own.read_only, **more.read_only},
            writable={**own.writable, **more.writable},
            links={**own.links, **more.links},
            path=(*more.path, *own.path),
        )
        return extended

    @abstractmethod
    def start(self, folders: SandboxFolders) -> "SandboxSession":
        """Start a session, which the caller closes. Raises OSError if it cannot start."""

    def _folders_to_mount(self, folders: SandboxFolders) -> list[Mount]:
        """The session's folders and those of the access, the outer ones first."""
        writable = {WORK_MOUNT: folders.work, **self.access.writable}
        mounts = {SKILLS_MOUNT: folders.skills, **self.access.read_only, **writable}
        return [Mount(inside, real, inside in writable) for inside, real in sorted(mounts.items())]

    def run(self, command: str, folders: SandboxFolders, cancelled: threading.Event | None = None) -> CommandResult:
        """Run one command in a session of its own."""
        with self.start(folders) as session:
            return session.run(command, cancelled)

    def works(self) -> bool:
        """Try a command. Being installed is not enough: AppArmor may refuse bubblewrap, or an engine may be off."""
        with tempfile.TemporaryDirectory() as folder:
            try:
                return self.run("ls && touch probe", SandboxFolders(Path(folder), Path(folder))).exit_code == 0
            except OSError:
                return False


class SandboxSession(ABC):
    """A running sandbox. Its /tmp and its background processes last until it is closed."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._limits, self._access = sandbox.limits, sandbox.access
        self.refused_hosts: list[AllowedHost] = []  # those that a command asked for in vain, in order

    def run(
        self,
        command: str,
        cancelled: threading.Event | None = None,
        *,
        variables: Mapping[str, str] | None = None,
        seconds: float | None = None,
        output_bytes: int | None = None,
    ) -> CommandResult:
        """Run a bash command in the work folder, and block until its shell has ended.

        Args:
            command: The command. Its standard input is empty, and its two outputs are merged.
            cancelled: Setting it stops the command.
            variables: More variables, for this command alone.
            seconds: A time limit in place of the sandbox's.
            output_bytes: An output limit in place of the sandbox's.
        """
        seconds, output_bytes = seconds or self._limits.seconds, output_bytes or self._limits.output_bytes
        deadline = time.monotonic() + seconds
        output = _OutputPipe(output_bytes)
        try:
            # The script goes to bash's standard input, since any user of this machine can read arguments.
            with tempfile.TemporaryFile() as script:
                script.write(self._script(command, variables or {}).encode(errors="replace"))
                script.seek(0)
                running = self._start_bash(script.fileno(), output.write_end, seconds)
            exit_code = start_thread(running.wait)
            endings: list[Future[Any]] = [exit_code, output.collected]
            while time.monotonic() < deadline and not (cancelled and cancelled.is_set()):
                if wait(endings, _POLL_SECONDS, FIRST_COMPLETED).done:
                    break
            if not (ended := exit_code.done()):
                running.stop()
        finally:
            collected = output.finish()
        text = collected.decode(errors="replace")
        if len(collected) > output_bytes:
            return CommandResult(None, f"{text}\n[Stopped at the output limit of {output_bytes:,} bytes]")
        if not ended:
            return CommandResult(None, f"{text}\n{OUT_OF_TIME} {seconds:g} s]")
        return CommandResult(exit_code.result(), text)

    @abstractmethod
    def close(self) -> None:
        """End every process of the session, and wait for that."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @abstractmethod
    def _start_bash(self, script: int, output: int, seconds: float) -> RunningCommand:
        """Start bash with the file descriptor `script` as its input, and `output` as both of its outputs."""

    def _script(self, command: str, variables: Mapping[str, str]) -> str:
        assignments = [f"{name}={value}" for name, value in {**self._access.variables, **variables}.items()]
        steps = [
            f"ulimit -c 0 -f {self._limits.file_bytes // 1024} -u {self._limits.processes}",
            *(f"export {shlex.quote(assignment)}" for assignment in assignments),
            *(f'PATH={shlex.quote(folder)}:"$PATH"' for folder in reversed(self._access.path)),
            f'exec -a bash "$BASH" -c {shlex.quote(command)} </dev/null',
        ]
        return " && ".join(steps)


class _OutputPipe:
    """Collects a command's output. A background process may keep the pipe open, so a marker ends the output."""

    def __init__(self, max_bytes: int) -> None:
        self._read_end, self.write_end = os.pipe()
        self._max_bytes, self._marker = max_bytes, uuid4().bytes
        self.collected: Future[bytes] = Future()  # is set early, with one byte too many, at the limit
        start_thread(self._read)

    def finish(self) -> bytes:
        os.write(self.write_end, self._marker)
        os.close(self.write_end)
        return self.collected.result()

    def _read(self) -> None:
        data = bytearray()
        with open(self._read_end, "rb", buffering=0) as pipe:
            while len(data) <= self._max_bytes + len(self._marker) and (chunk := pipe.read(_CHUNK_BYTES)):
                data += chunk
                if self._marker in data[-len(chunk) - len(self._marker) :]:
                    break
            self.collected.set_result(bytes(data.partition(self._marker)[0][: self._max_bytes + 1]))
            # A server would block, or die, at its next line of log if nobody read on.
            while pipe.read(_CHUNK_BYTES):
                pass
