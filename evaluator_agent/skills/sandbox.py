"""Runs shell commands in bubblewrap or a container, with access only to the work folder and the skills."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from evaluator_agent._util.loop import start_thread

WORK_MOUNT = "/sandbox/work"
SKILLS_MOUNT = "/sandbox/skills"
IMAGE_VARIABLE = "EVALUATOR_SANDBOX_IMAGE"
DEFAULT_IMAGE = "python:3.12-slim"
HOW_TO_INSTALL = (
    "On Linux, install bubblewrap 0.8 or later (apt install bubblewrap) and let it create user namespaces. "
    f"Elsewhere, start Docker or Podman and pull the image {DEFAULT_IMAGE}."
)

_ENVIRONMENT = {"HOME": "/tmp", "LANG": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1", "OMP_NUM_THREADS": "1"}
_POLL_SECONDS = 0.1


class SandboxLimits(NamedTuple):
    seconds: float = 60
    memory_bytes: int = 2**30  # for each process
    file_bytes: int = 2**28  # for each file, and for all of /tmp
    output_bytes: int = 2**20
    processes: int = 512


class SandboxFolders(NamedTuple):
    work: Path
    skills: Path


class CommandResult(NamedTuple):
    exit_code: int | None  # None: stopped at a limit, which the output names
    output: str


class Sandbox(ABC):
    def __init__(self, program: str, limits: SandboxLimits) -> None:
        self.program, self.limits = program, limits
        self.name = Path(program).stem

    def run(self, command: str, folders: SandboxFolders, cancelled: threading.Event | None = None) -> CommandResult:
        """Run a bash command, and block until it and its children have ended. Setting `cancelled` stops it."""
        limits, deadline = self.limits, time.monotonic() + self.limits.seconds
        memory = limits.memory_bytes // 1024
        # Shared memory counts only towards the address space, of which runtimes reserve more than they use.
        ulimit = f"ulimit -c 0 -d {memory} -v {4 * memory} -f {limits.file_bytes // 1024} -u {limits.processes}"
        container_name = f"evaluator-{uuid4().hex}"
        with self._start(["bash", "-c", f'{ulimit} && exec bash -c "$0"', command], folders, container_name) as process:
            assert process.stdout
            reading = start_thread(process.stdout.read, limits.output_bytes + 1)
            while not reading.done() and time.monotonic() < deadline and not (cancelled and cancelled.is_set()):
                wait([reading], _POLL_SECONDS)
            if not reading.done():
                limit = f"the time limit of {limits.seconds:g} s"
            elif len(reading.result()) > limits.output_bytes:
                limit = f"the output limit of {limits.output_bytes:,} bytes"
            else:
                return CommandResult(process.wait(), reading.result().decode(errors="replace"))
            self._stop(process, container_name)
            return CommandResult(None, f"{reading.result().decode(errors='replace')}\n[Stopped at {limit}]")

    def works(self) -> bool:
        """Try a command. Being installed is not enough: AppArmor may refuse bubblewrap, or an engine may be off."""
        with tempfile.TemporaryDirectory() as folder:
            try:
                return self.run("ls && touch probe", SandboxFolders(Path(folder), Path(folder))).exit_code == 0
            except OSError:
                return False

    @abstractmethod
    def _start(self, arguments: list[str], folders: SandboxFolders, container_name: str) -> subprocess.Popen[bytes]: ...

    @abstractmethod
    def _stop(self, process: subprocess.Popen[bytes], container_name: str) -> None: ...

    def _spawn(self, arguments: list[str], environment: dict[str, str] | None) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [self.program, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            start_new_session=True,  # so it has no terminal to type into
        )


class Bubblewrap(Sandbox):
    """Runs commands in new namespaces, with this machine's programs and this Python's packages mounted read-only."""

    def __init__(self, program: str, limits: SandboxLimits, hidden: Sequence[Path]) -> None:
        super().__init__(program, limits)
        pythons = [Path(sys.prefix), Path(sys.base_prefix), Path(sys.executable).resolve().parents[1]]
        prefixes = list(dict.fromkeys([*pythons, Path("/usr/local"), Path("/usr"), Path("/")]))
        self._environment = _ENVIRONMENT | {"PATH": ":".join(str(prefix / "bin") for prefix in prefixes)}
        self._mounts = list(_system_mounts(prefixes, hidden))

    def _start(self, arguments: list[str], folders: SandboxFolders, container_name: str) -> subprocess.Popen[bytes]:
        size = str(self.limits.file_bytes)
        options = [
            *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
            *("--die-with-parent", "--hostname", "sandbox"),
            *("--proc", "/proc", "--dev", "/dev"),
            *("--size", size, "--tmpfs", "/tmp", "--size", size, "--tmpfs", "/dev/shm"),
            *self._mounts,
            *("--bind", str(folders.work), WORK_MOUNT, "--ro-bind", str(folders.skills), SKILLS_MOUNT),
            *("--chdir", WORK_MOUNT),
            *("--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"),
        ]
        # --clearenv would not do: bubblewrap's own environment can be read inside, from /proc/1/environ.
        return self._spawn([*options, *arguments], self._environment)

    def _stop(self, process: subprocess.Popen[bytes], container_name: str) -> None:
        # The group holds the namespace's first process, which would outlive a parent killed while it starts.
        os.killpg(process.pid, signal.SIGKILL)


def _system_mounts(prefixes: list[Path], hidden: Sequence[Path]) -> Iterator[str]:
    """The mount options. No prefix is mounted whole, as projects are kept in /usr/src and inside environments."""
    parts = ("bin", "sbin", "lib", "lib64", "libexec", "share", "pyvenv.cfg")
    settings = [Path("/etc", name) for name in ("alternatives", "ld.so.cache", "fonts")]
    mounts = [path for path in (*(prefix / part for prefix in prefixes for part in parts), *settings) if path.exists()]
    for mount in mounts:
        yield from ("--ro-bind", str(mount), str(mount))
    folders = [folder.resolve() for folder in hidden if folder.is_dir()]
    for mount, real in zip(mounts, map(Path.resolve, mounts), strict=True):
        for folder in folders:
            if folder.is_relative_to(real):
                yield from ("--tmpfs", str(mount / folder.relative_to(real)))


class Container(Sandbox):
    """Runs commands in Docker or Podman, with an image that is already on this machine."""

    def _start(self, arguments: list[str], folders: SandboxFolders, container_name: str) -> subprocess.Popen[bytes]:
        limits = self.limits
        options = [
            *("run", "--rm", "--name", container_name, "--pull=never", "--network=none", "--read-only"),
            *("--cap-drop=ALL", "--security-opt=no-new-privileges", *self._user_options()),
            *(f"--memory={limits.memory_bytes}", f"--pids-limit={limits.processes}"),
            *(f"--tmpfs=/tmp:size={limits.file_bytes}", f"--workdir={WORK_MOUNT}"),
            *(f"--volume={folders.work}:{WORK_MOUNT}", f"--volume={folders.skills}:{SKILLS_MOUNT}:ro"),
            *(f"--env={name}={value}" for name, value in _ENVIRONMENT.items()),
        ]
        # A container outlives its client, so it also gets a limit of its own.
        expiry = ["timeout", "--signal=KILL", str(limits.seconds + 5)]
        return self._spawn([*options, os.environ.get(IMAGE_VARIABLE, DEFAULT_IMAGE), *expiry, *arguments], None)

    def _user_options(self) -> list[str]:
        if self.name == "podman":
            return ["--userns=keep-id"]
        return [f"--user={os.getuid()}:{os.getgid()}"] if hasattr(os, "getuid") else []

    def _stop(self, process: subprocess.Popen[bytes], container_name: str) -> None:
        process.kill()
        subprocess.run([self.program, "kill", container_name], capture_output=True, check=False)


def find_sandbox(hidden: Sequence[Path] = (), limits: SandboxLimits | None = None) -> Sandbox | None:
    """Return the first sandbox that works here. `hidden` folders are masked even inside system folders."""
    for name in ("bwrap", "docker", "podman"):
        if program := shutil.which(name):
            chosen = limits or SandboxLimits()
            sandbox = Bubblewrap(program, chosen, hidden) if name == "bwrap" else Container(program, chosen)
            if sandbox.works():
                return sandbox
    return None
