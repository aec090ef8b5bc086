import click

from evaluator_agent.cli.command import Invocation, command


@command
@click.argument("name", default="canary")
@click.option("--reset", is_flag=True, help="Close the breaker in every process, and count afresh.")
def canary(invocation: Invocation, name: str, reset: bool) -> int:
    """Compare a canary's two versions. Exits with 1 while its breaker is tripped."""
    from evaluator_agent.production.canary.report import canary_report, sections
    from evaluator_agent.reporting.terminal import print_sections
    from evaluator_agent.store import Store
    from evaluator_agent.store.traffic import find_stream, reset_breaker

    stream = find_stream(Store(invocation.store, create=False), "canary", name)
    if reset:
        reset_breaker(stream)
    report = canary_report(stream)
    invocation.result(report, lambda console: print_sections(console, sections(report), max_rows=None))
    return int(report.tripped)
