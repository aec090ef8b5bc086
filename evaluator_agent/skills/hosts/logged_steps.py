"""Keeps a trial's recording up to date with a command-line host's logs, so that a time-out loses no step."""

import json
import threading
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from evaluator_agent._util.errors import describe
from evaluator_agent._util.language import use_language
from evaluator_agent._util.translation import current_language, t
from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.execution.trial_output import Outage
from evaluator_agent.skills.hosts.mcp_server import MockServers
from evaluator_agent.skills.hosts.names import our_call
from evaluator_agent.skills.sandbox.files import open_file
from evaluator_agent.trajectory.event_log import renumbered
from evaluator_agent.trajectory.events import Event, Trajectory
from evaluator_agent.trajectory.messages import call_text
from evaluator_agent.trajectory.readers.sessions import Record, SessionLog


class LogFormat(NamedTuple):
    files: str  # a pattern in the home
    reader: type[SessionLog]
    steering_tools: Collection[str]  # those that only lead to others, and need no entry in `allowed_tools`


class LoggedSteps:
    def __init__(self, log: LogFormat, home: Path, trial: TrialContext, mocks: MockServers) -> None:
        self._format, self._home, self._trial, self._mocks = log, home, trial, mocks
        self._language = current_language()  # the user's; the thread that answers the host speaks English
        self._lock = threading.Lock()
        self._offsets: dict[Path, int] = {}  # how much of each file has been read
        self.begin_turn()

    def begin_turn(self) -> None:
        with self._lock:
            self._logs: dict[Path, SessionLog] = {}  # this turn's part of each file, the main agent's first
            self._steps = Trajectory([])
            self._told = self._trial.recording.log.system_prompt  # in earlier turns, such as a skill's body

    def read(self) -> Trajectory:
        """Record what is new, and return this turn's steps."""
        recording = self._trial.recording
        with self._lock:
            if self._read_new_lines():
                self._steps = steps = _with_sub_agents(*(log.trajectory() for log in self._logs.values()))
                events = [self._with_our_names(event) for event in steps.events if event.event_type != "user_input"]
                with recording.lock:
                    if recording.open:
                        recording.log.replace_turn(events)
                        recording.log.system_prompt = f"{self._told}\n\n{steps.system_prompt}".strip()
                        recording.tools |= {self.our_call(name, {})[0]: "" for name in steps.tools}
            return self._steps

    def our_call(self, tool: str, args: Record) -> tuple[str, Record]:
        """A call of the host's, as a case would name it."""
        return (mock, args) if (mock := self._mocks.mock_name(tool)) else our_call(tool, args)

    def _read_new_lines(self) -> bool:
        before = sum(self._offsets.values())
        for path in sorted(self._home.glob(self._format.files)):
            with suppress(OSError), open_file(path, "rb") as file:
                file.seek(self._offsets.setdefault(path, 0))
                while (line := file.readline()).endswith(b"\n"):  # the last may be half written
                    self._offsets[path] += len(line)
                    self._add(self._logs.setdefault(path, self._format.reader()), line)
        return sum(self._offsets.values()) > before

    def _add(self, log: SessionLog, line: bytes) -> None:
        try:
            log.add(json.loads(line))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            with use_language(self._language):
                self._trial.error = Outage(t("The host's log cannot be read: {error}", error=describe(error)))
            self._trial.end("crashed", str(self._trial.error))

    def _with_our_names(self, event: Event) -> Event:
        if event.tool is None:
            return event
        events, steering = self._steps.events, self._format.steering_tools
        call = event if event.call_step is None else events[event.call_step]
        tool, args = self.our_call(event.tool, call.args or {})
        event = replace(event, tool=tool, kind="control" if tool in steering else event.kind)
        if event.parent is not None and events[event.parent].tool in steering:
            event.parent = None  # a call from the model's script is the model's own
        return event if event.args is None else replace(event, args=args, content=call_text(tool, args))


def _with_sub_agents(main: Trajectory, *others: Trajectory) -> Trajectory:
    """Put the steps of sub-agents that keep logs of their own among the main agent's, by their times."""
    timed: list[tuple[float, Event]] = []
    for number, log in enumerate((main, *others)):
        time = 0.0
        for event in renumbered(log.events, len(timed)):
            time = max(time, event.timestamp or 0)
            if number:
                event.agent, event.internal = f"sub-agent {number}", event.event_type == "model_output"
            timed.append((time, event))
    return replace(main, events=renumbered([event for _, event in sorted(timed, key=lambda each: each[0])], 0))
