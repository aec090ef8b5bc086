from typing import Any

import click

from evaluator_agent._util.process import loading
from evaluator_agent.cli.command import Invocation, command
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY


@command
@click.argument("recordings", nargs=-1, required=True, metavar="FILE...|RUN")
@click.option("--suite", metavar="SUITE", help="Cases, bans and a judge to score against.")
@click.option("--judge", metavar="MODEL", help="The model that judges. None is called unless named.")
@click.option("--seed", type=int, default=0, metavar="N", help="For the review sample.")
@click.option("--concurrency", type=int, metavar="N", help=f"Judge calls at once ({DEFAULT_CONCURRENCY}).")
def score(invocation: Invocation, recordings: tuple[str, ...], **options: Any) -> int:
    """Score transcripts, traces or a stored run, running no agent."""
    with loading():
        from evaluator_agent import api
        from evaluator_agent.cli.progress import progress_bar

    with progress_bar(invocation.console(messages=True)) as show:
        report = api.score(recordings, store=invocation.store, on_progress=show, **options)
    if invocation.as_json:  # a line that was left out must not pass unseen
        invocation.say("\n".join(report.notes))
    return invocation.report(report)
