"""The `improve` command: have a model edit a prompt or a skill, and keep the edits that help."""

import os
import re
import signal
from typing import Any

import click

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.process import gc_paused
from evaluator_agent._util.translation import N_, t
from evaluator_agent.cli.command import Invocation, command, model_param_option


@command(
    N_(
        "Have a model edit a suite's tunable files or a skill's SKILL.md, and keep what helps on cases it never "
        "saw.\n\n"
        "With the ID of an earlier improvement, print or apply that one."
    )
)
@click.argument("target", metavar="SUITE|SKILL|ID")
@click.option("--model", metavar="MODEL", help=N_("The model that proposes edits. A skill is also tried on it."))
@click.option(
    "--judge", metavar="MODEL", help=N_("The model that judges.  [default: the suite's; for a skill, --model]")
)
@model_param_option
@click.option(
    "--agent", metavar="REF", help=N_("file.py:name, module:name or file.py:build(), in place of the suite's.")
)
@click.option("--attempts", type=int, metavar="N", help=N_("The most proposals to ask for.  [default: 3]"))
@click.option("--max-tokens", type=int, metavar="N", help=N_("The budget of proposer, agent and judge together."))
@click.option("--seed", type=int, metavar="N", help=N_("For the split of the cases, and for faults.  [default: 0]"))
@click.option("--concurrency", type=int, metavar="N", help=N_("Trials at once.  [default: 8]"))
@click.option("--apply", is_flag=True, help=N_("Write the kept edits to your files."))
def improve(invocation: Invocation, target: str, model: str | None, apply: bool, **options: Any) -> int:
    # Treat SIGTERM as Ctrl-C, so that the retest's child process stops spending too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    is_saved = re.fullmatch("[0-9a-f]{8}", target) and not os.path.exists(target)
    if model is None and not is_saved:
        raise EvaluatorError(t("Name the model that proposes the edits with --model MODEL."))
    with gc_paused():
        from evaluator_agent import improving
        from evaluator_agent.analysis.report import EXIT_CODES
        from evaluator_agent.improving.terminal import print_improvement

    if model is None or is_saved:
        result = improving.find_improvement(invocation.store, target)
    else:
        given = {name: value for name, value in options.items() if value is not None}
        result = improving.improve(target, model, store=invocation.store, on_stage=invocation.say, **given)
    if apply and (is_saved or result.ending == "improved"):
        improving.apply_improvement(result)
    invocation.result(result, lambda console: print_improvement(console, result))
    return EXIT_CODES[result.outcome]
