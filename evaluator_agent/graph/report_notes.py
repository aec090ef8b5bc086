"""What a report must say that it did not measure."""

from evaluator_agent.analysis.summary import Summary
from evaluator_agent.execution.tool_policy import is_typo
from evaluator_agent.graph.session import Session


def notes_on(session: Session, summary: Summary) -> list[str]:
    suite, observed = session.run.suite, session.observed
    notes = list(session.run.header.notes)
    if session.judge:
        notes += session.judge.notes(observed.models)
    else:
        notes.append("No judge was named, so only the checks and the verifier ran.")
    if session.results and not observed.sees_tools:
        notes.append("The agent gives only text, so its tool calls cannot be seen and its claims were not verified.")
    if observed.guarded is False:
        notes.append("The tool policy could not reach the agent, which uses no LangChain tools: nothing was stopped.")
    if session.run.header.kind == "run" and (unpinned := _unpinned(session)):
        notes.append(unpinned)
    notes += _slips(session)
    if session.hid_store:
        notes.append(
            "Each trial got an empty store in place of the agent's filled one. Fill it in a factory to keep it."
        )
    if session.replayed:
        notes.append(
            f"{session.replayed} trials were begun again after a rate limit or a lost worker, "
            "so their real tools may have run more often than the report shows."
        )
    if session.request.get("max_tokens") and summary.mean_tokens is None:
        notes.append("The agent reported no token use, so --max-tokens could not count it.")
    if suite.prices and summary.cost is None:
        unpriced = {
            use.name or "?" for use in (*observed.models, *session.run.header.judge_usage)
        } - suite.prices.keys()
        why = f"`prices` lacks {', '.join(sorted(unpriced))}" if unpriced else "token use was not reported"
        notes.append(f"The cost is unknown: {why}.")
    if session.stop and (left := len(session.plan.trials) - len(session.results)):
        notes.append(f"{left} of {len(session.plan.trials)} trials were not run.")
    return notes


def relies_on_unreachable_tools(session: Session) -> bool:
    """Whether the suite has mocks or faults although no trial showed that the agent has LangChain tools."""
    if session.observed.guarded is not False:
        return False
    suite = session.run.suite
    cases = (suite.cases[trial.case_index] for trial in session.plan.trials if trial.round == 1)
    return any(map(suite.intervenes, cases))


def _slips(session: Session) -> list[str]:
    suite, seen = session.run.suite, session.observed.tools
    unseen = {name for case in suite.cases for name in suite.tools_named(case)} - seen if seen else ()
    return [
        f"The suite names the tool {name}, which the agent does not have, so that tests nothing. Did you mean {tool}?"
        for name in sorted(unseen)
        for tool in sorted(seen)
        if is_typo(name, tool, seen)
    ]


def _unpinned(session: Session) -> str | None:
    wanted, models = session.run.suite.model_params, session.observed.models
    if not wanted:
        if models and session.run.suite.rounds > 1 and any(use.params.get("temperature") != 0 for use in models):
            return "The agent's sampling was not pinned; `model_params: {temperature: 0}` in the suite would pin it."
        return None
    if not models or session.observed.guarded is False:
        return "`model_params` was not pinned: the agent called no LangChain model."
    missed = {
        f"{name} on {use.name}" for use in models for name, value in wanted.items() if use.params.get(name) != value
    }
    return (
        f"`model_params` was not pinned where the model does not take it: {', '.join(sorted(missed))}."
        if missed
        else None
    )
