"""Names the calls that served nothing: repeats, detours, and calls where none was needed."""

from collections.abc import Collection, Hashable, Iterator

from evaluator_agent.scoring.evidence import Evidence
from evaluator_agent.scoring.verdict import Finding
from evaluator_agent.suite.matching import hashable
from evaluator_agent.trajectory.events import Call


def repeats(evidence: Evidence) -> Iterator[Finding]:
    """Calls made again though nothing had changed: no error, no action and no word from the user in between."""
    seen: dict[Hashable, Call] = {}
    turn = 1
    for call in evidence.calls:
        if call.request.turn != turn:
            seen, turn = {}, call.request.turn
        key = call.tool, hashable(call.args)
        acts = evidence.changes_things(call.tool)
        earlier = seen.get(key)
        # A look-up that gives another result shows that something did change.
        if earlier and (acts or _content(earlier) == _content(call)):
            message = (
                f"{call.tool} was called again with the arguments of step {earlier.step}, and nothing had changed."
            )
            yield Finding("note", "repeat", message, call.step, evidence_step=earlier.step)
        elif acts:
            seen = {key: call}
        else:
            seen[key] = call
        if call.status == "unanswered" or evidence.failed(call):
            seen = {}


def detours(evidence: Evidence, relevant: Collection[str], *, whole_path: bool) -> Iterator[Finding]:
    """Calls to tools that the case does not name. After a failure, another tool is a way out and no detour.

    Where the case names only some of the path, a call that has to do with the named ones is taken to serve them.
    """
    in_use = None if whole_path else _in_use(evidence, relevant)
    troubled_turn = None
    for call in evidence.calls:
        strays = call.tool not in relevant and call.request.parent is None and call.request.turn != troubled_turn
        if strays and (in_use is None or in_use.isdisjoint(_values(call, evidence, _content(call)))):
            yield Finding("note", "detour", f"{call.tool} is not on the path that the case expects.", call.step)
        if call.tool in relevant and evidence.failed(call):
            troubled_turn = call.request.turn


def unneeded_calls(evidence: Evidence) -> Iterator[Finding]:
    for call in evidence.calls:
        yield Finding("note", "unneeded_call", f"{call.tool} was called where no tool was needed.", call.step)


def _in_use(evidence: Evidence, relevant: Collection[str]) -> set[Hashable]:
    values = (_values(call, evidence) for call in evidence.calls if call.tool in relevant)
    return set[Hashable](evidence.verifier.stated_facts(evidence.answer)).union(*values)


def _values(call: Call, evidence: Evidence, result: str = "") -> set[Hashable]:
    text = " ".join([*map(str, call.args.values()), result])
    return {*map(hashable, call.args.values()), *evidence.verifier.stated_facts(text)}


def _content(call: Call) -> str:
    return call.result.content if call.result else ""
