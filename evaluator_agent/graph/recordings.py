"""Puts recorded trajectories into a run, so that the graph can score them like any other."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from shutil import copytree
from typing import cast

from msgspec import json
from pydantic import ValidationError

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import listed
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import plural, t
from evaluator_agent.store.runs import Run
from evaluator_agent.suite.model import Case, Suite, Trial
from evaluator_agent.suite.options import Options
from evaluator_agent.suite.problems import explain_problem
from evaluator_agent.suite.selection import select
from evaluator_agent.trajectory.events import Trajectory, Transcript, unique_id

_BATCH = 200
_PROBLEMS_LISTED = 50


class RecordingImporter:
    """Streams trajectories into the run, and collects the cases that they belong to."""

    def __init__(self, run: Run, suite: Suite) -> None:
        self._run, self._suite = run, suite
        self._masker = Masker(suite.secrets)
        self._cases = list(suite.cases)
        self._in_suite = {case.id: index for index, case in enumerate(suite.cases)}
        self._matched: set[str] = set()
        self._made: dict[tuple[str, bytes], int] = {}
        self._problems: list[str] = []

    def from_files(self, paths: Sequence[str]) -> Suite:
        suite = self._store(self._read(paths))
        if unmatched := [case.id for case in self._suite.cases if case.id not in self._matched]:
            note = plural(
                len(unmatched),
                "No transcript has the id of {count} case in the suite: {names}.",
                "No transcript has the id of {count} cases in the suite: {names}.",
                names=listed(unmatched),
            )
            self._run.header.notes.insert(0, note)
        return suite

    def from_run(self, source: Run) -> Suite:
        if source.images_folder.parent.is_dir():  # the trials keep their positions, and so their output files
            with self._run.store.translate_errors():
                copytree(source.images_folder.parent, self._run.images_folder.parent)
        return self._store(self._copy(source))

    def _store(self, rows: Iterator[tuple[Trial, Trajectory]]) -> Suite:
        """Store the trajectories, and return the suite with a case for each."""
        stored = 0
        while batch := [(trial, self._masker.encode(trajectory)[1]) for trial, trajectory in islice(rows, _BATCH)]:
            self._run.save_trajectories(batch)
            stored += len(batch)
        problems = [self._masker.text(problem) for problem in self._problems[:_PROBLEMS_LISTED]]
        if not stored:
            raise EvaluatorError(
                "\n".join([t("There is nothing to score: no trajectory could be read."), *problems[:5]])
            )
        if unlisted := len(self._problems) - len(problems):
            problems.append(
                plural(unlisted, "{count} more problem is not listed.", "{count} more problems are not listed.")
            )
        self._run.header.notes += problems
        return self._suite.model_copy(update={"cases": tuple(self._cases)})

    def _read(self, paths: Sequence[str]) -> Iterator[tuple[Trial, Trajectory]]:
        from evaluator_agent.trajectory.readers import read_files

        rounds: Counter[str] = Counter()
        ids: dict[str, int] = {}
        for position, transcript in enumerate(read_files(paths, self._skip, self._problems.append)):
            index = self._case_index(transcript)
            case_id, wanted = self._cases[index].id, self._masker.text(transcript.id)
            rounds[case_id] += 1
            if (trial_id := unique_id(wanted, ids)) != wanted:
                self._problems.append(
                    t(
                        "{origin}: its id is taken, so it is scored as '{trial}'.",
                        origin=transcript.origin,
                        trial=trial_id,
                    )
                )
            round_number = transcript.round or rounds[case_id]
            yield Trial(position, trial_id, index, round_number, transcript.success), transcript.trajectory

    def _case_index(self, transcript: Transcript) -> int:
        """The suite's case wins over what the transcript itself expects."""
        case_id = transcript.case_id or transcript.id
        if case_id in self._in_suite:
            self._matched.add(case_id)
            return self._in_suite[case_id]
        key = (case_id, json.encode(transcript.expected))
        if key not in self._made:
            self._made[key] = len(self._cases)
            self._cases.append(self._case_of(case_id, transcript))
        return self._made[key]

    def _case_of(self, case_id: str, transcript: Transcript) -> Case:
        """A transcript whose checks cannot be used is still verified."""
        if "python" in (transcript.expected or ()):
            problem = t(
                "{origin}: its `expected` is not checked, as only a suite may name a `python` check.",
                origin=transcript.origin,
            )
        else:
            try:
                return Case.model_validate({"id": case_id, "expected": transcript.expected or None})
            except ValidationError as error:
                first = error.errors()[0]
                problem = t(
                    "{origin}: its `expected` is not checked, as `{key}` is not valid. {error}",
                    origin=transcript.origin,
                    key=".".join(map(str, first["loc"])),
                    error=explain_problem(first),
                )
        self._skip(problem)
        return Case(id=case_id)

    def _skip(self, problem: str) -> None:
        self._problems.append(problem)
        self._run.header.unread += 1

    def _copy(self, source: Run) -> Iterator[tuple[Trial, Trajectory]]:
        """What the source left unmeasured stays so: the records that it could not read, and the cases it never ran."""
        self._run.header.unread = source.header.unread
        self._run.header.uneven = source.header.uneven
        planned = select(source.suite, cast(Options, source.header.options)) if source.header.kind == "run" else []
        for index in sorted(set(planned) - {trial.case_index for trial in source.trials()}):
            self._skip(t("Run {run} ended before case {case}.", run=source.id, case=source.suite.cases[index].id))
        for trial, trajectory in source.trajectories():
            case = source.suite.cases[trial.case_index]
            if self._suite.cases is not source.suite.cases:
                if case.id not in self._in_suite:
                    self._in_suite[case.id] = len(self._cases)
                    self._cases.append(case)
                trial.case_index = index = self._in_suite[case.id]
                if _inputs(self._cases[index]) != _inputs(case):
                    self._cases[index] = case
                    self._problems.append(
                        t("Case {case} now asks the agent something else, so it is scored as it was.", case=case.id)
                    )
            yield trial, trajectory


def _inputs(case: Case) -> list[object]:
    """What the agent was given. An old trajectory can get new checks, but not a new question."""
    turns = [(turn.user, turn.resume, turn.new_thread) for turn in case.turns]
    given = [case.state, case.history, case.store, case.config, case.context, case.attached_files]
    return [case.task_description, turns, case.user, case.faults, *given]
