"""Click's command and group, with help and usage errors in the current language. Mark their help with `N_`."""

import re
from copy import copy

import click

from evaluator_agent._util.errors import did_you_mean
from evaluator_agent._util.translation import t
from evaluator_agent.cli.help_layout import HelpLayout
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY


class _Context(click.Context):
    formatter_class = HelpLayout


class TranslatedCommand(click.Command):
    context_class = _Context

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        shown = copy(self)
        shown.help, shown.params = t(self.help or ""), [copy(param) for param in self.params]
        for param in shown.params:
            if isinstance(param, click.Option) and param.help:
                param.help = t(param.help, concurrency=DEFAULT_CONCURRENCY)
        click.Command.format_help(shown, ctx, formatter)

    def get_short_help_str(self, limit: int = 45) -> str:
        """The first sentence, whole."""
        return re.split(r"(?<=[.?])\s|(?<=[。？])", t(self.help or ""))[0]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Words the errors that click builds from fragments."""
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            name, near = error.option_name, error.possibilities or ()
            ctx.fail(t("No such option {name}.", name=repr(name)) + did_you_mean(name, near))
        except click.MissingParameter as error:
            assert error.param
            name = error.param.get_error_hint(ctx)
            is_option = isinstance(error.param, click.Option)
            ctx.fail(t("Missing option {name}.", name=name) if is_option else t("Missing argument {name}.", name=name))


class TranslatedGroup(TranslatedCommand, click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.commands and not ctx.resilient_parsing:
            ctx.fail(t("No such command {name}.", name=repr(args[0])) + did_you_mean(args[0], self.commands))
        return super().resolve_command(ctx, args)
