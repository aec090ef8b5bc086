"""Lists a store's runs, for the `runs` command."""

from pathlib import Path

from msgspec import Struct
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evaluator_agent._util.formatting import percent, printable, short_timestamp
from evaluator_agent.store.database import DATABASE_NAME, Store
from evaluator_agent.store.runs import Run, list_runs


class RunRow(Struct):
    run_id: str
    started: str
    suite: str
    outcome: str | None = None  # None while it is unfinished
    trials: int | None = None
    pass_rate: float | None = None


def run_rows(folder: str | Path, limit: int) -> list[RunRow]:
    if not Path(folder, DATABASE_NAME).exists():
        return []
    return [_row(run) for run in list_runs(Store(folder), limit=limit)]


def _row(run: Run) -> RunRow:
    if not run.finished:
        return RunRow(run.id, run.started, run.suite_name)
    report = run.report(trials=False)
    return RunRow(run.id, run.started, run.suite_name, report.outcome, report.summary.trials, report.summary.pass_rate)


def print_runs(console: Console, rows: list[RunRow]) -> None:
    if not rows:
        console.print("No run is stored yet. Start with `run`.")
        return
    table = Table("Run", "Started (UTC)", "Suite", "Outcome", "Trials", "Pass rate", box=None)
    for row in rows:
        started = short_timestamp(row.started)
        rate = "" if row.pass_rate is None else percent(row.pass_rate)
        suite = Text(printable(row.suite))
        table.add_row(row.run_id, started, suite, row.outcome or "unfinished", str(row.trials or ""), rate)
    console.print(table)
