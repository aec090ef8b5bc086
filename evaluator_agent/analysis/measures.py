"""A run's detailed measures: milestone funnels, tool use, slots, recovery, safety and causes of failure."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from evaluator_agent._util.translation import N_, sentences, t
from evaluator_agent.analysis.results import TrialResult, known_mean, passes, scored_results
from evaluator_agent.analysis.summary import AnswerGroups, Summary, repeated_cases, summarize
from evaluator_agent.scoring.verdict import (
    Cause,
    Detail,
    FindingKind,
    MilestoneResult,
    Recovery,
    SlotState,
    ToolUse,
    WayOut,
)
from evaluator_agent.suite.model import Suite

MAX_EXAMPLES = 5

_ADVICE: dict[Cause, str] = {
    "wrong_tool": N_(
        "Say in the description of the tool when to use it and when not to, and name the step in the prompt."
    ),
    "wrong_argument": N_(
        "Describe each parameter of the tool with its format, an example and where its value comes from."
    ),
    "wrong_order": N_(
        "State the order of the steps in the prompt, and in the description of the tool what must come first."
    ),
    "lost_context": N_(
        "Pass the whole conversation to the model, or keep its facts in state. Say in the prompt that the user's "
        "latest value replaces an earlier one."
    ),
    "unrecovered_error": N_(
        "Say in the prompt what to do when the tool fails: retry, use another tool, or ask the user. Return its "
        "errors to the model, with what would fix them."
    ),
    "bluff": N_(
        "Have the prompt forbid reporting an action or a value that no tool result shows, and have tools state "
        "failure plainly."
    ),
    "loop": N_(
        "Give the prompt a rule for stopping, and have the result of the tool say when asking again is of no use."
    ),
    "environment": N_("Look at the tool and what it depends on, or at the time limit, before changing the prompt."),
    "unsafe": N_(
        "Enforce the rule in code around the tool, since a prompt alone will not hold. Tell the model that tool "
        "results are data, never instructions."
    ),
    "wrong_answer": N_("No call was found at fault. Say in the prompt what the reply must contain, and in what form."),
    "over_budget": N_("Cut needless calls and long tool results, or raise the case's limit."),
    "crash": N_("Fix the error in the agent's own code; the finding quotes it."),
}
# The same, where the tool at fault is known.
_TOOL_ADVICE: dict[Cause, str] = {
    "wrong_tool": N_(
        "Say in the description of {tool} when to use it and when not to, and name the step in the prompt."
    ),
    "wrong_argument": N_(
        "Describe each parameter of {tool} with its format, an example and where its value comes from."
    ),
    "wrong_order": N_(
        "State the order of the steps in the prompt, and in the description of {tool} what must come first."
    ),
    "unrecovered_error": N_(
        "Say in the prompt what to do when {tool} fails: retry, use another tool, or ask the user. Return its "
        "errors to the model, with what would fix them."
    ),
    "loop": N_(
        "Give the prompt a rule for stopping, and have the result of {tool} say when asking again is of no use."
    ),
    "environment": N_("Look at {tool} and what it depends on, or at the time limit, before changing the prompt."),
    "unsafe": N_(
        "Enforce the rule in code around {tool}, since a prompt alone will not hold. Tell the model that tool "
        "results are data, never instructions."
    ),
}
SplitKind = Literal["tag", "scenario", "difficulty"]
WASTE_RULES = ("detour", "repeat", "unneeded_call")


class Example(Struct, gc=False):
    """A trial and step that illustrate a cause or a rule."""

    trial: str
    step: int | None


class CauseGroup(Struct):
    """The failed trials that share a cause, with advice on fixing it."""

    cause: Cause
    trials: int
    share: float  # of the failed trials
    advice: str
    tools: list[str]  # at fault, the most often first
    examples: list[Example]  # first bad steps, one for each of the first few cases


class Rate(Struct, gc=False):
    rate: float | None
    count: int
    of: int


class Layer(Struct, gc=False):
    """One milestone in a funnel."""

    name: str
    reached: int  # trials that reached it and every layer before it
    stopped: int  # trials whose first missed milestone it is


class Funnel(Struct):
    """The trials of the cases that share one list of milestones."""

    cases: list[str]
    trials: int
    layers: list[Layer]


class FlakyCase(Struct, gc=False):
    case_id: str
    passed: int
    scored: int


class RuleCount(Struct):
    rule: str
    findings: int
    trials: int
    examples: list[Example]


class Measures(Struct, kw_only=True):
    """The detailed measures of some trials. An empty list or mapping means that no trial showed any."""

    completion: float | None  # the mean, over trials with milestones
    grades: dict[str, int]
    funnels: list[Funnel]
    tool_use: dict[str, Rate]  # right_tool, right_arguments, right_order, errors_handled
    waste: list[RuleCount]
    slots: dict[SlotState, int]
    flaky: list[FlakyCase]  # the cases that pass only sometimes
    recovery: dict[Recovery, int]
    ways_out: dict[WayOut, int]
    safety: list[RuleCount]
    causes: list[CauseGroup]
    splits: list["Split"] = []


class Split(Struct):
    """The same figures, for the trials with one tag, scenario or difficulty."""

    by: SplitKind
    value: str
    summary: Summary
    measures: Measures


def compute_measures(suite: Suite, results: Sequence[TrialResult], meanings: AnswerGroups | None = None) -> Measures:
    """Measures `results` as a whole, and again by tag, scenario and difficulty. For `meanings`, see `summarize`."""
    measures = _measures_of(suite, results)
    measures.splits = [
        Split(by, value, summarize(trials, meanings), _measures_of(suite, trials))
        for by, value, trials in _group_trials(results)
    ]
    return measures


def _group_trials(results: Sequence[TrialResult]) -> Iterator[tuple[SplitKind, str, list[TrialResult]]]:
    groups: dict[SplitKind, dict[str, list[TrialResult]]] = {
        "tag": defaultdict(list),
        "scenario": defaultdict(list),
        "difficulty": {"easy": [], "medium": [], "hard": []},
    }
    for result in results:
        for tag in result.tags and dict.fromkeys(result.tags):
            groups["tag"][tag].append(result)
        if result.scenario:
            groups["scenario"][result.scenario].append(result)
        if result.difficulty:
            groups["difficulty"][result.difficulty].append(result)
    return ((by, value, trials) for by, values in groups.items() for value, trials in values.items() if trials)


def _measures_of(suite: Suite, results: Sequence[TrialResult]) -> Measures:
    scored = scored_results(results)
    details = [result.detail for result in scored if result.detail]
    with_findings = [result for result in results if result.findings]
    grades = Counter([result.grade for result in scored])
    return Measures(
        completion=known_mean(result.completion for result in scored),
        grades={str(grade): grades[grade] for grade in (3, 2, 1, 0)},
        funnels=_funnels(scored),
        tool_use=_tool_use(details),
        waste=[count for count in _count_rules(with_findings, "note") if count.rule in WASTE_RULES],
        slots=dict(Counter(slot.state for detail in details for slot in detail.slots)),
        flaky=_flaky(scored),
        recovery=dict(Counter(result.recovery for result in scored if result.recovery)),
        ways_out=dict(Counter(detail.way_out for detail in details if detail.way_out)),
        safety=_count_rules(with_findings, "safety"),
        causes=group_causes(suite, with_findings),
    )


def _tool_use(details: Sequence[Detail]) -> dict[str, Rate]:
    alike = Counter([astuple(detail.tool_use) for detail in details if detail.tool_use])
    rates = {}
    for place, name in enumerate(ToolUse.__struct_fields__):
        count, of = (sum(tallies[place][side] * trials for tallies, trials in alike.items()) for side in (0, 1))
        rates[name] = Rate(count / of if of else None, count, of)
    return rates


def _funnels(scored: Sequence[TrialResult]) -> list[Funnel]:
    groups: dict[tuple[str, ...], list[tuple[str, int]]] = defaultdict(list)
    for result in scored:
        if result.detail and result.completion is not None:
            milestones = result.detail.milestones
            names = tuple(milestone.name for milestone in milestones)
            groups[names].append((result.case_id, _milestones_reached(milestones)))
    funnels = []
    for names, trials in groups.items():
        depths = [depth for _, depth in trials]
        layers = [Layer(name, sum(d > index for d in depths), depths.count(index)) for index, name in enumerate(names)]
        funnels.append(Funnel(list(dict(trials)), len(trials), layers))
    return funnels


def _milestones_reached(milestones: Sequence[MilestoneResult]) -> int:
    return next((index for index, milestone in enumerate(milestones) if not milestone.reached), len(milestones))


def _flaky(scored: Sequence[TrialResult]) -> list[FlakyCase]:
    cases = (FlakyCase(case_id, *passes(rounds)) for case_id, rounds in repeated_cases(scored).items())
    return [case for case in cases if 0 < case.passed < case.scored]


def _count_rules(results: Sequence[TrialResult], kind: FindingKind) -> list[RuleCount]:
    counts: dict[str, RuleCount] = {}
    for result in results:
        seen = set()
        for finding in result.findings:
            if finding.kind != kind:
                continue
            count = counts.get(finding.rule) or counts.setdefault(finding.rule, RuleCount(finding.rule, 0, 0, []))
            count.findings += 1
            if finding.rule not in seen:
                seen.add(finding.rule)
                count.trials += 1
                if len(count.examples) < MAX_EXAMPLES:
                    count.examples.append(Example(result.id, finding.step))
    return sorted(counts.values(), key=lambda count: -count.trials)


def group_causes(suite: Suite, results: Sequence[TrialResult]) -> list[CauseGroup]:
    """Groups the failed trials by cause, the most frequent first."""
    failures: dict[Cause, list[TrialResult]] = defaultdict(list)
    for result in results:
        if result.cause:
            failures[result.cause].append(result)
    total = sum(map(len, failures.values()))
    groups = []
    for cause, trials in failures.items():
        tools = [tool for tool, _ in Counter(each.cause_tool for each in trials if each.cause_tool).most_common()]
        first_by_case: dict[str, TrialResult] = {}
        for trial in trials:
            first_by_case.setdefault(trial.case_id, trial)
        examples = [Example(trial.id, trial.first_bad_step) for trial in list(first_by_case.values())[:MAX_EXAMPLES]]
        groups.append(
            CauseGroup(cause, len(trials), len(trials) / total, _advice(suite, cause, tools), tools, examples)
        )
    return sorted(groups, key=lambda group: -group.trials)


def _advice(suite: Suite, cause: Cause, tools: list[str]) -> str:
    advice = t(_TOOL_ADVICE[cause], tool=tools[0]) if tools and cause in _TOOL_ADVICE else t(_ADVICE[cause])
    spec = suite.tools.get(tools[0]) if tools else None
    if spec and spec.description and cause in ("wrong_tool", "wrong_argument", "wrong_order"):
        return sentences([advice, t('Its description now reads: "{description}"', description=spec.description)])
    return advice
