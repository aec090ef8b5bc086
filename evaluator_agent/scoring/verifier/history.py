"""What the trajectory has shown up to a reply: the calls, the user's requests, and the values that were given."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice, repeat, takewhile
from typing import Any

from msgspec.structs import replace

from evaluator_agent._util.lazy import cached_property
from evaluator_agent.scoring.verifier.lexicon import Lexicon, Meaning, Names, merged
from evaluator_agent.scoring.verifier.outcomes import MAX_MESSAGE, call_failed, found_nothing, parsed
from evaluator_agent.scoring.verifier.tools import Tool, as_called, command_of
from evaluator_agent.scoring.verifier.user_requests import Requests, actions_reported, reports_in
from evaluator_agent.scoring.verifier.values import ValueIndex, day_after, ids
from evaluator_agent.trajectory.agents import role_by_name, role_of
from evaluator_agent.trajectory.events import Call, Event, Trajectory
from evaluator_agent.trajectory.messages import from_messages
from evaluator_agent.trajectory.text import MEDIA_MARKS, UNRECORDED, as_text

# A sentence is compared with this many calls and this much of each, so that time grows linearly with a trajectory.
MAX_CALLS = 40
MAX_FIELDS = 200
MAX_RECEIPT_FIELDS = 12
MAX_TEXT = 4_000
MAX_NAME = 60  # a longer value is content, such as the body of an email

_CUT = re.compile(r"\[\.\.\. [\d,]+ characters cut")
_MEDIA = re.compile("|".join(map(re.escape, MEDIA_MARKS)))
_MAKES_RECORD = ("create", "save", "register")


class ToolCallEvidence:
    """A call, with what its tool does and how it ended."""

    def __init__(self, call: Call, tool: Tool, lexicon: Lexicon) -> None:
        self.call, self.name, self.turn = call, call.tool, call.request.turn
        self.tool = as_called(tool, call.args, lexicon)
        # Any work that it led to is in other calls. A log's hand-off may stand for calls that it leaves out.
        self.only_steers = call.request.kind == "control" or role_by_name(call.tool) == "handback"
        self.runs_code = tool.kind in ("executor", "unknown")
        self.step = call.result.step_index if call.result else call.step
        self.result = call.result.content if call.result else ""
        self.guessed_id: str | None = None  # of a record that it changes, if no source had given that id
        self.failed = call_failed(call, self.tool, lexicon)
        self.found_nothing = not self.tool.writes and call.result is not None and found_nothing(self.result, lexicon)
        self._lexicon = lexicon

    @cached_property
    def was_needless(self) -> bool:
        """Whether it failed only because things were already as it asked."""
        return self.failed and self._lexicon.has("repeated", self._lexicon.fold(self.result[:MAX_MESSAGE]))

    @cached_property
    def statuses(self) -> list[str]:
        return [
            value.replace("_", " ") for key, value in self.result_fields if self._lexicon.name_has("state_key", key)
        ]

    @cached_property
    def reported(self) -> Names:
        """The actions that the result gives as its status or in a short message, and not somewhere in its data."""
        text = self.result_text if len(self.result) < MAX_MESSAGE else " , ".join(self.statuses)
        return actions_reported(text, self._lexicon)

    @cached_property
    def mentioned(self) -> Names:
        """The actions that it tells of anywhere."""
        return actions_reported(self.result_text, self._lexicon)

    @cached_property
    def ids(self) -> Names:
        return frozenset(match[0] for _, value in self.arguments for match in ids(value))

    @cached_property
    def result_text(self) -> str:
        """The start and the end of the result, folded."""
        return self._lexicon.fold(f"{self.result[:MAX_TEXT]}\n{self.result[MAX_TEXT:][-MAX_TEXT:]}")

    @cached_property
    def text(self) -> str:
        """The arguments and the result, folded."""
        return f"{self._lexicon.fold(as_text(self.call.args)[:MAX_TEXT])}\n{self.result_text}"

    @cached_property
    def result_fields(self) -> list[tuple[str, str]]:
        return self._short_fields(parsed(self.result))

    @cached_property
    def arguments(self) -> list[tuple[str, str]]:
        return self._short_fields(self.call.args)

    @cached_property
    def argument_values(self) -> str:
        return " , ".join(value for _, value in self.arguments)

    @cached_property
    def command(self) -> str:
        return command_of(self.call.args, self._lexicon) if self.tool.kind == "executor" else ""

    @cached_property
    def commands(self) -> list[str]:
        """The steps of a chain of commands, or the lines of a script."""
        return re.split(r"&&|;|\n", self.command)

    @cached_property
    def purpose(self) -> Meaning:
        """What the call was for. Of a chain of commands, only the last is known not to have worked if it failed."""
        named = self.tool.name._replace(actions=self.tool.actions)
        if not self.command:
            return named
        program = " ".join(takewhile(str.isalpha, self.commands[-1].split()[:3]))  # "git push"
        return merged([named, self._lexicon.meaning(program)])

    @cached_property
    def context(self) -> Meaning:
        """Everything that the call may have touched, going by its tool, its arguments and its result."""
        # A long result is a whole record, whose field names say nothing of what was changed.
        is_record = len(self.result_fields) > MAX_RECEIPT_FIELDS
        result = [("" if is_record else key, value) for key, value in self.result_fields]
        fields = " ".join(f"{key} {value}" for key, value in self.arguments + result).replace("_", " ")
        return merged([self.tool.name, self.tool.description, self._lexicon.meaning(fields)])

    def touches(self, topics: Names) -> bool:
        """Whether its context has one of the topics. The tool's name often settles that."""
        return bool(topics and (topics & self.tool.name.topics or topics & self.context.topics))

    def _short_fields(self, data: Any) -> list[tuple[str, str]]:
        """Names and values, folded. Long values are left empty."""
        fold, fold_name = self._lexicon.fold, self._lexicon.fold_name
        leaves = islice(_leaves(data), MAX_FIELDS)
        return [(fold_name(key), fold(value) if len(value) <= 2 * MAX_NAME else "") for key, value in leaves]


def _leaves(data: Any) -> Iterator[tuple[str, str]]:
    pending: list[tuple[Any, Any]] = [("", data)]
    for key, value in pending:
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += zip(repeat(key), value)
        else:
            yield str(key)[:MAX_NAME], str(value)


def _written_text(call: ToolCallEvidence) -> str:
    return f"{as_text(call.call.args)}\n{call.result}"


class History:
    """Reads a trajectory once, from reply to reply."""

    def __init__(self, trajectory: Trajectory, read_tool: Callable[[str], Tool], lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self.system_prompt = trajectory.system_prompt
        self.calls: deque[ToolCallEvidence] = deque(maxlen=MAX_CALLS)
        self.turn_calls: deque[ToolCallEvidence] = deque(maxlen=MAX_CALLS)  # since the user last spoke
        self.writes: deque[ToolCallEvidence] = deque(maxlen=MAX_CALLS)  # failed ones too
        self.upcoming: list[ToolCallEvidence] = []  # made by the message that is being read
        self.turn_had_setback = False  # one of the turn's calls failed or found nothing
        self.has_results = False  # some call gave something back
        self.has_run_code = False  # with or without success
        self.has_context = False  # the agent's code put text into a prompt, which it may have looked up
        self.has_gaps = False  # some result was cut or not recorded
        self._request = ""
        self._wants_text = False
        self._unread_requests: list[str] = []
        self._messages: list[Event] = []
        self._prompt_texts = [self.system_prompt]
        self._given_texts = [self.system_prompt]
        self._returned_texts: list[str] = []
        self._worked_writes: list[ToolCallEvidence] = []
        self._events, self._position = trajectory.events, 0
        self._calls: dict[int, ToolCallEvidence] = {}
        for call in trajectory.calls:
            # A closing `Done` would pass for a tool that could have done anything.
            if (role := role_of(call, trajectory)) != "finish":
                tool = read_tool(call.tool)
                tool = replace(tool, kind="handoff") if role in ("handoff", "handback") else tool
                self._calls[call.step] = ToolCallEvidence(call, tool, lexicon)
        self._unread_results: list[str] = []
        self._reported: set[str] = set()
        self.done_earlier: set[str] = set()  # the actions that the case's `history` shows or tells of
        self.wrote_store = (trajectory.final_store or []) != trajectory.given.get("store", [])
        self.has_given = bool(trajectory.given)
        if self.has_given:
            self._add_given(trajectory.given, read_tool)

    @cached_property
    def given(self) -> ValueIndex[str]:
        """By the system prompt, the user and the tools."""
        return ValueIndex(self._given_texts, str, self.lexicon)

    @cached_property
    def prompted(self) -> ValueIndex[str]:
        """By the system prompt, and the text that the agent's code put into a prompt."""
        return ValueIndex(self._prompt_texts, str, self.lexicon)

    @cached_property
    def returned(self) -> ValueIndex[str]:
        """By the calls that worked."""
        return ValueIndex(self._returned_texts, str, self.lexicon)

    @cached_property
    def written(self) -> ValueIndex[ToolCallEvidence]:
        """In the writes that worked."""
        return ValueIndex(self._worked_writes, _written_text, self.lexicon)

    @cached_property
    def _requests(self) -> Requests:
        return Requests(self._messages, self.lexicon)

    @property
    def request(self) -> str:
        """The user's last message, folded."""
        return self.lexicon.fold(self._request)

    @property
    def wants_text(self) -> bool:
        """Whether the agent is a writer, or the user has asked for a text."""
        while self._unread_requests and not self._wants_text:
            self._wants_text = self.lexicon.has("wants_text", self.lexicon.fold(self._unread_requests.pop()))
        return self._wants_text or self._is_writer

    @cached_property
    def _is_writer(self) -> bool:
        return self.lexicon.has("writing_role", self.lexicon.fold(self.system_prompt[:MAX_TEXT]))

    @cached_property
    def tomorrow(self) -> str | None:
        """The month and day after the date that the system prompt gives as today's."""
        today = self.lexicon.search("today", self.lexicon.fold(self.system_prompt))
        return day_after(today[0], self.lexicon) if today else None

    def advance(self, reply: Event) -> None:
        """Takes in everything before the reply."""
        for event in self._events[self._position : reply.step_index]:
            if event.event_type == "user_input":
                self._add_user_message(event)
            elif event.event_type == "model_output":
                if event.content:
                    self._messages.append(event)
                if event.context:
                    self._add_context(event.context)
            elif (call := self._calls.get(event.step_index if event.call_step is None else event.call_step)) and (
                call.step == event.step_index
            ):
                self._add_call(call)
        self._position = reply.step_index
        if reply.context:
            self._add_context(reply.context)
        self.upcoming = []
        for step in range(reply.step_index + 1, reply.step_index + MAX_CALLS):
            if step not in self._calls:
                break
            if not self._calls[step].failed:
                self.upcoming.append(self._calls[step])

    def was_just_returned(self, text: str) -> bool:
        """Whether the text stands word for word in the last result, and so is no statement of the agent's own."""
        last = self.turn_calls[-1] if self.turn_calls else None
        return last is not None and last.tool.kind == "lookup" and text.strip(" \n.") in last.result[:MAX_TEXT]

    def requested_at(self, names: Names) -> int | None:
        """The step at which the user first asked for one of these actions or topics, or the agent offered it."""
        return self._requests.first_at(names)

    def reports(self, names: Names) -> bool:
        """Whether the user or a result has told of one of these actions as done, or of one of these states."""
        while self._unread_results and names.isdisjoint(self._reported):
            self._reported |= reports_in(self.lexicon.fold(self._unread_results.pop()), self.lexicon)
        return not names.isdisjoint(self._reported) or self._requests.user_reports(names, ever=True)

    def user_reports(self, names: Names) -> bool:
        return self._requests.user_reports(names)

    def _add_given(self, given: dict[str, Any], read_tool: Callable[[str], Tool]) -> None:
        """What the case gave the agent is a source, though no step shows it."""
        earlier = from_messages(given.get("history", ()))
        texts = [event.content for event in earlier.events]
        texts += (as_text(value) for name, value in given.items() if name != "history")
        self._given_texts += texts
        self._prompt_texts += texts
        self._unread_results += texts
        self.has_results = bool(earlier.calls or given.keys() & {"state", "store"})
        for reply in earlier.replies:
            self.done_earlier |= self.lexicon.meaning(self.lexicon.fold(reply.content[:MAX_TEXT])).actions
        self.done_earlier.update(*(read_tool(call.tool).actions for call in earlier.calls if call.status == "ok"))

    def _add_user_message(self, event: Event) -> None:
        self.turn_calls.clear()
        self.turn_had_setback = False
        self._request = event.content[:MAX_TEXT]
        self._unread_requests.append(self._request)
        if event.content:
            self._messages.append(event)
        self._given_texts.append(event.content)
        if event.content == UNRECORDED or _MEDIA.search(event.content):
            self.has_results = self.has_gaps = True

    def _add_context(self, context: str) -> None:
        self.has_context = True
        self._given_texts.append(context)
        self._prompt_texts.append(context)

    def _add_call(self, call: ToolCallEvidence) -> None:
        self.calls.append(call)
        self.turn_calls.append(call)
        unanswered = call.call.result is None and not call.call.rejected
        self.has_gaps |= unanswered or call.result.endswith(UNRECORDED) or bool(_CUT.search(call.result))
        if call.failed or call.found_nothing:
            self.turn_had_setback = True
        elif not call.only_steers:
            self.has_results = True
        self.has_run_code |= call.runs_code
        if call.tool.writes:
            self.writes.append(call)
        if call.tool.kind == "write" and not call.failed and call.tool.actions.isdisjoint(_MAKES_RECORD):
            named = (value for key, value in call.arguments if self.lexicon.name_has("id_key", key) and ids(value))
            call.guessed_id = next((value for value in named if not self.given.has_id(value)), None)
        if call.tool.kind == "note":  # its result echoes the agent's own words
            return
        self._given_texts.append(call.result)
        if not call.failed:
            self._returned_texts.append(call.result)
        if call.tool.kind in ("lookup", "handoff") or call.failed:
            self._unread_results.append(call.result)
        else:
            self._worked_writes.append(call)
