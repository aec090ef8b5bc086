"""What a suite's stored runs say about it."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct

from evaluator_agent._util.masking import Masker
from evaluator_agent.store.database import DATABASE_NAME, Store
from evaluator_agent.store.runs import Run, list_runs
from evaluator_agent.suite.model import Case, Suite

RECENT_RUNS = 20
FEWEST_TRIALS = 3
_TRAJECTORIES_READ = 200


class AlwaysPassed(Struct):
    case_id: str
    runs: int = 0
    trials: int = 0


def recent_runs(store: str | Path, suite: Suite) -> list[Run]:
    """The newest first."""
    if not Path(store, DATABASE_NAME).exists():
        return []
    played = (run for run in list_runs(Store(store), suite.name) if run.finished and run.header.kind == "run")
    return list(islice(played, RECENT_RUNS))


def tools_seen(runs: Sequence[Run]) -> set[str]:
    """The tools that the agent had in the latest run."""
    trajectories = islice(runs[0].trajectories(), _TRAJECTORIES_READ) if runs else ()
    return {name for _, trajectory in trajectories for name in trajectory.tools}


def retirable(suite: Suite, runs: Sequence[Run]) -> list[AlwaysPassed]:
    """Dynamic cases that passed every scored trial. Runs in which a case was written otherwise do not count."""
    masker = Masker(suite.secrets)  # as the stored suites were
    written = {case.id: _content(masker.mask(case)) for case in suite.cases if case.set == "dynamic"}
    records = {case_id: AlwaysPassed(case_id) for case_id in written}
    for run in runs if records else ():
        unchanged = {case.id for case in run.suite.cases if case.id in records and _content(case) == written[case.id]}
        results = [result for result in run.results().values() if result.case_id in unchanged]
        passes = [result.case_id for result in results if result.status == "passed"]
        for case_id in passes:
            records[case_id].trials += 1
        for case_id in set(passes):
            records[case_id].runs += 1
        for result in results:
            if result.status == "failed":
                records.pop(result.case_id, None)
    return [record for record in records.values() if record.trials >= FEWEST_TRIALS]


def _content(case: Case) -> str:
    return case.model_dump_json(exclude_unset=True, exclude={"name", "scenario", "ability_tags", "set", "source"})
