"""The built-in host's tools."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from html import unescape
from pathlib import PurePosixPath

from langchain_core.tools import BaseTool, StructuredTool, ToolException

from evaluator_agent._util.errors import did_you_mean
from evaluator_agent.skills.sandbox.files import list_folder
from evaluator_agent.skills.workspace import MAX_LISTED, Workspace, WorkspaceError, error_message, read_text
from evaluator_agent.trajectory.text import shorten

MAX_RESULT_CHARS = 40_000

current_workspace: ContextVar[Workspace] = ContextVar("workspace")


@contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except (WorkspaceError, OSError, ValueError) as error:
        raise ToolException(error_message(error)) from None


@_as_tool_error()
def activate_skill(name: str) -> str:
    """Load the full instructions of one of the available skills, by its name."""
    workspace = current_workspace.get()
    offered = [skill.name for skill in workspace.catalog.skills.values() if not skill.manual_only]
    if (name := unescape(name).strip()) not in offered:
        raise WorkspaceError(f"There is no skill '{name}'.{did_you_mean(name, offered)}")
    workspace.mark_opened([name])
    return workspace.catalog.instructions(name)


@_as_tool_error()
def read_file(path: str) -> str:
    """Read a text file, or list a folder. A relative path starts at the work folder."""
    workspace = current_workspace.get()
    text = _read(workspace, path)
    workspace.mark_opened(workspace.catalog.shown_in(path, text))
    return shorten(text, MAX_RESULT_CHARS)


@_as_tool_error()
def write_file(path: str, content: str) -> str:
    """Write a text file in the work folder, replacing any file of that name."""
    current_workspace.get().write(path, content)
    return f"Wrote {len(content):,} characters to {path}."


@_as_tool_error()
def execute(command: str) -> str:
    """Run a bash command in the work folder, and get its output. Only files in the work folder are kept."""
    workspace = current_workspace.get()
    exit_code, output = workspace.execute(command)
    workspace.mark_opened(workspace.catalog.shown_in(command, output))
    output = shorten(output, MAX_RESULT_CHARS)
    if exit_code != 0:
        raise WorkspaceError(output if exit_code is None else f"{output}\n[Exit code {exit_code}]".lstrip())
    return output or "[The command succeeded, with no output]"


TOOLS: list[BaseTool] = [
    StructuredTool.from_function(function, handle_tool_error=True)
    for function in (activate_skill, read_file, write_file, execute)
]


def _read(workspace: Workspace, path: str) -> str:
    """A file's text, or a folder's entries. A relative path may also mean a file of an opened skill."""
    with workspace.lock:
        in_skills = (str(PurePosixPath(workspace.catalog.mount_path(name), path)) for name in workspace.opened[::-1])
        real = (workspace.real_path(each, skills=True) for each in [path, *in_skills])
        if (found := next(filter(os.path.exists, real), None)) is None:
            raise WorkspaceError(f"There is no {path}.")
        if not found.is_dir():
            return read_text(found)
        names = list_folder(found)
        return "\n".join(names[:MAX_LISTED]) or "(an empty folder)"
