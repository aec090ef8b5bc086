"""The `chat` command: ask for evaluations in plain words."""

from typing import Any

import click

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.process import gc_paused
from evaluator_agent._util.translation import N_, t
from evaluator_agent.cli.command import Invocation, command, model_param_option


@command(
    N_(
        'Ask in plain words, such as "Evaluate my skill at ./skills/foo". It shows its plan, and asks before it '
        "spends.\n\n"
        "With no MESSAGE, it keeps listening until Ctrl-D."
    )
)
@click.argument("message", required=False)
@click.option(
    "--model", envvar="EVALUATOR_MODEL", metavar="MODEL", help=N_("The model to talk to; it also hosts skills.")
)
@click.option("--judge", metavar="MODEL", help=N_("The model that judges.  [default: the suite's, or --model]"))
@model_param_option
@click.option(
    "--context-tokens",
    type=int,
    metavar="N",
    help=N_("The size of the model's context.  [default: its profile's, or 8000]"),
)
@click.option("--thread", metavar="ID", help=N_("Carry on with this conversation, or start one under this name."))
@click.option("--yes", "-y", is_flag=True, help=N_("Agree to the plans for MESSAGE without being asked."))
def chat(
    invocation: Invocation,
    message: str | None,
    model: str | None,
    judge: str | None,
    params: dict[str, Any] | None,
    context_tokens: int | None,
    thread: str | None,
    yes: bool,
) -> int:
    with gc_paused():
        from evaluator_agent.chat.graph import NO_MODEL
        from evaluator_agent.cli.terminal_chat import TerminalChat
        from evaluator_agent.execution.tool_guard import block_stray_calls

    if not model:
        raise EvaluatorError(t(NO_MODEL))
    block_stray_calls()
    session = TerminalChat(invocation, model, judge, thread, params, context_tokens)
    if message is None and not yes:
        return session.run_loop()
    if message is None and session.plan:
        message = "yes"
    if not (message and message.strip()):
        raise EvaluatorError(t('There is no message. Give one, as in: chat "Run suite.yaml" --yes'))
    return session.run_once(message, yes)
