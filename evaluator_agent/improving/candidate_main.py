"""The process that `improve` starts in a copy of the project: it runs the suite, and tells which files were opened."""

import os
import sys
from typing import Any

from evaluator_agent._util.process import exit_now, gc_paused, prepare_process, reserved_stdout

with gc_paused():
    from msgspec import json

    from evaluator_agent._util.errors import EvaluatorError
    from evaluator_agent._util.masking import Masker
    from evaluator_agent.api import evaluate
    from evaluator_agent.execution.tool_guard import block_stray_calls
    from evaluator_agent.improving.suite_runner import Retest, Retested


def watch(files: list[str]) -> set[str]:
    """A set to which each of the files is added once anything in this process opens or imports it."""
    opened: set[str] = set()

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and len(opened) < len(files) and not isinstance(arguments[0], int):
            opened.update({os.path.realpath(os.fsdecode(arguments[0]))}.intersection(files))

    sys.addaudithook(hear)
    return opened


def run(retest: Retest) -> Retested:
    sys.path[:] = retest.import_path
    opened = watch(retest.watched)
    try:
        report = evaluate(None, retest.suite, judge=retest.judge, store=retest.store, **retest.options)
    except EvaluatorError as error:
        return Retested(refusal=Masker().text(str(error)))
    return Retested(report.run_id, sorted(opened))


def main() -> None:
    prepare_process()
    block_stray_calls()
    retest = json.decode(sys.stdin.buffer.read(), type=Retest)
    with reserved_stdout() as stdout:
        stdout.buffer.write(json.encode(run(retest)))
    exit_now(0)


if __name__ == "__main__":
    main()
