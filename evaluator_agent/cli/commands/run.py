import shlex
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from evaluator_agent._util.process import loading
from evaluator_agent.cli.command import Invocation, command
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY

if TYPE_CHECKING:
    from evaluator_agent.graph.state import Progress

LATEST_OPEN = "\0"


def _concurrency(value: str) -> int | str:
    if value != "auto" and not value.isdecimal():
        raise ValueError(f"'{value}' is neither a number nor auto.")
    return value if value == "auto" else int(value)


@command
@click.argument("suite")
@click.option("--agent", metavar="REF", help="file.py:name, module:name or file.py:build(), in place of the suite's.")
@click.option("--judge", metavar="MODEL", help="The model that judges. None is called unless named.")
@click.option("--rounds", type=int, metavar="N", help="Rounds of each case (default: the suite's, or 3).")
@click.option("--tag", "tags", multiple=True, metavar="T", help="Only cases with this tag.")
@click.option("--scenario", "scenarios", multiple=True, metavar="S", help="Only cases of this scenario.")
@click.option("--difficulty", "difficulties", multiple=True, metavar="D", help="Only cases of this difficulty.")
@click.option("--case", "case_ids", multiple=True, metavar="ID", help="Only this case.")
@click.option("--set", "sets", multiple=True, metavar="core|dynamic", help="Only cases of this set.")
@click.option("--real-tools", multiple=True, metavar="all|a,b", help="The tools that may really run.")
@click.option("--faulted-twins", is_flag=True, default=None, help="Also run each case with its first calls failing.")
@click.option("--seed", type=int, metavar="N", help="For faults, order and the review sample (default: 0).")
@click.option("--resume", is_flag=False, flag_value=LATEST_OPEN, metavar="[RUN]", help="Carry on with a stopped run.")
@click.option("--baseline", metavar="NAME", help="Gate the run on this baseline, run or exported file.")
@click.option("--early-stop", is_flag=True, default=None, help="End the run once it is sure to fail.")
@click.option("--release", is_flag=True, default=None, help="Also run the holdout cases.")
@click.option("--waive", metavar="REASON", help="Accept a breach of the gate. Never waives safety.")
@click.option("--concurrency", type=_concurrency, metavar="N|auto", help=f"Trials at once ({DEFAULT_CONCURRENCY}).")
@click.option("--workers", type=int, metavar="N", help="Play trials in N child processes, which can be killed.")
@click.option("--scheduler", metavar="ADDRESS", help="Play trials on a Dask cluster.")
@click.option("--max-tokens", type=int, metavar="N", help="Stop at this budget, ready to resume.")
def run(invocation: Invocation, suite: str, agent: str | None, judge: str | None, **options: Any) -> int:
    """Run a suite's cases on an agent, and report.

    Selection options can be repeated.
    """
    starting = ExitStack()  # until the agent and the judge are loaded too
    starting.enter_context(loading())
    from evaluator_agent.api import evaluate
    from evaluator_agent.cli.progress import progress_bar
    from evaluator_agent.execution.guard import stop_stray_calls

    if options["workers"] and not options["scheduler"]:
        from evaluator_agent.cli.worker import fork_workers

        fork_workers(options["workers"])
    stop_stray_calls()
    options = {name: value for name, value in options.items() if value != ()}
    if options["resume"] == LATEST_OPEN:
        options["resume"] = True
    run_ids: set[str] = set()
    try:
        with progress_bar(invocation.console(messages=True)) as show:

            def on_progress(progress: "Progress") -> None:
                starting.close()
                run_ids.add(progress["run_id"])
                show(progress)

            report = evaluate(agent, suite, judge=judge, store=invocation.store, on_progress=on_progress, **options)
    except KeyboardInterrupt:
        for run_id in run_ids:
            again = shlex.join(["run", suite, "--store", invocation.store, "--resume", run_id])
            invocation.say(f"Finished trials are stored; carry on with: evaluator-agent {again}")
        raise
    return invocation.report(report)
