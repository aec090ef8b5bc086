"""Runs commands in Docker or Podman, with an image that is already on this machine."""

import os
import subprocess
from uuid import uuid4

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import t
from evaluator_agent.skills.sandbox.base import (
    BASE_VARIABLES,
    WORK_MOUNT,
    RunningCommand,
    Sandbox,
    SandboxAccess,
    SandboxFolders,
    SandboxSession,
)

IMAGE_VARIABLE = "EVALUATOR_SANDBOX_IMAGE"
DEFAULT_IMAGE = "python:3.12-slim"


class Container(Sandbox):
    def with_access(self, more: SandboxAccess) -> "Container":
        if more.hosts:
            raise EvaluatorError(
                t(
                    "A sandbox in {sandbox} has no network, so it cannot reach {host}. Run the evaluator on Linux, "
                    "with bubblewrap 0.8 or later.",
                    sandbox=self.name,
                    host=more.hosts[0],
                )
            )
        return super().with_access(more)

    def start(self, folders: SandboxFolders) -> SandboxSession:
        limits, mounts = self.limits, self._folders_to_mount(folders)
        options = [
            *("--pull=never", "--network=none", "--read-only"),
            *("--cap-drop=ALL", "--security-opt=no-new-privileges", *self._user_options()),
            *(f"--memory={limits.memory_bytes}", f"--pids-limit={limits.processes}"),
            f"--volume={folders.temporary}:/tmp" if folders.temporary else f"--tmpfs=/tmp:size={limits.file_bytes}",
            f"--workdir={WORK_MOUNT}",
            *(f"--volume={real}:{inside}{'' if writable else ':ro'}" for inside, real, writable in mounts),
            *(f"--env={name}={value}" for name, value in BASE_VARIABLES.items()),
        ]
        return _ContainerSession(self, options)

    def _user_options(self) -> list[str]:
        if self.name == "podman":
            return ["--userns=keep-id"]
        return [f"--user={os.getuid()}:{os.getgid()}"] if hasattr(os, "getuid") else []


class _ContainerSession(SandboxSession):
    def __init__(self, sandbox: Container, options: list[str]) -> None:
        super().__init__(sandbox)
        self._program, self._name = sandbox.program, f"evaluator-{uuid4().hex}"
        image = os.environ.get(IMAGE_VARIABLE, DEFAULT_IMAGE)
        # The container lasts until its input ends, so it does not outlive an evaluator that is killed.
        arguments = ["run", "--rm", "--interactive", "--name", self._name, *options, image, "bash", "-c", "echo; read"]
        self._client = subprocess.Popen(
            [self._program, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        assert self._client.stdout
        if not self._client.stdout.readline():
            raise OSError(f"The sandbox did not start: {self._client.communicate()[1].decode(errors='replace')}")

    def close(self) -> None:
        if self._client.returncode is None:
            subprocess.run([self._program, "kill", self._name], capture_output=True, check=False)
            self._client.communicate()

    def _start_bash(self, script: int, output: int, seconds: float) -> RunningCommand:
        # A command outlives its client, so it also gets a limit of its own.
        arguments = ["exec", "--interactive", self._name, "timeout", "--signal=KILL", str(seconds + 1), "bash"]
        client = subprocess.Popen([self._program, *arguments], stdin=script, stdout=output, stderr=output)
        return RunningCommand(client.wait, client.kill)
