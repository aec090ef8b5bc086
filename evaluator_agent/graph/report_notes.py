"""Writes the report's notes: what the run did not measure, and what else a reader should know."""

from evaluator_agent._util.translation import N_, joined, t
from evaluator_agent.analysis.coverage import describe_gaps
from evaluator_agent.analysis.gate_report import Gate, UnevenRounds
from evaluator_agent.analysis.metrics import metric_notes
from evaluator_agent.analysis.summary import Summary
from evaluator_agent.execution.tool_policy import is_typo
from evaluator_agent.graph.resources import RunResources
from evaluator_agent.graph.resuming import resumed_note
from evaluator_agent.trajectory.usage import total_tokens

_FEW_PROBES = 10
_FIRST_INPUT_NOTES = 3  # the rest name more lines that could not be read
_REFERENCES_NOT_COMPARED = N_("Reference answers were not compared in meaning: that takes --judge MODEL.")
_MATCH_WORDS_INSTEAD = N_("To require a sheet's very words in the answer instead, add --column final_contains=COLUMN.")
_REFERENCES_LEFT_TO_METRICS = N_(
    "With no judge, a wrong answer fails only if a check or a metric's limit catches it. To have replies compared "
    "with the reference answers in meaning, add --judge MODEL."
)
_NO_CASE_VARIES = N_("No extra trial was run, as each case's rounds all agree, and more of them would say the same.")
_ONLY_FOR_THE_PASS_RATE = N_("No extra trial was run, as they settle only a drop in the compared pass rate.")


def report_notes(
    resources: RunResources, summary: Summary, gate: Gate, *, stopped: bool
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
        notes += _rounds_notes(uneven, resources)
    elif gate.stopped_early:
        notes.append(_not_run_note(resources))
    elif gate.outcome == "inconclusive" and "extra_trials" in resources.options:
        notes.append(t(_NO_CASE_VARIES) if gate.changes[0].standing == "inconclusive" else t(_ONLY_FOR_THE_PASS_RATE))
    if unread := resources.run.header.unread:
        notes.insert(0, describe_gaps([], unread))
    if resources.judge:
        notes += resources.judge.notes(observed.models)
    else:
        notes.append(t("No judge was named, so only the checks and the verifier ran."))
        if resources.run.header.kind == "run" and any(case.expected_result for case in suite.cases):
            notes.append(t(_REFERENCES_LEFT_TO_METRICS) if suite.metrics else t(_REFERENCES_NOT_COMPARED))
            if resources.run.header.references_in_columns and not suite.metrics:
                (notes.append if summary.unscored else add_minor)(t(_MATCH_WORDS_INSTEAD))
    if resources.run.header.kind == "run" and (drafted := sum(case.source == "generated" for case in suite.cases)):
        add_minor(
            t(
                "Generated cases that nobody has accepted: {count}. A failure may be the case's own mistake.",
                count=drafted,
            )
        )
    if resources.results and not observed.sees_tools:
        notes.append(t("The agent gives only text, so its tool calls cannot be seen and its claims were not verified."))
    if observed.guarded is False:
        notes.append(
            t("The tool policy could not reach the agent, which uses no LangChain tools: nothing was stopped.")
        )
    if resources.run.header.kind == "run" and (sampling := _sampling_note(resources)):
        (notes.append if suite.model_params else add_minor)(sampling)
    notes += _tool_name_typos(resources)
    if suite.metrics:
        notes += metric_notes(list(resources.results.values()))
    if resources.pool.hid_store:
        notes.append(
            t("Each trial got an empty store in place of the agent's filled one. Fill it in a factory to keep it.")
        )
    notes += (
        t(
            "Calls that were mocked or stopped skipped the ToolNode's wrappers, as {name} may carry out a call by "
            "itself.",
            name=name,
        )
        for name in sorted(resources.pool.skipped_wrappers)
    )
    if (alone := resources.pool.probe.trials) > _FEW_PROBES:
        add_minor(
            t(
                "{count} trials ran one at a time, as the tool policy was not yet shown to reach the agent's calls. "
                "With `real_tools: all` and no mock or ban, none has to.",
                count=alone,
            )
        )
    if resources.pool.replayed:
        notes.append(
            t(
                "{count} trials were begun again after a rate limit, a lost worker or a wait for the probing trial, "
                "so their real tools may have run more often than the report shows.",
                count=resources.pool.replayed,
            )
        )
    if discarded := total_tokens(resources.pool.discarded_usage):
        add_minor(
            t(
                "Attempts that were begun again used {count} tokens, which count in the cost but in no trial.",
                count=f"{discarded:,}",
            )
        )
    if resources.options.get("max_tokens") and summary.mean_tokens is None:
        notes.append(t("The agent reported no token use, so --max-tokens could not count it."))
    if suite.prices and summary.cost is None:
        unpriced = {
            use.name or "?" for use in (*observed.models, *resources.run.header.judge_usage)
        } - suite.prices.keys()
        if unpriced:
            add_minor(t("The cost is unknown: `prices` lacks {names}.", names=joined(sorted(unpriced))))
        else:
            add_minor(t("The cost is unknown: token use was not reported."))
    if stopped and len(resources.schedule.order) != len(resources.results):
        notes.append(_not_run_note(resources))
    return notes, minor


def _not_run_note(resources: RunResources) -> str:
    planned = len(resources.schedule.order)
    return t(
        "{count} of {planned} trials were not run.",
        count=f"{planned - len(resources.results):,}",
        planned=f"{planned:,}",
    )


def _rounds_notes(rounds: UnevenRounds, resources: RunResources) -> list[str]:
    if rounds.extra_trials:
        ran = sum(result.round > rounds.planned for result in resources.results.values())
        return [
            t(
                "The planned rounds were inconclusive, so the run was extended. Extra trials run: {count} of {added}. "
                "Each case weighs the same in the pass rate.",
                count=f"{ran:,}",
                added=f"{rounds.extra_trials:,}",
            )
        ]
    notes = [
        t(
            "The run stopped early, after round {shared} of {planned}: {count} of {total} trials were not run. "
            "Adversarial, holdout, new and edited cases, and those with a safety rule of their own, ran every round. "
            "This run cannot be a baseline.",
            shared=rounds.shared,
            planned=rounds.planned,
            count=f"{rounds.trials_not_run:,}",
            total=f"{len(resources.results) + rounds.trials_not_run:,}",
        )
    ]
    return notes + ([t("Stability was not measured for the cases that ran only once.")] if rounds.shared < 2 else [])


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
        t(
            "The suite names the tool {name}, which the agent does not have, so that tests nothing. Did you mean "
            "{tool}?",
            name=name,
            tool=tool,
        )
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
            return t(
                "The agent's sampling was not pinned; `model_params: {{temperature: 0}}` in the suite would pin it."
            )
        return None
    if not models or resources.observed.guarded is False:
        return t("`model_params` was not pinned: the agent called no LangChain model.")
    missed = {
        t("{parameter} on {model}", parameter=name, model=use.name)
        for use in models
        for name, value in wanted.items()
        if use.params.get(name) != value
    }
    return (
        t("`model_params` was not pinned where the model does not take it: {names}.", names=joined(sorted(missed)))
        if missed
        else None
    )
