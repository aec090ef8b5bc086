"""The `skill` command: lint or evaluate an Agent Skill."""

import os
from typing import Any

import click

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import printable
from evaluator_agent._util.process import gc_paused
from evaluator_agent._util.translation import N_, t
from evaluator_agent.cli.command import Invocation, column_option, command, model_param_option
from evaluator_agent.cli.run_options import run_options


@command(N_("Does a skill load, does it help, does it get picked, and which other skill gets in its way?"))
@click.argument("folder", metavar="DIR")
@click.option("--lint", is_flag=True, help=N_("Only the free checks, with no model. DIR may hold many skills."))
@click.option("--check", is_flag=True, help=N_("List what it needs and what is missing here, with no model."))
@click.option("--model", metavar="MODEL", help=N_("The model that the skill is tried on."))
@click.option(
    "--host", metavar="HOST", help=N_("builtin, deepagents, claude-code, codex, or your own agent.  [default: builtin]")
)
@click.option(
    "--judge",
    metavar="MODEL",
    help=N_(
        "Grades trials, and drafts cases. Without it, --model drafts, and grades only if a case needs a judge and "
        "the suite names none."
    ),
)
@click.option(
    "--judge-images", is_flag=True, default=None, help=N_("Show the judge output images.  [default: if it sees]")
)
@model_param_option
@click.option("--library", metavar="DIR", help=N_("Other skills to load beside it, to see which get in its way."))
@click.option("--against", metavar="DIR", help=N_("Compare with this older version, instead of with no skill."))
@click.option(
    "--cases", multiple=True, metavar="FILE", help=N_("A suite, data set or evals.json to read besides its own.")
)
@column_option
@click.option(
    "--draft/--no-draft", default=None, help=N_("With too few cases, draft more into the store.  [default: draft]")
)
@click.option(
    "--accept-drafts", is_flag=True, default=None, help=N_("Save the drafts beside the skill, as its own cases.")
)
@click.option(
    "--install", is_flag=True, default=None, help=N_("Install its missing pip and npm packages, into the store.")
)
@click.option("--allow-env", multiple=True, metavar="NAME", help=N_("Pass this variable into the sandbox."))
@click.option("--allow-host", "allow_hosts", multiple=True, metavar="HOST", help=N_("Let the sandbox reach this host."))
@click.option(
    "--rounds", type=click.IntRange(1), metavar="N", help=N_("Rounds of each case (default: the suite's, or 3).")
)
@run_options
@click.option("--timeout", type=float, metavar="SECONDS", help=N_("The time limit of a trial.  [default: 180]"))
def skill(invocation: Invocation, folder: str, lint: bool, check: bool, model: str | None, **options: Any) -> int:
    if lint and options["cases"]:
        raise EvaluatorError(
            t("--lint reads only the skill's own case files. Drop --cases, or move the file to evals/.")
        )
    if lint and (check or options["install"]):
        raise EvaluatorError(t("--lint only reads the skill's files. Give --check or --install in a call of its own."))
    if lint:
        return _lint(invocation, folder)
    given = {name: value for name, value in options.items() if value not in (None, ())}
    if check or (model is None and options["install"]):
        return _check(invocation, folder, given)
    if model is None and options["accept_drafts"]:
        return _accept_drafts(invocation, folder)
    if model is None:
        raise EvaluatorError(
            t("Name the model to try the skill on with --model MODEL, or run the free checks with --lint or --check.")
        )
    with gc_paused():
        from evaluator_agent.cli.progress import progress_bar
        from evaluator_agent.skills.evaluation import evaluate_skill

    messages = invocation.console(messages=True)
    try:
        with progress_bar(messages) as show:
            report = evaluate_skill(
                folder,
                model,
                store=invocation.store,
                on_progress=show,
                on_stage=lambda text: messages.print(printable(text)),
                **given,
            )
    except KeyboardInterrupt:
        invocation.say(t("Finished trials are stored. To carry on, give the same command with --resume."))
        raise
    return invocation.report(report)


def _accept_drafts(invocation: Invocation, folder: str) -> int:
    from evaluator_agent.skills.drafting import accept_drafts

    saved = os.path.relpath(accept_drafts(folder, invocation.store))
    invocation.text({"files": [saved]}, t("The drafted cases are now the skill's own, in {path}.", path=saved))
    return 0


def _check(invocation: Invocation, folder: str, options: dict[str, Any]) -> int:
    from evaluator_agent.skills.environment.report import format_needs, needs_report
    from evaluator_agent.skills.options import SkillOptions
    from evaluator_agent.skills.plan import plan_skill

    kept = {name: value for name, value in options.items() if name in SkillOptions.__annotations__}
    kept["draft"] = False
    plan = plan_skill(folder, store=invocation.store, **kept)
    if (environment := plan.environment) is None:
        return _lint(invocation, folder)
    if options.get("install"):
        environment.install(invocation.say)
    host = None
    if "host" in options:
        from evaluator_agent.skills.environment.host_check import check_host

        host = check_host(plan, options["host"])
    result = needs_report(environment, plan.unmocked_tools, host)
    invocation.result(result, lambda console: console.out(format_needs(result)))
    return 0 if result.ready else 2


def _lint(invocation: Invocation, folder: str) -> int:
    from evaluator_agent.skills.lint import format_lint, lint

    result = lint(folder)
    invocation.result(result, lambda console: console.out(format_lint(result)))
    return 0 if result.loads else 1
