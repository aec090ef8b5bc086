"""A quick test that rules a regular expression out for most texts, before `re` is asked.

`re` tries every alternative at every position. Rust's `regex` is tens of times quicker, but has no look-arounds. So it
gets a looser pattern, which matches wherever the real one does.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import takewhile

from evaluator_agent._util.rust_regex import matcher

Screen = Callable[[str], bool]

ADDED_CUE = "(?i:"  # opens a cue that a suite has added, which may use any syntax and is never screened
_CHINESE = "\u3000-\u9fff"
_CHINESE_PART = re.compile(rf"[{_CHINESE}]|\[[{_CHINESE}]+\]")
_TOKEN = re.compile(r"\(\?<?[=!]|\(\?P<\w+>|\\.|\[(?:\\.|[^\]])+\]|(?:[?*+]|\{[\d,]+\})[?+]?|[a-z' ]+|.", re.S)
_LOOK_AROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
_MAX_COUNT = 2  # a higher one makes the automaton large
# The engines disagree on what a letter or a digit is, so any character outside ASCII counts, except for « and ».
_OTHER = r"\x80-\xaa\xac-\xba\xbc-\x{10ffff}"
_LOOSER = {
    r"\w": f"[0-9A-Za-z_{_OTHER}]",
    r"\W": "[^0-9A-Za-z_]",
    r"\d": f"[0-9{_OTHER}]",
    r"\s": r"[\s\x1c-\x1f]",
    r"\b": "",
    "$": "(?m:$)",
}


is_valid = matcher("")
has_no_chinese = matcher(f"^[^{_CHINESE}]*$")  # and is valid


def no_screen(text: str) -> bool:
    return True


def screen(expression: str) -> Screen:
    """If the screen says no to a text that passes `is_valid`, the expression is nowhere in it."""
    return no_screen if ADDED_CUE in expression else matcher(_loosened(expression))


def without_marks(expression: str) -> str:
    """For screening a whole sentence with a cue that is meant for one word of it, marked with « and »."""
    return "".join(token for token in _TOKEN.findall(expression) if token not in "«»")


@cache
def needs_chinese(expression: str) -> bool:
    """Whether every match has a Chinese character in it."""
    if ADDED_CUE in expression or has_no_chinese(expression):
        return False
    return _group_needs_chinese(iter(_TOKEN.findall(expression)))


def _group_needs_chinese(tokens: Iterator[str]) -> bool:
    alternatives = [[False]]  # for each part of each, whether it does
    for token in takewhile(lambda token: token != ")", tokens):
        if token == "|":
            alternatives.append([False])
        elif token.startswith(("?", "*", "{0")):
            alternatives[-1][-1] = False
        elif token.startswith("("):
            alternatives[-1].append(_group_needs_chinese(tokens) and token not in _LOOK_AROUNDS)
        else:
            alternatives[-1].append(_CHINESE_PART.fullmatch(token) is not None)
    return all(map(any, alternatives))


def _loosened(expression: str) -> str:
    kept, depth = [], 0  # of brackets, inside a look-around
    for token in _TOKEN.findall(expression):
        if depth or token in _LOOK_AROUNDS:
            depth += token.startswith("(") - (token == ")")
        else:
            kept.append(_looser(token))
    if "(?i" in expression:
        kept.append("|[İı]")  # only `re` takes these Turkish letters for cases of i
    return "".join(kept)


@cache
def _looser(token: str) -> str:
    if token.startswith("(?P"):
        return "(?:"
    if token.startswith("[^"):
        return "(?s:.)" if re.search(r"\\[wWds]", token) else token
    if token.startswith("["):
        return re.sub(r"\\.", lambda escape: _LOOSER.get(escape[0], escape[0]), token)
    if token.startswith("{"):
        counts = re.findall(r"\d+", token)
        return token.rstrip("?+") if int(counts[-1]) <= _MAX_COUNT else "*" if counts[0] == "0" else "+"
    return token[0] if token[0] in "?*+" else _LOOSER.get(token, token)
