"""Measures whether the model opens a skill for the right requests, and which other skills it opens instead."""

from collections import Counter, defaultdict
from statistics import fmean
from typing import NamedTuple

from evaluator_agent.analysis.intervals import rate_interval
from evaluator_agent.analysis.paired import compare_rates, pair_by_case
from evaluator_agent.analysis.results import known_mean
from evaluator_agent.analysis.skill_report import NO_SKILL, LeaveOneOut, Misrouted, Triggering
from evaluator_agent.analysis.summary import count_passes
from evaluator_agent.skills.case_set import request_text, should_trigger
from evaluator_agent.skills.cases import OwnedCase
from evaluator_agent.skills.interference import leave_one_out
from evaluator_agent.skills.results import FinishedRun, opened_skills


class SkillChoice(NamedTuple):
    """The skills that the model opened in one trial of a request."""

    request: OwnedCase
    opened: list[str] | None  # None: the trial ended before the model had decided
    run_id: str
    trial_id: str

    @property
    def owner(self) -> str:
        """The skill that should have been opened."""
        return self.request.skill.name if should_trigger(self.request.case) else NO_SKILL

    @property
    def triggered(self) -> bool:
        return self.request.skill.name in (self.opened or ())

    @property
    def correct(self) -> bool:
        return self.triggered == should_trigger(self.request.case)

    @property
    def chosen(self) -> str:
        """The skill that was opened. The case's own skill counts at any step, even after another."""
        others = (name for name in self.opened or () if name not in self.request.case.skills)
        return self.request.skill.name if self.triggered else next(others, NO_SKILL)

    def is_misrouted(self, name: str) -> bool:
        """Whether the choice was wrong and involved the skill `name`, as its owner or as the one chosen."""
        return not self.correct and name in (self.owner, self.chosen)


def read_choices(requests: list[OwnedCase], finished: FinishedRun) -> list[SkillChoice]:
    by_id = {request.case.id: request for request in requests}
    choices = []
    for result in finished.report.trials:
        if request := by_id.get(result.case_id):
            trajectory = finished.trajectories[result.id]
            choice = SkillChoice(request, opened_skills(trajectory), finished.run.id, result.id)
            decided = choice.triggered or (trajectory.ending == "completed" and not trajectory.outage)
            choices.append(choice if decided else choice._replace(opened=None))
    return choices


def measure_triggering(name: str, choices: list[SkillChoice]) -> Triggering | None:
    if not choices:
        return None
    scored = _scored(choices)
    own = [choice for choice in scored if choice.owner == name]
    openings = [choice for choice in scored if name in (choice.opened or ())]
    wrong = [rounds for rounds in _by_request(scored).values() if any(choice.is_misrouted(name) for choice in rounds)]
    matrix: dict[str, Counter[str]] = defaultdict(Counter)
    for choice in scored:
        matrix[choice.owner][choice.chosen] += 1
    return Triggering(
        requests=len(_by_request(choices)),
        trials=len(choices),
        unscored=len(choices) - len(scored),
        # With no request that is not the skill's own, precision could only be 100%.
        precision=known_mean(choice.owner == name for choice in openings) if len(own) < len(scored) else None,
        recall=known_mean(choice.correct for choice in own),
        recall_interval=rate_interval(count_passes((choice.request.case.id, choice.correct) for choice in own)),
        misrouted=[_to_misrouted(rounds) for rounds in wrong],
        matrix={owner: dict(counts.most_common()) for owner, counts in matrix.items()},
    )


def competing_skills(name: str, choices: list[SkillChoice]) -> dict[str, list[OwnedCase]]:
    """Map each skill that took requests from another, where one of the two is `name`, to the requests to run again.

    The skill that took the most comes first. Every request of the affected skills is listed: running only the lost ones
    again would make any removal look like a gain.
    """
    owned = [choice for choice in _scored(choices) if choice.owner != NO_SKILL]
    lost = [choice for choice in owned if choice.is_misrouted(name) and choice.chosen != NO_SKILL]
    found = {}
    for chosen, _ in Counter(choice.chosen for choice in lost).most_common():
        owners = {choice.owner for choice in lost if choice.chosen == chosen}
        found[chosen] = [rounds[0].request for rounds in _by_request(owned).values() if rounds[0].owner in owners]
    return found


def measure_leave_one_out(skill: str, run_id: str, before: list[SkillChoice], after: list[SkillChoice]) -> LeaveOneOut:
    """Compare the choices `before` and `after` removing `skill` from the library."""
    pairs = pair_by_case(_by_request(_scored(before)), _by_request(_scored(after)))
    rates = compare_rates(pairs.values(), lambda rounds: fmean(choice.correct for choice in rounds))
    return leave_one_out(skill, run_id, rates, "routing")


def _scored(choices: list[SkillChoice]) -> list[SkillChoice]:
    return [choice for choice in choices if choice.opened is not None]


def _by_request(choices: list[SkillChoice]) -> dict[str, list[SkillChoice]]:
    rounds = defaultdict(list)
    for choice in choices:
        rounds[choice.request.case.id].append(choice)
    return rounds


def _to_misrouted(rounds: list[SkillChoice]) -> Misrouted:
    case, taken_by = rounds[0].request.case, Counter(choice.chosen for choice in rounds if not choice.correct)
    example = next(choice for choice in rounds if not choice.correct)
    return Misrouted(
        case.id,
        request_text(case),
        rounds[0].owner,
        dict(taken_by.most_common()),
        len(rounds),
        run_id=example.run_id,
        trial_id=example.trial_id,
    )
