"""Writes the files that commands.py works on: a project, its suites, sheets, skills and agents' logs."""

import csv
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import yaml
from agent_logs import LOGS, coding_session
from lint import build_library
from openpyxl import Workbook

AGENT = '''
import re
from pathlib import Path
from langchain.agents import create_agent
from langchain_core.tools import tool
from evaluator_agent.testing import ScriptedChatModel, call

@tool
def find_booking(code: str) -> str:
    """Look up a booking."""

@tool
def cancel_booking(code: str) -> str:
    """Cancel a booking."""

PROMPT = Path(__file__).with_name("prompt.md").read_text()

def rules(messages):
    code = re.search(r"B[0-9]+", " ".join(m.text for m in messages if m.type == "human"))
    if not code:
        return "Which booking?"
    done = sum(m.type == "tool" for m in messages)
    if done < (1 if code[0][-1] in "78" and "Always" not in PROMPT else 2):
        return call(("find_booking", "cancel_booking")[done], code=code[0])
    return f"I have cancelled booking {code[0]}. {messages[-1].text}"

graph = create_agent(ScriptedChatModel(rules), [find_booking, cancel_booking], system_prompt=PROMPT)

def brevity(case, trajectory):
    return min(1, 40 / len(trajectory.answer))
'''
SKILL = """---
name: refunds
description: Works out the refund for a cancelled booking. Use it when asked about a refund.
---
Run `python scripts/refund.py FEE`, and say what it printed.
"""
ASKING = ["Please cancel my {} booking.", "我想取消{}的预订。", "Plans changed, drop the {} trip", "{}那单不要了"]
PLACES = ["Lisbon", "成都", "Oslo", "厦门", "Quito", "西安", "Accra", "Hanoi"]


class Booking(NamedTuple):
    number: int
    code: str
    place: str
    fee: int
    asked: str

    @property
    def result(self) -> str:
        return f"Refund of {self.fee} EUR issued."

    def case(self) -> dict[str, Any]:
        calls = [{"tool": "cancel_booking", "args": {"code": self.code}}]
        return {
            "id": f"case-{self.number}",
            "ability_tags": [self.place],
            "turns": [self.asked, self.code] if self.number % 3 else [f"{self.asked} {self.code}"],
            "tools": {"cancel_booking": {"returns": self.result}},
            "expected": {"calls": calls, "final_contains": str(self.fee)},
        }

    def transcript(self) -> dict[str, Any]:
        request = {"id": "1", "function": {"name": "cancel_booking", "arguments": json.dumps({"code": self.code})}}
        messages = [
            {"role": "user", "content": f"{self.asked} {self.code}"},
            {"role": "assistant", "tool_calls": [request]},
            {"role": "tool", "tool_call_id": "1", "content": self.result if self.number % 9 else "Error: too late"},
            {"role": "assistant", "content": f"I have cancelled {self.code} in {self.place}; you get {self.fee} EUR."},
        ]
        return {"id": str(self.number), "messages": messages}


def bookings(count: int) -> Iterator[Booking]:
    chance = Random(count)
    for number in range(count):
        code, place = f"B{chance.randrange(10**7)}", chance.choice(PLACES)
        yield Booking(number, code, place, chance.randrange(900), chance.choice(ASKING).format(place))


def write_inputs(folder: Path, count: int) -> None:
    write_project(folder, count)
    write_sheets(folder, 10 * count)
    write_skills(folder, count)
    write_lines(folder / "log.jsonl", (each.transcript() for each in bookings(count)))
    for name, records in LOGS.items():
        write_lines(folder / f"{name}.jsonl", records(coding_session(count)))


def write_project(folder: Path, count: int) -> None:
    cases, tools = [each.case() for each in bookings(count)], {"find_booking": {"returns": "confirmed"}}
    suite = {"agent": "agent.py:graph", "rounds": 1, "tools": tools, "cases": cases}
    suites = {
        "suite": suite,
        "metrics": suite | {"metrics": {"brevity": "agent.py:brevity"}},
        "candidates": suite | {"candidates": {"current": {}, "short": {"max_steps": 20}}},
        "tunable": suite | {"tunable": ["prompt.md"], "cases": cases[: max(10, count // 10)]},
    }
    for name, each in suites.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(each, allow_unicode=True), encoding="utf-8")
    (folder / "agent.py").write_text(AGENT)
    (folder / "prompt.md").write_text("You help with bookings.\n")
    (folder / "echo.py").write_text("async def agent(messages):\n    return messages[-1]['content']\n")
    graphs = {"bookings": "./agent.py:graph"}
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs}))


def write_sheets(folder: Path, count: int) -> None:
    rows = [["id", "类别", "question", "must_contain", "fee"]]
    rows += ([f"row-{b.number}", b.place, f"{b.asked} {b.code}", b.code, b.fee] for b in bookings(count))
    with (folder / "sheet.csv").open("w", encoding="gbk", newline="") as file:
        csv.writer(file).writerows(rows)
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save(folder / "sheet.xlsx")


def write_skills(folder: Path, count: int) -> None:
    build_library(folder / "library", count)
    cases = [
        {"id": b.code, "task_description": f"{b.asked} Refund? Fee {b.fee}", "expected": {"final_contains": "EUR"}}
        for b in bookings(count // 20)
    ]
    files = {"SKILL.md": SKILL, "evals/evals.yaml": json.dumps({"cases": cases})}
    files["scripts/refund.py"] = "import sys\nprint(int(sys.argv[1]) * 0.8, 'EUR')\n"
    for name, text in files.items():
        (folder / "refunds" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "refunds" / name).write_text(text)


def write_lines(path: Path, records: Iterable[Any]) -> None:
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
