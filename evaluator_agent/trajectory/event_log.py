"""Builds a trajectory's events during a trial, from callbacks and from the messages that the agent returns."""

from collections.abc import Iterable, Sequence
from time import time
from typing import Any

from msgspec.structs import replace

from evaluator_agent.trajectory.events import Call, CallStatus, Event, EventType, Trajectory
from evaluator_agent.trajectory.hosted import HostedCall, split_hosted
from evaluator_agent.trajectory.messages import (
    Message,
    add_hosted_calls,
    add_messages,
    call_text,
    requested_calls,
    result_status,
)
from evaluator_agent.trajectory.pauses import actions_in, decisions_in
from evaluator_agent.trajectory.text import as_text, message_text, reply_text, whole_text


class EventLog:
    """Merges the events that callbacks reported with the messages that the agent returned, without duplicates.

    Step indexes are provisional until `numbered`, because a message can arrive after the calls that it caused.
    """

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.turn = 0
        self.system_prompt = ""
        self.unused_resumes: list[int] = []
        self.withheld_tools: list[str] = []
        self._turn_start = 0
        self._since = 0  # the last turn that did not answer an interrupt
        self._by_id: dict[str, Event] = {}
        self._unanswered: dict[int, Event] = {}
        self._started: set[int] = set()
        self._paused: set[int] = set()  # calls whose tools raised an interrupt
        self._unmatched: list[Event] = []  # recorded in this turn, and in none of the messages returned so far
        self._places: dict[int, float] = {}  # where the steps that were recorded out of order belong
        self._dropped: set[int] = set()
        self._is_replaced = False  # this turn's steps come from the agent's own log

    def add(self, event_type: EventType, content: str, **fields: Any) -> Event:
        event = Event(len(self.events), event_type, content, time(), self.turn or 1, **fields)
        self.events.append(event)
        return event

    def begin_turn(self, user_text: str, *, same_turn: bool = False, resumes: bool = False) -> None:
        self.turn += not same_turn
        if not resumes:  # a subgraph returns the messages from before its interrupt only when it ends
            self._unmatched, self._since = [], self.turn
        self.add("user_input", user_text)
        self._turn_start, self._is_replaced = len(self.events), False

    def replace_turn(self, events: Sequence[Event]) -> None:
        """Takes the turn's steps so far from a log that the agent keeps. The messages that it returns are ignored."""
        start, self._is_replaced = self._turn_start, True
        self.events[start:] = renumbered(events, start)
        calls = Trajectory(self.events[start:]).calls
        self._unanswered = {call.step: call.request for call in calls if call.result is None}
        self._started = {step for step in self._started if step < start} | {c.step for c in calls if c.result}
        for event in self.events[start:]:
            event.turn = self.turn

    def rename(self, call_id: str, tool: str, args: dict[str, Any]) -> None:
        """Records a requested call as one to another tool, which it stands for."""
        if call := self._by_id.get(call_id):
            call.tool, call.args, call.content = tool, args, call_text(tool, args)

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

    def requested_among(self, tool: str, inputs: dict[str, Any]) -> dict[str, Any]:
        """The arguments of the waiting call that accounts for most of a tool's inputs, or else all the inputs."""
        waiting = (call for step, call in self._unanswered.items() if step not in self._started and call.tool == tool)
        asked = (call.args or {} for call in waiting)
        return max((args for args in asked if args.items() <= inputs.items()), key=len, default=inputs)

    def id_of(self, call: Event) -> str | None:
        return next((call_id for call_id, known in reversed(self._by_id.items()) if known is call), None)

    def start_retriever(self, name: str, query: str, **fields: Any) -> Event:
        call = self.request(None, name, {"query": query}, kind="retriever", batch=len(self.events), **fields)
        self._started.add(call.step_index)
        return call

    def add_hosted(self, calls: Sequence[HostedCall], **fields: Any) -> None:
        first = len(self.events)
        add_hosted_calls(self.events, calls, time(), turn=self.turn or 1, **fields)
        self._started.update(range(first, len(self.events)))

    def pause(self, call: Event) -> None:
        self._started.discard(call.step_index)
        self._paused.add(call.step_index)

    def ask(self, interrupt: Any) -> tuple[Event, list[Event | None]]:
        """Records an interrupt's question. Returns it, and the call for each action that it holds."""
        question = self.add("model_output", whole_text(interrupt), decision="pending")
        outer = {call.parent for call in self._unanswered.values()}
        waiting = [call for step, call in self._unanswered.items() if step not in outer and call.turn >= self._since]
        free = [call for call in waiting if call.decision != "pending"]
        held: list[Event | None] = []
        for tool, args in actions_in(interrupt):
            alike = [call for call in free if call.tool == tool and call not in held]
            held.append(next((call for call in alike if call.args == args), alike[0] if alike else None))
        if not any(held):
            # Parallel tools that each interrupt share the calls out, as all get the same answer.
            in_tools = [call for call in waiting if call.step_index in self._paused]
            held = [*([call for call in in_tools if call in free][:1] or in_tools or waiting)]
        for call in filter(None, held):
            call.decision, call.held_by, question.agent = "pending", question.step_index, call.agent
        return question, held

    def answer(self, question: Event, held: Sequence[Event | None], reply: Any) -> None:
        """Records how an interrupt was answered, on its question and its calls."""
        decisions = decisions_in(reply)
        question.decision = decisions[0] if len(set(decisions)) == 1 else "answered"
        for place, call in enumerate(held):
            if call:
                call.decision = decisions[place] if len(decisions) == len(held) else question.decision
                self._paused.discard(call.step_index)

    def finish(self, call: Event, content: str, status: CallStatus, **fields: Any) -> None:
        if self._unanswered.pop(call.step_index, None):
            fields |= {"tool": call.tool, "parent": call.parent, "agent": call.agent, "kind": call.kind}
            self.add("tool_result", content, call_step=call.step_index, status=status, **fields)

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
        if self._is_replaced:
            return
        seen = self.events[self._turn_start :]
        if not seen and not self._unanswered and not self._by_id:
            prompt = add_messages(self.events, [(None, message) for message in messages], self.turn, time())
            self.system_prompt = self.system_prompt or prompt
            return
        self._unmatched += [e for e in seen if e.parent is None and e.event_type in ("model_output", "tool_call")]
        late: list[Event] = []  # events that only the messages show, until a recorded one gives their place
        said: list[Event] = []
        recorded = len(self.events)
        for message in messages:
            first_new = len(self.events)
            known = []
            if message.get("role") == "tool":
                self.add_tool_message(message)
            elif message.get("role") in ("assistant", "ai"):
                known = self._merge_message(message)
            new = self.events[first_new:]
            said += [event for event in (*known, *new) if event.event_type == "model_output"]
            if known:
                self._place_before(late, min(event.step_index for event in known), leads=True)
                texts = [event for event in new if event.event_type == "model_output"]
                self._place_before(texts, min(event.step_index for event in known), leads=False)
                late, new = [], [event for event in new if event not in texts]
            late += new
        for event in self._unmatched:
            event.internal = event.event_type == "model_output"
        # A message that the graph's code wrote was no step yet when a prompt showed it.
        for event in (event for event in seen if event.context):
            for text in (written.content for written in self.events[recorded:]):
                event.context = f"\n\n{event.context}\n\n".replace(f"\n\n{text}\n\n", "\n\n").strip()
        # Parallel branches finish in any order, but the answer is the last message that the graph returns.
        if len(said) > 1 and (last := max(map(self._place, said))) > self._place(said[-1]):
            self._places[said[-1].step_index] = last + 0.1

    def _merge_message(self, message: Message) -> list[Event]:
        """Returns the recorded events that a message stands for, and adds those that were not recorded."""
        known: list[Event] = []
        unmatched, agent = self._unmatched, as_text(message.get("name")) or None
        content, hosted = split_hosted(message.get("content"))
        for each in hosted or message.get("hosted_calls") or ():
            if same := next((e for e in unmatched if e.kind == "hosted" and e.tool == each.tool), None):
                unmatched.remove(same)
            else:
                self.add_hosted([each], agent=agent)
        if text := reply_text(content):
            if same := next((e for e in unmatched if e.event_type == "model_output" and e.content == text), None):
                known.append(same)
            else:
                self.add("model_output", text, agent=agent)
        batch = len(self.events)
        for call_id, tool, args in requested_calls(message):
            alike = [e for e in unmatched if e.tool == tool and e not in known]
            named = self._by_id.get(call_id or "")
            call = next((e for e in alike if e.args == args), named if named in alike else None)
            if call:
                known.append(call)
            elif named is None or named.tool != tool or named.parent is None:
                self.request(call_id, tool, args, batch=batch, agent=agent)
        calls = [event for event in known if event.event_type == "tool_call"]
        for call in calls:
            call.batch = calls[0].batch
        for event in known:
            unmatched.remove(event)
            event.internal, event.agent = False, event.agent or agent
        return known

    def _place(self, event: Event) -> float:
        return self._places.get(event.step_index, event.step_index)

    def _place_before(self, events: Iterable[Event], step: int, *, leads: bool) -> None:
        """With `leads`, they also go before the wordless model call that asked for the call at `step`."""
        before = self.events[step - 1]
        if leads and before.event_type == "model_output" and not before.content:
            step -= 1
        for event in events:
            # A result never goes before its call.
            call = self.events[event.call_step] if event.call_step is not None else None
            self._places[event.step_index] = max(step - 0.5, self._place(call) if call else 0)

    def numbered(self) -> list[Event]:
        """The events in their final order."""
        if not self._places and not self._dropped:
            return list(self.events)
        kept = sorted((event for event in self.events if event.step_index not in self._dropped), key=self._place)
        return renumbered(kept, 0)


def renumbered(events: Sequence[Event], start: int) -> list[Event]:
    """Copies of the events, numbered from `start` in this order."""
    new_index: dict[int | None, int] = {event.step_index: index for index, event in enumerate(events, start)}
    return [
        replace(
            e,
            step_index=index,
            call_step=new_index.get(e.call_step),
            batch=new_index.get(e.batch),
            parent=new_index.get(e.parent),
            held_by=new_index.get(e.held_by),
        )
        for index, e in enumerate(events, start)
    ]
