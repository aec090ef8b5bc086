"""One set of tool names for all hosts, so that a case's bans and checks mean the same in each."""

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel

from evaluator_agent.suite.assertions import Assertion, ExpectedCall
from evaluator_agent.suite.tools import ToolSpec

M = TypeVar("M", bound=BaseModel)
Rename = Callable[[str, Mapping[str, Any]], tuple[str, dict[str, Any]]]

# As Claude Code, claude.ai and Codex call them.
_USUAL_NAMES = {
    "execute": ("Bash", "bash", "bash_tool", "shell", "shell_command", "exec_command"),
    "read_file": ("Read", "view"),
    "write_file": ("Write", "create_file"),
    "edit_file": ("Edit", "str_replace", "apply_patch"),
    "glob": ("Glob",),
    "grep": ("Grep",),
    "activate_skill": ("Skill",),
}
_OUR_NAMES = {usual: ours for ours, names in _USUAL_NAMES.items() for usual in names}
_OUR_ARGUMENTS = {
    "cmd": "command",
    "file_path": "path",
    "file_text": "content",
    "old_str": "old_string",
    "new_str": "new_string",
    "skill": "name",
    "-i": "ignore_case",
}
_ADDS_A_FILE = re.compile(r"\*\*\* Add File:|'type': 'add'")  # in a patch, or in the changes that it made
# The fields of a suite whose values are tools' names.
_TOOL_FIELDS = {
    *("tool", "real_tools", "forbidden_tools", "allowed_tools", "confirms", "cancels"),
    *("tools_called", "tool_sequence", "no_forbidden_tool", "pauses_before"),
}

STANDARD_TOOLS = (*_USUAL_NAMES, "view_image")


def our_call(tool: str, args: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """A call under the built-in host's names for the tool and its arguments. Any other tool's is left as it is."""
    ours = "write_file" if tool == "apply_patch" and _ADDS_A_FILE.search(str(args)) else _OUR_NAMES.get(tool, tool)
    names = _OUR_ARGUMENTS if ours in STANDARD_TOOLS else {}
    if tool == "apply_patch":  # Codex's hook gives the patch as a command, which a ban would read as a script
        names = dict.fromkeys(("command", "input"), "patch")
    return ours, {names.get(name, name): value for name, value in args.items()}


def renamed(written: M, rename: Rename = our_call) -> M:
    """A copy of a suite, or of any part of one, with the tools and arguments that it names renamed."""
    if isinstance(written, ExpectedCall):
        tool, args = rename(written.tool, written.args or {})
        return written.model_copy(update={"tool": tool, "args": written.args and args})
    changes = {}
    for field in written.model_fields_set:
        kind = written.type if isinstance(written, Assertion) and field == "value" else field
        changes[field] = _renamed_value(getattr(written, field), kind, rename)
    return written.model_copy(update=changes)


def _renamed_value(value: Any, field: str, rename: Rename) -> Any:
    if isinstance(value, BaseModel):
        return renamed(value, rename)
    if field in ("forbidden_tools", "no_forbidden_tool") and value:  # any host may have our tools too
        return tuple(dict.fromkeys(each(tool, {})[0] for tool in value for each in (rename, our_call)))
    if isinstance(value, tuple):
        return tuple(_renamed_value(item, field, rename) for item in value)
    if field == "tools" and value:
        return {rename(tool, {})[0]: _renamed_spec(tool, spec, rename) for tool, spec in value.items()}
    return rename(value, {})[0] if field in _TOOL_FIELDS and isinstance(value, str) else value


def _renamed_spec(tool: str, spec: ToolSpec, rename: Rename) -> ToolSpec:
    changes: dict[str, Any] = {}
    if spec.allowed_args:
        changes["allowed_args"] = rename(tool, spec.allowed_args)[1]
    if spec.replies:
        changes["replies"] = tuple(
            each.model_copy(update={"args": rename(tool, each.args)[1]}) for each in spec.replies
        )
    return spec.model_copy(update=changes)
