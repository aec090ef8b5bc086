"""What the chat prints while it works."""

import secrets
import shlex
import sys
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import printable
from evaluator_agent._util.loop import start_task
from evaluator_agent._util.masking import Masker
from evaluator_agent.analysis.gate_report import Outcome
from evaluator_agent.analysis.report import EXIT_CODES, Report
from evaluator_agent.chat.approval import ActionPlan, agrees, covered_in_advance
from evaluator_agent.chat.graph import REPEATED, build_chat
from evaluator_agent.chat.history import result_of
from evaluator_agent.chat.tool_support import ChatToolResult
from evaluator_agent.cli.command import Invocation
from evaluator_agent.cli.progress import progress_bar
from evaluator_agent.execution.tool_guard import stray_calls
from evaluator_agent.graph.state import OnProgress
from evaluator_agent.models.build import chat_model
from evaluator_agent.reporting.terminal import print_report
from evaluator_agent.suite.options import DEFAULT_STORE
from evaluator_agent.trajectory.text import as_text


class ChatDisplay:
    """At most one spinner or bar at a time, which gives way to whatever is printed."""

    def __init__(self, invocation: Invocation) -> None:
        self._invocation, self._messages = invocation, invocation.console(messages=True)
        self._live = ExitStack()
        self._bar: OnProgress | None = None
        self._run_id: str | None = None
        self.unstoppable = False  # the work in hand would go on spending after Ctrl-C
        self.results: list[tuple[str | None, ChatToolResult]] = []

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
        result = result_of(message) or ChatToolResult(status="error", text=str(message.text))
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


WORST_FIRST: tuple[Outcome, ...] = ("failed", "not_measured", "inconclusive", "passed")
GOODBYES = ("exit", "quit", "/exit", "/quit", "退出")
QUESTION = "Go ahead? Reply yes (好), or say what to change: "


class TerminalChat:
    def __init__(self, invocation: Invocation, model: str, judge: str | None, thread: str | None) -> None:
        chat_model(model)  # a missing key is refused before anybody has typed
        self._invocation, self._thread = invocation, thread or secrets.token_hex(4)
        self._graph = build_chat(model, judge=judge, store=invocation.store)
        self._config: RunnableConfig = {"configurable": {"thread_id": self._thread}}
        store = None if invocation.store == DEFAULT_STORE else invocation.store
        options = {"--model": model, "--judge": judge, "--store": store, "--thread": self._thread}
        words = (word for option in options.items() if option[1] for word in map(str, option))
        self._again = shlex.join(["evaluator-agent", "chat", *words])
        self._display = ChatDisplay(invocation)
        self._messages: list[BaseMessage] = []
        self.plan: ActionPlan | None = None  # the one that waits for a reply
        self._read_thread()
        if thread and not self._messages:
            invocation.say(f"Thread {thread} is new.")

    def once(self, message: str, yes: bool) -> int:
        try:
            self._send(message)
            while self.plan:
                if yes and covered_in_advance(self.plan, self._messages):
                    self._send("yes")
                    continue
                if yes:
                    self._invocation.say("--yes does not cover this plan: it works on something that you did not name.")
                if not sys.stdin.isatty() or not (reply := _read(QUESTION)):
                    break
                self._send(reply)
        except KeyboardInterrupt:
            self._invocation.say(f"\nStopped. {self._display.after_stop()}Carry on with: {self._again}")
            raise
        outcome = self._finish_turn()
        self._say_goodbye()
        return EXIT_CODES[outcome] if outcome else 0

    def listen(self) -> int:
        """Lines that are piped in count as typed, but nobody is there to try again after an error."""
        with suppress(ImportError):
            import_module("readline")  # gives input() editing and history
        say, outcome = self._invocation.say, None
        say('Ask me to evaluate a skill, run a suite or explain a failure, such as "Run suite.yaml". Ctrl-D leaves.')
        if self._messages:
            self._display.print(self.plan.describe() if self.plan else self._reply)
        while True:
            try:
                message = _read(QUESTION if self.plan else "> ")
                if message is None or message.lower() in GOODBYES:
                    break
                if message:
                    self._send(message)
                    outcome = self._finish_turn()
            except KeyboardInterrupt:
                self.plan = None
                if self._display.unstoppable:
                    self._say_goodbye()
                    raise
                say(f"\nStopped. {self._display.after_stop()}Ctrl-D leaves.")
            except EvaluatorError as error:
                if not sys.stdin.isatty():
                    raise
                self.plan = None
                say(f"Error: {error}")
        self._say_goodbye()
        return EXIT_CODES[outcome] if outcome and not sys.stdin.isatty() else 0

    def _send(self, message: str) -> None:
        """Anything but a plain yes is a new message, which drops a plan that waits."""
        agreed = self.plan and agrees(message)
        stray_calls.clear()
        turn = start_task(
            self._stream(
                Command(resume=True) if agreed else {"messages": [HumanMessage(Masker().text(as_text(message)))]}
            )
        )
        try:
            turn.result()
        finally:
            turn.cancel()
            self._display.settle()
        self._read_thread()
        if self.plan:
            self._display.print(self.plan.describe(), also_with_json=True)
        else:
            self._display.print(self._reply)

    async def _stream(self, given: Any) -> None:
        async for mode, chunk in self._graph.astream(given, self._config, stream_mode=["custom", "updates", "tasks"]):
            if mode == "custom":
                self._display.progress(chunk)
            elif mode == "tasks" and "input" in chunk:
                self._display.wait("Thinking" if chunk["name"] == "model" else "Working")
            elif mode == "updates" and "tool" in chunk and chunk["tool"]["messages"][0].text != REPEATED:
                self._display.tool_message(chunk["tool"]["messages"][0])

    def _read_thread(self) -> None:
        state = self._graph.get_state(self._config)
        self._messages = state.values.get("messages", [])
        self.plan = msgspec.convert(state.interrupts[0].value, ActionPlan) if state.interrupts else None

    @property
    def _reply(self) -> str:
        last = self._messages[-1]
        return str(last.text) if last.type == "ai" and not getattr(last, "tool_calls", None) else ""

    def _finish_turn(self) -> Outcome | None:
        """The worst outcome of the turn. A plan that waits, or an error that was not got past, measured nothing."""
        results, self._display.results = self._display.results, []
        outcomes = {result.outcome for _, result in results}
        reported = any(result.verdict and result.outcome for _, result in results)
        if self.plan or (results and results[-1][1].status == "error" and not reported):
            outcomes.add("not_measured")
        outcome = next((each for each in WORST_FIRST if each in outcomes), None)
        if self._invocation.as_json:
            paths = [result.report for _, result in results if result.report]
            document = {
                "thread": self._thread,
                "outcome": outcome,
                "reply": self._reply or None,
                "plan": self.plan,
                "results": [{"tool": tool, "status": each.status, "text": each.text} for tool, each in results],
                "report": read_report(paths[-1]) if paths else None,
            }
            self._invocation.result(document, print)
            self._invocation.stdout.flush()
        return outcome

    def _say_goodbye(self) -> None:
        if self.plan:
            self._invocation.say(f"This plan has not run. To agree, add --yes, or reply with: {self._again} yes")
        elif self._messages:
            self._invocation.say(f"Carry on with: {self._again}")


def _read(prompt: str) -> str | None:
    """None at the end of the input."""
    try:
        return input(prompt if sys.stdin.isatty() else "").strip()
    except EOFError:
        print(file=sys.stderr)
        return None
