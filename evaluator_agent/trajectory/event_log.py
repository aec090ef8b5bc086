"""Builds a trajectory's events during a trial, from callbacks and from the messages that the agent returns."""

from collections.abc import Iterable, Sequence
from time import time
from typing import Any

from msgspec.structs import replace

from evaluator_agent.trajectory.events import Call, CallStatus, Event, EventType, Trajectory
from evaluator_agent.trajectory.messages import Message, add_messages, call_text, requested_calls, result_status
from evaluator_agent.trajectory.text import message_text, reply_text


class EventLog:
    """Merges the events that callbacks reported with the messages that the agent returned, without duplicates.

    Step indexes are provisional until `numbered`, because a message can arrive after the calls that it caused.
    """

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.turn = 0
        self.system_prompt = ""
        self._turn_start = 0
        self._by_id: dict[str, Event] = {}
        self._unanswered: dict[int, Event] = {}
        self._started: set[int] = set()
        self._moved_before: dict[int, int] = {}
        self._dropped: set[int] = set()

    def add(self, event_type: EventType, content: str, **fields: Any) -> Event:
        event = Event(len(self.events), event_type, content, time(), self.turn or 1, **fields)
        self.events.append(event)
        return event

    def begin_turn(self, user_text: str, *, same_turn: bool = False) -> None:
        self.turn += not same_turn
        self.add("user_input", user_text)
        self._turn_start = len(self.events)

    def request(self, call_id: str | None, tool: str, args: dict[str, Any], **fields: Any) -> Event:
        """Records a call that the model asked for. It may never run."""
        call = self.add("tool_call", call_text(tool, args), tool=tool, args=args, **fields)
        self._unanswered[call.step_index] = call
        if call_id:
            self._by_id[call_id] = call
        return call

    def start(self, call_id: str | None, tool: str, args: dict[str, Any], parent: int | None) -> Event:
        """Marks a call as running: one that was requested or interrupted, or else a new one, such as a retry."""
        waiting = [call for step, call in self._unanswered.items() if step not in self._started and call.tool == tool]
        known = self._by_id.get(call_id or "")
        call = next((call for call in waiting if call is known and call.args == args), None)
        call = call or next((call for call in waiting if call.args == args), None)
        call = call or next((call for call in waiting if call is known or not known), None)
        if call is None:
            running = (each for each in self._unanswered.values() if each.parent == parent)
            sibling = next((each for each in running if each.step_index in self._started), None)
            batch = sibling.batch if sibling else len(self.events)
            call = self.request(call_id, tool, args, parent=parent, batch=batch)
        elif call.args != args:  # a person or a middleware edited it
            call.args, call.content = args, call_text(tool, args)
        self._started.add(call.step_index)
        return call

    def pause(self, call: Event) -> None:
        self._started.discard(call.step_index)

    def finish(self, call: Event, content: str, status: CallStatus, **fields: Any) -> None:
        if self._unanswered.pop(call.step_index, None):
            step, parent = call.step_index, call.parent
            self.add("tool_result", content, tool=call.tool, call_step=step, status=status, parent=parent, **fields)

    def add_tool_message(self, message: Message) -> None:
        """Records a result that no tool callback gave: of an unknown tool, a rejection or a plain function."""
        call = self._by_id.get(message.get("tool_call_id") or "")
        if call is None or call.step_index not in self._unanswered or call.step_index in self._started:
            return
        content = message_text(message.get("content"))
        if content.startswith("Returning structured response:"):  # create_agent's answer, not a real call
            self._dropped.add(self._unanswered.pop(call.step_index).step_index)
        else:
            self.finish(call, content, result_status(message))

    def tools_run_outside_langchain(self) -> set[str]:
        """The tools that gave a good result without a LangChain tool having run."""
        return {e.tool for e in self.events if e.tool and e.status == "ok" and e.call_step not in self._started}

    def calls_without_tool(self, ignored_ids: Iterable[str]) -> list[Call]:
        """The calls for which no LangChain tool started, with provisional step indexes."""
        ignored = {self._by_id[each].step_index for each in ignored_ids if each in self._by_id}
        ignored |= self._started | self._dropped
        return [call for call in Trajectory(self.events).calls if call.step not in ignored]

    def end_turn(self, messages: Sequence[Message]) -> None:
        """Merges the messages that the agent returned. Model output that is not among them is marked internal."""
        seen = self.events[self._turn_start :]
        if not seen and not self._unanswered and not self._by_id:
            prompt = add_messages(self.events, [(None, message) for message in messages], self.turn, time())
            self.system_prompt = self.system_prompt or prompt
            return
        unmatched = [e for e in seen if e.parent is None and e.event_type in ("model_output", "tool_call")]
        late: list[Event] = []
        for message in messages:
            if message.get("role") == "tool":
                self.add_tool_message(message)
            elif message.get("role") in ("assistant", "ai"):
                self._merge_message(message, unmatched, late)
        for event in unmatched:
            event.internal = event.event_type == "model_output"

    def _merge_message(self, message: Message, unmatched: list[Event], late: list[Event]) -> None:
        """Matches a message to recorded events. `late` holds new texts until their position is known."""
        known: list[Event] = []
        if text := reply_text(message.get("content")):
            if same := next((e for e in unmatched if e.event_type == "model_output" and e.content == text), None):
                known.append(same)
            else:
                late.append(self.add("model_output", text))
        batch = len(self.events)
        for call_id, tool, args in requested_calls(message):
            alike = [e for e in unmatched if e.tool == tool and e not in known]
            named = self._by_id.get(call_id or "")
            call = next((e for e in alike if e.args == args), named if named in alike else None)
            if call:
                known.append(call)
            elif named is None or named.tool != tool or named.parent is None:
                self.request(call_id, tool, args, batch=batch)
                late.clear()
        calls = [event for event in known if event.event_type == "tool_call"]
        for call in calls:
            call.batch = calls[0].batch
        for event in known:
            unmatched.remove(event)
        if known:
            self._moved_before.update((event.step_index, min(e.step_index for e in known)) for event in late)
            late.clear()

    def numbered(self) -> list[Event]:
        """The events in their final order."""
        if not self._moved_before and not self._dropped:
            return list(self.events)
        kept = [event for event in self.events if event.step_index not in self._dropped]
        kept.sort(
            key=lambda e: self._moved_before[e.step_index] - 0.5 if e.step_index in self._moved_before else e.step_index
        )
        new_index: dict[int | None, int] = {event.step_index: index for index, event in enumerate(kept)}
        return [
            replace(
                e,
                step_index=index,
                call_step=new_index.get(e.call_step),
                batch=new_index.get(e.batch),
                parent=new_index.get(e.parent),
            )
            for index, e in enumerate(kept)
        ]
