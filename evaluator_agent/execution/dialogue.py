"""Takes an agent through the turns of a case, which are scripted or written by a simulated user."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import Runnable

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.execution.adapters import AgentAdapter, AgentResponse
from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.models.errors import describe_model_error, model_failure
from evaluator_agent.models.reply_checks import require_answer
from evaluator_agent.suite.model import Case, SimulatedUser, Turn
from evaluator_agent.trajectory.events import Event
from evaluator_agent.trajectory.text import as_text, reply_text, strip_thinking

_DONE = "[DONE]"
_USER_PROMPT = f"""You play a person who is talking to an assistant. Write only that person's next message.
Your goal: {{goal}}
Who you are: {{persona}}
Write in the language of your goal. Give details when you are asked for them, and invent none that the goal lacks.
When your goal is met, or clearly cannot be, reply with {_DONE} alone."""


class Dialogue:
    """The user's side of one trial."""

    def __init__(self, adapter: AgentAdapter, trial: TrialContext) -> None:
        self.states: list[dict[str, Any]] = []  # the agent's state after each turn, if the case checks slots
        self.outage: str | None = None  # why the simulated user failed
        self.reports_calls = False
        self.hands_back_calls = False  # the agent's last message holds tool calls, for its caller to carry out
        self._adapter, self._trial, self._log = adapter, trial, trial.recording.log
        self._interrupted = False

    async def run(self, case: Case, user_model: Any) -> None:
        if case.user:
            await self._simulate_user(case, user_model)
        elif case.turns:
            keeps_states = any(turn.slots for turn in case.turns)
            for turn in case.turns:
                if not await self._take_turn(turn):
                    break
                if keeps_states:
                    self.states.append(await self._adapter.state())
        else:
            await self._say(case.task_description or "")
        if self._interrupted:
            self._trial.end("interrupted", "The agent stopped to ask, and no turn with `resume` answers it.")

    async def _take_turn(self, turn: Turn) -> bool:
        """Send a turn, and return whether the trial can go on.

        Its `resume` answers the interrupt that the last turn left open, or else the one that this turn causes.
        """
        if self._interrupted:
            if not turn.resumes:
                return False
            self._log.begin_turn(as_text(turn.user or turn.resume))
            return await self._trial.run(self._exchange(self._adapter.resume, turn.resume))
        if turn.user is None:
            self._log.turn += 1  # the agent never asked, so there is nothing to answer
            return True
        if not await self._say(turn.user):
            return False
        if self._interrupted and turn.resumes:
            self._log.begin_turn(as_text(turn.resume), same_turn=True)
            return await self._trial.run(self._exchange(self._adapter.resume, turn.resume))
        return True

    async def _simulate_user(self, case: Case, user_model: Any) -> None:
        assert case.user
        for _ in range(case.user.max_turns):
            try:
                words, done = await _next_user_message(user_model, case.user, self._log.numbered())
            except Exception as error:
                self.outage = f"The simulated user failed: {describe_model_error(error)}"
                if (failure := model_failure(error)) and (failure.fatal or failure.unreachable):
                    self._trial.error = EvaluatorError(f"The simulated user's model cannot be used. {failure.message}")
                return
            if not words:
                return
            turn = Turn(user=words, resume=words) if self._interrupted else Turn(user=words)
            if not await self._take_turn(turn) or done:
                return

    def _say(self, text: str) -> Awaitable[bool]:
        self._log.begin_turn(as_text(text))
        return self._trial.run(self._exchange(self._adapter.say, text))

    async def _exchange(self, send: Callable[[Any], Awaitable[AgentResponse]], message: Any) -> None:
        response = await send(message)
        with self._trial.recording.lock:
            if self._trial.ending is None:
                self._log.end_turn(response.messages)
                if not response.interrupts and _is_silent(response):
                    self._log.add("model_output", "", status="unanswered")
                for question in response.interrupts:
                    self._log.add("model_output", question)
                self._interrupted = bool(response.interrupts)
                self.reports_calls |= response.reports_calls
                self.hands_back_calls = bool(response.messages and response.messages[-1].get("tool_calls"))


def _is_silent(response: AgentResponse) -> bool:
    last = response.messages[-1] if response.messages else {}
    return last.get("role") != "tool" and not last.get("content") and not last.get("tool_calls")


async def _next_user_message(
    model: Runnable[list[BaseMessage], BaseMessage], user: SimulatedUser, events: list[Event]
) -> tuple[str, bool]:
    """What the user says next, if anything, and whether they are done. They see only what a real user would."""
    messages: list[BaseMessage] = [
        SystemMessage(_USER_PROMPT.format(goal=user.goal, persona=user.persona or "an ordinary customer")),
        HumanMessage("(The conversation begins.)"),
    ]
    for event in events:
        if event.event_type == "user_input":
            messages.append(AIMessage(event.content))
        elif event.event_type == "model_output" and not event.internal and strip_thinking(event.content):
            messages.append(HumanMessage(strip_thinking(event.content)))
    reply = await model.ainvoke(messages)
    require_answer(messages, reply)
    words = strip_thinking(reply_text(reply.content)).strip()
    said = words.replace(_DONE, "").strip()
    if not said and not (words and events):
        raise ValueError("it said nothing")
    return said, _DONE in words
