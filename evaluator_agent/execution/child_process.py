"""The one way to run a function of this package in a child process, talking over its standard input and output.

`multiprocessing` would not do: it imports the user's main script again, and Dask's daemonic workers may not use it.
"""

import gc
import os
import pkgutil
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO, BinaryIO, NoReturn, cast

from msgspec import Struct, json

from evaluator_agent._util.process import exit_now, gc_paused, prepare_process, reserved_stdout


class _Launch(Struct):
    """The first line that a child reads."""

    main: str
    detach: bool
    log: str | None


class ChildProcess:
    """Calls `main(requests, replies)` in a child process. This object's `requests` and `replies` are the other ends.

    With `detach`, Ctrl-C does not reach the child, and `kill` also kills whatever it started. What the child prints
    goes to the file `log`, or else to standard error. With `forked`, it is one that `prefork` made, if any is left.
    """

    def __init__(
        self,
        main: Callable[[BinaryIO, BinaryIO], None],
        *,
        detach: bool = False,
        log: Path | None = None,
        forked: bool = False,
    ) -> None:
        with log.open("wb") if log else nullcontext() as stderr:  # it may fail before it reads where its log is
            self._process = _preforked.pop() if forked and _preforked else _new_interpreter(stderr)
        self._lock = threading.Lock()
        self._exit_code: int | None = None
        self.requests, self.replies = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        launch = _Launch(f"{main.__module__}:{main.__name__}", detach, str(log) if log else None)
        self.requests.write(json.encode(launch) + b"\n")
        with suppress(OSError):  # a child that could not start shows by its replies
            self.requests.flush()

    def kill(self) -> None:
        """Safe from any thread, at any time."""
        with self._lock, suppress(ProcessLookupError, PermissionError):
            if self._exit_code is None:  # after that, the id may be another process's
                self._process.kill()
                if hasattr(os, "killpg"):
                    os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> int:
        """Kill the child if it still runs, wait for it, and return its exit code. Call it once."""
        self.kill()
        with self._lock:
            self._exit_code = self._process.wait()
            return self._exit_code

    def discard(self) -> None:
        """`close`, and close the pipes too."""
        self.close()
        with suppress(OSError), self.replies:
            self.requests.close()


def prefork(count: int) -> None:
    """Fork the next `count` children now, so that they need not repeat this process's imports.

    Only a process that has started no thread can fork safely. Off Linux, system libraries do not survive a fork.
    """
    _preforked.extend(_Fork() for _ in range(count))


def _new_interpreter(stderr: IO[bytes] | None) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr)


class _Fork:
    """A forked child, with the part of `subprocess.Popen`'s interface that ChildProcess uses."""

    def __init__(self) -> None:
        child_input, parent_output = os.pipe()
        parent_input, child_output = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.dup2(child_input, 0)
                os.dup2(child_output, 1)
                os.closerange(3, max(parent_input, child_output) + 1)  # or a sibling would never see its input end
                _child_main()
            finally:
                os._exit(1)  # never return into the parent's code
        os.close(child_input)
        os.close(child_output)
        self.stdin, self.stdout = os.fdopen(parent_output, "wb"), os.fdopen(parent_input, "rb")

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)

    def wait(self) -> int:
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


_preforked: list[_Fork] = []


def _child_main() -> NoReturn:
    """Where every child starts. The pipes are moved aside, so that the agent can neither read nor corrupt them."""
    gc.enable()  # a fork may begin with its parent's collector paused
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    try:
        launch = json.decode(requests.readline() or exit_now(0), type=_Launch)  # a fork may never be needed
        if launch.detach and hasattr(os, "setsid"):
            os.setsid()
        if launch.log:
            os.dup2(os.open(launch.log, os.O_WRONLY | os.O_APPEND), 2)
        os.dup(1)  # the parent takes the end of the pipe for the child's exit, so keep it open until then
        with reserved_stdout() as replies:
            with gc_paused():
                main = pkgutil.resolve_name(launch.main)
            main(requests, replies.buffer)
        exit_now(0)
    except KeyboardInterrupt:
        exit_now(130)
    except BaseException:
        traceback.print_exc()
        exit_now(1)


if __name__ == "__main__":
    prepare_process()  # a fork has its parent's settings
    _child_main()
