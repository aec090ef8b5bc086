"""Lists a store's runs, for the `runs` command."""

from pathlib import Path

from msgspec import Struct
from rich.console import Console
from rich.table import Table

from evaluator_agent._util.formatting import label, listed, percent, printable, short_timestamp, suite_title
from evaluator_agent._util.translation import t
from evaluator_agent.reporting.content.history import agent_text
from evaluator_agent.reporting.wrapping import Prose
from evaluator_agent.store.database import DATABASE_NAME, Store
from evaluator_agent.store.runs import Run, list_runs
from evaluator_agent.trajectory.usage import model_names

MAX_MODELS = 2
WIDE_COLUMNS = 110  # in a narrower terminal, a run's suite, agent and model share a column


class RunRow(Struct):
    run_id: str
    started: str
    suite: str
    outcome: str | None = None  # None while it is unfinished
    trials: int | None = None
    pass_rate: float | None = None  # None if the run was not measured
    candidate: str | None = None
    agent: str | None = None
    models: list[str] = []


def run_rows(folder: str | Path, limit: int) -> list[RunRow]:
    if not Path(folder, DATABASE_NAME).exists():
        return []
    return [_row(run) for run in list_runs(Store(folder), limit=limit)]


def _row(run: Run) -> RunRow:
    row = RunRow(run.id, run.started, run.suite_name, candidate=run.header.candidate, agent=run.header.agent)
    if run.finished:
        report = run.report(trials=False)
        row.outcome, row.trials, row.models = report.outcome, report.summary.trials, model_names(report.models)
        row.pass_rate = None if report.outcome == "not_measured" else report.summary.pass_rate
    return row


def print_runs(console: Console, rows: list[RunRow]) -> None:
    if not rows:
        console.print(t("No run is stored yet. Start with `run`."))
        return
    wide = console.width >= WIDE_COLUMNS
    named = [t("Suite"), t("Agent"), t("Model")] if wide else [t("Suite, agent and model")]
    table = Table(
        t("Run"), t("Started (UTC)"), *named, t("Outcome"), t("Trials"), t("Pass rate"), box=None, pad_edge=False
    )
    for column in table.columns:
        column.overflow, column.no_wrap = "fold", column.header not in named
    for row in rows:
        names = [suite_title(row.suite), agent_text(row.candidate, row.agent), listed(row.models, MAX_MODELS)]
        cells = [Prose(printable(each)) for each in (names if wide else ["\n".join(filter(None, names))])]
        rate = "" if row.pass_rate is None else percent(row.pass_rate)
        outcome = label(row.outcome) if row.outcome else label("unfinished")
        table.add_row(row.run_id, short_timestamp(row.started), *cells, outcome, str(row.trials or ""), rate)
    console.print(table)
