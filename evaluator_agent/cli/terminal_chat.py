"""The chat in a terminal. Results and replies go to standard output; progress and questions go to standard error."""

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
from evaluator_agent._util.translation import N_, sentences, t
from evaluator_agent.analysis.gate_report import Outcome
from evaluator_agent.analysis.report import EXIT_CODES, Report
from evaluator_agent.chat.approval import ActionPlan, is_approval, is_covered_by_yes
from evaluator_agent.chat.graph import REPEATED, build_chat
from evaluator_agent.chat.history import result_of
from evaluator_agent.chat.tool_support import ChatToolResult
from evaluator_agent.chat.tools import MEASURING_TOOLS
from evaluator_agent.cli.command import Invocation
from evaluator_agent.cli.progress import progress_bar
from evaluator_agent.execution.tool_guard import stray_calls
from evaluator_agent.graph.state import OnProgress
from evaluator_agent.models.build import chat_model
from evaluator_agent.models.params import Params, with_params
from evaluator_agent.reporting.terminal import print_first_screen, print_report
from evaluator_agent.suite.options import DEFAULT_STORE
from evaluator_agent.trajectory.text import as_text

WORST_FIRST: tuple[Outcome, ...] = ("failed", "not_measured", "inconclusive", "passed")
EXIT_WORDS = ("exit", "quit", "/exit", "/quit", "退出")
APPROVAL_PROMPT = N_("Go ahead? Reply yes (好), or say what to change: ")


class ChatDisplay:
    """Prints tool results and progress. The spinner or progress bar is cleared before anything else is printed."""

    def __init__(self, invocation: Invocation) -> None:
        self._invocation, self._messages = invocation, invocation.console(messages=True)
        self._live = ExitStack()
        self._bar: OnProgress | None = None
        self._run_id: str | None = None
        self.unstoppable = False  # the current work would go on spending after Ctrl-C
        self.results: list[tuple[str | None, ChatToolResult]] = []

    def clear(self) -> None:
        self._live.close()
        self._bar = None

    def show_spinner(self, activity: str) -> None:
        self.clear()
        if self._messages.is_terminal:
            self._live.enter_context(self._messages.status(activity))

    def show_progress(self, event: Any) -> None:
        if "message" in event:
            self.unstoppable |= "unstoppable" in event
            self._messages.print(printable(event["message"]))
            return
        if self._bar is None:
            self.clear()
            self._bar = self._live.enter_context(progress_bar(self._messages))
        self._run_id = event["run_id"]
        self._bar(event)

    def show_tool_result(self, message: BaseMessage) -> None:
        self.clear()
        self._run_id, self.unstoppable = None, False
        result = result_of(message) or ChatToolResult(status="error", text=str(message.text))
        self.results.append((message.name, result))
        if result.status == "error":
            self._invocation.say(f"{message.name}: {result.text}")
        elif result.report and not self._invocation.as_json:
            console = self._invocation.console()
            render = print_first_screen if result.outcome else print_report  # an old report was asked for
            render(console, _read_report(result.report))
            console.print()
        else:
            self.print(result.text)

    def print(self, text: str, also_with_json: bool = False) -> None:
        if text and not self._invocation.as_json:
            self._invocation.console().print(f"{printable(text)}\n", soft_wrap=True)
        elif also_with_json:
            self._invocation.say(text)

    def cancel_turn(self, advice: str) -> None:
        """Forget the interrupted turn's results, and say which run holds its finished trials."""
        run_id, self._run_id, self.results = self._run_id, None, []
        stored = t("The finished trials of run {run} are stored.", run=run_id) if run_id else ""
        self._invocation.say("\n" + sentences([t("Stopped."), stored, advice]))


def _read_report(path: str) -> Report:
    return msgspec.json.decode(Path(path).read_bytes(), type=Report)


class TerminalChat:
    def __init__(
        self,
        invocation: Invocation,
        model: str,
        judge: str | None,
        thread: str | None,
        params: Params | None,
        context_tokens: int | None,
    ) -> None:
        chat_model(with_params(model, params))  # a missing key is refused before anybody has typed
        self._invocation, self._thread = invocation, thread or secrets.token_hex(4)
        self._graph = build_chat(
            model, judge=judge, params=params, store=invocation.store, context_tokens=context_tokens
        )
        self._config: RunnableConfig = {"configurable": {"thread_id": self._thread}}
        store = None if invocation.store == DEFAULT_STORE else invocation.store
        options = {
            "--model": model,
            "--judge": judge,
            "--store": store,
            "--context-tokens": context_tokens,
            "--thread": self._thread,
        }
        words = (word for option in options.items() if option[1] for word in map(str, option))
        pairs = (f"--model-param={key}={msgspec.json.encode(value).decode()}" for key, value in (params or {}).items())
        self._command = shlex.join(["evaluator-agent", "chat", *words, *pairs])
        self._display = ChatDisplay(invocation)
        self._messages: list[BaseMessage] = []
        self.plan: ActionPlan | None = None  # the one that waits for a reply
        self._read_thread()
        if thread and not self._messages:
            invocation.say(t("Thread {thread} is new.", thread=thread))

    def run_once(self, message: str, yes: bool) -> int:
        """Handle one message, and return the exit code. `yes` approves its plans without asking."""
        try:
            self._send(message)
            while self.plan:
                if yes and is_covered_by_yes(self.plan, self._messages):
                    self._send("yes")
                    continue
                if yes:
                    self._invocation.say(
                        t("--yes does not cover this plan: it works on something that you did not name.")
                    )
                if not sys.stdin.isatty() or not (reply := _read_line(t(APPROVAL_PROMPT))):
                    break
                self._send(reply)
        except KeyboardInterrupt:
            self._display.cancel_turn(t("Carry on with: {command}", command=self._command))
            raise
        outcome = self._finish_turn()
        self._print_resume_hint()
        return EXIT_CODES[outcome] if outcome else 0

    def run_loop(self) -> int:
        """Handle messages until the input ends. With piped input, an error ends the chat, as nobody can retry."""
        with suppress(ImportError):
            import_module("readline")  # gives input() editing and history
        say, outcome = self._invocation.say, None
        say(t('Ask me to evaluate a skill, run a suite or explain a failure, such as "Run suite.yaml". Ctrl-D leaves.'))
        if self._messages:
            self._display.print(self.plan.describe() if self.plan else self._reply)
        while True:
            try:
                message = _read_line(t(APPROVAL_PROMPT) if self.plan else "> ")
                if message is None or message.lower() in EXIT_WORDS:
                    break
                if message:
                    self._send(message)
                    outcome = self._finish_turn()
            except KeyboardInterrupt:
                self.plan = None
                if self._display.unstoppable:
                    self._print_resume_hint()
                    raise
                self._display.cancel_turn(t("Ctrl-D leaves."))
            except EvaluatorError as error:
                if not sys.stdin.isatty():
                    raise
                self.plan = None
                say(t("Error: {message}", message=error))
        self._print_resume_hint()
        return EXIT_CODES[outcome] if outcome and not sys.stdin.isatty() else 0

    def _send(self, message: str) -> None:
        """Send a message. Anything but a plain yes drops the plan that is waiting for approval."""
        agreed = self.plan and is_approval(message)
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
            self._display.clear()
        self._read_thread()
        if self.plan:
            self._display.print(self.plan.describe(), also_with_json=True)
        else:
            self._display.print(self._reply)

    async def _stream(self, graph_input: Any) -> None:
        async for mode, chunk in self._graph.astream(
            graph_input, self._config, stream_mode=["custom", "updates", "tasks"]
        ):
            if mode == "custom":
                self._display.show_progress(chunk)
            elif mode == "tasks" and "input" in chunk:
                self._display.show_spinner(t("Thinking") if chunk["name"] == "model" else t("Working"))
            elif mode == "updates" and "tool" in chunk and chunk["tool"]["messages"][0].text != REPEATED:
                self._display.show_tool_result(chunk["tool"]["messages"][0])

    def _read_thread(self) -> None:
        state = self._graph.get_state(self._config)
        self._messages = state.values.get("messages", [])
        self.plan = msgspec.convert(state.interrupts[0].value, ActionPlan) if state.interrupts else None

    @property
    def _reply(self) -> str:
        last = self._messages[-1]
        return str(last.text) if last.type == "ai" and not getattr(last, "tool_calls", None) else ""

    def _finish_turn(self) -> Outcome | None:
        """Print the turn's JSON, and return its worst outcome. A waiting plan or a final error is "not_measured"."""
        results, self._display.results = self._display.results, []
        outcomes = {result.outcome for _, result in results}
        reported = any(result.verdict and result.outcome for _, result in results)
        # A failed look-up after a run changes nothing, but a second run that could not be made is no pass.
        failed_last = [tool for tool, last in results[-1:] if last.status == "error"]
        if self.plan or any(tool in MEASURING_TOOLS or not reported for tool in failed_last):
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
                "report": _read_report(paths[-1]) if paths else None,
            }
            self._invocation.result(document, print)
            self._invocation.stdout.flush()
        return outcome

    def _print_resume_hint(self) -> None:
        if self.plan:
            self._invocation.say(
                t("This plan has not run. To agree, add --yes, or reply with: {command} yes", command=self._command)
            )
        elif self._messages:
            self._invocation.say(t("Carry on with: {command}", command=self._command))


def _read_line(prompt: str) -> str | None:
    """None at the end of the input."""
    try:
        return input(prompt if sys.stdin.isatty() else "").strip()
    except EOFError:
        print(file=sys.stderr)
        return None
