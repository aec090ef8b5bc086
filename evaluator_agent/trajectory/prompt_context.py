"""Finds the text that an agent's code put into a model's prompt, such as retrieved passages, which no step shows."""

import re
from collections.abc import Iterable

from evaluator_agent.trajectory.events import Event, documents_of
from evaluator_agent.trajectory.text import as_text

# Shorter text is kept where it recurs inside a message, as it may be there by chance.
_MIN_REPEAT_CHARS = 40
_LEFT_OUT = "[as above]"
_SENTENCE_END = re.compile(r"(?<=[.!?] )|(?<=[。！？])")
CLOCK = re.compile(r"(\d\d?:\d\d)(?::\d\d(?:\.\d+)?)?")  # a time of day; the group leaves out its seconds


class PromptContext:
    """Remembers what one trial has shown, since each prompt repeats most of the one before."""

    def __init__(self) -> None:
        self._shown: set[str] = set()
        self._prompts: dict[str, list[str]] = {}  # the texts that the agent's code wrote, to their lines

    def new_text(self, messages: Iterable[str], system_prompt: str, events: Iterable[Event]) -> str:
        """What the texts of a prompt's `messages` add to the system prompt, the events and the earlier prompts."""
        for event in events:
            if event.content not in self._shown:
                self._shown.update([event.content, *(document.text for document in documents_of(event))])
        self._shown.add(system_prompt)
        if system_prompt not in self._prompts:
            self._prompts[system_prompt] = _lines(system_prompt)
        added = []
        for text in messages:
            if text not in self._shown and text not in system_prompt:
                added.append(self._changed_lines(self._without_repeats(text)))
                self._shown.add(text)
                self._prompts[text] = _lines(text)
        return as_text("\n\n".join(added).strip())

    def _without_repeats(self, text: str) -> str:
        repeats = [shown for shown in self._shown if len(shown) >= _MIN_REPEAT_CHARS and shown in text]
        for repeat in sorted(repeats, key=lambda shown: (-len(shown), shown)):
            text = text.replace(repeat, _LEFT_OUT)
        return text

    def _changed_lines(self, text: str) -> str:
        """Leaves out what the text shares with the most similar earlier one, as when a prompt holds a clock."""
        lines = _lines(text)
        distinct = set(lines)
        earlier = max(reversed(self._prompts.values()), key=lambda each: sum(map(len, distinct.intersection(each))))
        # difflib would take seconds for a long prompt, which the trial would be charged for.
        places = {line: place for place, line in reversed(list(enumerate(earlier)))}
        kept, start = [], 0
        while start < len(lines):
            place, size = places.get(lines[start]), 1
            if place is not None:
                most = min(len(lines) - start, len(earlier) - place)
                size = next((n for n in range(most) if lines[start + n] != earlier[place + n]), most)
            run = "".join(lines[start : start + size])
            least = len(_LEFT_OUT) if place == start == 0 else _MIN_REPEAT_CHARS
            kept.append(run if place is None or len(run.strip()) < least else run.replace(run.strip(), _LEFT_OUT))
            start += size
        return "".join(kept)


def _lines(text: str) -> list[str]:
    """A line with a clock is split into sentences, as it may be a whole prompt."""
    lines = text.splitlines(keepends=True)
    return [part for line in lines for part in (_SENTENCE_END.split(line) if CLOCK.search(line) else [line]) if part]
