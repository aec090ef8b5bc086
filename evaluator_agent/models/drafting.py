"""Asks a model to draft test cases, for an agent or for a skill."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TypeVar

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import t
from evaluator_agent.models.build import chat_model
from evaluator_agent.models.calls import CallFailed, Prompt, StructuredCaller
from evaluator_agent.models.params import Model
from evaluator_agent.models.replies import read_struct
from evaluator_agent.trajectory.text import shorten

T = TypeVar("T")

_MAX_CASE_CHARS = 400


async def ask_for_drafts(
    model: Model,
    instructions: str,
    facts: Iterable[str],
    existing: Iterable[str],
    reply: type[T],
    key: str,
    secrets: Sequence[str] = (),
) -> T:
    """Makes one call, and returns its reply. Raises EvaluatorError if there is none to read.

    Args:
        facts: Paragraphs about what is tested. Keys and `secrets` in them are masked.
        existing: The cases that the drafts should not repeat.
        reply: The reply's type, and `key` the field by which it is found in the model's text.
    """
    masker = await in_thread(Masker, secrets)
    listed = "".join(f"\n- {shorten(masker.text(case), _MAX_CASE_CHARS)}" for case in existing)
    parts = [*map(masker.text, facts), listed and f"These cases exist already, so write others:{listed}"]
    caller = StructuredCaller(await in_thread(chat_model, model, retries=0), "model")
    try:
        prompt = Prompt(instructions, "\n\n".join(filter(None, parts)))
        return await caller.ask(prompt, partial(read_struct, reply, key), retry_unreadable=False)
    except (CallFailed, EvaluatorError) as error:
        raise EvaluatorError(t("No cases were drafted. {error}", error=error)) from error
