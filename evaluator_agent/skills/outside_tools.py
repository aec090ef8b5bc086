"""Finds the tools that a skill counts on and no sandbox has: those of MCP servers, and web search."""

import re
from collections.abc import Collection

from evaluator_agent._util.formatting import listed
from evaluator_agent._util.translation import N_, t
from evaluator_agent.skills.loading import Skill
from evaluator_agent.trajectory.events import Trajectory

MCP_SERVER, WEB_SEARCH = N_("an MCP server"), N_("web search")

_MCP_TOOL = re.compile(r"\bmcp__[\w-]+?__[\w-]*\w", re.ASCII)
_WEB_TOOL = re.compile(r"\b(?:WebSearch|WebFetch|web_search|web_fetch)\b", re.ASCII)
_TOOL_LIKE = re.compile(r"\b(?:[A-Za-z\d]++(?:[_-]++[A-Za-z\d]++)++|(?:[A-Z][a-z]++){2,}+)(?!\.?\w)", re.ASCII)
_IN_WORDS = {
    MCP_SERVER: re.compile(
        r"\b(?:(?:use|using|requires?|needs?|call|from|with) (?:the|your) |(?:via|through) (?:the |your )?)"
        r"(?:[\w`*'-]+ ){1,3}MCP\b(?! (?:SDK|Insp))"
        r"|\bMCP(?: server)? (?:must be|is(?: not)?) (?:connected|available|configured|required)"
        r"|\b(?:claude|codex|gemini) mcp add\b"
        r"|(?:使用|通过|调用|依赖|需要)[^，。\n]{0,20}MCP",
        re.IGNORECASE | re.ASCII,
    ),
    WEB_SEARCH: re.compile(
        r"\b(?:search the (?:web|internet)|(?:use|using|via|with|run an?|do an?) (?:the |built-in )?web search"
        r"|search online)|(?:联网|网络|上网|全网|网页)[搜检]索|(?:联网|上网)查|(?:使用|通过|用)搜索引擎",
        re.IGNORECASE,
    ),
}


def refused_tools(skill: Skill, trajectory: Trajectory) -> list[str]:
    """The tools that the skill's text names, and that the model called although the host has none such."""
    absent = (call.tool for call in trajectory.calls if call.status == "error" and call.tool not in trajectory.tools)
    text = f"{skill.allowed_tools}\n{skill.body}"
    # A plain word, such as `search`, would be found in any text.
    named = set(_TOOL_LIKE.findall(text)) if trajectory.tools else set()
    return [name for name in dict.fromkeys(absent) if not named.isdisjoint((name, name.rpartition("__")[2]))]


def unmocked_tools(skill: Skill, mocked: Collection[str]) -> list[str]:
    """The outside tools that the skill's text calls for, unless one of their kind is among the `mocked`.

    A skill may list more tools than a task needs, so one mock of a server, or of the web, is taken to be enough.
    """
    text = f"{skill.allowed_tools}\n{skill.description}\n{skill.body}"
    servers = {name.split("__")[1] for name in mocked if _MCP_TOOL.fullmatch(name)}
    of_servers, of_web = _MCP_TOOL.findall(text), _WEB_TOOL.findall(text)
    missing = [name for name in of_servers if name.split("__")[1] not in servers]
    missing += of_web if set(of_web).isdisjoint(mocked) else []
    if not (mocked or missing):
        missing = [need for need, words in _IN_WORDS.items() if words.search(text)]
    return list(dict.fromkeys(missing))


def listed_tools(names: list[str]) -> str:
    """What `unmocked_tools` gives, for a message."""
    return listed([t(name) if name in _IN_WORDS else name for name in names])
