"""The terms by which requests are compared: stems in English, pairs of characters in Chinese, and known synonyms."""

import re
from functools import cache
from pathlib import Path

import yaml

from evaluator_agent._util.formatting import HAN, KANA
from evaluator_agent.scoring.verifier.cues import any_of

OPENING_CHARS = 400
_MIN_TERMS = 2
_CJK_RUN = re.compile(f"[{KANA}{HAN}]+")
_WORD_OR_CJK_RUN = re.compile(rf"{_CJK_RUN.pattern}|[^\s\u3000-\u9fff\uff00-\uffef,;:!?()\"'’]+")
_STOP_WORDS_ZH = re.compile(
    r"你好|您好|在吗|请问|麻烦|谢谢|一下|可以|能不能|怎么|什么|这个|那个|[我你您的了吗呢吧啊呀请帮把要想给是]"
)
_STOP_WORDS = re.compile(
    "the|and|for|you|your|can|could|would|like|need|want|help|please|with|this|that|have|has|had|are|was|were|not|"
    "but|from|about|some|any|there|hello|hey|thanks|thank|just|get|make|what|how|know|let|hoping|looking|recent|"
    "recently|today|out|all|assist|assistance"
)
_SUFFIX = re.compile(r"(?<=\w{3})l?(?:ation|ing|ed|e?s|e)?$")


def opening_terms(turns: list[str]) -> dict[str, str]:
    """Map each term of the first turn to its original text. After a mere greeting, read on."""
    pattern, meanings = _synonyms()
    terms: dict[str, str] = {}
    for turn in turns[:3]:
        text = turn[:OPENING_CHARS].lower().replace("’", "'")
        for found in pattern.finditer(text):
            terms.setdefault(meanings[found["spaced"] or found[0]], found[0])
        for run in _WORD_OR_CJK_RUN.findall(_STOP_WORDS_ZH.sub(" ", pattern.sub(" ", text))):
            if _CJK_RUN.match(run):
                terms |= {run[at : at + 2]: run[max(0, at - 2) : at + 4] for at in range(len(run) - 1)}
            elif len(word := run.rstrip(".")) > 2 and word.isalpha() and not _STOP_WORDS.fullmatch(word):
                terms.setdefault(_SUFFIX.sub("", word).rstrip("l"), word)
        if len(terms) >= _MIN_TERMS:
            break
    return terms


@cache
def _synonyms() -> tuple[re.Pattern[str], dict[str, str]]:
    """A pattern for all the synonyms, and the term of each."""
    groups = yaml.safe_load(Path(__file__).with_name("synonyms.yaml").read_text(encoding="utf-8"))
    meanings = {word.removesuffix("e"): name for name, words in groups.items() for word in words.split(", ")}
    spaced, unspaced = (any_of(word for word in meanings if word.isascii() is wanted) for wanted in (True, False))
    return re.compile(rf"(?<![a-z])(?P<spaced>{spaced})(?:e|e?s|l?ed|l?ing)?(?![a-z])|{unspaced}"), meanings
