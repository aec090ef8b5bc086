"""Keeps work inside its trial when the agent hands it to a thread, a thread pool or a queue's worker."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import Context, ContextVar, copy_context
from functools import partial
from queue import Queue
from typing import Any

from langchain_core.runnables.config import ContextThreadPoolExecutor, var_child_runnable_config

from evaluator_agent._util.loop import THREAD_NAME, start_thread
from evaluator_agent.execution.trial_context import TrialContext, current_recording, current_trial

_JOBS = "_evaluator_agent_jobs"  # on a queue: by the id of an item, the trial of each waiting copy of it
# On a thread that is in a trial only for the work in hand: the ids of the queues from which it took a trial's job.
_job_queues: ContextVar[frozenset[int] | None] = ContextVar("evaluator_agent_job_queues", default=None)


def submit(method: Any, pool: ThreadPoolExecutor, function: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
    """Keep work that is handed to a thread pool inside its trial, and let it hold up nothing if it is stuck."""
    submit: Callable[..., Future[Any]] = method.__get__(pool)
    trial = current_trial.get()
    if trial is None:
        return submit(function, *args, **kwargs)
    job = partial(function, *args, **kwargs)
    if pool._thread_name_prefix == "asyncio":  # the default pool of the caller's loop: small, and joined at exit
        return start_thread(job)
    if isinstance(pool, ContextThreadPoolExecutor):  # Python joins this pool's threads at exit too
        job = partial(trial.run_until_ended, job)
    return Context().run(submit, copy_context().run, job)  # a thread that the pool starts belongs to no trial


def create_pool(method: Any, pool: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A pool's threads may outlive the trial that starts them, so only its jobs belong to a trial."""
    create = partial(method.__get__(pool), *args, **kwargs)
    return Context().run(create) if current_trial.get() else create()


def give_to_pool(method: Any, pool: Any, /, func: Any, *args: Any, **kwargs: Any) -> Any:
    """The same as `submit`, for a thread pool of `multiprocessing`."""
    if current_trial.get() is None:
        return method.__get__(pool)(func, *args, **kwargs)
    context = copy_context()
    return method.__get__(pool)(lambda *given, **named: context.copy().run(func, *given, **named), *args, **kwargs)


def start(method: Any, thread: threading.Thread, /) -> None:
    if (trial := current_trial.get()) and not thread.name.startswith(THREAD_NAME):
        run = thread.run

        def run_in_trial() -> None:
            del vars(thread)["run"]
            _job_queues.set(frozenset())
            trial.enter()
            run()

        vars(thread)["run"] = run_in_trial
    method.__get__(thread)()


def put(method: Any, queue: Queue[Any], item: Any, /) -> None:
    trial, jobs = current_trial.get(), vars(queue).get(_JOBS)
    # An item that the trial took from this queue is a resource going back to its pool, and no job.
    if trial and (id(queue), id(item)) not in trial.borrowed:
        vars(queue).setdefault(_JOBS, {}).setdefault(id(item), []).append(trial)
    elif jobs and id(item) in jobs:
        jobs[id(item)].append(None)
    method.__get__(queue)(item)


def get(method: Any, queue: Queue[Any], /) -> Any:
    """A worker enters the trial that queued its job, and leaves it on taking a job of the application's."""
    item, jobs = method.__get__(queue)(), vars(queue).get(_JOBS)
    owners = jobs.get(id(item)) if jobs else None
    owner: TrialContext | None = owners.pop(0) if owners else None
    if jobs and not owners:
        jobs.pop(id(item), None)
    trial, queues = current_trial.get(), _job_queues.get()
    is_worker = queues is not None or (trial is None and threading.current_thread() is not threading.main_thread())
    if owner and is_worker:
        _job_queues.set((queues or frozenset()) | {id(queue)})
        owner.enter()
    elif queues and id(queue) in queues:
        for variable in (current_trial, current_recording, var_child_runnable_config):
            variable.set(None)
    elif trial:
        trial.borrowed[id(queue), id(item)] = item
    return item
