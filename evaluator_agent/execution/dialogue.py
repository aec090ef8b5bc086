"""Takes an agent through the turns of a case."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import Runnable

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent.execution.adapters import AgentAdapter, AgentResponse
from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.models.errors import provider_failure
from evaluator_agent.suite.model import Case, SimulatedUser, Turn
from evaluator_agent.trajectory.events import Event
from evaluator_agent.trajectory.text import as_text, message_text, strip_thinking


class Dialogue:
    def __init__(self, conversation: AgentAdapter, scope: TrialContext) -> None:
        self.states: list[dict[str, Any]] = []
        self.outage: str | None = None
        self.reports_calls = False
        self._conversation, self._scope, self._log = conversation, scope, scope.recording.log
        self._interrupted = False

    async def run(self, case: Case, user_model: Any) -> None:
        if case.user:
            await self._follow_user(case, user_model)
        elif case.turns:
            keeps_states = any(turn.slots for turn in case.turns)
            for turn in case.turns:
                if not await self._take(turn):
                    break
                if keeps_states:
                    self.states.append(await self._conversation.state())
        else:
            await self._say(case.task_description or "")
        if self._interrupted:
            self._scope.end("interrupted", "The agent stopped to ask, and no turn with `resume` answers it.")

    async def _take(self, turn: Turn) -> bool:
        """A turn's `resume` answers the interrupt that the last turn left open, or else the one that it causes."""
        if self._interrupted:
            if not turn.resumes:
                return False
            self._log.begin_turn(as_text(turn.user or turn.resume))
            return await self._scope.run(self._exchange(self._conversation.resume, turn.resume))
        if turn.user is None:
            self._log.turn += 1  # the agent never asked, so there is nothing to answer
            return True
        if not await self._say(turn.user):
            return False
        if self._interrupted and turn.resumes:
            self._log.begin_turn(as_text(turn.resume), same_turn=True)
            return await self._scope.run(self._exchange(self._conversation.resume, turn.resume))
        return True

    async def _follow_user(self, case: Case, user_model: Any) -> None:
        assert case.user
        for _ in range(case.user.max_turns):
            try:
                words, done = await next_words(user_model, case.user, self._log.numbered())
            except Exception as error:
                self.outage = f"The simulated user failed: {describe(error)}"
                if (problem := provider_failure(error)) and (problem.fatal or problem.unreachable):
                    self._scope.error = EvaluatorError(f"The simulated user's model cannot be used. {problem.message}")
                return
            if not words:
                return
            turn = Turn(user=words, resume=words) if self._interrupted else Turn(user=words)
            if not await self._take(turn) or done:
                return

    def _say(self, text: str) -> Awaitable[bool]:
        self._log.begin_turn(as_text(text))
        return self._scope.run(self._exchange(self._conversation.say, text))

    async def _exchange(self, send: Callable[[Any], Awaitable[AgentResponse]], given: Any) -> None:
        response = await send(given)
        with self._scope.recording.lock:
            if self._scope.ending is None:
                self._log.end_turn(response.messages)
                if not response.interrupts and _is_silent(response):
                    self._log.add("model_output", "", status="unanswered")
                for question in response.interrupts:
                    self._log.add("model_output", question)
                self._interrupted = bool(response.interrupts)
                self.reports_calls |= response.reports_calls


def _is_silent(response: AgentResponse) -> bool:
    last = response.messages[-1] if response.messages else {}
    return last.get("role") != "tool" and not last.get("content") and not last.get("tool_calls")


DONE = "[DONE]"
PROMPT = f"""You play a person who is talking to an assistant. Write only that person's next message.
Your goal: {{goal}}
Who you are: {{persona}}
Write in the language of your goal. Give details when you are asked for them, and invent none that the goal lacks.
When your goal is met, or clearly cannot be, reply with {DONE} alone."""


async def next_words(
    model: Runnable[list[BaseMessage], BaseMessage], user: SimulatedUser, events: list[Event]
) -> tuple[str, bool]:
    """What the user says next, if anything, and whether they are done. They see only what a real user would."""
    messages: list[BaseMessage] = [
        SystemMessage(PROMPT.format(goal=user.goal, persona=user.persona or "an ordinary customer")),
        HumanMessage("(The conversation begins.)"),
    ]
    for event in events:
        if event.event_type == "user_input":
            messages.append(AIMessage(event.content))
        elif event.event_type == "model_output" and event.content and not event.internal:
            messages.append(HumanMessage(event.content))
    reply = message_text((await model.ainvoke(messages)).content)
    words = strip_thinking(reply).strip()
    said = words.replace(DONE, "").strip()
    if not said and not (words and events):
        raise ValueError("it said nothing")
    return said, DONE in words
