"""Turns logged conversations into cases that run with no real tool and hold no personal details."""

import re
from collections import Counter
from collections.abc import Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.language import use_language
from evaluator_agent._util.translation import t
from evaluator_agent.production.mining.cases import draft_case
from evaluator_agent.production.mining.conversations import LoggedConversation, describe_conversation
from evaluator_agent.production.mining.intents import choose_conversations, group_by_intent
from evaluator_agent.scoring.verifier import Verifier
from evaluator_agent.trajectory.agents import role_of
from evaluator_agent.trajectory.events import Transcript

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_by_rank = attrgetter("rank")
_NON_LETTERS = re.compile(r"[\W_]+")


class IntentCount(Struct):
    name: str
    conversations: int
    cases: int


class MiningResult(Struct):
    cases: list[dict[str, Any]]
    conversations: int
    duplicates: int
    silent: int  # conversations in which the user says nothing
    intents: list[IntentCount]  # those that gave a case, most frequent first
    intents_left_out: int
    troubles: dict[str, int]  # how many cases show each kind of problem


def mine_cases(
    transcripts: Iterable[Transcript],
    limit: int = 100,
    model: "BaseChatModel | None" = None,
    *,
    language: str | None = None,
) -> MiningResult:
    """Draft up to `limit` cases that cover the intents in the transcripts and lean towards what went wrong.

    A `model` names the intents, and joins those that differ only in wording. `language` is as for `evaluate`.
    """
    with use_language(language):
        return _mine(transcripts, limit, model)


def _mine(transcripts: Iterable[Transcript], limit: int, model: "BaseChatModel | None") -> MiningResult:
    verifier = Verifier()
    distinct: dict[str, LoggedConversation] = {}
    tools: dict[str, None] = {}
    steering: set[str] = set()  # a mocked hand-off would hand nothing off
    read = silent = 0
    for read, transcript in enumerate(transcripts, 1):
        conversation = describe_conversation(transcript, read, verifier)
        tools |= dict.fromkeys([*transcript.trajectory.tools, *(c.tool for c in transcript.trajectory.own_calls)])
        steering.update(c.tool for c in transcript.trajectory.own_calls if role_of(c, transcript.trajectory))
        if conversation.turns:
            _keep_worst(distinct, conversation)
        else:
            silent += 1
    if not distinct:
        raise EvaluatorError(
            t("No case can be made: none of the {count} conversations has a message from the user.", count=read)
        )

    intents = group_by_intent(distinct.values())
    if model is not None:
        from evaluator_agent.production.mining.naming import name_intents

        intents = name_intents(intents, model)
    chosen = choose_conversations(intents, limit)
    tool_names = sorted(filter(None, tools.keys() - steering))
    cases: dict[str, dict[str, Any]] = {}
    counts, troubles = [], Counter[str]()
    for intent in intents:
        before, name = len(cases), ""
        for conversation in (each for each in sorted(intent.conversations, key=_by_rank) if each.position in chosen):
            case = draft_case(conversation, tool_names, verifier)
            name = case["scenario"] = name or intent.name([turn["user"] for turn in case["turns"]])
            # Conversations that differed only in their personal details are now the same.
            if cases.setdefault(case["id"], case) is case and conversation.problem:
                troubles[conversation.problem] += 1
        if len(cases) > before:
            counts.append(IntentCount(name, intent.size, len(cases) - before))
    duplicates = read - silent - len(distinct) + len(chosen) - len(cases)
    return MiningResult(
        list(cases.values()), read, duplicates, silent, counts, len(intents) - len(counts), dict(troubles)
    )


def _keep_worst(distinct: dict[str, LoggedConversation], conversation: LoggedConversation) -> None:
    """Add a conversation. Of those that differ only in spacing, punctuation and letter case, keep the worst."""
    key = "\n".join(_NON_LETTERS.sub("", turn).casefold() or turn for turn in conversation.turns)
    if (earlier := distinct.setdefault(key, conversation)) is not conversation:
        distinct[key] = min(earlier, conversation, key=_by_rank)
        distinct[key].copies = earlier.copies + 1
