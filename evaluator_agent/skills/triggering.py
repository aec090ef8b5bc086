"""Whether a skill gets picked, and who takes its requests."""

from collections import Counter, defaultdict
from typing import NamedTuple

from evaluator_agent.analysis.intervals import paired_rate_difference, rate_interval
from evaluator_agent.analysis.results import known_mean
from evaluator_agent.analysis.skill_report import NO_SKILL, LeaveOneOut, Misrouted, Triggering
from evaluator_agent.analysis.summary import count_passes
from evaluator_agent.skills.cases import OwnedCase
from evaluator_agent.skills.results import FinishedRun, opened_skills


class SkillChoice(NamedTuple):
    """The skills that the model opened in one trial of a request."""

    request: OwnedCase
    opened: list[str] | None  # None: the trial ended before the model had decided
    run_id: str
    trial_id: str

    @property
    def owner(self) -> str:
        return self.request.skill.name if self.request.case.should_trigger else NO_SKILL

    @property
    def triggered(self) -> bool:
        return self.request.skill.name in (self.opened or ())

    @property
    def right(self) -> bool:
        return self.triggered == self.request.case.should_trigger

    @property
    def taker(self) -> str:
        """Opening the right skill counts at any step, even after another."""
        return self.request.skill.name if self.triggered else next(iter(self.opened or ()), NO_SKILL)

    def goes_astray(self, name: str) -> bool:
        """In a way that concerns this skill: what two siblings take from each other does not."""
        return not self.right and name in (self.owner, self.taker)


def choices(requests: list[OwnedCase], played: FinishedRun) -> list[SkillChoice]:
    by_id = {request.case.id: request for request in requests}
    made = []
    for result in played.report.trials:
        if request := by_id.get(result.case_id):
            trajectory = played.trajectories[result.id]
            choice = SkillChoice(request, opened_skills(trajectory), played.run.id, result.id)
            decided = choice.triggered or (trajectory.ending == "completed" and not trajectory.outage)
            made.append(choice if decided else choice._replace(opened=None))
    return made


def measure_triggering(name: str, made: list[SkillChoice]) -> Triggering | None:
    if not made:
        return None
    scored = _scored(made)
    own = [choice for choice in scored if choice.owner == name]
    openings = [choice for choice in scored if name in (choice.opened or ())]
    astray = [rounds for rounds in _by_request(scored).values() if any(choice.goes_astray(name) for choice in rounds)]
    matrix: dict[str, Counter[str]] = defaultdict(Counter)
    for choice in scored:
        matrix[choice.owner][choice.taker] += 1
    return Triggering(
        requests=len(_by_request(made)),
        trials=len(made),
        unscored=len(made) - len(scored),
        # With no request that is not the skill's own, precision could only be 100%.
        precision=known_mean(choice.owner == name for choice in openings) if len(own) < len(scored) else None,
        recall=known_mean(choice.right for choice in own),
        recall_interval=rate_interval(count_passes((choice.request.case.id, choice.right) for choice in own)),
        misrouted=[_misrouted(rounds) for rounds in astray],
        matrix={owner: dict(takers.most_common()) for owner, takers in matrix.items()},
    )


def takers(name: str, made: list[SkillChoice]) -> dict[str, list[OwnedCase]]:
    """Each skill that took this one's requests, or this one if it took another's, the greediest first.

    With each goes every request of the skills that it took from: running only the lost ones again would make any
    removal look like a gain.
    """
    owned = [choice for choice in _scored(made) if choice.owner != NO_SKILL]
    lost = [choice for choice in owned if choice.goes_astray(name) and choice.taker != NO_SKILL]
    found = {}
    for taker, _ in Counter(choice.taker for choice in lost).most_common():
        losers = {choice.owner for choice in lost if choice.taker == taker}
        found[taker] = [rounds[0].request for rounds in _by_request(owned).values() if rounds[0].owner in losers]
    return found


def effect_of_leaving_out(skill: str, run_id: str, before: list[SkillChoice], after: list[SkillChoice]) -> LeaveOneOut:
    old, new = _shares_right(before), _shares_right(after)
    pairs = [(old[case_id], share) for case_id, share in new.items() if case_id in old]
    gain = paired_rate_difference(pairs)
    return LeaveOneOut(
        skill=skill,
        run_id=run_id,
        requests=len(pairs),
        before=known_mean(pair[0] for pair in pairs),
        after=known_mean(pair[1] for pair in pairs),
        difference=gain.value if gain else None,
        interval=gain.interval if gain else None,
        drags=bool(gain and gain.interval and gain.interval[0] > 0),
    )


def _scored(made: list[SkillChoice]) -> list[SkillChoice]:
    return [choice for choice in made if choice.opened is not None]


def _by_request(made: list[SkillChoice]) -> dict[str, list[SkillChoice]]:
    rounds = defaultdict(list)
    for choice in made:
        rounds[choice.request.case.id].append(choice)
    return rounds


def _shares_right(made: list[SkillChoice]) -> dict[str, float]:
    return {key: sum(c.right for c in rounds) / len(rounds) for key, rounds in _by_request(_scored(made)).items()}


def _misrouted(rounds: list[SkillChoice]) -> Misrouted:
    case, taken_by = rounds[0].request.case, Counter(choice.taker for choice in rounds if not choice.right)
    example = next(choice for choice in rounds if not choice.right)
    return Misrouted(
        case.id,
        case.prompt,
        rounds[0].owner,
        dict(taken_by.most_common()),
        len(rounds),
        run_id=example.run_id,
        trial_id=example.trial_id,
    )
