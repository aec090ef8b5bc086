"""Writes mined cases as YAML, JSON or JSON Lines, and prints a summary of them."""

from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import printable
from evaluator_agent.production.mining import MiningResult
from evaluator_agent.production.mining.cases import UNCONFIRMED
from evaluator_agent.suite.writing import write_cases

_HEADER = f"""\
# Cases mined from logs. Read each one before you rely on it or share it:
#   - look for personal details that were not replaced;
#   - `expected` is only a proposal: correct it, or write it where there is none;
#   - then remove the tag `{UNCONFIRMED}`.
"""


def check_destination(path: Path, sources: list[Path], overwrite: bool) -> None:
    if path.resolve() in {source.resolve() for source in sources}:
        raise EvaluatorError(f"{path} is one of the logs. Give -o another name.")
    if path.is_dir():
        raise EvaluatorError(f"{path} is a folder. Give -o a file, such as {path / 'mined.yaml'}.")
    if path.exists() and not overwrite:
        raise EvaluatorError(
            f"{path} exists, and may hold cases that were confirmed. Name another file, or add --force."
        )


def write_mined(cases: list[dict[str, Any]], path: Path) -> None:
    write_cases(cases, path, _HEADER)


def print_mined(console: Console, mined: MiningResult, output: Path) -> None:
    table = Table("Intent", "Conversations", "Cases", box=None, pad_edge=False)
    for intent in mined.intents:
        table.add_row(printable(intent.name), str(intent.conversations), str(intent.cases))
    console.print(table)
    console.print(
        f"\nConversations: {mined.conversations}. Duplicates: {mined.duplicates}. "
        f"With no user message: {mined.silent}. Intents with no case: {mined.intents_left_out}."
    )
    troubles = ", ".join(f"{problem}: {count}" for problem, count in mined.troubles.items())
    console.print(f"Cases written to {output}: {len(mined.cases)}{f' ({troubles})' if troubles else ''}.")
    console.print(
        "Read them before you rely on them: expectations are proposals, and a personal detail can slip through."
    )
