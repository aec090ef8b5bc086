"""Writes the message that ends a turn. Its counts and verdicts come from code alone.

No filter can tell a true sentence from a false one, so the model's words are never searched or edited. The model has no
part in announcing a new report. Whatever else it answers is shown whole, and code then says what happened.
"""

from collections.abc import Iterator

from langchain_core.messages import AIMessage

from evaluator_agent._util.translation import t
from evaluator_agent.chat.drafts import offer_drafts
from evaluator_agent.chat.history import MODELS_WORDS, Messages, results_in, this_turn
from evaluator_agent.chat.tool_support import ChatToolResult
from evaluator_agent.trajectory.text import strip_thinking

NOTHING_TO_ADD = "done"  # the model's whole reply, when a tool's result says it all


def has_new_report(messages: Messages) -> bool:
    """Whether this turn's latest result is a report just measured. The model then only chooses the next tool."""
    return any(result.verdict and result.outcome for result in results_in(this_turn(messages))[-1:])


def closing_reply(messages: Messages, answer: str = "", *, note: str = "") -> AIMessage:
    """The model's `answer`, if it has one to show, and then what code has to say, beginning with `note`."""
    results = results_in(this_turn(messages))
    if has_new_report(messages) or (results and answer.rstrip(".").lower() == NOTHING_TO_ADD):
        answer = ""
    words = _paragraphs(*_earlier_answers(this_turn(messages)), answer)
    facts = [note, *dict.fromkeys(_fact(result, in_detail=not answer) for result in results)]
    if words:
        text = _paragraphs(words, _notice(messages), *facts)
    elif results:
        text = _paragraphs(*facts) or t("Done. The result is above.")
    else:
        text = note or t("The model gave no usable answer. Ask again, in other words.")
    return AIMessage(
        _paragraphs(text, offer_drafts(messages)), response_metadata={MODELS_WORDS: answer or NOTHING_TO_ADD}
    )


def _earlier_answers(turn: Messages) -> Iterator[str]:
    """What the model said about something that it looked up, in the same message as its next call."""
    for position, message in enumerate(turn):
        if isinstance(message, AIMessage) and message.tool_calls:
            latest = results_in(turn[:position])[-1:]
            if any(result.status == "done" and not result.outcome for result in latest):
                yield strip_thinking(message.text).strip()


def _fact(result: ChatToolResult, *, in_detail: bool) -> str:
    if result.status == "error":
        return t("Error: {message}", message=result.text)
    if result.status == "not_agreed":
        return result.text
    return "\n".join(filter(None, [result.verdict, result.detail if in_detail else None]))


def _notice(messages: Messages) -> str:
    """Says whose words those were. An earlier report is never passed off as the result of this message."""
    results = results_in(this_turn(messages))
    if any(result.verdict or result.status != "done" for result in results):
        return t("(Those are the model's words, and are not checked. The evaluator's own follow.)")
    if any(result.outcome for result in results):
        return t("(Those are the model's words, and are not checked. The evaluator's result is above them.)")
    if verdicts := [result.verdict for result in results_in(messages) if result.verdict]:
        notice = t("(Those are the model's words, and are not checked. There is no new report. The last one follows.)")
        return _paragraphs(notice, verdicts[-1])
    return t("(Those are the model's words, and are not checked. This chat has no report yet.)")


def _paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))
