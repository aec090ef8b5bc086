"""Holds a context manager open during a trial: a factory's, or a suite's `setup` with its end state."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from contextvars import Context, ContextVar, copy_context
from functools import partial
from pathlib import Path
from typing import Any

from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.translation import t
from evaluator_agent.execution.stores import made_stores
from evaluator_agent.suite.model import Case
from evaluator_agent.trajectory.text import as_json

# Where a setup in this process may keep the files that its trial produced. The folder does not exist yet.
outputs_folder: ContextVar[Path] = ContextVar("outputs_folder")


class HeldContext:
    """A context manager that is entered and left on one thread or task, as a SQLite connection or MCP session needs."""

    def __init__(self, make: Callable[[], Any], timeout: float) -> None:
        self.value: Any = None  # what it yielded
        self._make, self._timeout = make, timeout
        self._entered: Future[Context] = Future()
        self._released: Future[None] = Future()

    async def enter(self) -> Context:
        """Enter it, and return a context with the variables that it set."""
        self._task = asyncio.ensure_future(self._hold())
        entered = asyncio.wrap_future(self._entered)
        either: list[asyncio.Future[Any]] = [entered, self._task]
        await asyncio.wait(either, timeout=self._timeout, return_when=asyncio.FIRST_COMPLETED)
        if self._task.done():
            self._task.result()
        if not entered.done():
            raise TimeoutError(t("It was not ready within {seconds} s.", seconds=f"{self._timeout:g}"))
        return entered.result()

    async def leave(self) -> Any:
        """Exit it, and return what `_read` gave just before."""
        self.release()
        return await asyncio.wait_for(self._task, self._timeout)

    def release(self) -> None:
        """Let it exit, without waiting for it. Safe from any thread."""
        if not self._released.done():
            self._released.set_result(None)

    def _read(self) -> Any:
        return None

    async def _hold(self) -> Any:
        manager = await in_thread(self._make)
        if not isinstance(manager, AbstractAsyncContextManager):
            return await in_thread(self._hold_in_thread, manager)
        async with manager as self.value:
            self._entered.set_result(copy_context())
            await asyncio.wrap_future(self._released)
            state = self._read()
            return _snapshot(await state if inspect.isawaitable(state) else state)

    def _hold_in_thread(self, manager: Any) -> Any:
        with manager as self.value:
            self._entered.set_result(copy_context())
            self._released.result()
            return _snapshot(self._read())


class TrialSetup(HeldContext):
    """A suite's `setup`. Leaving it gives the end state, as JSON data."""

    def __init__(self, setup: Callable[..., Any], case: Case) -> None:
        if inspect.isgeneratorfunction(setup):
            setup = contextmanager(setup)
        elif inspect.isasyncgenfunction(setup):
            setup = asynccontextmanager(setup)
        arguments = {"case": case} if "case" in inspect.signature(setup).parameters else {}
        super().__init__(partial(setup, **arguments), max(case.time_limit, 60))

    def _read(self) -> Any:
        return self.value() if callable(self.value) else self.value

    async def _hold(self) -> Any:
        made_stores.set([])
        return await super()._hold()


def _snapshot(state: Any) -> Any:
    plain = as_json(state)
    if isinstance(plain, str) and hasattr(state, "__dict__") and not isinstance(state, str):
        return as_json({name: value for name, value in vars(state).items() if not name.startswith("_")})
    return plain
