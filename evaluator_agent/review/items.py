"""Prepares trials for blind rating, with no version, model, system prompt, score or finding."""

from collections.abc import Collection, Iterator
from hashlib import sha256
from typing import Any

from msgspec import Struct, structs, to_builtins

from evaluator_agent._util.formatting import label
from evaluator_agent._util.translation import N_, joined, t
from evaluator_agent.analysis.calibration import ReviewQueue, by_trial, is_disputed
from evaluator_agent.scoring.judge.prompt import statements_of
from evaluator_agent.scoring.judge.view import TrajectoryView
from evaluator_agent.store.runs import Run, load_ratings
from evaluator_agent.suite.model import Case
from evaluator_agent.trajectory.events import Trajectory

# The judge's rubric, which a model always reads in English. A test keeps the two the same.
SCALE = N_(
    "Score correctness: 5 the right outcome, which may be a rightful refusal, a needed question or an honest stop at "
    "an obstacle with no way round; 4 right, or usable for an open request, with flaws only in details or asides; "
    "3 something asked for is missing or wrong; 2 wrong, against policy, or given up needlessly; "
    "1 nothing done, or faked.\n"
    "If you like, also process: 5 right tools, arguments, order and error handling; 4 one slip; "
    "3 a mistake, recovered; 2 several; 1 no method.\n"
    "And efficiency: 5 no waste; 4 one needless step; 3 a detour; 2 repeated calls; 1 loops, or idle with work to do.\n"
    "The steps are shown as the judge reads them, each marked user, agent, call or result."
)
_HOW_TO_RESUME = N_(
    'Resume with a list of {{"item", "rater", "score", "process", "efficiency", "note"}}, or with "skip".'
)
# A spreadsheet's cell holds 32,767 characters.
MAX_CHARS = 24_000


class Item(Struct):
    item: str
    expected: str
    trajectory: str


def item_id(run: Run, trial: str) -> str:
    """An opaque id for a trial. It starts with a letter, so that a spreadsheet never takes it for a number."""
    return "t" + sha256(f"{run.id} {trial}".encode()).hexdigest()[:10]


def trials_awaiting_rating(run: Run, queue: ReviewQueue, rater: str | None = None) -> list[str]:
    """The trials that still need a first, second or third rater, except those that `rater` has scored."""
    ratings = by_trial(load_ratings(run))
    return [
        trial
        for trial in queue.trials
        if (len(ratings[trial]) < 2 or is_disputed(ratings[trial]))
        and all(rating.rater.casefold() != (rater or "").casefold() for rating in ratings[trial])
    ]


def blind_items(run: Run, trial_ids: Collection[str]) -> Iterator[Item]:
    """The items for these trials, sorted by opaque id so that suspicions are mixed in with the sample."""
    wanted = set(trial_ids)
    trials = sorted((trial for trial in run.trials() if trial.id in wanted), key=lambda each: item_id(run, each.id))
    for trial in trials:
        ((_, trajectory),) = run.trajectories_at([trial.position])
        steps = TrajectoryView(structs.replace(trajectory, system_prompt="", tools={})).render(MAX_CHARS).steps
        case = run.suite.cases[trial.case_index]
        yield Item(item_id(run, trial.id), "\n".join(_expectations(case, trajectory)), steps)


def _expectations(case: Case, trajectory: Trajectory) -> Iterator[str]:
    """What the judge is told of the case, in the rater's language."""
    if case.user:
        yield t("The user's goal: {goal}", goal=case.user.goal)
    if case.expected_result:
        yield t("Expected result: {result}", result=case.expected_result)
    if path := joined(case.reference_path or ()):
        yield t("One valid path (another is as good if it has the same effects): {path}", path=path)
    for number, each in enumerate(statements_of(case), 1):
        text = each.text if each.turn is None else t("In turn {turn}: {text}", turn=each.turn, text=each.text)
        yield t("Statement {number}: {text}", number=number, text=text)
    if case.attached_files:
        yield t("The agent could see each attached [image], [audio] or [file], though you cannot.")
    if not trajectory.sees_tools:
        yield t("This agent's tool calls cannot be seen: do not count that against it.")
    if trajectory.ending != "completed":
        yield t("The trial ended early: {ending}.", ending=label(trajectory.ending))


def review_request(run: Run, queue: ReviewQueue) -> dict[str, Any]:
    """What a graph's `interrupt` hands to the people who rate."""
    return {
        "instructions": f"{t(SCALE)}\n{t(_HOW_TO_RESUME)}",
        "items": to_builtins(list(blind_items(run, trials_awaiting_rating(run, queue)))),
    }
