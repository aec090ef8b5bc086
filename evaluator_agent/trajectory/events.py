"""A trajectory: the events of one trial, in order. A transcript is a trajectory that was read from a file."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from evaluator_agent._util.lazy import cached_property
from evaluator_agent.trajectory.documents import Document, read_documents
from evaluator_agent.trajectory.text import strip_thinking

EventType = Literal["user_input", "model_output", "tool_call", "tool_result", "system_error"]
Ending = Literal["completed", "timeout", "crashed", "step_limit", "interrupted", "blocked"]
CallStatus = Literal["ok", "error", "blocked", "unanswered"]
# A retriever's call, one that the model's provider ran, or one known only to steer the graph or to open a skill.
CallKind = Literal["retriever", "hosted", "control", "skill"]
Decision = Literal["pending", "approved", "rejected", "answered"]


class Event(Struct, omit_defaults=True, gc=False):
    """One step. `step_index` is its place in the trajectory, from 0."""

    step_index: int
    event_type: EventType
    content: str
    timestamp: float | None  # seconds since the epoch
    turn: int = 1
    tool: str | None = None
    args: dict[str, Any] | None = None
    # On a result: the step of its call, and how the call ended. A failure told only in the body is "ok".
    # On an empty model output, "unanswered" marks a turn that the agent ended without a word.
    call_step: int | None = None
    status: CallStatus | None = None
    fault: str | None = None  # on a result: the kind of fault that was injected
    # On a call: the step of the first call of the message that asked for it. Parallel calls share it.
    batch: int | None = None
    parent: int | None = None  # the step of the call inside which this happened
    internal: bool = False  # model output that the user never saw: a router's, a planner's, a sub-agent's
    seconds: float | None = None
    tokens: int | None = None
    model: str | None = None
    message_index: int | None = None  # the message that this came from, in a transcript
    context: str = ""  # on a model output: text in that call's prompt that no step or earlier prompt shows
    new_thread: bool = False  # on a user input: it starts a new conversation, and only the store is kept
    agent: str | None = None  # the agent that took the step, if it has a name
    kind: CallKind | None = None  # on a call and its result, unless it is an ordinary one
    # On a call that an interrupt held, and on the model output that is an interrupt's question: how it was answered.
    decision: Decision | None = None
    held_by: int | None = None  # on such a call: the step of that question


class Call(Struct, gc=False):
    """A tool call joined to its result."""

    step: int
    tool: str
    args: dict[str, Any]
    status: CallStatus
    request: Event
    result: Event | None

    @property
    def rejected(self) -> bool:
        """Whether a reviewer kept the tool from running. A tool that itself interrupts has run."""
        if self.request.decision != "rejected":
            return False
        return self.result is None or (self.result.seconds is None and self.status != "blocked")


class ModelUse(Struct, omit_defaults=True, gc=False):
    """The tokens used with one model and one set of sampling parameters. `trajectory.usage` adds these up."""

    name: str | None
    params: dict[str, Any] = {}
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None  # of the input tokens, those that the provider read from its cache


class Trajectory(Struct, omit_defaults=True, dict=True):
    """Events in order, and what is known of the trial as a whole. It is not changed once it is scored."""

    events: list[Event]
    ending: Ending = "completed"
    system_prompt: str = ""
    tools: dict[str, str] = {}  # name to description, of the tools that the agent was seen to have
    models: list[ModelUse] = []
    tokens: int | None = None
    seconds: float | None = None
    sees_tools: bool = True  # false for an endpoint or function that gives only text
    guarded: bool | None = None  # whether the tool policy reached the agent; None where nothing was run
    states: list[dict[str, Any]] = []  # a graph's state after each turn, less its messages; kept if a turn checks it
    end_state: Any = None  # what the suite's `setup` yielded, as JSON, when the trial ended
    outage: str | None = None  # why the trial says nothing of the agent: a provider, setup or simulated user failed
    sees_prompts: bool = False  # whether the prompts of a live agent's model calls were recorded
    given: dict[str, Any] = {}  # what the case gave besides words: history, state, store, config and context
    final_state: dict[str, Any] | None = None  # less its messages; kept if the case gives a state or may check it
    final_store: list[dict[str, Any]] | None = None  # each item's namespace, key and value; if any, or if checked
    unused_resumes: list[int] = []  # the turns whose `resume` met no interrupt
    withheld_tools: list[str] = []  # banned tools that the provider would run, which the model was not offered

    @cached_property
    def calls(self) -> list[Call]:
        calls: dict[int, Call] = {}
        for event in self.events:
            if event.event_type == "tool_call":
                step = event.step_index
                calls[step] = Call(step, event.tool or "", event.args or {}, "unanswered", event, None)
            elif event.call_step in calls:
                call = calls[event.call_step]
                call.status, call.result = event.status or "ok", event
        return list(calls.values())

    @property
    def own_calls(self) -> list[Call]:
        """The calls that the agent made itself, without nested ones and those of retrievers and providers."""
        own = (None, "control", "skill")
        return [call for call in self.calls if call.request.parent is None and call.request.kind in own]

    @cached_property
    def agents(self) -> list[str]:
        """The names of the agents that took steps, in order."""
        return list(dict.fromkeys(event.agent for event in self.events if event.agent))

    @cached_property
    def retrievers(self) -> set[str]:
        return {call.tool for call in self.calls if call.request.kind == "retriever"}

    @property
    def documents(self) -> list[Document]:
        """What the retrievers returned, in order."""
        return [document for event in self.events for document in documents_of(event)]

    @cached_property
    def replies(self) -> list[Event]:
        """What the agent said to the user, without its thinking, which stays in `events`."""
        replies = []
        for index, event in enumerate(self.events):
            if event.event_type != "model_output" or event.internal or not (event.content or event.status):
                continue
            if (said := strip_thinking(event.content)) is event.content:
                replies.append(event)
            # Thinking that leads to a call is no reply. Thinking that ends a turn is an empty one.
            elif said or not any(after.event_type == "tool_call" for after in self.events[index + 1 : index + 2]):
                replies.append(replace(event, content=said))
        # A question that was answered at once is not the agent's last word, even if no other follows.
        while replies and replies[-1].decision not in (None, "pending") and replies[-1].turn == self.events[-1].turn:
            replies.pop()
        return replies

    @property
    def answer(self) -> str:
        """The agent's last reply."""
        return self.replies[-1].content if self.replies else ""

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The conversation as new OpenAI-style messages, without the system prompt, thinking or nested steps."""
        from evaluator_agent.trajectory.messages import to_messages

        return to_messages(self)


def documents_of(event: Event) -> list[Document]:
    return read_documents(event.content) if event.kind == "retriever" and event.status == "ok" else []


class Transcript(Struct):
    """One recorded conversation, whatever format it was read from."""

    id: str
    trajectory: Trajectory
    case_id: str | None = None
    round: int | None = None  # from 1
    expected: dict[str, Any] | None = None  # as a case's `expected`
    success: bool | None = None  # never shown to the judge or the verifier
    origin: str = ""  # file and line, for messages
    unread: dict[str, int] = {}  # how many parts of each unknown kind were left out


def unique_id(wanted: str, taken: dict[str, int]) -> str:
    """Returns `wanted`, or `wanted~2` and so on if it is in `taken`, and records the choice there."""
    unique = wanted
    while unique in taken:
        taken[wanted] += 1
        unique = f"{wanted}~{taken[wanted]}"
    taken[unique] = 1
    return unique
