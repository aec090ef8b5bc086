"""The order in which a run's trials are dispatched, the size of each wave, and the test for stopping early."""

from collections.abc import Mapping, Sequence

from evaluator_agent.analysis.coverage import failed_selfchecks
from evaluator_agent.analysis.early_stopping import shuffled, sure_to_fail, trials_between_checks
from evaluator_agent.analysis.results import Rounds, TrialResult
from evaluator_agent.suite.model import Suite, Trial
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY, Options

WAVE_SIZE = 1000


def trials_of(suite: Suite, selected: Sequence[int]) -> list[Trial]:
    """A trial for each selected case and round. They go round by round, so that a stopped run is still balanced."""
    pairs = ((index, number) for number in range(1, suite.rounds + 1) for index in selected)
    return [
        Trial(position, f"{suite.cases[index].id}#{number}", index, number)
        for position, (index, number) in enumerate(pairs)
    ]


class Schedule:
    """Self-checks first, then the rest. It holds no cursor, so a resumed run gets the same waves."""

    def __init__(
        self,
        suite: Suite,
        trials: list[Trial],
        options: Options,
        baseline: dict[str, Rounds] | None,
        *,
        live: bool,
        judged: bool = False,
    ) -> None:
        """`baseline` holds the baseline's rounds of the comparable cases. `live` is false for recorded trials."""
        self._limits, self._waived, self._baseline = suite.gate, "waive" in options, baseline
        self._stops_early = live and bool(options.get("early_stop"))
        selfchecks = {index for index, case in enumerate(suite.cases) if live and case.set == "selfcheck"}
        self._selfchecks = [trial for trial in trials if trial.case_index in selfchecks]
        rest = [trial for trial in trials if trial.case_index not in selfchecks]
        if self._stops_early:
            rest = sorted(shuffled(rest, options.get("seed", 0)), key=lambda trial: trial.round)
        self.order = self._selfchecks + rest
        at_once = concurrency if isinstance(concurrency := options.get("concurrency"), int) else 0
        usual = max(WAVE_SIZE, at_once)
        if judged and "max_tokens" in options:  # an agent far ahead of the judge would leave no budget for it
            usual = at_once or DEFAULT_CONCURRENCY
        self._wave_size = trials_between_checks(len(rest)) if self._stops_early else usual

    def next_cursor(self, cursor: int) -> int:
        """Where the wave that begins at `cursor` ends."""
        if cursor < len(self._selfchecks):
            return len(self._selfchecks)
        return min(cursor + self._wave_size, len(self.order))

    def lookahead(self, cursor: int) -> int:
        """How many trials may be pending when the next wave is dispatched: none if their results decide on it."""
        must_wait = cursor <= len(self._selfchecks) or self._stops_early or cursor == len(self.order)
        return 0 if must_wait else self._wave_size

    def selfchecks_pass(self, results: Mapping[int, TrialResult]) -> bool:
        return not failed_selfchecks(_results_of(self._selfchecks, results))

    def is_sure_to_fail(self, cursor: int, results: Mapping[int, TrialResult]) -> bool:
        """With `early_stop`: whether the trials up to `cursor` settle the gate, while others are left."""
        if not self._stops_early:
            return False
        seen, planned = _results_of(self.order[:cursor], results), len(self.order)
        return len(seen) < planned and sure_to_fail(seen, planned, self._limits, self._baseline, waived=self._waived)


def _results_of(trials: Sequence[Trial], results: Mapping[int, TrialResult]) -> list[TrialResult]:
    """Some may have none: with `early_stop`, a safety violation drops the rest of its wave."""
    return [results[trial.position] for trial in trials if trial.position in results]
