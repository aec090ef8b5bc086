"""Runs trials on a Dask cluster. Each Dask worker hands them to a child process, just as `--workers` does."""

import asyncio
from concurrent.futures import Future
from contextlib import suppress
from importlib import import_module
from uuid import uuid4

from msgspec import json

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent._util.language import use_language
from evaluator_agent._util.loop import in_thread, run_sync, start_thread
from evaluator_agent._util.translation import current_language, t
from evaluator_agent.execution.probe import Clearance
from evaluator_agent.execution.trial_output import TrialOutput, failed_to_run
from evaluator_agent.execution.workers import WorkerPool
from evaluator_agent.suite.model import Case

CONNECT_SECONDS = 10
# A run that was killed cannot release its child processes, so they expire when idle.
IDLE_SECONDS = 120


class DaskExecutor:
    def __init__(self, config: bytes, address: str) -> None:
        try:
            distributed = import_module("distributed")
        except ImportError:
            raise EvaluatorError(t('--scheduler needs Dask. Install the extra: pip install ".[dask]"')) from None
        self._config, self._key = config, uuid4().hex
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise EvaluatorError(
                t("No Dask scheduler answers at {address}: {error}", address=address, error=describe(error))
            ) from error
        try:
            self._client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            self._client.close()
            raise EvaluatorError(
                t("The scheduler at {address} has no worker. Start one: dask worker {address}", address=address)
            ) from None

    async def run_trial(self, case: Case, round_number: int, on_stuck: object, clearance: Clearance) -> TrialOutput:
        try:
            return json.decode(await in_thread(self._submit, case, round_number, clearance), type=TrialOutput)
        except Exception as error:
            why = (
                str(error)
                if isinstance(error, EvaluatorError)
                else t("The Dask cluster failed: {error}", error=describe(error))
            )
            return failed_to_run(why)

    def close(self) -> None:
        start_thread(self._client.close)

    def _submit(self, case: Case, round_number: int, clearance: Clearance) -> bytes:
        arguments = (self._key, self._config, case.model_dump_json(exclude_unset=True), round_number, clearance)
        # Without pure=False, Dask would take two calls that look alike for one.
        output: bytes = self._client.submit(run_on_dask_worker, *arguments, current_language(), pure=False).result()
        return output


class _Lease:
    """A run's child process on this Dask worker, kept for as long as trials keep coming."""

    def __init__(self, config: bytes) -> None:
        self.workers: Future[WorkerPool] = start_thread(WorkerPool, config, 1)
        self.running = 0
        self.expiry: asyncio.TimerHandle | None = None


_leases: dict[str, _Lease] = {}


def run_on_dask_worker(
    key: str, config: bytes, case: str, round_number: int, clearance: Clearance, language: str
) -> bytes:
    """The Dask task: run one trial in the child process of the run that `key` names."""
    import_module("distributed").secede()  # it only waits, so it leaves its slot to the next trial
    with use_language(language):
        output = run_sync(_run_with_lease(key, config, Case.model_validate_json(case), round_number, clearance))
    return json.encode(output)


async def _run_with_lease(key: str, config: bytes, case: Case, round_number: int, clearance: Clearance) -> TrialOutput:
    lease = _leases[key] = _leases.get(key) or _Lease(config)
    if lease.expiry:
        lease.expiry.cancel()
    lease.running += 1
    try:
        return await (await asyncio.wrap_future(lease.workers)).run_trial(case, round_number, None, clearance)
    finally:
        lease.running -= 1
        if not lease.running:
            lease.expiry = asyncio.get_running_loop().call_later(IDLE_SECONDS, _release, key)


def _release(key: str) -> None:
    with suppress(EvaluatorError):
        _leases.pop(key).workers.result().close()
