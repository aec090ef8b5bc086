"""What `mine` tells a person."""

from pathlib import Path

from rich.console import Console
from rich.table import Table

from evaluator_agent._util.formatting import printable
from evaluator_agent.production.mining import Mined


def print_mined(console: Console, mined: Mined, output: Path) -> None:
    table = Table("Intent", "Conversations", "Cases", box=None, pad_edge=False)
    for intent in mined.intents:
        table.add_row(printable(intent.name), str(intent.conversations), str(intent.cases))
    console.print(table)
    console.print(
        f"\nConversations: {mined.conversations}. Duplicates: {mined.duplicates}. "
        f"With no user message: {mined.silent}. Intents with no case: {mined.intents_left_out}."
    )
    troubles = ", ".join(f"{trouble}: {count}" for trouble, count in mined.troubles.items())
    console.print(f"Cases written to {output}: {len(mined.cases)}{f' ({troubles})' if troubles else ''}.")
    console.print(
        "Read them before you rely on them: expectations are proposals, and a personal detail can slip through."
    )
