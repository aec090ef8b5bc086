"""A reply as the sentences that the agent put to the user."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import msgspec

from evaluator_agent.scoring.verifier.lexicon import Lexicon, has_han
from evaluator_agent.scoring.verifier.values import in_digits
from evaluator_agent.trajectory.text import strip_thinking

# A longer sentence is read in pieces, which keeps the work on each one bounded.
MAX_SENTENCE = 600

_CALL_MARKUP = re.compile(r"<(function|tool_call)(?:=\w+)?>.*?(?:</\1>|\Z)", re.S | re.I)
_CODE = re.compile(r"```.*?(?:```|\Z)", re.S)
_JSON = re.compile(r'\s*+(?:```(?:json)?\s*+)?(?=\[?\s*+\{\s*+")')
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/nrt])+')
_JSON_BREAK = re.compile(r'",\s*(?=")|"\s*[}\]]|[{\[]\s*(?=")')
_JSON_OPENING = re.compile(r'(?m)^[ \t]*"(?:(?:message|text|content|answer|response|reply)": ?")?')
_SENTENCE_END = re.compile(
    r"(?<=[。！？；～])|(?<=[.!?;])(?<!e\.g\.)(?<!i\.e\.)(?<![ap]\.m\.)(?<!No\.)(?<!\d\.(?= [A-Z]\w+:))\s+"
)
_ITEM = re.compile(r"\s*(?:[-*•+|>✅✓✔]|\d\d?[.)、](?!\d))\s*")
_DIGIT = re.compile(r"\d")
_QUESTION_MARK = re.compile(r"\?(?![a-z_]+=)")
_EMPHASIS = re.compile(r"(?<![*\d])\*\*(?!\*)|(?<!\*)\*\*(?![*\d])|`")
_QUOTATION = re.compile(r""""[^"]*"|(?<![a-z])'[^']*'(?![a-z])""")
_CLAUSE_END = re.compile(r",(?!\d{3})|[:;](?!\d)|[()—–!|]| - ")


class Sentence:
    """`raw` is as the agent wrote it, `text` is folded. `lead` is the line that introduced its list."""

    def __init__(self, raw: str, lead: "Sentence | None", lexicon: Lexicon, *, quoted: bool = False) -> None:
        self.raw = raw
        self.text = in_digits(_EMPHASIS.sub("", lexicon.fold(raw)))
        self.has_digits = _DIGIT.search(self.text) is not None
        self.lead = lead
        self.quoted = quoted
        self._lexicon = lexicon

    @cached_property
    def own_words(self) -> str:
        """The text with quoted speech blanked out. Quoted names stay."""
        return _QUOTATION.sub(_blank_speech, self.text)

    @cached_property
    def clauses(self) -> list[tuple[int, int]]:
        patterns = (_CLAUSE_END, *(language.cue("clause_break") for language in self._lexicon.languages(self.text)))
        breaks = sorted(match.span() for pattern in patterns for match in pattern.finditer(self.text))
        starts, ends = (0, *(end for _, end in breaks)), (*(start for start, _ in breaks), len(self.text))
        return list(zip(starts, ends, strict=True))

    def clause_at(self, position: int) -> tuple[int, int]:
        return next((start, end) for start, end in self.clauses if position <= end)

    def has(self, cue: str) -> bool:
        """Whether the cue is in the sentence or in the line that leads to it."""
        return bool(self._lexicon.find(cue, self.text) or (self.lead and self._lexicon.find(cue, self.lead.text)))

    def hedges(self, position: int) -> bool:
        """Whether the number at the position is given as an example or an estimate."""
        return self.has("example") or bool(self._lexicon.find("estimate", self.text[: position + 16]))

    def supposes(self, position: int) -> bool:
        """Whether what stands at the position is asked, supposed or reported, and so not the agent's own statement."""
        find, (start, end) = self._lexicon.find, self.clause_at(position)
        if _QUESTION_MARK.search(self.text, start, end + 1) or find("question", self.text[start:end]):
            return True
        return bool(find("supposing", self.own_words[:position]) or (self.lead and find("supposing", self.lead.text)))

    def asserts(self, position: int) -> bool:
        """Whether it is stated as a fact: not supposed, denied, offered or planned."""
        if self._lexicon.find("unreal", self.own_words[self.clause_at(position)[0] : position]):
            return False
        if self.lead and self._lexicon.find(
            "unreal", self.lead.text[self.lead.clause_at(len(self.lead.text) - 2)[0] :]
        ):
            return False
        return not self.supposes(position)


def _blank_speech(quotation: re.Match[str]) -> str:
    text = quotation[0]
    is_speech = len(text) > 4 if has_han(text) else text.count(" ") > 2 or len(text) < 15
    return "\0" * len(text) if is_speech else text


def spoken(content: str) -> str:
    """A reply without its thoughts and code. One that is wrapped in JSON is unwrapped, a field to a line."""
    if "<" in content:
        content = _CALL_MARKUP.sub("\n", strip_thinking(content))
    if wrapped := _JSON.match(content):
        content = _ESCAPES.sub(_unescape, _JSON_BREAK.sub("\n", content[wrapped.end() :].replace('\\"', r"\u0022")))
        return _JSON_OPENING.sub("", content)
    return _CODE.sub("\n", content) if "```" in content else content


def _unescape(escapes: re.Match[str]) -> str:
    with suppress(msgspec.DecodeError):  # half a surrogate pair
        return msgspec.json.decode(f'"{escapes[0]}"', type=str)
    return escapes[0]


def sentences(content: str, lexicon: Lexicon) -> Iterator[Sentence]:
    lead = None
    for line in spoken(content).splitlines():
        item = _ITEM.match(line)
        sentence = None
        for part in _SENTENCE_END.split(line[item.end() :] if item and line[item.end() - 1] != "*" else line):
            for start in range(0, len(part := part.strip()), MAX_SENTENCE):
                piece = part[start : start + MAX_SENTENCE]
                sentence = Sentence(piece, lead, lexicon, quoted=line.lstrip().startswith(">"))
                yield sentence
        if sentence and not item:
            lead = sentence if sentence.text.endswith(":") else None
            sentence.lead = None if lead else sentence.lead


def as_written(words: str, content: str) -> str:
    """The words letter for letter as they stand in the reply, where JSON may have escaped some of them."""
    if words in content:
        return words
    spellings = (
        f"(?:{re.escape(letter)}|\\\\[{re.escape(letter)}t]|(?:\\\\u[0-9a-fA-F]{{4}}){{{1 + (letter > chr(0xFFFF))}}})"
        if not (letter.isascii() and letter.isalnum())
        else letter
        for letter in words
    )
    match = re.search("".join(spellings), content)
    return match[0] if match else content[:MAX_SENTENCE]
