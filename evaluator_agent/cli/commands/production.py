"""The commands for live traffic: `shadow`, `traffic`, `mine` and `canary`."""

from pathlib import Path
from typing import Any

import click

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.process import gc_paused
from evaluator_agent._util.translation import N_, plural, t
from evaluator_agent.cli.command import PATH, Invocation, command, model_param_option
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY


@command(N_("Replay real traffic to a candidate, executing none of its calls."))
@click.argument("files", nargs=-1, metavar="FILE...")
@click.option("--agent", metavar="REF", help=N_("The candidate: file.py:name, module:name or file.py:build()."))
@click.option("--suite", metavar="SUITE", help=N_("Safety rules, facts about tools, and a default agent."))
@click.option("--judge", metavar="MODEL", help=N_("Compares what replies mean. None is called unless named here."))
@model_param_option
@click.option("--live", metavar="NAME", help=N_("Report on the Shadow of this name, in place of replaying files."))
@click.option("--min-agreement", type=click.FloatRange(0, 1), metavar="SHARE", help=N_("Needed to pass (0.85)."))
@click.option(
    "--concurrency", type=click.IntRange(min=1), default=DEFAULT_CONCURRENCY, metavar="N", help=N_("Turns at once.")
)
def shadow(
    invocation: Invocation,
    files: tuple[str, ...],
    agent: str | None,
    suite: str | None,
    judge: str | None,
    params: dict[str, Any] | None,
    live: str | None,
    min_agreement: float | None,
    concurrency: int,
) -> int:
    if bool(files) == bool(live) or (files and not (agent or suite)):
        raise click.UsageError(t("Give FILE... with --agent REF, or else --live NAME."))
    if live and judge:
        raise click.UsageError(
            t("--live only reports. Give the judge to the running program: Shadow(..., judge=MODEL).")
        )
    with gc_paused():
        from evaluator_agent.analysis.report import EXIT_CODES
        from evaluator_agent.execution.tool_guard import block_stray_calls
        from evaluator_agent.models.params import with_params
        from evaluator_agent.production.shadow.evaluation import shadow_files
        from evaluator_agent.production.shadow.live import live_report
        from evaluator_agent.production.shadow.report import MIN_AGREEMENT, shadow_sections
        from evaluator_agent.reporting.terminal import print_first_screen, print_sections
        from evaluator_agent.store import Store
        from evaluator_agent.store.runs import find_run
        from evaluator_agent.store.traffic import find_stream

    judge = with_params(judge, params)
    needed = MIN_AGREEMENT if min_agreement is None else min_agreement
    if live:
        report = live_report(find_stream(Store(invocation.store, create=False), "shadow", live), needed)
    else:
        block_stray_calls()
        report = shadow_files(
            files, agent, suite, judge=judge, store=invocation.store, min_agreement=needed, concurrency=concurrency
        )
    if report.run_id and not invocation.as_json:
        print_first_screen(
            invocation.console(), find_run(invocation.existing_store(), report.run_id, shadows=True).report()
        )
    else:
        invocation.result(report, lambda console: print_sections(console, shadow_sections(report)))
    return EXIT_CODES[report.outcome]


@command(N_("List recorded live traffic, or export it for score, mine and shadow."))
@click.option("-o", "--output", metavar="FILE", type=PATH, help=N_("Export transcripts to it."))
@click.option("--name", default="live", show_default=True, metavar="NAME", help=N_("The recorder to export."))
@click.option("--force", is_flag=True, help=N_("Replace the file if it exists."))
def traffic(invocation: Invocation, output: Path | None, name: str, force: bool) -> int:
    from evaluator_agent.reporting.outline import Section, bullets, row, table
    from evaluator_agent.reporting.terminal import print_sections
    from evaluator_agent.store import Store
    from evaluator_agent.store.traffic import conversations_by_stream, find_stream

    store = Store(invocation.store, create=False)
    if output is None:
        counts = conversations_by_stream(store)
        rows = [row(*stream.split("/", 1), f"{count:,}") for stream, count in counts.items()]
        listing = table([t("From"), t("Name"), t("Conversations")], rows) or bullets([t("None is recorded.")])
        section = Section(t("Live traffic"), listing)
        invocation.result(counts, lambda console: print_sections(console, [section], None))
        return 0
    from evaluator_agent.production.recorder import export_conversations

    if output.exists() and not force:
        raise EvaluatorError(t("{path} exists. Name another file, or add --force.", path=output))
    count = export_conversations(find_stream(store, "recorder", name), output)
    written = plural(
        count, "Wrote {count} conversation to {path}.", "Wrote {count} conversations to {path}.", path=output
    )
    invocation.text({"conversations": count, "file": str(output)}, written)
    return 0


@command(N_("Turn logs into cases, with personal details replaced."))
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=PATH)
@click.option(
    "-o",
    "--output",
    metavar="CASES",
    required=True,
    type=PATH,
    help=N_("The file to write: .yaml, .json or .jsonl."),
)
@click.option(
    "--limit",
    default=100,
    show_default=True,
    metavar="N",
    type=click.IntRange(min=1),
    help=N_("The most cases to write."),
)
@click.option("--model", metavar="MODEL", help=N_("Names the intents. None is called unless named here."))
@model_param_option
@click.option("--force", is_flag=True, help=N_("Replace the file if it exists."))
def mine(
    invocation: Invocation,
    files: tuple[Path, ...],
    output: Path,
    limit: int,
    model: str | None,
    params: dict[str, Any] | None,
    force: bool,
) -> int:
    from msgspec.structs import asdict

    from evaluator_agent.models.build import chat_model
    from evaluator_agent.models.params import with_params
    from evaluator_agent.production.mining import mine_cases
    from evaluator_agent.production.mining.output import check_destination, print_mined, write_mined
    from evaluator_agent.trajectory.readers import read_files

    problems: list[str] = []

    def skip(problem: str) -> None:
        problems.append(problem)
        invocation.say(t("Skipped {problem}", problem=problem))

    check_destination(output, list(files), force)
    if params and not model:
        raise click.UsageError(t("--model-param needs --model."))
    namer = chat_model(with_params(model, params), retries=0) if model else None
    mined = mine_cases(read_files(files, skip, skip), limit, namer)
    write_mined(mined.cases, output)
    document = asdict(mined) | {"cases": len(mined.cases), "file": str(output), "problems": problems}
    invocation.result(document, lambda console: print_mined(console, mined, output))
    return 0


@command(N_("Compare a canary's two versions. Exits with 1 while its breaker is tripped."))
@click.argument("name", default="canary")
@click.option("--reset", is_flag=True, help=N_("Close the breaker in every process, and count afresh."))
def canary(invocation: Invocation, name: str, reset: bool) -> int:
    from evaluator_agent.production.canary.report import canary_report, canary_sections
    from evaluator_agent.reporting.terminal import print_sections
    from evaluator_agent.store import Store
    from evaluator_agent.store.traffic import find_stream, reset_breaker

    stream = find_stream(Store(invocation.store, create=False), "canary", name)
    if reset:
        reset_breaker(stream)
    report = canary_report(stream)
    invocation.result(report, lambda console: print_sections(console, canary_sections(report), max_rows=None))
    return int(report.tripped)
