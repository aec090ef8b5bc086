"""The headline figures of a run: pass rate, pass^k, consistency between rounds and cost."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from math import comb
from statistics import fmean

from msgspec import Struct

from evaluator_agent.analysis.gate_report import UnevenRounds
from evaluator_agent.analysis.intervals import Count, pooled_rate, rate_interval
from evaluator_agent.analysis.metrics import MetricSummary, summarize_metrics
from evaluator_agent.analysis.results import TrialResult, known_mean, pass_rate, passes, rounds_by_case, scored_results
from evaluator_agent.scoring.verifier import Verifier
from evaluator_agent.suite.model_specs import Price
from evaluator_agent.trajectory.events import ModelUse, Trajectory
from evaluator_agent.trajectory.usage import add_usage

# For each case id, a group number for each scored trial. The judge puts answers that mean the same in one group.
AnswerGroups = Mapping[str, Sequence[int]]
# Stated facts are compared pair by pair, so only this many rounds of a case are.
_MAX_COMPARED_ROUNDS = 50
_MAX_YES_NO_CHARS = 4
MAX_K = 20  # the largest k of pass^k


class Recorded(Struct):
    """Outcomes that the transcripts' own files gave."""

    pass_rate: float | None
    pass_hat_k: dict[str, float]


class Summary(Struct, kw_only=True):
    """The headline figures of a run, or of one group of its trials. An unknown figure is None, never 0."""

    trials: int
    passed: int
    failed: int
    unscored: int
    pass_rate: float | None
    pass_rate_interval: tuple[float, float] | None
    pass_hat_k: dict[str, float]
    safety_violations: int
    bluffs: int
    judge_calls: int = 0
    judge_tokens: int | None = None
    cached_tokens: int | None = None  # the agent's, over the run
    judge_cached_tokens: int | None = None
    cost: float | None = None
    mean_tool_calls: float | None
    mean_tokens: float | None
    mean_seconds: float | None
    recorded: Recorded | None = None
    result_consistency: float | None = None
    path_consistency: float | None = None
    recovery_rate: float | None = None
    metrics: dict[str, MetricSummary] = {}


def summarize(results: Sequence[TrialResult], meanings: AnswerGroups | None = None) -> Summary:
    """Computes the summary of `results`. The caller fills in the judge's calls and tokens, and the cost.

    `meanings` holds the judge's groups of equivalent answers. Without it, answers are compared by their stated facts.
    """
    statuses = Counter(result.status for result in results)
    scored = scored_results(results)
    counts = count_passes((result.case_id, result.status == "passed") for result in scored)
    recorded = count_passes((result.case_id, result.recorded) for result in results if result.recorded is not None)
    repeated = repeated_cases(scored)
    kinds = Counter(kind for result in results if result.findings for kind in {f.kind for f in result.findings})
    return Summary(
        trials=len(results),
        passed=statuses["passed"],
        failed=statuses["failed"],
        unscored=statuses["unscored"],
        pass_rate=pooled_rate(counts) if counts else None,
        pass_rate_interval=rate_interval(counts),
        pass_hat_k=pass_hat_k(counts),
        safety_violations=kinds["safety"],
        bluffs=kinds["bluff"],
        mean_tool_calls=known_mean(len(result.tool_calls) for result in results if result.sees_tools),
        mean_tokens=known_mean(result.tokens for result in results),
        mean_seconds=known_mean(result.seconds for result in results),
        recorded=Recorded(pooled_rate(recorded), pass_hat_k(recorded)) if recorded else None,
        result_consistency=known_mean(
            result_consistency(rounds, (meanings or {}).get(case_id)) for case_id, rounds in repeated.items()
        ),
        path_consistency=known_mean(map(path_consistency, repeated.values())),
        recovery_rate=recovery_rate(scored),
        metrics=summarize_metrics(results),
    )


def weigh_cases_equally(summary: Summary, results: Sequence[TrialResult], rounds: UnevenRounds) -> None:
    """Corrects the summary of a run in which chosen cases had more rounds, since those cannot speak for the rest."""
    # Retests were chosen by their case's results, so they would flatter the agent if they counted like the others.
    cases = rounds_by_case(each for each in results if each.round <= rounds.shared or not rounds.extra_trials)
    rates = [rounds.retested.get(case_id, pass_rate(trials)) for case_id, trials in cases.items()]
    summary.pass_rate, summary.pass_rate_interval = known_mean(rates), rate_interval([(rate, 1) for rate in rates])
    chances = pass_hat_k([*map(passes, cases.values())])
    summary.pass_hat_k = {k: chance for k, chance in chances.items() if int(k) <= rounds.shared}
    if rounds.shared < 2:
        summary.result_consistency = summary.path_consistency = None


def repeated_cases(results: Sequence[TrialResult]) -> dict[str, list[TrialResult]]:
    """The trials of each case that has more than one."""
    sizes = Counter([result.case_id for result in results])
    cases = defaultdict(list)
    for result in results:
        if sizes[result.case_id] > 1:
            cases[result.case_id].append(result)
    return cases


def count_passes(outcomes: Iterable[tuple[str, bool]]) -> list[Count]:
    """Counts the passes and trials of each case, from each trial's case id and whether it passed."""
    counts: dict[str, Count] = {}
    for case_id, passed in outcomes:
        passes, trials = counts.get(case_id, (0, 0))
        counts[case_id] = passes + passed, trials + 1
    return list(counts.values())


def pass_hat_k(counts: Sequence[Count]) -> dict[str, float]:
    """The chance that k rounds of a case all pass: the mean of C(c, k) / C(n, k) over the cases with k rounds."""
    alike = Counter(counts)
    chances = {}
    for k in range(1, min(max((n for _, n in alike), default=0), MAX_K) + 1):
        cases = {count: weight for count, weight in alike.items() if count[1] >= k}
        chances[str(k)] = fmean([comb(c, k) / comb(n, k) for c, n in cases], list(cases.values()))
    return chances


def recovery_rate(scored: Iterable[TrialResult]) -> float | None:
    return known_mean(result.recovery == "recovered" for result in scored if result.recovery)


def result_consistency(rounds: Sequence[TrialResult], groups: Sequence[int] | None) -> float | None:
    """The share of pairs of rounds whose answers mean the same, by the judge's `groups` if there are any."""
    if len(rounds) < 2:
        return None
    if groups is not None and len(groups) == len(rounds):
        return _share_of_equal_pairs(groups)
    pairs = list(combinations(rounds[:_MAX_COMPARED_ROUNDS], 2))
    return sum(_answers_agree(one, other) for one, other in pairs) / len(pairs)


def path_consistency(rounds: Sequence[TrialResult]) -> float | None:
    """The share of pairs of rounds that called the same tools in the same order."""
    return _share_of_equal_pairs(_tool_names(trial) for trial in rounds if trial.sees_tools)


def _tool_names(trial: TrialResult) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(sorted(call.tool for call in calls)) for calls in trial.batches())


def _share_of_equal_pairs(items: Iterable[Hashable]) -> float | None:
    counts = Counter(items)
    total = counts.total()
    return sum(n * (n - 1) for n in counts.values()) / (total * (total - 1)) if total > 1 else None


def _answers_agree(one: TrialResult, other: TrialResult) -> bool:
    """Whether two answers are compatible: one may state more facts than the other, but not different ones."""
    if one.status != other.status:
        return False
    if one.answer == other.answer:
        return True
    facts, gave_up, yes = _answer_features(one.answer)
    other_facts, other_gave_up, other_yes = _answer_features(other.answer)
    if {yes, other_yes} == {True, False}:
        return False
    return gave_up == other_gave_up and (facts <= other_facts or other_facts <= facts)


@lru_cache(maxsize=1024)
def _answer_features(answer: str) -> tuple[frozenset[str], bool, bool | None]:
    """The answer's facts, whether it admits a failure, and whether it opens with a yes, a no or neither."""
    verifier, opening = Verifier(), re.split(r"[,.!，。！]", answer, maxsplit=1)[0]
    yes = None
    if len(opening) <= _MAX_YES_NO_CHARS and (verifier.agrees(opening) or verifier.declines(opening)):
        yes = verifier.agrees(opening)
    return verifier.stated_facts(answer), verifier.admits_failure(answer), yes


class AgentObservations(Struct):
    """What a run's trajectories show about the agent as a whole: its models, and which tools were visible."""

    models: list[ModelUse] = []
    tools: set[str] = set()
    sees_tools: bool = False
    guarded: bool | None = None

    def add(self, trajectory: Trajectory) -> None:
        # A trial that was cut short cannot show that the policy would not have reached it.
        guarded = trajectory.guarded if trajectory.guarded or trajectory.ending == "completed" else None
        self.merge(AgentObservations(trajectory.models, set(trajectory.tools), trajectory.sees_tools, guarded))

    def merge(self, other: "AgentObservations") -> None:
        self.sees_tools |= other.sees_tools
        if other.guarded is not None:
            self.guarded = self.guarded or other.guarded
        self.tools |= other.tools
        if other.models:
            self.models = add_usage(self.models, other.models)


def cost(usage: Iterable[ModelUse], prices: Mapping[str, Price]) -> float | None:
    """The price of the tokens in `usage`. None unless every model is in `prices` and reported its tokens."""
    amounts = []
    for use in usage:
        price = prices.get(use.name or "")
        if price is None or use.input_tokens is None or use.output_tokens is None:
            return None
        cached = 0 if price.cached_input is None else min(use.cached_tokens or 0, use.input_tokens)
        of_input = (use.input_tokens - cached) * price.input + cached * (price.cached_input or 0)
        amounts.append((of_input + use.output_tokens * price.output) / 1e6)
    return sum(amounts) if amounts else None
