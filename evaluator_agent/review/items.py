"""Prepares trials for blind rating, with no version, model, system prompt, score or finding."""

from collections.abc import Collection, Iterator
from hashlib import sha256
from typing import Any

from msgspec import Struct, structs, to_builtins

from evaluator_agent.analysis.calibration import ReviewQueue, by_trial, is_disputed
from evaluator_agent.scoring.judge.prompt import CORRECTNESS, EFFICIENCY, PROCESS, case_expectations
from evaluator_agent.scoring.judge.view import TrajectoryView
from evaluator_agent.store.runs import Run, load_ratings

SCALE = f"Score {CORRECTNESS}.\nIf you like, also {PROCESS}.\nAnd {EFFICIENCY}."
_HOW_TO_RESUME = 'Resume with a list of {"item", "rater", "score", "process", "efficiency", "note"}, or with "skip".'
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
        yield Item(item_id(run, trial.id), "\n".join(case_expectations(case, trajectory)), steps)


def review_request(run: Run, queue: ReviewQueue) -> dict[str, Any]:
    """What a graph's `interrupt` hands to the people who rate."""
    return {
        "instructions": f"{SCALE}\n{_HOW_TO_RESUME}",
        "items": to_builtins(list(blind_items(run, trials_awaiting_rating(run, queue)))),
    }
