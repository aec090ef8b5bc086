"""Splits a reply into the sentences that the agent put to the user, and tells which words in them it asserts."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

from evaluator_agent._util.lazy import cached_property
from evaluator_agent.scoring.verifier import values
from evaluator_agent.scoring.verifier.lexicon import Lexicon, Meaning, Word
from evaluator_agent.trajectory.text import strip_thinking

Cue = TypeVar("Cue", bound=str)

# A longer sentence is read in pieces, which keeps the work on each one bounded.
MAX_SENTENCE = 500
MAX_CONTEXT = 160

_UNITS = ("currency_before", "currency_after", "counted")
_CALL_MARKUP = re.compile(r"<(function|tool_call)(?:=\w+)?>.*?(?:</\1>|\Z)", re.S | re.I)
_CODE = re.compile(r"```.*?(?:```|\Z)", re.S)
_JSON = re.compile(r"""\s*+(?:```(?:json)?\s*+)?\[?\s*+\{\s*+["']""")
_JSON_FIELD = re.compile(r"""["'](\w++)["']:\s*+(["'])((?:(?!\2)[^\\]|\\.)*+)""", re.S)
_ITEM = re.compile(r"\s*(?:[-*•+] |\||(?=[✅✓✔])|\d\d?[.)、](?!\d))\s*")
_EMPHASIS = re.compile(r"\*\*(?:(?<![*\d]..)(?!\*)|(?<!\*..)(?![*\d]))|`")
_QUOTATION = re.compile(r""""[^"]*"|'(?<![a-z]')[^']*'(?![a-z])""")
_SPEECH = re.compile(r'"[^"]{0,400}"|“[^“”]{0,400}”|「[^「」]{0,400}」')


class Sentence:
    """`raw` is as the agent wrote it and `text` is folded. `lead` is the line that introduced its list or paragraph."""

    def __init__(self, raw: str, lexicon: Lexicon, lead: "Sentence | None", is_item: bool) -> None:
        self.raw = raw
        text = lexicon.fold(raw)
        self.text = _EMPHASIS.sub("", text) if "*" in text or "`" in text else text
        self.own_words = unquoted(self.text)
        self.lead = lead
        self.is_item = is_item
        self.cues = lexicon.cues_for(self.text)
        self._lexicon = lexicon
        self._has: dict[str, bool] = {}

    @cached_property
    def words(self) -> list[Word]:
        return self._lexicon.words(self.own_words)

    @cached_property
    def meaning(self) -> Meaning:
        return self._lexicon.meaning(self.own_words)

    @cached_property
    def measures(self) -> bool:
        """Whether it names something that is measured, such as a price."""
        return any(meaning.measures for meaning in self._lexicon.meanings(self.own_words))

    @cached_property
    def ids(self) -> list[re.Match[str]]:
        return [match for match in values.ids(self.text) if not self.is_measured(match[0])]

    def is_measured(self, token: str) -> bool:
        """Whether it is part of a number with a unit, and so no id: $12000 names nothing."""
        return any(amount.has_unit and token in amount.text for amount in self.amounts)

    @cached_property
    def amounts(self) -> list[values.Amount]:
        return values.amounts(self.text, self._lexicon) if values.has_digit(self.text) else []

    def may_have_unit(self) -> bool:
        """If not, none of its amounts has one."""
        return any(self.cues.cue(name).may_be_in(self.text) for name in _UNITS)

    def has(self, cue: str) -> bool:
        if cue not in self._has:
            self._has[cue] = self.cues.cue(cue).is_in(self.own_words)
        return self._has[cue]

    def find(self, cue: str) -> re.Match[str] | None:
        return self.cues.cue(cue).search(self.own_words)

    def may_mark(self, cues: Sequence[Cue]) -> Sequence[Cue]:
        """The cues that may match `marked` for some word. That of a long sentence starts and ends anywhere."""
        text, unmarked = self.own_words, self.cues.unmarked
        return cues if len(text) > MAX_CONTEXT else [cue for cue in cues if unmarked(cue).may_be_in(text)]

    def marked(self, start: int, end: int) -> str:
        """The text around a word, with « and » around that word."""
        text = self.own_words
        return f"{text[max(start - MAX_CONTEXT, 0) : start]}«{text[start:end]}»{text[end : end + MAX_CONTEXT]}"

    def clause_at(self, position: int) -> slice:
        start = 0
        for match in self._breaks:
            if match.start() > position:
                return slice(start, match.start())
            start = min(match.end(), position)
        return slice(start, len(self.text))

    def asserts(self, position: int) -> bool:
        """Whether what stands at the position is stated as a fact: not asked, supposed, reported, denied or planned."""
        cue, text, clause = self.cues.cue, self.own_words, self.clause_at(position)
        return not (
            cue("question").is_in(text[clause.start : clause.stop + 1])
            or cue("unreal").is_in(text[clause.start : position])
            or cue("supposing").is_in(text[:position])
            or (self.lead and self.lead.introduces_no_facts)
        )

    def states_value(self, position: int) -> bool:
        """Whether the value at the position is asserted, and not given as an estimate or an example."""
        return self.asserts(position) and not any(s.has("estimate") or s.has("example") for s in (self, self.lead) if s)

    @cached_property
    def introduces_no_facts(self) -> bool:
        return self.has("example") or self.has("quoting") or not self.asserts(len(self.text) - 2)

    @cached_property
    def _breaks(self) -> list[re.Match[str]]:
        return self.cues.cue("clause_break").matches(self.own_words)


def unquoted(text: str) -> str:
    """The text with quotations blanked out."""
    if '"' not in text and "'" not in text:
        return text
    return _QUOTATION.sub(lambda quotation: f'"{"_" * (len(quotation[0]) - 2)}"', text)


def prose(content: str, lexicon: Lexicon) -> str:
    """A reply without its thinking, code and written-out calls. Of one in JSON, the fields that speak to the user."""
    text = strip_thinking(content)
    text = _CALL_MARKUP.sub("\n", text) if "<" in text else text
    if "{" not in text or not _JSON.match(text):
        return _CODE.sub("\n", text) if "```" in text else text
    fields = []
    for key, _, escaped in _JSON_FIELD.findall(text):
        with suppress(ValueError):
            fields += [json.loads(f'"{escaped}"', strict=False)] if key.lower() in lexicon.names("reply_keys") else []
    return "\n".join(fields)


def split_sentences(text: str, lexicon: Lexicon) -> list[Sentence]:
    """Block quotes are left out."""
    sentences: list[Sentence] = []
    lead = None
    for line in filter(None, text.splitlines()):
        if line.lstrip().startswith(">"):
            continue
        item = _ITEM.match(line)
        parts = _split_line(line[item.end() :] if item else line, lexicon)
        for part in parts:
            sentences.append(Sentence(part, lexicon, lead, item is not None))
        # What a line such as "Here is a draft:" introduces runs on over the paragraphs that follow it.
        if parts and not item and not (lead and lead.has("quoting")):
            lead = Sentence(parts[-1], lexicon, None, is_item=False) if sentences[-1].text.endswith(":") else None
    return sentences


def _split_line(line: str, lexicon: Lexicon) -> list[str]:
    """A quotation is not split, even if it holds several sentences."""
    masked = line
    if '"' in line or "“" in line or "「" in line:
        masked = _SPEECH.sub(lambda speech: speech[0][-2:].rjust(len(speech[0]), "_"), line)
    parts, start = [], 0
    for match in lexicon.sentence_end.finditer(masked):
        parts.append(line[start : match.end()].strip())
        start = match.end()
    if rest := line[start:].strip():
        parts.append(rest)
    if len(line) <= MAX_SENTENCE:
        return parts
    return [part[start : start + MAX_SENTENCE] for part in parts for start in range(0, len(part), MAX_SENTENCE)]


def as_written(words: str, content: str) -> str:
    """The words letter for letter as they stand in the reply, where JSON may have escaped some of them."""
    spellings = (words, json.dumps(words, ensure_ascii=False)[1:-1], json.dumps(words)[1:-1])
    return next((spelling for spelling in spellings if spelling in content), content[:MAX_SENTENCE])
