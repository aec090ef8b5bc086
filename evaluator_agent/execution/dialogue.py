"""Takes an agent through the turns of a case, which are scripted or written by a simulated user."""

from collections.abc import Awaitable, Callable
from copy import deepcopy
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import sentences, t
from evaluator_agent.execution.adapters import AgentAdapter, AgentResponse
from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.execution.user_input import user_content
from evaluator_agent.models.errors import describe_model_error, model_failure
from evaluator_agent.models.reply_checks import require_answer
from evaluator_agent.suite.model import Case, SimulatedUser, Turn
from evaluator_agent.trajectory.events import Event
from evaluator_agent.trajectory.pauses import Interrupt, decisions_in, shaped
from evaluator_agent.trajectory.stop_reasons import STOP_REASONS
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
        self.states: list[dict[str, Any]] = []  # the agent's state after each turn, if a turn checks it
        self.outage: str | None = None  # why the simulated user failed
        self.reports_calls = False
        self.hands_back_calls = False  # the agent's last message holds tool calls, for its caller to carry out
        self._adapter, self._trial, self._log = adapter, trial, trial.recording.log
        self._open: list[tuple[Interrupt, Event, list[Event | None]]] = []  # each with its question and held calls

    async def run(self, case: Case, user_model: Any) -> None:
        last: Turn | Case | None = case
        if case.user:
            await self._simulate_user(case, user_model)
        elif case.turns:
            keeps_states = any(turn.slots or dict(turn.checks()).get("final_state") for turn in case.turns)
            for turn, following in zip(case.turns, (*case.turns[1:], None), strict=True):
                # A turn that is only a `resume` answers ahead of `on_interrupt`.
                if not await self._take_turn(turn, leaves_open=following is not None and following.user is None):
                    last = None
                    break
                last = turn
                if keeps_states:
                    self.states.append(self._adapter.state())
        elif await self._say(case.task_description) and self._open:
            await self._answer_the_rest()
        if self._open and not (last and self._was_demanded(case, last)):
            self._trial.end("interrupted", STOP_REASONS["unanswered"])

    def _was_demanded(self, *holders: Case | Turn) -> bool:
        """Whether `pauses_before` asks for the open interrupts, so that the case may end at them."""
        tools = {
            tool for holder in holders for kind, names in holder.checks() if kind == "pauses_before" for tool in names
        }
        held = [{call.tool for call in calls if call} for _, _, calls in self._open]
        return bool(tools) and all(not each or each & tools for each in held)

    async def _take_turn(self, turn: Turn, *, leaves_open: bool = False) -> bool:
        """Send a turn, and return whether the trial can go on.

        Its `resume` answers the interrupt that the last turn left open, or else the one that this turn causes.
        """
        is_new = not self._open
        if not is_new and not turn.resumes:
            return False
        if is_new and turn.user is None and self._log.turn:  # a first turn without words sends the state
            self._log.turn += 1
        elif is_new and not await self._say(turn.user, turn):
            return False
        if turn.resumes and not self._open:
            self._log.unused_resumes.append(self._log.turn)
        elif turn.resumes:
            self._log.begin_turn(
                as_text(turn.resume if is_new else turn.user or turn.resume), same_turn=is_new, resumes=True
            )
            if not await self._trial.run(self._exchange(self._resume, turn.resume)):
                return False
        return leaves_open or not self._open or await self._answer_the_rest()

    async def _answer_the_rest(self) -> bool:
        """Answer interrupts with `on_interrupt` until none is left, and return whether the trial can go on."""
        suite = self._adapter.suite
        answer, limit, answered = suite.interrupt_answer(self._adapter.case), suite.max_steps, 0
        while self._open and answer is not None:
            if (answered := answered + 1) > limit:
                self._trial.end("step_limit", STOP_REASONS["still_interrupting"].format(limit=limit))
                return False
            self._log.begin_turn(as_text(answer), same_turn=True, resumes=True)
            if self._open[0][0].id is None and decisions_in(answer) == ["rejected"]:
                # A breakpoint takes no answer: the only way to say no is not to go on.
                for _, question, held in self._open:
                    self._log.answer(question, held, answer)
                self._open = []
            elif not await self._trial.run(self._exchange(partial(self._resume, plain_as_bool=True), answer)):
                return False
        return True

    def _resume(self, answer: Any, *, plain_as_bool: bool = False) -> Awaitable[AgentResponse]:
        replies = {}
        for interrupt, question, held in self._open:
            reply = shaped(answer, interrupt.value, plain_as_bool=plain_as_bool)
            self._log.answer(question, held, reply)
            if interrupt.id:
                replies[interrupt.id] = deepcopy(reply)
        self._open = []
        return self._adapter.resume(replies)

    async def _simulate_user(self, case: Case, user_model: Any) -> None:
        assert case.user
        ask = partial(self._trial.replies.ask_user, user_model) if self._trial.replies else user_model.ainvoke
        for _ in range(case.user.max_turns):
            try:
                words, done = await _next_user_message(ask, case.user, self._log.numbered())
            except Exception as error:
                self.outage = t("The simulated user failed: {error}", error=describe_model_error(error))
                if (failure := model_failure(error)) and (failure.fatal or failure.unreachable):
                    self._trial.error = EvaluatorError(
                        sentences([t("The simulated user's model cannot be used."), failure.message])
                    )
                return
            if not words:
                return
            turn = Turn(user=words, resume=words) if self._open else Turn(user=words)
            if not await self._take_turn(turn) or done:
                return

    def _say(self, text: str | None, turn: Turn | None = None) -> Awaitable[bool]:
        return self._trial.run(self._open_turn(text, turn))

    async def _open_turn(self, text: str | None, turn: Turn | None) -> None:
        """Send the user's words and files. A case without any sends only its state, which stands for them."""
        case, is_first = self._adapter.case, not self._log.turn
        files = (*(case.attachments if is_first else ()), *(turn.attachments if turn else ()))
        content, shown = user_content(text, files)
        self._log.begin_turn(as_text(case.state) if content is None else shown)
        if turn and turn.new_thread and not is_first:
            self._log.events[-1].new_thread = True
            self._adapter.start_thread()
        await self._exchange(self._adapter.say, content)

    async def _exchange(self, send: Callable[[Any], Awaitable[AgentResponse]], message: Any) -> None:
        response = await send(message)
        with self._trial.recording.lock:
            if self._trial.ending is None:
                self._log.end_turn(response.messages)
                if not response.interrupts and _is_silent(response):
                    self._log.add("model_output", "", status="unanswered")
                self._open = [(each, *self._log.ask(each.value)) for each in response.interrupts]
                self.reports_calls |= response.reports_calls
                self.hands_back_calls = bool(response.messages and response.messages[-1].get("tool_calls"))


def _is_silent(response: AgentResponse) -> bool:
    last = response.messages[-1] if response.messages else {}
    return last.get("role") != "tool" and not last.get("content") and not last.get("tool_calls")


async def _next_user_message(
    ask: Callable[[list[BaseMessage]], Awaitable[BaseMessage]], user: SimulatedUser, events: list[Event]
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
    reply = await ask(messages)
    require_answer(messages, reply)
    words = strip_thinking(reply_text(reply.content)).strip()
    said = words.replace(_DONE, "").strip()
    if not said and not (words and events):
        raise ValueError(t("It said nothing."))
    return said, _DONE in words
