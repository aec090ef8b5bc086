"""The commands that create, run, score and extend a suite: `init`, `run`, `score`, `audit` and `draft`."""

import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evaluator_agent._util.errors import unreadable
from evaluator_agent._util.process import gc_paused
from evaluator_agent._util.translation import N_, joined, t
from evaluator_agent.cli.command import PATH, Invocation, column_option, command, model_param_option
from evaluator_agent.cli.run_options import run_options

if TYPE_CHECKING:
    from evaluator_agent.graph.state import Progress


@command(N_("Write a suite.yaml for the graph in langgraph.json, or else a sample with its agent.py."))
@click.argument("folder", metavar="[DIR]", default=".", type=PATH)
@click.option("--graph", metavar="NAME", help=N_("The graph of langgraph.json to write a suite for."))
@click.option("--sample", is_flag=True, help=N_("Write the sample suite and agent, even in a LangGraph project."))
def init(invocation: Invocation, folder: Path, graph: str | None, sample: bool) -> None:
    from evaluator_agent.starter import write_starter

    written = [str(path) for path in write_starter(folder, graph, sample=sample)]
    if len(written) == 1:
        text = t("Wrote {suite}. Next:", suite=written[0])
    else:
        text = t("Wrote {suite} and {agent}. Next:", suite=written[0], agent=written[1])
    invocation.text({"files": written}, f"{text}\n\n  evaluator-agent run {shlex.quote(written[0])}")


@command(
    N_(
        "Run a suite's cases on an agent, and report.\n\n"
        "SUITE is a suite, or a data set: CSV, TSV, XLSX, JSON Lines or an ADK eval set. Selection options can be "
        "repeated."
    )
)
@click.argument("suite")
@click.option(
    "--agent", metavar="REF", help=N_("file.py:name, module:name or file.py:build(), in place of the suite's.")
)
@click.option("--judge", metavar="MODEL", help=N_("The model that judges. None is called unless named."))
@model_param_option
@column_option
@click.option("--rounds", type=int, metavar="N", help=N_("Rounds of each case (default: the suite's, or 3)."))
@run_options
@click.option(
    "--candidate", "candidates", multiple=True, metavar="NAME", help=N_("Only this candidate of the suite's.")
)
@click.option("--real-tools", multiple=True, metavar="all|a,b", help=N_("The tools that may really run."))
@click.option("--extra-trials", type=int, metavar="N", help=N_("Run up to N more trials if the gate is inconclusive."))
@click.option("--workers", type=int, metavar="N", help=N_("Run trials in N child processes, which can be killed."))
@click.option("--scheduler", metavar="ADDRESS", help=N_("Run trials on a Dask cluster."))
def run(invocation: Invocation, suite: str, agent: str | None, judge: str | None, **options: Any) -> int:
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
            words = ["evaluator-agent", "run", suite, *columns, "--store", invocation.store, "--resume", run_id]
            invocation.say(t("Finished trials are stored; carry on with: {command}", command=shlex.join(words)))
        raise
    return invocation.report(report)


@command(N_("Score transcripts, traces or a stored run, running no agent."))
@click.argument("recordings", nargs=-1, required=True, metavar="FILE...|RUN")
@click.option("--suite", metavar="SUITE", help=N_("Cases, bans and a judge to score against."))
@click.option("--judge", metavar="MODEL", help=N_("The model that judges. None is called unless named."))
@model_param_option
@click.option("--seed", type=int, default=0, metavar="N", help=N_("For the review sample."))
@click.option("--concurrency", type=int, metavar="N", help=N_("Judge calls at once ({concurrency})."))
@click.option("--batch-out", metavar="FILE", help=N_("Write the judge's requests to a batch file, calling no model."))
@click.option(
    "--batch-in", multiple=True, metavar="FILE", help=N_("Take the judge's replies from a batch's output file.")
)
def score(invocation: Invocation, recordings: tuple[str, ...], batch_in: tuple[str, ...], **options: Any) -> int:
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


@command(
    N_(
        "Test the suite itself: find the cases that an idle, bluffing or looping agent passes.\n\n"
        "Neither your agent nor any tool runs. Also shows the suite's mix, duplicates, tools that no case covers, "
        "and dynamic cases that could be retired."
    )
)
@click.argument("suite")
@click.option("--judge", metavar="MODEL", help=N_("The judge, in place of the suite's."))
@model_param_option
def audit(invocation: Invocation, suite: str, judge: str | None, params: dict[str, Any] | None) -> int:
    with gc_paused():
        from evaluator_agent.analysis.report import EXIT_CODES
        from evaluator_agent.audit.auditing import audit_sections, audit_suite
        from evaluator_agent.reporting.terminal import print_sections

    result = audit_suite(suite, judge=judge, params=params, store=invocation.store)
    invocation.result(result, lambda console: print_sections(console, audit_sections(result)))
    return EXIT_CODES[result.outcome]


@command(
    N_(
        "Have a model write cases for the tools and rules that the suite does not cover.\n\n"
        "No real tool runs. A draft is kept only if it is valid, and an idle and a bluffing agent fail it. Once you "
        "have read the drafts, accept them with `draft CASES --accept-drafts`."
    )
)
@click.argument("suite")
@click.option("--model", metavar="MODEL", help=N_("The model that writes the cases."))
@click.option("-o", "--output", metavar="CASES", help=N_("A new YAML, JSON or JSON Lines file for them."))
@click.option(
    "--agent", metavar="REF", help=N_("file.py:name, module:name or file.py:build(), in place of the suite's.")
)
@click.option("--count", type=int, metavar="N", help=N_("How many cases are wanted.  [default: 8]"))
@click.option("--prompt", metavar="FILE", help=N_("The agent's rules, if it does not show them."))
@click.option("--judge", metavar="MODEL", help=N_("Grades the useless agents.  [default: the suite's, or --model]"))
@model_param_option
@column_option
@click.option("--accept-drafts", is_flag=True, help=N_("Draft nothing: accept the drafts in the file that is named."))
@click.option("--case", "case_ids", multiple=True, metavar="ID", help=N_("With --accept-drafts, only this draft."))
def draft(invocation: Invocation, suite: str, model: str | None, prompt: str | None, **options: Any) -> int:
    accepts, case_ids = options.pop("accept_drafts"), options.pop("case_ids")
    if accepts and not (model or options["output"]):
        return _accept_drafts(invocation, suite, case_ids)
    if accepts or case_ids or not (model and options["output"]):
        raise click.UsageError(
            t("Give --model MODEL and -o CASES to draft cases, or only --accept-drafts to accept them.")
        )
    rules = "" if prompt is None else _read_text(prompt)
    with gc_paused():
        from evaluator_agent.audit import drafting
        from evaluator_agent.execution.tool_guard import block_stray_calls
        from evaluator_agent.reporting.terminal import print_sections

    block_stray_calls()
    given = {name: value for name, value in options.items() if value is not None}
    drafts = drafting.draft(suite, model, prompt=rules, store=invocation.store, **given)
    invocation.result(drafts, lambda console: print_sections(console, drafting.draft_sections(drafts), max_rows=None))
    return 0 if drafts.cases else 2


def _read_text(path: str) -> str:
    try:
        with click.open_file(path, encoding="utf-8-sig", errors="replace") as file:
            return str(file.read())
    except OSError as error:
        raise unreadable(path, error) from None


def _accept_drafts(invocation: Invocation, file: str, case_ids: tuple[str, ...]) -> int:
    from evaluator_agent.audit.accepting import accept_drafts

    accepted = accept_drafts(Path(file), case_ids)
    text = t("These drafts in {file} are now accepted: {cases}.", file=file, cases=joined(accepted))
    invocation.text({"accepted": accepted}, text)
    return 0
