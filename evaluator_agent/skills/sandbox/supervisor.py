"""The first process of a bubblewrap session, which starts its commands. It runs inside, on the standard library alone.

Its standard input is a Unix socket to the evaluator, and its arguments are the memory limit and the ports to listen on.
As process 1 it cannot be killed from inside, and when it ends the kernel ends all the others.
"""

import os
import select
import signal
import socket
import sys
from contextlib import suppress

_MEMORY_CHECK_SECONDS = 0.25


def main(memory_bytes: int, *ports: int) -> None:
    control = socket.socket(fileno=0)
    # The evaluator serves these itself. They are the only way out of the sandbox's network.
    listeners = [socket.create_server(("127.0.0.1", port)) for port in ports]
    socket.send_fds(control, [b"."], [listener.fileno() for listener in listeners])
    child_ended, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    commands: dict[int, socket.socket] = {}  # by process id: where its exit code goes
    while True:
        ready = select.select([control, child_ended, *commands.values()], [], [], _MEMORY_CHECK_SECONDS)[0]
        if control in ready:
            if not (descriptors := socket.recv_fds(control, 1, 3)[1]):
                return
            script, output, channel = descriptors
            os.set_inheritable(channel, False)
            commands[start_bash(script, output)] = socket.socket(fileno=channel)
        for pid in [pid for pid, channel in commands.items() if channel in ready]:  # the evaluator has hung up
            commands.pop(pid).close()
            with suppress(OSError):
                os.killpg(pid, signal.SIGKILL)
        if child_ended in ready:
            child_ended.recv(4096)
            report_exits(commands)
        limit_memory(memory_bytes)


def start_bash(script: int, output: int) -> int:
    actions = [(os.POSIX_SPAWN_DUP2, source, target) for target, source in enumerate((script, output, output))]
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    os.set_inheritable(script, False)
    os.set_inheritable(output, False)
    pid = os.posix_spawnp("bash", ["bash"], os.environ, file_actions=actions, setpgroup=0, setsigdef=ignored_by_python)
    os.close(script)
    os.close(output)
    return pid


def report_exits(commands: dict[int, socket.socket]) -> None:
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if channel := commands.pop(ended[0], None):
                code = os.waitstatus_to_exitcode(ended[1])
                with channel, suppress(OSError):
                    channel.send(bytes([code if code >= 0 else 128 - code]))


def limit_memory(memory_bytes: int) -> None:
    """Kill the largest process if all of them hold too much.

    `ulimit` would not do: it counts address space, of which browsers and WebAssembly reserve terabytes.
    """
    held = {}
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit() and name != "1"):
        with suppress(OSError), open(f"/proc/{pid}/status", "rb") as status:
            held[pid] = sum(
                1024 * int(line.split()[1]) for line in status if line.startswith((b"RssAnon", b"RssShmem"))
            )
    if sum(held.values()) > memory_bytes:
        with suppress(OSError):
            os.kill(max(held, key=held.__getitem__), signal.SIGKILL)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
