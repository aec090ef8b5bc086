"""Runs commands in new Linux namespaces, with this machine's programs and this Python's packages mounted read-only."""

import os
import shutil
import signal
import site
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from glob import glob
from pathlib import Path

from evaluator_agent._util.loop import start_thread
from evaluator_agent.skills.sandbox.base import (
    BASE_VARIABLES,
    TEMPORARY_MOUNT,
    WORK_MOUNT,
    RunningCommand,
    Sandbox,
    SandboxAccess,
    SandboxFolders,
    SandboxLimits,
    SandboxSession,
)
from evaluator_agent.skills.sandbox.network import NODE_PROXY_MOUNT, Gateway, ports_inside, proxy_variables

_SUPERVISOR_MOUNT = "/sandbox/.supervisor.py"
_PREFIX_PARTS = ("bin", "sbin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg")
# What installed programs need from outside /usr. None of it is private.
_SYSTEM_FILES = (
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts", "/var/cache/fontconfig", "/etc/mime.types"),
    *("/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates/extracted"),
    *("/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/ca-trust", "/etc/crypto-policies"),
    *("/etc/libreoffice", "/var/lib/libreoffice", "/opt/libreoffice*", "/opt/google/chrome", "/etc/java-*"),
    *("/etc/ImageMagick-*", "/var/lib/ghostscript", "/etc/texmf", "/var/lib/texmf", "/etc/matplotlibrc"),
)
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_CLOSE_SECONDS = 5
_KILLED = 128 + 9


class Bubblewrap(Sandbox):
    def __init__(self, program: str, limits: SandboxLimits, hidden: Sequence[Path]) -> None:
        super().__init__(program, limits)
        pythons = [Path(sys.prefix), Path(sys.base_prefix), Path(sys.executable).resolve().parents[1]]
        prefixes = list(dict.fromkeys([*pythons, Path("/usr/local"), Path("/usr"), Path("/")]))
        # Version managers keep Node in the user's home.
        nodes = [Path(node).resolve().parents[1]] if (node := shutil.which("node")) else []
        certificates = {
            name: os.environ[name] for name in _CERTIFICATE_VARIABLES if os.path.isfile(os.getenv(name, ""))
        }
        programs = [prefix / "bin" for prefix in (*pythons, *(n for n in nodes if n not in prefixes), *prefixes)]
        self.variables = BASE_VARIABLES | certificates
        self.variables |= {
            "PATH": ":".join(map(str, dict.fromkeys(programs))),
            "NODE_PATH": ":".join(str(prefix / "lib/node_modules") for prefix in (*nodes, Path("/usr/local"))),
            "PIP_RETRIES": "0",  # a host that was refused stays so
            "PYTHONUSERBASE": site.getuserbase(),
        }
        visible = [
            # No prefix is mounted whole, as projects are kept in /usr/src and inside environments.
            *(prefix / part for prefix in prefixes for part in _PREFIX_PARTS),
            *(prefix / part for prefix in nodes for part in ("bin", "lib/node_modules", "include/node")),
            *package_folders(),
            *(Path(path) for pattern in _SYSTEM_FILES for path in glob(pattern)),
            *(Path(path).absolute() for path in certificates.values()),
        ]
        self._mounts = list(_mount_options(visible, hidden))

    def start(self, folders: SandboxFolders) -> SandboxSession:
        size, access = str(self.limits.file_bytes), self.access
        helpers = {
            _SUPERVISOR_MOUNT: Path(__file__).with_name("supervisor.py"),
            NODE_PROXY_MOUNT: Path(__file__).with_name("node_proxy.js"),
        }
        mounts = self.with_access(SandboxAccess(read_only=helpers))._folders_to_mount(folders)
        binds = [("--bind" if writable else "--ro-bind", str(real), inside) for inside, real, writable in mounts]
        options = [
            *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
            *("--die-with-parent", "--as-pid-1", "--hostname", "sandbox"),
            *("--proc", "/proc", "--dev", "/dev"),
            *("--size", size, "--tmpfs", "/dev/shm"),
            *(("--bind", str(folders.temporary)) if folders.temporary else ("--size", size, "--tmpfs")),
            TEMPORARY_MOUNT,
            *self._mounts,
            *(part for bind in binds for part in bind),
            *(part for link, target in access.links.items() for part in ("--symlink", target, link)),
            *("--chdir", WORK_MOUNT),
        ]
        return _BubblewrapSession(self, options)


class _BubblewrapSession(SandboxSession):
    def __init__(self, sandbox: Bubblewrap, options: list[str]) -> None:
        super().__init__(sandbox)
        ports = ports_inside(self._access.hosts)
        self._control, control_inside = socket.socketpair()
        with control_inside, ExitStack() as files:
            descriptors = {path: _memory_file(text, files) for path, text in _generated_files().items()}
            arguments = [
                *(sandbox.program, *options),
                *(part for path, descriptor in descriptors.items() for part in ("--file", str(descriptor), path)),
                *("--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"),
                *(os.path.realpath(sys.executable), "-IS", _SUPERVISOR_MOUNT),
                *map(str, (self._limits.memory_bytes, *ports)),
            ]
            variables = sandbox.variables | proxy_variables(self._access.hosts)
            self._process = _spawn(arguments, variables, control_inside, list(descriptors.values()))
        if not (listeners := socket.recv_fds(self._control, 1, len(ports))[1]):
            self._control.close()
            raise OSError(f"The sandbox did not start: {self._process.communicate()[0].decode(errors='replace')}")
        self._gateway = Gateway([socket.socket(fileno=each) for each in listeners], self._access.hosts)
        self.refused_hosts = self._gateway.refused

    def close(self) -> None:
        self._gateway.close()
        self._control.close()
        with self._process:
            try:
                self._process.wait(_CLOSE_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(self._process.pid, signal.SIGKILL)

    def _start_bash(self, script: int, output: int, seconds: float) -> RunningCommand:
        channel, channel_inside = socket.socketpair()
        with channel_inside:
            socket.send_fds(self._control, [b"."], [script, output, channel_inside.fileno()], socket.MSG_DONTWAIT)

        def wait() -> int:
            with channel:
                return next(iter(channel.recv(1)), _KILLED)

        def stop() -> None:
            with suppress(OSError):  # it has just ended
                channel.shutdown(socket.SHUT_RDWR)

        return RunningCommand(wait, stop)


def package_folders() -> list[Path]:
    """The folders of installed packages that this Python imports from. Projects on its path may hold answers."""
    return [path for path in map(Path, sys.path) if path.name in ("site-packages", "dist-packages")]


def _spawn(
    arguments: list[str], variables: dict[str, str], control: socket.socket, descriptors: list[int]
) -> subprocess.Popen[bytes]:
    """Start bubblewrap from a thread that lasts as long as it does, since its "parent" is the thread."""
    started: Future[subprocess.Popen[bytes]] = Future()

    def spawn_and_wait() -> None:
        try:
            process = subprocess.Popen(
                arguments,
                stdin=control.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=descriptors,
                env=variables,  # --clearenv would not do: bubblewrap's own environment can be read in /proc
                start_new_session=True,  # so it has no terminal to type into
            )
        except Exception as error:
            started.set_exception(error)
        else:
            started.set_result(process)
            process.wait()

    start_thread(spawn_and_wait)
    return started.result()


def _generated_files() -> dict[str, str]:
    """Stand-ins for the files of /etc that programs expect, and that would tell about this machine."""
    return {
        "/etc/hosts": "127.0.0.1 localhost sandbox\n",
        "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
        "/etc/passwd": f"sandbox:x:{os.getuid()}:{os.getgid()}::/tmp:/bin/bash\n",
        "/etc/group": f"sandbox:x:{os.getgid()}:\n",
        "/etc/gitconfig": "[user]\nname = User\nemail = user@example.com\n",  # or no commit can be made
        # Chromium's own sandbox needs user namespaces, which this one denies.
        "/etc/chromium.d/sandbox": 'CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-sandbox"\n',
    }


def _memory_file(text: str, stack: ExitStack) -> int:
    descriptor = os.memfd_create("sandbox")
    stack.callback(os.close, descriptor)
    os.pwrite(descriptor, text.encode(), 0)
    return descriptor


def _mount_options(visible: list[Path], hidden: Sequence[Path]) -> Iterator[str]:
    existing = [path for path in dict.fromkeys(visible) if path.exists()]
    mounts = [path for path in existing if not set(path.parents).intersection(existing)]
    for mount in mounts:
        yield from ("--ro-bind", str(mount), str(mount))
    folders = [folder.resolve() for folder in hidden if folder.is_dir()]
    for mount, real in zip(mounts, map(Path.resolve, mounts), strict=True):
        for folder in folders:
            if folder.is_relative_to(real):
                yield from ("--tmpfs", str(mount / folder.relative_to(real)))
