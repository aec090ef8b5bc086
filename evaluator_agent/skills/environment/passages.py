"""Splits a skill's Markdown into prose and code, and tells from the words around each how firmly it is meant."""

import re
from collections.abc import Iterator
from typing import NamedTuple

OPTIONAL = re.compile(
    r"\boptional(ly)?\b|\bif (it is |it's )?(available|installed|present|needed)|\bif you (have|prefer|want|need)"
    r"|\balternative|\bfall(s |ing )?back|\bonly (needed |required )?(for|if|when)\b|\b(one|any) of\b"
    r"|\b(not|no longer) (required|needed)|\bno [\w -]{1,20} (required|needed)"
    r"|可选|如果(已)?安装|备选|备用|降级|回退|兜底|任选|[二三]选一|之一|至少一个|如需|按需|仅在|无需|不需要",
    re.IGNORECASE,
)
# Sections that an ordinary task does not get to, or that are one way of several.
_SIDE_HEADING = re.compile(
    r"troubleshoot|\bFAQ\b|common (issues|errors|problems)|\badvanced\b|contribut|^#+ (development|tests|testing)$"
    r"|\b(option|method) [B-Z2-9]\b|\b(macos|windows)\b|故障|排查|常见问题|高级|进阶|方[式法案] ?[二三四B-Z2-9]",
    re.IGNORECASE,
)
_REQUIRES = re.compile(
    r"\b(requires?|required|requirements|prerequisites?|dependenc(y|ies)|needs|must (have|be))\b|^compatibility:"
    r"|依赖|前置|前提|环境要求|需要|必需|必须|必填",
    re.IGNORECASE,
)
_INSTALLING = re.compile(r"install|安装", re.IGNORECASE)
_FENCE = re.compile(r"[ \t>]*(`{3,}|~{3,}) ?([\w+-]*)[^`]*")
_HEADING = re.compile(r"(#{1,6}) ")
_LIST_ITEM = re.compile(r"\s*([-*+|]|\d+\.)[ -]")


class Passage(NamedTuple):
    text: str  # a line of prose, or a block of code
    language: str | None  # None for prose
    optional: bool
    required: bool
    installing: bool


def passages(markdown: str) -> Iterator[Passage]:
    headings: dict[int, str] = {}
    introduction = ""  # the line that leads to a list or to code
    previous = ""
    lines = iter(markdown.splitlines())
    for line in filter(str.strip, lines):
        if fence := _FENCE.fullmatch(line):
            yield _passage("\n".join(_until_fence(lines, fence[1])), fence[2].lower(), headings, previous)
            continue
        if heading := _HEADING.match(line):
            depth = len(heading[1])
            headings = {level: text for level, text in headings.items() if level < depth} | {depth: line}
        previous = f"{introduction}\n{line}" if _LIST_ITEM.match(line) else line
        if not _LIST_ITEM.match(line):
            introduction = line if line.rstrip("* ").endswith((":", "：")) or line.startswith("**") else ""
        yield _passage(line, None, headings, previous)


def _passage(text: str, language: str | None, headings: dict[int, str], words: str) -> Passage:
    # The title is about the whole skill, so it marks nothing as optional.
    sections = [heading for level, heading in headings.items() if level > 1]
    optional = any(map(OPTIONAL.search, [*sections, words])) or any(map(_SIDE_HEADING.search, sections))
    nearest = "\n".join([words, *sections[-1:]])
    return Passage(
        text, language, optional, bool(_REQUIRES.search(nearest)) and not optional, bool(_INSTALLING.search(nearest))
    )


def _until_fence(lines: Iterator[str], fence: str) -> Iterator[str]:
    for line in lines:
        if line.strip(" \t>").startswith(fence):
            return
        yield line
