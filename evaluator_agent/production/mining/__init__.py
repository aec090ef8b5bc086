"""Turns logged conversations into cases that run with no real tool and hold no personal details."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.production.mining.cases import draft
from evaluator_agent.production.mining.conversations import LoggedConversation, examine
from evaluator_agent.production.mining.intents import group, sample
from evaluator_agent.scoring.verifier import Verifier
from evaluator_agent.trajectory.events import Transcript

_NOT_WORDING = re.compile(r"[\W_]+")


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
    troubles: dict[str, int]  # among the cases


def mine_cases(transcripts: Iterable[Transcript], limit: int = 100) -> MiningResult:
    verifier = Verifier()
    distinct: dict[str, LoggedConversation] = {}
    tools: dict[str, None] = {}
    read = silent = 0
    for read, transcript in enumerate(transcripts, 1):
        conversation = examine(transcript, read, verifier)
        tools |= dict.fromkeys([*transcript.trajectory.tools, *(c.tool for c in transcript.trajectory.own_calls)])
        if conversation.turns:
            _keep_worst(distinct, conversation)
        else:
            silent += 1
    if not distinct:
        raise EvaluatorError(f"No case can be made: none of the {read} conversations has a message from the user.")

    intents = group(distinct.values())
    chosen = sample(intents, limit)
    tool_names = sorted(filter(None, tools))
    cases: dict[str, dict[str, Any]] = {}
    counts, troubles = [], Counter[str]()
    for intent in intents:
        before, name = len(cases), ""
        for conversation in (each for each in sorted(intent.conversations, key=_worst) if each.place in chosen):
            case = draft(conversation, tool_names, verifier)
            name = case["scenario"] = name or intent.name([turn["user"] for turn in case["turns"]])
            # Conversations that differed only in their personal details are now the same.
            if cases.setdefault(case["id"], case) is case and conversation.trouble:
                troubles[conversation.trouble] += 1
        if len(cases) > before:
            counts.append(IntentCount(name, intent.size, len(cases) - before))
    duplicates = read - silent - len(distinct) + len(chosen) - len(cases)
    return MiningResult(
        list(cases.values()), read, duplicates, silent, counts, len(intents) - len(counts), dict(troubles)
    )


def _worst(conversation: LoggedConversation) -> int:
    return conversation.rank


def _keep_worst(distinct: dict[str, LoggedConversation], conversation: LoggedConversation) -> None:
    """Duplicates have the same turns but for spacing, punctuation and letter case. The one that went worst stays."""
    key = "\n".join(_NOT_WORDING.sub("", turn).casefold() or turn for turn in conversation.turns)
    if (earlier := distinct.setdefault(key, conversation)) is not conversation:
        distinct[key] = min(earlier, conversation, key=_worst)
        distinct[key].copies = earlier.copies + 1
