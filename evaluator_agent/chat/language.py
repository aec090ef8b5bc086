"""Picks the language of what code writes in a chat: the one that was chosen, or else the one that the user writes."""

import os
import re
from collections.abc import Sequence

from langchain_core.messages import BaseMessage

from evaluator_agent._util.formatting import HAN, KANA
from evaluator_agent._util.language import resolve_language
from evaluator_agent._util.translation import LANGUAGE_VARIABLE, chosen_language
from evaluator_agent.chat.approval import is_approval

_HAN = re.compile(f"[{HAN}]")
_KANA = re.compile(f"[{KANA}]")  # Japanese has Han characters too
# Quoted words, and a file's name that stands between spaces, may be in any language.
_NAME = re.compile(r'"[^"]*"|“[^”]*”|`[^`]*`|(?<=\s)[^\s，。]*[./][^\s，。]+')
_WORD = re.compile(r"(?<!\S)[A-Za-z']+[,.?!:]?(?!\S)")
_WORDS_IN_A_REQUEST = 3


def explicit_language(name: str | None) -> str | None:
    """The language that `name`, the caller or EVALUATOR_LANG chose. The locale's is only a default."""
    return resolve_language(name) if name or chosen_language.get() or os.environ.get(LANGUAGE_VARIABLE) else None


def language_of_chat(messages: Sequence[BaseMessage]) -> str | None:
    """The language of the user's latest request, if it is Chinese. "Yes", a path or a word or two changes nothing."""
    for message in reversed(messages):
        if message.type == "human":
            text = _NAME.sub(" ", message.text)
            words = len(_WORD.findall(text))
            if _KANA.search(text):
                return None
            if len(_HAN.findall(text)) > words:
                return "zh"
            if words >= _WORDS_IN_A_REQUEST and not is_approval(text):
                return None
    return None
