"""Reads conversations from a table, with a row for each message, each question and answer, or each conversation."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.tables import column_key, read_tables
from evaluator_agent._util.translation import joined, t
from evaluator_agent.trajectory.readers.chat import CONVERSATION_KEYS
from evaluator_agent.trajectory.readers.dialects import Message, decoded
from evaluator_agent.trajectory.readers.records import OnProblem
from evaluator_agent.trajectory.readers.row_order import in_time_order

# The names that each column goes by, the likeliest first.
_COLUMNS = {
    "conversation": (*CONVERSATION_KEYS, "conversation", "session", "会话ID", "对话ID", "会话编号", "对话编号", "会话"),
    "id": ("id", "编号"),
    "time": ("timestamp", "created_at", "time", "datetime", "时间", "发送时间", "创建时间"),
    "role": ("role", "speaker", "sender", "author", "from", "角色", "发送方", "发送者", "说话人", "发言人"),
    "content": ("content", "message", "text", "utterance", "body", "value", "内容", "消息", "消息内容"),
    "tool_calls": ("tool_calls", "工具调用"),
    "tool_call_id": ("tool_call_id",),
    "tool": ("tool_name", "tool", "工具", "工具名称"),
    "arguments": ("arguments", "tool_args", "tool_input", "args", "参数"),
    "messages": ("messages", "conversations", "conversation", "messages_json", "transcript", "对话"),
    "question": (
        "user",
        "user_message",
        "user_input",
        "question",
        "query",
        "input",
        "prompt",
        "问题",
        "提问",
        "用户问题",
        "用户",
    ),
    "answer": (
        "assistant",
        "assistant_message",
        "response",
        "reply",
        "answer",
        "output",
        "bot",
        "回答",
        "回复",
        "答案",
        "客服",
    ),
}
_ROLES = {
    **dict.fromkeys(("customer", "client", "visitor", "用户", "客户", "顾客", "访客", "买家"), "user"),
    **dict.fromkeys(("bot", "chatbot", "gpt", "support", "助手", "客服", "机器人", "智能体", "坐席"), "assistant"),
    "系统": "system",
    "工具": "tool",
}
Cells = dict[str, str]  # a row, by the keys of `_COLUMNS`


def conversations(path: Path, on_note: OnProblem) -> Iterator[tuple[str, int, dict[str, Any]]]:
    """Each conversation as a record of the JSON Lines format, with the place and number of its first row."""
    tables = read_tables(path, known=[name for names in _COLUMNS.values() for name in names])
    others = []  # a workbook may have a worksheet of notes
    for table in tables:
        written = {column_key(name): name for name in table.columns}
        found = {kind: [written[k] for k in map(column_key, names) if k in written] for kind, names in _COLUMNS.items()}
        rows = [{kind: row.cells[names[0]] for kind, names in found.items() if names} for row in table.rows]
        by_message = bool(found["role"] and found["content"])
        whole = not by_message and any(row.get("messages", "").startswith("[") for row in rows)
        if not (by_message or whole or (found["question"] and found["answer"])):
            others.append(table)
            continue
        groups = _grouped(rows, by_message, whole)
        times = {place: rows[place].get("time", "") for _, places in groups if places[1:] for place in places}
        for (name, places), order in zip(groups, in_time_order([places for _, places in groups], times), strict=True):
            own = [rows[place] for place in order]
            messages = decoded(own[0]["messages"]) if whole else [m for row in own for m in _messages(row, by_message)]
            start = table.rows[places[0]]
            yield table.place(start), start.number, {"id": name, "messages": messages}
    if tables and len(others) == len(tables):
        raise EvaluatorError(
            t(
                "{path} has the columns {columns}. To be read as conversations it needs `role` and `content`, or "
                "`question` and `answer`, or `messages` as JSON.",
                path=others[0].origin,
                columns=joined(others[0].columns),
            )
        )
    for table in others:
        on_note(t("{origin} was left out, as it has no columns of a conversation", origin=table.origin))


def _grouped(rows: list[Cells], by_message: bool, whole: bool) -> list[tuple[str, list[int]]]:
    """Each conversation's id and rows. An empty id continues the one above, as merged cells do."""
    ids = [row.get("id", "") for row in rows]
    named = any(row.get("conversation") and not row["conversation"].startswith("[") for row in rows)
    if named:
        ids = [row["conversation"] for row in rows]
    elif by_message and len(set(ids)) == len(ids):  # they are the ids of messages
        ids = [""] * len(rows)
    if whole or not (named or by_message):
        return [(name, [place]) for place, name in enumerate(ids)]
    groups: dict[str, list[int]] = {}
    current = ""
    for place, name in enumerate(ids):
        groups.setdefault(current := name or current, []).append(place)
    return list(groups.items())


def _messages(row: Cells, by_message: bool) -> list[Message]:
    calls = decoded(row.get("tool_calls")) or []
    if not by_message:
        answer = {"role": "assistant", "content": row["answer"]}
        asking = [{"role": "assistant", "content": "", "tool_calls": calls}] if calls else []
        return [{"role": "user", "content": row["question"]}, *asking, answer]
    role, tool, call_id = _ROLES.get(row["role"].lower(), row["role"].lower()), row.get("tool"), row.get("tool_call_id")
    if role == "assistant" and tool and not calls:
        calls = [{"id": call_id, "name": tool, "args": row.get("arguments")}]
    message = {"role": role, "content": row["content"], "tool_calls": calls, "tool_call_id": call_id}
    if role != "tool" or not tool:
        return [message]
    # A row with both arguments and a result is the whole call.
    asked = {"role": "assistant", "tool_calls": [{"id": call_id, "name": tool, "args": row.get("arguments")}]}
    return [*([asked] if row.get("arguments") else []), message | {"name": tool}]
