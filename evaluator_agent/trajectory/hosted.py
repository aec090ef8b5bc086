"""Reads the calls that a model's provider ran itself (search, code, MCP) out of a reply's content blocks.

It knows the blocks of OpenAI, Anthropic and Gemini, and LangChain's standard ones, live and in logs alike.
"""

import re
from typing import Any

from msgspec import Struct

from evaluator_agent.trajectory.text import UNRECORDED, as_text

# OpenAI gives a call and its outcome in one block. These are the keys of its arguments.
_WHOLE_CALLS = {
    "web_search_call": (),
    "file_search_call": ("queries",),
    "code_interpreter_call": ("code",),
    "image_generation_call": ("revised_prompt",),
    "mcp_call": (),
}
_CALLS = ("server_tool_call", "server_tool_use", "mcp_tool_use", "executable_code")
_RESULTS = re.compile(r"\w+_tool_result|code_execution_result|server_tool_call_response")
_OUTPUT_KEYS = ("output", "outputs", "results", "content", "code_execution_result", "server_tool_call_response")
_OFFERED = re.compile(
    r"web_search|web_fetch|file_search|code_interpreter|code_execution|image_generation|google_search|url_context|mcp"
)
# The provider shows the pages to its model and keeps them from the caller.
_HIDES_PAGES = ("web_search", "google_search")


class HostedCall(Struct):
    id: str | None
    tool: str
    args: Any
    result: str | None = None
    failed: bool = False


def hosted_tool_name(definition: Any) -> str | None:
    """The name under which a tool's calls are recorded, if this definition is of one that the provider runs."""
    if not isinstance(definition, dict) or not definition:
        return None
    found = _OFFERED.match(str(definition.get("type") or next(iter(definition))))
    return found[0] if found else None


def is_hosted(block: Any) -> bool:
    kind = str(block.get("type")) if isinstance(block, dict) else ""
    return kind in _WHOLE_CALLS or kind in _CALLS or kind == "mcp_list_tools" or bool(_RESULTS.fullmatch(kind))


def split_hosted(content: Any) -> tuple[Any, list[HostedCall]]:
    """A message's content without the provider's calls and their results, and those calls."""
    if not isinstance(content, list):
        return content, []
    kept = []
    calls: list[HostedCall] = []
    for part in content:
        block = part.get("value") if isinstance(part, dict) and part.get("type") == "non_standard" else part
        if not isinstance(block, dict) or not is_hosted(block):
            kept.append(part)
        elif block["type"] in _WHOLE_CALLS:
            calls.append(_whole_call(block))
        elif block["type"] in _CALLS:
            calls.append(_call(block))
        elif block["type"] != "mcp_list_tools":
            call_id = block.get("tool_call_id") or block.get("tool_use_id")
            waiting = (call for call in calls if call.result is None and call_id in (None, call.id))
            if call := next(waiting, None):
                _set_outcome(call, block)
    return kept, [call for call in calls if call.tool != "mcp_list_tools"]


def _whole_call(block: dict[str, Any]) -> HostedCall:
    kind, action = block["type"], block.get("action")
    args = dict(action) if isinstance(action, dict) else {key: block.get(key) for key in _WHOLE_CALLS[kind]}
    sources = args.pop("sources", None)
    call = HostedCall(block.get("id"), block.get("name") or kind.removesuffix("_call"), block.get("arguments") or args)
    _set_outcome(call, {"output": sources} | block)
    return call


def _call(block: dict[str, Any]) -> HostedCall:
    if block["type"] == "executable_code":
        return HostedCall(None, "code_execution", {"code": block.get("executable_code")})
    name = as_text((block.get("extras") or {}).get("tool_name") or block.get("name"))
    # In a streamed reply, Anthropic's arguments are left as JSON text.
    args = next(filter(None, map(block.get, ("args", "input", "partial_json", "server_tool_call"))), None)
    return HostedCall(block.get("id"), "code_execution" if name.endswith("_code_execution") else name, args)


def _set_outcome(call: HostedCall, block: dict[str, Any]) -> None:
    output = next((block[key] for key in _OUTPUT_KEYS if block.get(key) is not None), None)
    error = block.get("error") or (block.get("extras") or {}).get("error")
    error = error or (output.get("error_code") if isinstance(output, dict) else None)
    call.failed = bool(error or block.get("is_error")) or block.get("status") in ("failed", "error")
    if isinstance(output, list):
        output = [_without_ciphertext(item) for item in output]
    call.result = as_text(error or output)
    if not call.failed and (output is None or (output and call.tool in _HIDES_PAGES)):
        call.result = f"{call.result}\n{UNRECORDED}".lstrip()


def _without_ciphertext(item: Any) -> Any:
    return {key: value for key, value in item.items() if key != "encrypted_content"} if isinstance(item, dict) else item
