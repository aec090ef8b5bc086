"""Writes the text that ends a turn. Its counts and verdicts come from code alone.

No filter can tell a true sentence from a false one, so the model's words are never searched or edited. The model has no
part in announcing a report. Whatever else it answers is shown whole, and code then says what was measured.
"""

from evaluator_agent._util.translation import t
from evaluator_agent.chat.drafts import offer_drafts
from evaluator_agent.chat.history import Messages, results_in, this_turn
from evaluator_agent.chat.tool_support import ChatToolResult


def has_new_report(messages: Messages) -> bool:
    """Whether this turn's latest result is a report, after which the model only chooses whether to call a tool."""
    return any(result.verdict for result in results_in(this_turn(messages))[-1:])


def reply_from_code(messages: Messages, note: str = "") -> str:
    """This turn's reports, each with the first thing that went wrong in it."""
    reports = ("\n".join(filter(None, [each.verdict, each.first_problem])) for each in _reports(this_turn(messages)))
    return _paragraphs(note, *reports, offer_drafts(messages))


def reply_with_answer(messages: Messages, answer: str) -> str:
    """The model's answer, and under it this turn's reports or else the latest one."""
    reports = _reports(this_turn(messages)) or _reports(messages)[-1:]
    notice = (
        t("(Those are the model's words, and are not checked. What was measured follows.)")
        if reports
        else t("(Those are the model's words, and are not checked. This chat has no report yet.)")
    )
    return _paragraphs(answer, notice, *(report.verdict for report in reports), offer_drafts(messages))


def _reports(messages: Messages) -> list[ChatToolResult]:
    return list({result.verdict: result for result in results_in(messages) if result.verdict}.values())


def _paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))
