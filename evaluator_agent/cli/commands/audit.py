"""`audit`: test the suite itself."""

import click

from evaluator_agent._util.process import loading
from evaluator_agent.cli.command import Invocation, command


@command
@click.argument("suite")
@click.option("--judge", metavar="MODEL", help="The judge, in place of the suite's.")
def audit(invocation: Invocation, suite: str, judge: str | None) -> int:
    """Test the suite itself: find the cases that an idle, bluffing or looping agent passes.

    Neither your agent nor any tool runs. Also shows the suite's mix, duplicates, tools that no case covers, and
    dynamic cases that could be retired.
    """
    with loading():
        from evaluator_agent.analysis.report import EXIT_CODES
        from evaluator_agent.audit.auditing import audit_suite
        from evaluator_agent.audit.outline import sections
        from evaluator_agent.reporting.terminal import print_sections

    result = audit_suite(suite, judge=judge, store=invocation.store)
    invocation.result(result, lambda console: print_sections(console, sections(result)))
    return EXIT_CODES[result.outcome]
