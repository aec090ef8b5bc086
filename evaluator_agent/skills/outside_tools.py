"""Finds the tools that a skill counts on and no sandbox has: those of MCP servers, and web search."""

import re
from collections.abc import Collection

from evaluator_agent.skills.loading import Skill

MCP_SERVER, WEB_SEARCH = "an MCP server", "web search"

_MCP_TOOL = re.compile(r"\bmcp__[\w-]+?__[\w-]*\w", re.ASCII)
_WEB_TOOL = re.compile(r"\b(?:WebSearch|WebFetch|web_search|web_fetch)\b", re.ASCII)
_IN_WORDS = {
    MCP_SERVER: re.compile(
        r"\b(?:use|using|via|through|requires?|call|from|with) (?:the|your) "
        r"(?:[\w`*'-]+ ){1,3}MCP\b(?! (?:SDK|Insp))"
        r"|(?:使用|通过|调用|依赖|需要)[^，。\n]{0,20}MCP",
        re.IGNORECASE | re.ASCII,
    ),
    WEB_SEARCH: re.compile(
        r"\b(?:search the (?:web|internet)|(?:use|using|via|with|run an?|do an?) web search)"
        r"|联网搜索|(?:网络|上网)搜索",
        re.IGNORECASE,
    ),
}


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
