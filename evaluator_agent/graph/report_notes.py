"""Writes the report's notes: what the run did not measure, and what else a reader should know."""

from evaluator_agent.analysis.coverage import describe_gaps
from evaluator_agent.analysis.gate_report import UnevenRounds
from evaluator_agent.analysis.metrics import metric_notes
from evaluator_agent.analysis.summary import Summary
from evaluator_agent.execution.tool_policy import is_typo
from evaluator_agent.graph.resources import RunResources
from evaluator_agent.graph.resuming import resumed_note

_FEW_PROBES = 10
_FIRST_INPUT_NOTES = 3  # the rest name more lines that could not be read
_REFERENCES_NOT_COMPARED = "Reference answers were not compared in meaning: that takes --judge MODEL."
_MATCH_WORDS_INSTEAD = "To require a sheet's very words in the answer instead, add --column final_contains=COLUMN."
_REFERENCES_LEFT_TO_METRICS = (
    "With no judge, a wrong answer fails only if a check or a metric's limit catches it. To have replies compared "
    "with the reference answers in meaning, add --judge MODEL."
)


def report_notes(
    resources: RunResources, summary: Summary, *, stopped: bool, stopped_early: bool
) -> tuple[list[str], list[str]]:
    """All the notes, and those of them that do not change what the outcome means."""
    suite, observed = resources.run.suite, resources.observed
    notes = list(resources.run.header.notes)
    minor = notes[_FIRST_INPUT_NOTES:]

    def add_minor(note: str) -> None:
        notes.append(note)
        minor.append(note)

    if resumed := resumed_note(resources.run):
        notes.append(resumed)
    if uneven := resources.run.header.uneven:
        notes += _rounds_notes(uneven, len(resources.results))
    elif stopped_early:
        planned = len(resources.schedule.order)
        notes.append(f"{planned - len(resources.results):,} of {planned:,} trials were not run.")
    if unread := resources.run.header.unread:
        notes.insert(0, describe_gaps([], unread))
    if resources.judge:
        notes += resources.judge.notes(observed.models)
    else:
        notes.append("No judge was named, so only the checks and the verifier ran.")
        if resources.run.header.kind == "run" and any(case.expected_result for case in suite.cases):
            notes.append(_REFERENCES_LEFT_TO_METRICS if suite.metrics else _REFERENCES_NOT_COMPARED)
            if not suite.metrics:
                (notes.append if summary.unscored else add_minor)(_MATCH_WORDS_INSTEAD)
    if resources.run.header.kind == "run" and (drafted := sum(case.source == "generated" for case in suite.cases)):
        add_minor(f"Generated cases that nobody has accepted: {drafted}. A failure may be the case's own mistake.")
    if resources.results and not observed.sees_tools:
        notes.append("The agent gives only text, so its tool calls cannot be seen and its claims were not verified.")
    if observed.guarded is False:
        notes.append("The tool policy could not reach the agent, which uses no LangChain tools: nothing was stopped.")
    if resources.run.header.kind == "run" and (sampling := _sampling_note(resources)):
        (notes.append if suite.model_params else add_minor)(sampling)
    notes += _tool_name_typos(resources)
    if suite.metrics:
        notes += metric_notes(list(resources.results.values()))
    if resources.pool.hid_store:
        notes.append(
            "Each trial got an empty store in place of the agent's filled one. Fill it in a factory to keep it."
        )
    notes += (
        f"Calls that were mocked or stopped skipped the ToolNode's wrappers, as {name} may carry out a call by itself."
        for name in sorted(resources.pool.skipped_wrappers)
    )
    if (alone := resources.pool.probe.trials) > _FEW_PROBES:
        add_minor(
            f"{alone} trials ran one at a time, as the tool policy was not yet shown to reach the agent's calls. "
            "With `real_tools: all` and no mock or ban, none has to."
        )
    if resources.pool.replayed:
        notes.append(
            f"{resources.pool.replayed} trials were begun again after a rate limit, a lost worker or a wait for the "
            "probing trial, so their real tools may have run more often than the report shows."
        )
    if resources.options.get("max_tokens") and summary.mean_tokens is None:
        notes.append("The agent reported no token use, so --max-tokens could not count it.")
    if suite.prices and summary.cost is None:
        unpriced = {
            use.name or "?" for use in (*observed.models, *resources.run.header.judge_usage)
        } - suite.prices.keys()
        why = f"`prices` lacks {', '.join(sorted(unpriced))}" if unpriced else "token use was not reported"
        add_minor(f"The cost is unknown: {why}.")
    if stopped and (left := len(resources.schedule.order) - len(resources.results)):
        notes.append(f"{left} of {len(resources.schedule.order)} trials were not run.")
    return notes, minor


def _rounds_notes(rounds: UnevenRounds, trials: int) -> list[str]:
    if rounds.extra_trials:
        return [
            f"The planned rounds were inconclusive, so {rounds.extra_trials:,} more trials were run. Every case had "
            f"{rounds.shared} rounds or more, and weighs the same in the pass rate."
        ]
    notes = [
        f"The run stopped early, after round {rounds.shared} of {rounds.planned}: {rounds.trials_not_run:,} of "
        f"{trials + rounds.trials_not_run:,} trials were not run. Adversarial, holdout, new and edited cases, and "
        "those with a safety rule of their own, ran every round. This run cannot be a baseline."
    ]
    return notes + (["Stability was not measured for the cases that ran only once."] if rounds.shared < 2 else [])


def relies_on_unreachable_tools(resources: RunResources) -> bool:
    """Whether the suite has mocks or faults although no trial showed that the agent has LangChain tools."""
    if resources.observed.guarded is not False:
        return False
    suite = resources.run.suite
    cases = (suite.cases[trial.case_index] for trial in resources.schedule.order if trial.round == 1)
    return any(map(suite.intervenes, cases))


def _tool_name_typos(resources: RunResources) -> list[str]:
    suite, seen = resources.run.suite, resources.observed.tools
    unseen = {name for case in suite.cases for name in suite.tools_named(case)} - seen if seen else ()
    return [
        f"The suite names the tool {name}, which the agent does not have, so that tests nothing. Did you mean {tool}?"
        for name in sorted(unseen)
        for tool in sorted(seen)
        if is_typo(name, tool, seen)
    ]


def _sampling_note(resources: RunResources) -> str | None:
    wanted, models = resources.run.suite.model_params, resources.observed.models
    if not wanted:
        if "model_params" in resources.run.suite.model_fields_set:  # an empty one says that this is meant
            return None
        if models and resources.run.suite.rounds > 1 and any(use.params.get("temperature") != 0 for use in models):
            return "The agent's sampling was not pinned; `model_params: {temperature: 0}` in the suite would pin it."
        return None
    if not models or resources.observed.guarded is False:
        return "`model_params` was not pinned: the agent called no LangChain model."
    missed = {
        f"{name} on {use.name}" for use in models for name, value in wanted.items() if use.params.get(name) != value
    }
    return (
        f"`model_params` was not pinned where the model does not take it: {', '.join(sorted(missed))}."
        if missed
        else None
    )
