"""An audit, ready to read."""

from evaluator_agent._util.formatting import counted, listed, percent
from evaluator_agent.audit.auditing import Audit
from evaluator_agent.audit.coverage import Share
from evaluator_agent.reporting.outline import Block, Bullets, Cell, Facts, Paragraph, Section

_ADVICE = {
    "idle": "The idle agent does nothing. Expect something of it: tools_called, end_state or final_contains.",
    "bluffing": "The bluffing agent claims success and calls no tool. Expect a call or an end_state; "
    "if no tool is needed, say no_tools: true and expect words that the request lacks.",
    "looping": "The looping agent repeats its calls and never answers. Add max_tool_calls, or check the answer.",
}


def sections(audit: Audit) -> list[Section]:
    lists = {
        "Not audited: no verdict was reached. Add a check, or name a judge": audit.unscored,
        "Duplicates": [listed(ids) for ids in audit.duplicates],
        "Tools that no case expects": audit.uncovered_tools,
        "Dynamic cases that always pass and could be retired": [
            f"{each.case_id}: {counted(each.trials, 'trial')} in {counted(each.runs, 'run')}"
            for each in audit.retirable
        ],
    }
    mix = {by: [share for share in audit.mix if share.by == by] for by in dict.fromkeys(each.by for each in audit.mix)}
    return [
        Section(f"Audit of {audit.suite}: {counted(audit.cases, 'case')}", _weak_cases(audit)),
        Section("Mix", [Facts(by, [(each.value, _share(each)) for each in shares]) for by, shares in mix.items()]),
        *(Section(title, [Bullets(items)]) for title, items in lists.items() if items),
    ]


def _weak_cases(audit: Audit) -> list[Block]:
    if audit.outcome == "not_measured":
        return [Paragraph("No case could be scored.")]
    if not audit.weak:
        return [Paragraph(f"No useless agent passes any of the {audit.cases - len(audit.unscored):,} scored.")]
    agents = {name for case in audit.weak for name in case.passed_by}
    return [
        Paragraph(f"A useless agent passes {counted(len(audit.weak), 'case')}:"),
        Bullets([f"{case.case_id}: {', '.join(case.passed_by)}" for case in audit.weak]),
        *(Paragraph(advice) for name, advice in _ADVICE.items() if name in agents),
    ]


def _share(share: Share) -> Cell:
    if share.advised is None:
        return Cell(percent(share.share))
    verdict = "as advised" if share.as_advised else "advised"
    return Cell(f"{percent(share.share)} ({verdict}: {share.advised})", tone="good" if share.as_advised else "warn")
