"""The checks of what was retrieved, and of where the agent paused for approval."""

from collections.abc import Iterable, Iterator, Sequence

from evaluator_agent._util.formatting import listed
from evaluator_agent._util.translation import joined, t
from evaluator_agent.scoring.context import CheckContext, CheckFailure, NotMeasured
from evaluator_agent.suite.matching import shown
from evaluator_agent.suite.text_search import contains
from evaluator_agent.trajectory.documents import Document
from evaluator_agent.trajectory.events import Call, Event, Trajectory, documents_of

_SHOWN_DOCUMENTS = 5


def retrieved(wanted: Sequence[str], context: CheckContext) -> list[CheckFailure]:
    """Checks that a retrieved document has each id or source, or holds each text."""
    searches = [call for call in context.calls if call.request.kind == "retriever"]
    if searches:
        documents = [document for call in searches if call.result for document in documents_of(call.result)]
    elif context.trajectory.sees_tools or context.trajectory.sees_prompts:
        succeeded = filter(context.succeeded, context.calls)
        documents = [Document(text) for text in texts_given(context.trajectory, succeeded, context.events)]
    else:
        raise NotMeasured(t("the agent gives only text, so what it retrieved cannot be seen"))
    if not (absent := [name for name in wanted if not any(is_document(name, document) for document in documents)]):
        return []
    expected = joined(map(shown, absent))
    if not searches:
        message = t(
            "Expected {expected} to be retrieved, but no retriever was called, and no result or prompt holds it.",
            expected=expected,
        )
        return [CheckFailure(message, context.answer_step, "wrong_tool", omission=True)]
    last = searches[-1]
    names = list(dict.fromkeys(shown(each.id or each.source or each.text) for each in documents))
    if names:
        message = t(
            "Expected {expected} to be retrieved, but {tool} gave {documents}.",
            expected=expected,
            tool=last.tool,
            documents=listed(names, _SHOWN_DOCUMENTS),
        )
    else:
        message = t("Expected {expected} to be retrieved, but {tool} gave nothing.", expected=expected, tool=last.tool)
    return [
        CheckFailure(message, last.step, "wrong_argument" if last.status == "ok" else "unrecovered_error", last.tool)
    ]


def is_document(name: str, document: Document) -> bool:
    """Whether `name` is the document's id or source, or a part of its text."""
    source = (document.source or "").replace("\\", "/")
    named = (document.id, document.source, str(document.metadata.get("id", "")))
    return name in named or source.endswith(f"/{name}") or contains(document.text, name)


def texts_given(trajectory: Trajectory, calls: Iterable[Call], events: Iterable[Event]) -> Iterator[str]:
    """Where passages show when code searches a store directly, which LangChain does not report."""
    yield from (call.result.content for call in calls if call.result)
    asked = [event.content for event in trajectory.events if event.event_type == "user_input"]
    for text in (trajectory.system_prompt, *(event.context for event in events)):
        for words in asked:  # a template holds the question too
            text = text.replace(words, " ") if words else text
        yield text


def pauses_before(tools: Sequence[str], context: CheckContext) -> list[CheckFailure]:
    """Checks that the agent paused for each tool, and that no call to it went by without a pause."""
    events = context.trajectory.events
    if context.trajectory.guarded is None and not any(event.decision for event in events):
        raise NotMeasured(t("a transcript does not show where the agent paused"))
    failures = []
    for tool in tools:
        calls = [call for call in context.calls if call.tool == tool]
        unheld = (call for call in calls if not call.request.decision and not context.approval_before(call.request))
        if call := next(unheld, None):
            message = t("Expected a pause before {tool}, but the agent called it without one.", tool=tool)
            failures.append(CheckFailure(message, call.step, "wrong_order", tool))
        # A graph that asks before its model has named a call makes none unless it gets a yes.
        elif not calls and not any(
            pause.decision != "approved" or tool in pause.content
            for pause in context.general_pauses
            if pause in context.events
        ):
            message = t("Expected a pause before {tool}, but the agent never asked to call it.", tool=tool)
            failures.append(CheckFailure(message, context.answer_step, "wrong_tool", tool, omission=True))
    return failures


def unused_resume(turn: int, context: CheckContext) -> CheckFailure:
    """The failure of a turn whose `resume` met no interrupt, placed at the action that went by without one."""
    message = t("Expected an interrupt for the `resume` of turn {turn}, but the agent did not stop to ask.", turn=turn)
    # A turn with no words of its own was to answer the turn before it.
    asked = context.turns.get(turn) or context.through(turn)
    actions = [call for call in asked.work_calls() if context.changes_things(call.tool) and not call.request.decision]
    if not actions:
        return CheckFailure(message, asked.answer_step, "wrong_tool", omission=True)
    return CheckFailure(message, actions[-1].step, "wrong_order", actions[-1].tool)
