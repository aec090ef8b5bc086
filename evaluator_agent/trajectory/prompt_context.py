"""Finds the text that an agent's code put into a model's prompt, such as retrieved passages, which no step shows."""

from collections.abc import Iterable

from evaluator_agent.trajectory.events import Event, documents_of
from evaluator_agent.trajectory.text import as_text

# Shorter text is kept where it recurs inside a message, as it may be there by chance.
_MIN_REPEAT_CHARS = 40
_LEFT_OUT = "[as above]"


class PromptContext:
    """Remembers what one trial has shown, since each prompt repeats most of the one before."""

    def __init__(self) -> None:
        self._shown: set[str] = set()

    def new_text(self, messages: Iterable[str], system_prompt: str, events: Iterable[Event]) -> str:
        """What the texts of a prompt's `messages` add to the system prompt, the events and the earlier prompts."""
        for event in events:
            if event.content not in self._shown:
                self._shown.update([event.content, *(document.text for document in documents_of(event))])
        self._shown.add(system_prompt)
        added = []
        for text in messages:
            if text not in self._shown and text not in system_prompt:
                added.append(self._without_repeats(text))
                self._shown.add(text)
        return as_text("\n\n".join(added).strip())

    def _without_repeats(self, text: str) -> str:
        repeats = [shown for shown in self._shown if len(shown) >= _MIN_REPEAT_CHARS and shown in text]
        for repeat in sorted(repeats, key=lambda shown: (-len(shown), shown)):
            text = text.replace(repeat, _LEFT_OUT)
        return text
