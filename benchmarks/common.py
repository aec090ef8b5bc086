"""What the peers' scripts share: options, the agent in their calling convention, and the criteria."""

import argparse
import json
import os
from collections.abc import Awaitable, Callable
from typing import Any, NotRequired, TypedDict

import replay
import wording
from work import TOOLS, model_agent, plain_agent

parser = argparse.ArgumentParser()
parser.add_argument("agent", choices=["plain", "model", "replay"])
parser.add_argument("--judged", action="store_true")
parser.add_argument("--n", type=int, default=100)
parser.add_argument("--rounds", type=int, default=1)
parser.add_argument("--concurrency", type=int, default=64)
parser.add_argument("--tuned", action="store_true", help="one judge call; optional logging and caches off")
ARGS = parser.parse_args()
JUDGED, REPLAY = ARGS.judged, ARGS.agent == "replay"
CHECKS = 4 if JUDGED else 1 if REPLAY else 2  # the tools, and the judge's three criteria or the answer's text
TOTAL = ARGS.n * ARGS.rounds

BASE_URL = os.environ["OPENAI_BASE_URL"]
JUDGE = "gpt-4o-mini"
CRITERIA = {
    "correctness": "The final answer is correct and supported by the tool results.",
    "process": "The agent called the right tools in a sensible order with valid arguments.",
    "efficiency": "The agent made no redundant or unnecessary calls.",
}
SCHEMA = {
    "title": "Verdict",
    "type": "object",
    "properties": {"reason": {"type": "string"}}
    | {name: {"type": "number", "description": rubric} for name, rubric in CRITERIA.items()},
    "required": ["reason", *CRITERIA],
    "additionalProperties": False,
}
RESPONSE_FORMAT = {"type": "json_schema", "json_schema": {"name": "Verdict", "strict": True, "schema": SCHEMA}}


class Step(TypedDict):
    tool: str
    args: dict[str, Any]
    result: str


class Outcome(TypedDict):
    answer: str
    steps: list[Step]
    dialogue: NotRequired[list[str]]  # what else was said in a replayed conversation


Agent = Callable[..., Awaitable[Outcome]]


def judge_prompt(asked: str, outcome: Outcome) -> str:
    return f"Score the agent from 0 to 1 on each criterion.\nTask: {asked}\nRun: {json.dumps(outcome)}"


def question(i: int) -> str:
    """A replayed conversation's number comes first."""
    return f"{i} {replay.conversations()[i].user[0]}" if REPLAY else wording.question(i)


def recorded(asked: str) -> replay.Conversation:
    return replay.conversations()[int(asked.partition(" ")[0])]


def expected_tools(asked: str) -> list[str]:
    return recorded(asked).tools if REPLAY else TOOLS


def right_tools(asked: str, outcome: Outcome) -> bool:
    return [step["tool"] for step in outcome["steps"]] == expected_tools(asked)


def steps_in(messages: list[replay.Message]) -> list[Step]:
    calls = [call["function"] for message in messages for call in message.get("tool_calls") or ()]
    results = (message["content"] for message in messages if message["role"] == "tool")
    return [Step(tool=call["name"], args=json.loads(call["arguments"]), result=next(results, "")) for call in calls]


def make_agent() -> Agent:
    graph = model_agent() if ARGS.agent == "model" else None

    async def run_plain(asked: str) -> Outcome:
        *messages, last = await plain_agent([{"role": "user", "content": asked}])
        return {"answer": last["content"], "steps": steps_in(messages)}

    async def run_replay(asked: str) -> Outcome:
        conversation = recorded(asked)
        messages = [{"role": "system", "content": conversation.system}]
        for said in conversation.user:
            messages.append({"role": "user", "content": said})
            messages += await replay.replay_agent(messages)
        system, _, *rest, last = messages
        dialogue = [f"{m['role']}: {m['content']}" for m in (system, *rest) if m["role"] != "tool" and m["content"]]
        return {"answer": last["content"], "steps": steps_in(rest), "dialogue": dialogue}

    async def run_graph(asked: str) -> Outcome:
        messages = (await graph.ainvoke({"messages": [("user", asked)]}))["messages"]
        results = {m.tool_call_id: m.content for m in messages if m.type == "tool"}
        calls = [c for m in messages if m.type == "ai" for c in m.tool_calls]
        steps = [Step(tool=c["name"], args=c["args"], result=results[c["id"]]) for c in calls]
        return {"answer": messages[-1].content, "steps": steps}

    return {"plain": run_plain, "model": run_graph, "replay": run_replay}[ARGS.agent]


def finish(run: Callable[[], int]) -> None:
    """Run the evaluation; fail unless every trial passed every check."""
    passed = run()
    if passed != TOTAL:
        raise SystemExit(f"{passed} of {TOTAL} trials passed")
