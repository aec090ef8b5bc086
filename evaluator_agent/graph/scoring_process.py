"""A second process that scores the trials of a large run, while the main one goes on running the agent.

It only saves time. Whatever it does not answer, for any reason, the main process scores itself.
"""

import io
import os
import pickle
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, BinaryIO, NamedTuple

from msgspec import DecodeError, Struct, json

from evaluator_agent._util.loop import start_thread
from evaluator_agent._util.masking import PLACEHOLDER, Masker, known_keys_in
from evaluator_agent._util.translation import chosen_language, current_language
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.analysis.summary import AgentObservations
from evaluator_agent.execution.child_process import ChildProcess
from evaluator_agent.graph.trial_results import Finished, ResultMaker
from evaluator_agent.scoring.scorer import Scorer
from evaluator_agent.scoring.verdict import Verdict
from evaluator_agent.store import Store
from evaluator_agent.store.runs import Run, find_run
from evaluator_agent.suite.model import Case, Suite, Trial

MIN_TRIALS = 1000  # fewer are scored by the time that it has started
_CHUNK_SIZE = 50
_CHUNKS_AHEAD = 3  # so that it has work while the main process is too busy to send more
_READY = os.fsencode(__file__) + b"\n"  # another copy of the package might score differently, or migrate the store
_PLAIN_MODULES = ("builtins", "copyreg", "datetime", "evaluator_agent")
Results = dict[int, TrialResult]


class _Setup(NamedTuple):
    store: str
    run_id: str
    settings: Suite
    secrets: Sequence[str]
    language: str


class _Request(NamedTuple):
    positions: list[int]
    cases: dict[int, Case]  # by index
    sees_tools: bool


class _Reply(Struct):
    results: Results
    observed: AgentObservations


_decode_reply = json.Decoder(_Reply).decode


def start_scoring_child(suite: Suite, trials: int, *, judged: bool) -> ChildProcess | None:
    """The child of a `ScoringProcess`, if so many trials pay for one. It loads while the run is opened."""
    if trials < MIN_TRIALS or _usable_processors() < 2:
        return None
    if judged or suite.metrics:  # such a run mostly waits for models
        return None
    # In a frozen or embedded application, `sys.executable` is that application.
    if Path(sys.executable or "").name.lower().startswith("python"):
        with suppress(OSError):
            return ChildProcess(_serve, detach=True, log=Path(os.devnull))
    return None


def _usable_processors() -> int:
    """A container or `taskset` may allow fewer than the machine has, and the child would then slow the agent."""
    count = os.cpu_count() or 1
    return min(count, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else count


class ScoringProcess:
    """The main process's side."""

    def __init__(
        self, child: ChildProcess, run: Run, scorer: Scorer, trials: Sequence[Trial], secrets: Sequence[str]
    ) -> None:
        self._child, self._cases, self._scorer = child, run.suite.cases, scorer
        self._case_index = {trial.position: trial.case_index for trial in trials}
        self._is_ready, self._unanswered = False, 0
        settings = run.suite.model_copy(update={"agent": None, "setup": None, "cases": ()})
        start_thread(self._set_up, _Setup(str(run.store.folder), run.id, settings, secrets, current_language()))

    def score(
        self,
        positions: list[int],
        observed: AgentObservations,
        score_here: Callable[[list[int]], Results],
        is_idle: Callable[[], bool],
    ) -> Results:
        """Score these trials in chunks, of which `score_here` takes its share whenever this process `is_idle`."""
        chunks = _chunks(positions)
        results: Results = {}
        while chunks or self._unanswered:
            while chunks and self._is_ready and self._unanswered < _CHUNKS_AHEAD:
                self._send(chunks.popleft(), observed.sees_tools)
            if chunks and (is_idle() or not self._unanswered):
                results |= score_here(chunks.pop())
            if self._unanswered:
                results |= self._receive(observed)
        for unanswered in _chunks([position for position in positions if position not in results]):
            results |= score_here(unanswered)
        return results

    def close(self) -> None:
        self._is_ready = False
        self._child.discard()

    def _set_up(self, setup: _Setup) -> None:
        self._is_ready = self._child.replies.readline() == _READY and self._write(setup)
        if not self._is_ready:
            self._child.kill()

    def _send(self, positions: list[int], sees_tools: bool) -> None:
        indexes = {self._case_index[position] for position in positions if position in self._case_index}
        cases = {i: self._cases[i] for i in indexes if not self._scorer.needs_this_process(self._cases[i])}
        self._unanswered += self._write(_Request(positions, cases, sees_tools))

    def _write(self, message: _Setup | _Request) -> bool:
        try:
            _PlainPickler(pickled := io.BytesIO()).dump(message)
            self._child.requests.write(pickled.getvalue())
            self._child.requests.flush()
        except Exception:  # the child has gone, or the message holds an object of the user's
            return False
        return True

    def _receive(self, observed: AgentObservations) -> Results:
        try:
            reply = _decode_reply(line := self._child.replies.readline())
        except (DecodeError, ValueError):
            self._is_ready, self._unanswered = False, 0
            self._child.kill()  # or it would go on with traces that this process now writes
            return {}
        self._unanswered -= 1
        if known_keys_in(line.decode()):  # the child cannot mask a key that was learnt after it started
            return {}
        observed.merge(reply.observed)
        return reply.results


def _chunks(positions: list[int]) -> deque[list[int]]:
    return deque(positions[start : start + _CHUNK_SIZE] for start in range(0, len(positions), _CHUNK_SIZE))


class _PlainPickler(pickle.Pickler):
    """Refuses the user's own objects, since loading one would run their code."""

    def reducer_override(self, value: Any) -> Any:
        if str(getattr(value, "__module__", "builtins")).partition(".")[0] not in _PLAIN_MODULES:
            raise pickle.PicklingError(type(value))
        return NotImplemented


def _serve(requests: BinaryIO, replies: BinaryIO) -> None:
    """The second process: answer each request with a line of JSON, until the main process closes the pipe or dies."""
    replies.write(_READY)
    replies.flush()
    setup: _Setup = pickle.load(requests)
    chosen_language.set(setup.language)
    run, scorer = find_run(Store(setup.store, create=False), setup.run_id), Scorer(setup.settings)
    maker = ResultMaker(run, Masker(setup.secrets))

    def decide(batch: Sequence[Finished]) -> list[Verdict]:
        return scorer.decide_all([(case, trajectory) for _, case, trajectory in batch], run.header.transcripts)

    inbox: SimpleQueue[_Request | None] = SimpleQueue()
    start_thread(_read_requests, requests, inbox)  # or each process could wait for the other to read
    for request in iter(inbox.get, None):
        observed = AgentObservations(sees_tools=request.sees_tools)
        batch = [
            (trial, request.cases[trial.case_index], trajectory)
            for trial, trajectory in run.trajectories_at(request.positions)
            # Only the main process knows a masked credential, which a check may turn on.
            if trial.case_index in request.cases and not PLACEHOLDER.search(json.encode(trajectory).decode())
        ]
        replies.write(json.encode(_Reply(maker.make(batch, decide, observed), observed)) + b"\n")
        replies.flush()


def _read_requests(requests: BinaryIO, inbox: "SimpleQueue[_Request | None]") -> None:
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        inbox.put(None)
