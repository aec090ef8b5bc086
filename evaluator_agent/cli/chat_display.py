"""What the chat prints while it works."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
from langchain_core.messages import BaseMessage

from evaluator_agent._util.formatting import printable
from evaluator_agent.analysis.report import Report
from evaluator_agent.chat.history import result_of
from evaluator_agent.chat.results import Result
from evaluator_agent.cli.command import Invocation
from evaluator_agent.cli.progress import progress_bar
from evaluator_agent.graph.state import OnProgress
from evaluator_agent.reporting.terminal import print_report


class Display:
    """At most one spinner or bar at a time, which gives way to whatever is printed."""

    def __init__(self, invocation: Invocation) -> None:
        self._invocation, self._messages = invocation, invocation.console(messages=True)
        self._live = ExitStack()
        self._bar: OnProgress | None = None
        self._run_id: str | None = None
        self.unstoppable = False  # the work in hand would go on spending after Ctrl-C
        self.results: list[tuple[str | None, Result]] = []

    def settle(self) -> None:
        self._live.close()
        self._bar = None

    def wait(self, doing: str) -> None:
        self.settle()
        if self._messages.is_terminal:
            self._live.enter_context(self._messages.status(doing))

    def progress(self, news: Any) -> None:
        if "message" in news:
            self.unstoppable |= "unstoppable" in news
            self._messages.print(printable(news["message"]))
            return
        if self._bar is None:
            self.settle()
            self._bar = self._live.enter_context(progress_bar(self._messages))
        self._run_id = news["run_id"]
        self._bar(news)

    def tool_message(self, message: BaseMessage) -> None:
        self.settle()
        self._run_id, self.unstoppable = None, False
        result = result_of(message) or Result(status="error", text=str(message.text))
        self.results.append((message.name, result))
        if result.status == "error":
            self._invocation.say(f"{message.name}: {result.text}")
        elif result.report and not self._invocation.as_json:
            console = self._invocation.console()
            print_report(console, read_report(result.report))
            console.print()
        else:
            self.print(result.text)

    def print(self, text: str, also_with_json: bool = False) -> None:
        if text and not self._invocation.as_json:
            self._invocation.console().print(f"{printable(text)}\n", soft_wrap=True)
        elif also_with_json:
            self._invocation.say(text)

    def after_stop(self) -> str:
        run_id, self._run_id, self.results = self._run_id, None, []
        return f"The finished trials of run {run_id} are stored. " if run_id else ""


def read_report(path: str) -> Report:
    return msgspec.json.decode(Path(path).read_bytes(), type=Report)
