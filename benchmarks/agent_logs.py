"""One long coding session, as each family of agent writes it. Its tools return pieces of Python's own library."""

import json
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

Records = Iterator[dict[str, Any]]
ASKING = ["Why does {} fail on line {}?", "看看 {} 的第 {} 行", "Tidy up {} near line {}, then run the tests."]
REPLIES = [
    "I read {}. Line {} looks right.",
    "I have updated {} at line {}, and the tests pass.",
    "已检查 {} 第 {} 行。",
]


class Turn(NamedTuple):
    id: str
    asked: str
    args: dict[str, str]
    output: str
    reply: str


Session = list[Turn]


def coding_session(turns: int) -> Session:
    chance, files, session = Random(turns), sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")), []
    for number in range(turns):
        file = chance.choice(files)
        lines = file.read_text(encoding="utf-8").splitlines()
        at = chance.randrange(len(lines))
        asked, reply = (chance.choice(texts).format(file.name, at) for texts in (ASKING, REPLIES))
        args = {"command": f"sed -n {at},+100p {file.name}"}
        session.append(Turn(f"t{number}", asked, args, "\n".join(lines[at : at + 100]), reply))
    return session


def claude_code(session: Session) -> Records:
    for turn in session:
        for kind, block in (
            ("user", {"type": "text", "text": turn.asked}),
            ("assistant", {"type": "tool_use", "id": turn.id, "name": "Bash", "input": turn.args}),
            ("user", {"type": "tool_result", "tool_use_id": turn.id, "content": turn.output}),
            ("assistant", {"type": "text", "text": turn.reply}),
        ):
            yield {"type": kind, "sessionId": "s", "message": {"role": kind, "content": [block]}}


def codex(session: Session) -> Records:
    yield {"type": "session_meta", "payload": {"id": "s"}}
    for turn in session:
        for item in (
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": turn.asked}]},
            {"type": "function_call", "call_id": turn.id, "name": "shell", "arguments": json.dumps(turn.args)},
            {"type": "function_call_output", "call_id": turn.id, "output": turn.output},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": turn.reply}]},
        ):
            yield {"type": "response_item", "payload": item}


def gemini_cli(session: Session) -> Records:
    yield {"sessionId": "s", "projectHash": "p"}
    for turn in session:
        call = {"id": turn.id, "name": "run_shell_command", "args": turn.args, "result": turn.output}
        yield {"id": f"{turn.id}a", "type": "user", "content": turn.asked}
        yield {"id": f"{turn.id}b", "type": "gemini", "content": "", "toolCalls": [call]}
        yield {"id": f"{turn.id}c", "type": "gemini", "content": turn.reply}


def opencode(session: Session) -> Records:
    for turn in session:
        state = {"status": "completed", "input": turn.args, "output": turn.output}
        for role, part in (
            ("user", {"type": "text", "text": turn.asked}),
            ("assistant", {"type": "tool", "callID": turn.id, "tool": "bash", "state": state}),
            ("assistant", {"type": "text", "text": turn.reply}),
        ):
            yield {"info": {"sessionID": "s", "role": role}, "parts": [part]}


def openhands(session: Session) -> Records:
    for turn in session:
        yield {"source": "user", "action": "message", "args": {"content": turn.asked}}
        yield {"source": "agent", "action": "run", "id": turn.id, "args": turn.args}
        yield {"source": "agent", "observation": "run", "cause": turn.id, "content": turn.output}
        yield {"source": "agent", "action": "message", "args": {"content": turn.reply}}


def swe_agent(session: Session) -> Records:
    history = []
    for turn in session:
        history += [{"role": "user", "content": turn.asked}, {"role": "assistant", "action": turn.args["command"]}]
        history += [{"role": "user", "content": turn.output}, {"role": "assistant", "content": turn.reply}]
    yield {"history": history, "trajectory": []}


def atif(session: Session) -> Records:
    steps: list[dict[str, Any]] = []
    for turn in session:
        calls = [{"tool_call_id": turn.id, "function_name": "bash", "arguments": turn.args}]
        steps.append({"source": "user", "message": turn.asked})
        steps.append({"source": "agent", "tool_calls": calls, "observation": {"results": [{"content": turn.output}]}})
        steps.append({"source": "agent", "message": turn.reply})
    yield {"schema_version": "ATIF-v1.4", "session_id": "s", "steps": steps}


def otel(session: Session) -> Records:
    """A trace for each turn, in OpenInference's attributes."""
    for number, turn in enumerate(session):
        spans = ("AGENT", "coder", turn.asked, turn.reply), ("TOOL", "bash", json.dumps(turn.args), turn.output)
        for depth, (kind, name, given, returned) in enumerate(spans):
            yield {
                "name": name,
                "context": {"trace_id": turn.id, "span_id": f"{turn.id}-{depth}"},
                "parent_id": f"{turn.id}-0" if depth else None,
                "start_time": 1_700_000_000 + 10 * number + depth,
                "end_time": 1_700_000_005 + 10 * number - depth,
                "attributes": {"openinference.span.kind": kind, "input.value": given, "output.value": returned},
            }


LOGS = {each.__name__: each for each in (claude_code, codex, gemini_cli, opencode, openhands, swe_agent, atif, otel)}
