"""The built-in host's tools."""

import os
import shlex
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from html import unescape
from pathlib import Path, PurePosixPath
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, ToolException

from evaluator_agent._util.errors import did_you_mean
from evaluator_agent._util.language import use_language
from evaluator_agent.skills.catalog import SkillCatalog
from evaluator_agent.skills.sandbox.files import list_folder, open_file
from evaluator_agent.skills.workspace import MAX_LISTED, Workspace, WorkspaceError, error_message, read_text
from evaluator_agent.trajectory.text import shorten

MAX_RESULT_CHARS = 40_000
MAX_IMAGE_BYTES = 3_750_000  # as base64, the 5 MB that Anthropic takes
_IMAGE_TYPES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")

# Searches run in the sandbox, which bounds what links can reach and how long a pattern can take.
_SEARCH = """
import glob, os, re, sys
root, names, *pattern = sys.argv[1:]
def expand(text):
    if not (found := re.search(r"{([^{}]*,[^{}]*)}", text)):
        return [text]
    return [whole for each in found[1].split(",") for whole in expand(text.replace(found[0], each, 1))]
sys.tracebacklimit = 0
os.stat(root)
paths = {path for each in expand(names) for path in glob.iglob(os.path.join(glob.escape(root), each), recursive=True)}
paths = [root] if os.path.isfile(root) else sorted(map(os.path.normpath, paths))
if not pattern:
    sys.exit(print(*paths, sep="\\n"))
search = re.compile(pattern[0]).search
for path in filter(os.path.isfile, paths):
    with open(path, encoding="utf-8", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if "\\0" in line:
                break
            if search(line):
                print(f"{path}:{number}:{line.rstrip()[:500]}")
"""

current_workspace: ContextVar[Workspace] = ContextVar("workspace")


@contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        with use_language("en"):  # the model reads what a tool says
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
def read_file(path: str, offset: int = 1, limit: int | None = None) -> tuple[str, str | None]:
    """Read a text file, or list a folder. Also known as Read. A relative path starts at the work folder.

    `offset` is the first line to read, from 1, and `limit` the number of lines.
    """
    if (found := _find(path)).is_dir():
        return "\n".join(list_folder(found)[:MAX_LISTED]) or "(an empty folder)", None
    if found.suffix.lower() in _IMAGE_SUFFIXES:
        return view_image(path)
    lines = read_text(found).splitlines(keepends=True)
    return shorten("".join(lines[max(offset, 1) - 1 :][:limit]), MAX_RESULT_CHARS), None


@_as_tool_error()
def view_image(path: str) -> tuple[str, str]:
    """Look at a PNG, JPEG, GIF or WebP image."""
    with open_file(_find(path), "rb") as file:
        data = file.read(MAX_IMAGE_BYTES + 1)
    if not (kind := next((kind for start, kind in _IMAGE_TYPES.items() if data.startswith(start)), None)):
        raise WorkspaceError(f"{path} is not a PNG, JPEG, GIF or WebP image.")
    if len(data) > MAX_IMAGE_BYTES:
        raise WorkspaceError(f"{path} has more than {MAX_IMAGE_BYTES:,} bytes. Make a smaller copy, and view that.")
    return f"[image] {path}", f"data:image/{kind};base64,{b64encode(data).decode()}"


@_as_tool_error()
def write_file(path: str, content: str) -> str:
    """Write a text file in the work folder, replacing any file of that name. Also known as Write."""
    current_workspace.get().write(path, content)
    return f"Wrote {len(content):,} characters to {path}."


@_as_tool_error()
def edit_file(path: str, old_string: str, new_string: str, replace_all: bool = False) -> str:
    """Replace exact text in a file. Also known as Edit. Without `replace_all`, the text must occur just once."""
    workspace = current_workspace.get()
    with workspace.lock:  # edits that are asked for together run on several threads
        file = workspace.real_path(path)
        text = read_text(file)
        if not (count := old_string and text.count(old_string)):
            raise WorkspaceError(f"{path} does not hold old_string. Read the file, and copy the text exactly.")
        if count > 1 and not replace_all:
            raise WorkspaceError(f"{path} holds old_string {count} times. Give more of the text, or set replace_all.")
        with open_file(file, "rb") as opened:
            start = opened.read(MAX_RESULT_CHARS)
        # Reading dropped the byte-order mark and the carriage returns.
        mark, newline = "\ufeff" * start.startswith("\ufeff".encode()), "\r\n" if b"\r\n" in start else "\n"
        workspace.write(path, mark + text.replace(old_string, new_string).replace("\n", newline))
    return f"Edited {path}."


@_as_tool_error()
def glob(pattern: str, path: str = ".") -> str:
    """List the files below `path` that match a pattern such as **/*.py. Also known as Glob."""
    return _search(path, pattern)


@_as_tool_error()
def grep(pattern: str, path: str = ".", glob: str = "*", ignore_case: bool = False) -> str:
    """Find the lines that match a regular expression, in a file or in a folder's files. Also known as Grep."""
    return _search(path, f"**/{glob}", "(?i)" * ignore_case + pattern)


@_as_tool_error()
def execute(command: str, run_in_background: bool = False) -> str:
    """Run a bash command in the work folder, and get its output. Also known as Bash.

    Files in /tmp and background processes last between commands. Only files in the work folder are kept at the end.
    """
    if run_in_background:
        command = f'log=$(mktemp); bash -c {shlex.quote(command)} >"$log" 2>&1 & echo "Process $! writes to $log."'
    return _output(command) or "[The command succeeded, with no output]"


def _tool(function: Callable[..., Any], **options: Any) -> BaseTool:
    return StructuredTool.from_function(function, handle_tool_error=True, **options)


_ACTIVATE_SKILL = _tool(activate_skill)
# An image is the message's artifact, as most providers take none in a tool's result.
_WORK_TOOLS = [
    *(_tool(function, response_format="content_and_artifact") for function in (read_file, view_image)),
    *(_tool(function) for function in (write_file, edit_file, glob, grep, execute)),
]


def tools_for(catalog: SkillCatalog) -> list[BaseTool]:
    """With no skill to open, a model that is offered `activate_skill` still calls it, and may then give up."""
    has_skills = any(not skill.manual_only for skill in catalog.skills.values())
    return [_ACTIVATE_SKILL, *_WORK_TOOLS] if has_skills else _WORK_TOOLS


def _find(path: str) -> Path:
    """The file or folder on this machine. A relative path may also mean a file of an opened skill."""
    workspace = current_workspace.get()
    in_skills = (str(PurePosixPath(workspace.catalog.mount_path(name), path)) for name in workspace.opened[::-1])
    real = (workspace.real_path(each, skills=bool(workspace.catalog.skills)) for each in [path, *in_skills])
    if (found := next(filter(os.path.exists, real), None)) is None:
        raise WorkspaceError(f"There is no {path}.")
    return found


def _search(*arguments: str) -> str:
    return _output(shlex.join(["python3", "-I", "-c", _SEARCH, *arguments])).strip() or "Nothing matches."


def _output(command: str) -> str:
    exit_code, output = current_workspace.get().execute(command)
    output = shorten(output, MAX_RESULT_CHARS)
    if exit_code != 0:
        raise WorkspaceError(output if exit_code is None else f"{output}\n[Exit code {exit_code}]".lstrip())
    return output
