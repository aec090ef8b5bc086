"""An agent that replays recorded conversations, so that every harness meets real text."""

import gzip
import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

Message = dict[str, Any]
SAMPLE = Path("conversations.json")  # run.py writes it into the harness's working folder


class Conversation(NamedTuple):
    system: str  # its last line is the conversation's number, by which the agent knows it
    user: list[str]
    responses: list[list[Message]]  # to each of the user's messages

    @property
    def tools(self) -> list[str]:
        messages = (message for response in self.responses for message in response)
        return [call["function"]["name"] for message in messages for call in message.get("tool_calls") or ()]


def sample(folder: Path, size: int) -> list[Conversation]:
    """Evenly spaced conversations from the folder's JSON Lines files, of those that can be replayed."""
    found: list[Conversation] = []
    for path in sorted([*folder.glob("*.jsonl"), *folder.glob("*.jsonl.gz")]):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
            found += filter(None, (_conversation(json.loads(line).get("messages", [])) for line in lines))
    if len(found) < size:
        raise SystemExit(f"{folder} holds {len(found)} conversations that can be replayed, and {size} are needed")
    chosen = (found[number * len(found) // size] for number in range(size))
    return [each._replace(system=f"{each.system}\n{number}") for number, each in enumerate(chosen)]


def _conversation(messages: list[Message]) -> Conversation | None:
    """The turns in which the user writes text and the agent ends with a reply, up to the first that is not so."""
    system, user = "", []
    responses: list[list[Message]] = []
    for message in messages:
        if message["role"] == "system":
            system += message["content"]
        elif message["role"] == "user":
            user.append(message["content"])
            responses.append([])
        elif responses:
            responses[-1].append(message)
    turns = 0
    for said, response in zip(user, responses, strict=True):
        last = response[-1] if response else {}
        if not (said and isinstance(said, str) and last.get("role") == "assistant") or last.get("tool_calls"):
            break
        turns += 1
    return Conversation(system, user[:turns], responses[:turns]) if turns else None


@cache
def conversations() -> list[Conversation]:
    return [Conversation(*each) for each in json.loads(SAMPLE.read_bytes())]


async def replay_agent(messages: list[Message]) -> list[Message]:
    conversation = conversations()[int(messages[0]["content"].rpartition("\n")[2])]
    return conversation.responses[sum(message["role"] == "user" for message in messages) - 1]
