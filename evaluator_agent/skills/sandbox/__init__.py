"""Runs shell commands in bubblewrap or a container, with access only to the work folder and the skills."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from evaluator_agent._util.translation import t
from evaluator_agent.skills.sandbox.base import (
    SKILLS_MOUNT,
    TEMPORARY_MOUNT,
    WORK_MOUNT,
    CommandResult,
    Sandbox,
    SandboxAccess,
    SandboxFolders,
    SandboxLimits,
    SandboxSession,
)
from evaluator_agent.skills.sandbox.bubblewrap import Bubblewrap
from evaluator_agent.skills.sandbox.container import DEFAULT_IMAGE, Container
from evaluator_agent.skills.sandbox.network import AllowedHost

__all__ = [
    "SKILLS_MOUNT",
    "TEMPORARY_MOUNT",
    "WORK_MOUNT",
    "AllowedHost",
    "CommandResult",
    "Sandbox",
    "SandboxAccess",
    "SandboxFolders",
    "SandboxLimits",
    "SandboxSession",
    "find_sandbox",
    "how_to_install",
]


def how_to_install() -> str:
    return t(
        "On Linux, install bubblewrap 0.8 or later (apt install bubblewrap) and let it create user namespaces. "
        "Elsewhere, start Docker or Podman and pull the image {image}.",
        image=DEFAULT_IMAGE,
    )


def find_sandbox(hidden: Sequence[Path] = (), limits: SandboxLimits | None = None) -> Sandbox | None:
    """Return the first sandbox that works here. `hidden` folders are masked even inside system folders."""
    for name in ("bwrap", "docker", "podman"):
        if program := shutil.which(name):
            chosen = limits or SandboxLimits()
            sandbox = Bubblewrap(program, chosen, hidden) if name == "bwrap" else Container(program, chosen)
            if sandbox.works():
                return sandbox
    return None
