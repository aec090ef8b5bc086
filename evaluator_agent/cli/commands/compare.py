"""`compare`: the gate, on two runs that have already been made."""

import click

from evaluator_agent.cli.command import Invocation, command


@command
@click.argument("base")
@click.argument("candidate")
@click.option("--waive", metavar="REASON", help="Let a deliberate trade-off through. Never covers safety.")
def compare(invocation: Invocation, base: str, candidate: str, waive: str | None) -> int:
    """Apply the gate to two runs, baselines or exported baseline files."""
    from evaluator_agent.reporting.comparison import compare_stored
    from evaluator_agent.store import Store

    return invocation.report(compare_stored(Store(invocation.store), base, candidate, waive))
