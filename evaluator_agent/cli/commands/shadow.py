import click

from evaluator_agent._util.process import loading
from evaluator_agent.cli.command import Invocation, command
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY


@command
@click.argument("files", nargs=-1, metavar="FILE...")
@click.option("--agent", metavar="REF", help="The candidate: file.py:name, module:name or file.py:build().")
@click.option("--suite", metavar="SUITE", help="Safety rules, facts about tools, and a default agent.")
@click.option("--live", metavar="NAME", help="Report on the Shadow of this name, in place of replaying files.")
@click.option("--min-agreement", type=click.FloatRange(0, 1), metavar="SHARE", help="Needed to pass (0.85).")
@click.option(
    "--concurrency", type=click.IntRange(min=1), default=DEFAULT_CONCURRENCY, metavar="N", help="Turns at once."
)
def shadow(
    invocation: Invocation,
    files: tuple[str, ...],
    agent: str | None,
    suite: str | None,
    live: str | None,
    min_agreement: float | None,
    concurrency: int,
) -> int:
    """Replay real traffic to a candidate, executing none of its calls."""
    if bool(files) == bool(live) or (files and not (agent or suite)):
        raise click.UsageError("Give FILE... with --agent REF, or else --live NAME.")
    with loading():
        from evaluator_agent.analysis.report import EXIT_CODES
        from evaluator_agent.execution.guard import stop_stray_calls
        from evaluator_agent.production.shadow.files import shadow_files
        from evaluator_agent.production.shadow.report import MIN_AGREEMENT, sections, stored_report
        from evaluator_agent.reporting.terminal import print_sections
        from evaluator_agent.store import Store
        from evaluator_agent.store.traffic import find_stream

    needed = MIN_AGREEMENT if min_agreement is None else min_agreement
    if live:
        report = stored_report(find_stream(Store(invocation.store, create=False), "shadow", live), needed)
    else:
        stop_stray_calls()
        report = shadow_files(files, agent, suite, min_agreement=needed, concurrency=concurrency)
    invocation.result(report, lambda console: print_sections(console, sections(report)))
    return EXIT_CODES[report.outcome]
