"""The commands that create, run, score and extend a suite: `init`, `run`, `score`, `audit` and `draft`."""

import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from evaluator_agent._util.process import gc_paused
from evaluator_agent.cli.command import Invocation, column_option, command, model_param_option
from evaluator_agent.cli.run_options import run_options
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY

if TYPE_CHECKING:
    from evaluator_agent.graph.state import Progress


@command
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(path_type=Path))
@click.option("--graph", metavar="NAME", help="The graph of langgraph.json to write a suite for.")
@click.option("--sample", is_flag=True, help="Write the sample suite and agent, even in a LangGraph project.")
def init(invocation: Invocation, folder: Path, graph: str | None, sample: bool) -> None:
    """Write a suite.yaml for the graph in langgraph.json, or else a sample with its agent.py."""
    from evaluator_agent.starter import write_starter

    written = [str(path) for path in write_starter(folder, graph, sample=sample)]
    text = f"Wrote {' and '.join(written)}. Next:\n\n  evaluator-agent run {shlex.quote(written[0])}"
    invocation.text({"files": written}, text)


@command
@click.argument("suite")
@click.option("--agent", metavar="REF", help="file.py:name, module:name or file.py:build(), in place of the suite's.")
@click.option("--judge", metavar="MODEL", help="The model that judges. None is called unless named.")
@model_param_option
@column_option
@click.option("--rounds", type=int, metavar="N", help="Rounds of each case (default: the suite's, or 3).")
@run_options
@click.option("--candidate", "candidates", multiple=True, metavar="NAME", help="Only this candidate of the suite's.")
@click.option("--real-tools", multiple=True, metavar="all|a,b", help="The tools that may really run.")
@click.option("--extra-trials", type=int, metavar="N", help="Run up to N more trials if the gate is inconclusive.")
@click.option("--workers", type=int, metavar="N", help="Run trials in N child processes, which can be killed.")
@click.option("--scheduler", metavar="ADDRESS", help="Run trials on a Dask cluster.")
def run(invocation: Invocation, suite: str, agent: str | None, judge: str | None, **options: Any) -> int:
    """Run a suite's cases on an agent, and report.

    SUITE is a suite, or a data set: CSV, TSV, XLSX, JSON Lines or an ADK eval set. Selection options can be repeated.
    """
    loading = ExitStack()  # keeps garbage collection paused until the agent and the judge are loaded
    loading.enter_context(gc_paused())
    from evaluator_agent.api import evaluate
    from evaluator_agent.cli.progress import progress_bar
    from evaluator_agent.execution.tool_guard import block_stray_calls

    if options["workers"] and not options["scheduler"]:
        from evaluator_agent.execution.worker_main import prefork_workers

        prefork_workers(options["workers"])
    block_stray_calls()
    options = {name: value for name, value in options.items() if value != ()}
    run_ids: set[str] = set()
    try:
        with progress_bar(invocation.console(messages=True)) as show:

            def on_progress(progress: "Progress") -> None:
                loading.close()
                run_ids.add(progress["run_id"])
                show(progress)

            report = evaluate(agent, suite, judge=judge, store=invocation.store, on_progress=on_progress, **options)
    except KeyboardInterrupt:
        for run_id in run_ids:
            columns = [f"--column={field}={column}" for field, column in (options["columns"] or {}).items()]
            resume_command = shlex.join(["run", suite, *columns, "--store", invocation.store, "--resume", run_id])
            invocation.say(f"Finished trials are stored; carry on with: evaluator-agent {resume_command}")
        raise
    return invocation.report(report)


@command
@click.argument("recordings", nargs=-1, required=True, metavar="FILE...|RUN")
@click.option("--suite", metavar="SUITE", help="Cases, bans and a judge to score against.")
@click.option("--judge", metavar="MODEL", help="The model that judges. None is called unless named.")
@model_param_option
@click.option("--seed", type=int, default=0, metavar="N", help="For the review sample.")
@click.option("--concurrency", type=int, metavar="N", help=f"Judge calls at once ({DEFAULT_CONCURRENCY}).")
@click.option("--batch-out", metavar="FILE", help="Write the judge's requests to a batch file, calling no model.")
@click.option("--batch-in", multiple=True, metavar="FILE", help="Take the judge's replies from a batch's output file.")
def score(invocation: Invocation, recordings: tuple[str, ...], batch_in: tuple[str, ...], **options: Any) -> int:
    """Score transcripts, traces or a stored run, running no agent."""
    options["batch_in"] = batch_in or None
    with gc_paused():
        from evaluator_agent import api
        from evaluator_agent.cli.progress import progress_bar

    with progress_bar(invocation.console(messages=True)) as show:
        report = api.score(recordings, store=invocation.store, on_progress=show, **options)
    if options["batch_out"] is not None and not batch_in:
        invocation.text(report, "\n".join([*report.notes, *report.reasons]))
        return 0
    if invocation.as_json:  # the notes name the input lines that were skipped
        invocation.say("\n".join(report.notes))
    return invocation.report(report)


@command
@click.argument("suite")
@click.option("--judge", metavar="MODEL", help="The judge, in place of the suite's.")
@model_param_option
def audit(invocation: Invocation, suite: str, judge: str | None, params: dict[str, Any] | None) -> int:
    """Test the suite itself: find the cases that an idle, bluffing or looping agent passes.

    Neither your agent nor any tool runs. Also shows the suite's mix, duplicates, tools that no case covers, and
    dynamic cases that could be retired.
    """
    with gc_paused():
        from evaluator_agent.analysis.report import EXIT_CODES
        from evaluator_agent.audit.auditing import audit_sections, audit_suite
        from evaluator_agent.reporting.terminal import print_sections

    result = audit_suite(suite, judge=judge, params=params, store=invocation.store)
    invocation.result(result, lambda console: print_sections(console, audit_sections(result)))
    return EXIT_CODES[result.outcome]


@command
@click.argument("suite")
@click.option("--model", metavar="MODEL", help="The model that writes the cases.")
@click.option("-o", "--output", metavar="CASES", help="A new YAML, JSON or JSON Lines file for them.")
@click.option("--agent", metavar="REF", help="file.py:name, module:name or file.py:build(), in place of the suite's.")
@click.option("--count", type=int, metavar="N", help="How many cases are wanted.  [default: 8]")
@click.option(
    "--prompt",
    type=click.File(encoding="utf-8-sig", errors="replace"),
    help="The agent's rules, if it does not show them.",
)
@click.option("--judge", metavar="MODEL", help="Grades the useless agents.  [default: the suite's, or --model]")
@model_param_option
@column_option
@click.option("--accept-drafts", is_flag=True, help="Draft nothing: accept the drafts in the file that is named.")
@click.option("--case", "case_ids", multiple=True, metavar="ID", help="With --accept-drafts, only this draft.")
def draft(invocation: Invocation, suite: str, model: str | None, prompt: TextIO | None, **options: Any) -> int:
    """Have a model write cases for the tools and rules that the suite does not cover.

    No real tool runs. A draft is kept only if it is valid, and an idle and a bluffing agent fail it.
    Once you have read the drafts, accept them with `draft CASES --accept-drafts`.
    """
    accepts, case_ids = options.pop("accept_drafts"), options.pop("case_ids")
    if accepts and not (model or options["output"]):
        return _accept_drafts(invocation, suite, case_ids)
    if accepts or case_ids or not (model and options["output"]):
        raise click.UsageError(
            "Give --model MODEL and -o CASES to draft cases, or only --accept-drafts to accept them."
        )
    with gc_paused():
        from evaluator_agent.audit import drafting
        from evaluator_agent.execution.tool_guard import block_stray_calls
        from evaluator_agent.reporting.terminal import print_sections

    block_stray_calls()
    given = {name: value for name, value in options.items() if value is not None}
    drafts = drafting.draft(suite, model, prompt=prompt.read() if prompt else "", store=invocation.store, **given)
    invocation.result(drafts, lambda console: print_sections(console, drafting.draft_sections(drafts), max_rows=None))
    return 0 if drafts.cases else 2


def _accept_drafts(invocation: Invocation, file: str, case_ids: tuple[str, ...]) -> int:
    from evaluator_agent.audit.accepting import accept_drafts

    accepted = accept_drafts(Path(file), case_ids)
    invocation.text({"accepted": accepted}, f"These drafts in {file} are now accepted: {', '.join(accepted)}.")
    return 0
