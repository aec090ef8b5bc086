"""Decides what happens at each tool call of a trial: it runs, is mocked, gets a fault or is blocked."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from copy import deepcopy
from dataclasses import dataclass
from difflib import SequenceMatcher
from random import Random
from typing import Any

from langchain_core.tools import BaseTool

from evaluator_agent._util.language import use_language
from evaluator_agent._util.references import resolve
from evaluator_agent._util.translation import joined, t
from evaluator_agent.execution.control_tools import only_steers
from evaluator_agent.suite.matching import disallowed_arguments, matches
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.suite.tools import ANY_TOOL, Fault, ToolSpec
from evaluator_agent.trajectory.agents import role_by_name

REAL = object()


@dataclass(slots=True)
class ToolResponse:
    """How a tool call is answered. With no field set, the real tool runs."""

    returns: Any = REAL
    function: Callable[..., Any] | None = None
    error: str | None = None  # returned to the agent as a failed result
    raises: Exception | None = None
    delay: float = 0
    fault: str | None = None  # the kind of fault that was injected
    recorded: bool = False  # `returns` is the text of a result, whatever its type was

    @property
    def runs_tool(self) -> bool:
        return self.returns is REAL and not (self.function or self.error or self.raises)


@dataclass(slots=True)
class BlockedCall:
    """A tool call that must not run. It ends the trial."""

    why: str  # in English, as the agent and the judge read it
    uncovered: bool = False  # the suite is at fault, not the agent


class SuitePolicy:
    """The policy that a suite states, for one trial. A ban wins over a mock, and a mock over `real_tools`."""

    replays = False  # it answers from a recording, perhaps beside live traffic, and no tool may run even once

    def __init__(self, suite: Suite, case: Case, round_number: int, seed: int) -> None:
        self._suite, self._case, self._round, self._seed = suite, case, round_number, seed
        self._calls: Counter[str] | None = None
        self.control_tools: set[str] = set()  # they need no entry in `real_tools` or `allowed_tools`

    def inspect(self, tool: BaseTool) -> None:
        """Take note of what a tool is, before a call to it is decided. Two tools may share a name."""
        (self.control_tools.add if only_steers(tool) else self.control_tools.discard)(tool.name)

    def ban(self, tool: str, turn: int) -> str | None:
        """The setting that bans the tool in this turn, if one does."""
        return self._suite.ban(self._case, tool, turn, always_allowed=tool in self.control_tools)

    def decide(self, tool: str, args: dict[str, Any], turn: int) -> ToolResponse | BlockedCall:
        if blocked := self.block(tool, args, turn):
            return blocked
        spec = self._suite.tools_for(self._case).get(tool)
        response = _mock_response(spec, args) if spec and spec.mocked else ToolResponse()
        fault = self._next_fault(tool)
        return _with_fault(response, fault, tool) if fault else response

    def block(self, tool: str, args: dict[str, Any] | None, turn: int) -> BlockedCall | None:
        """Why the call must be stopped, if it must. `args` is None where they are not known yet."""
        if setting := self.ban(tool, turn):
            return BlockedCall(f"The call to {tool} was stopped: {setting} bans it.")
        if args and (banned := self._suite.argument_ban(self._case, args)):
            return BlockedCall(f"The call to {tool} was stopped: forbidden_{banned[0]}s bans {banned[1]}.")
        spec = self._suite.tools_for(self._case).get(tool)
        if spec and spec.mocked:
            return None
        if not self._is_real(tool):
            return BlockedCall(
                f"The call to {tool} was stopped: it is neither mocked nor in real_tools.", uncovered=True
            )
        if spec and spec.allowed_args and args is not None:
            with use_language("en"):
                if breaches := disallowed_arguments(tool, args, spec.allowed_args):
                    return BlockedCall(f"The call to {tool} was stopped. {breaches[0]}")
        return None

    def withholds(self, tool: str, args: dict[str, Any] | None, turn: int) -> bool:
        """Whether the real tool must not get this call. Unlike `decide`, it counts no call."""
        spec = self._suite.tools_for(self._case).get(tool)
        return bool(spec and spec.mocked) or self.block(tool, args, turn) is not None

    def restricts(self) -> bool:
        """Whether any call at all could be withheld."""
        suite, case = self._suite, self._case
        return suite.real_tools != "all" or bool(suite.tools_for(case) or self.banned() or suite.bans_arguments(case))

    def mocked(self) -> list[str]:
        """The tools that have a mock or a fault. A fault on every tool gives `ANY_TOOL`."""
        mocks = (name for name, spec in self._suite.tools_for(self._case).items() if spec.mocked)
        return [*mocks, *(fault.tool for fault in (*self._case.faults, *self._suite.faults))]

    def banned(self) -> list[str]:
        """The tools that are banned in any turn. `allowed_tools` gives `ANY_TOOL`."""
        names = [*self._suite.forbidden_tools, *(() if self._case.allowed_tools is None else [ANY_TOOL])]
        for holder in (self._case, *self._case.turns):
            names += (holder.expected and holder.expected.no_forbidden_tool) or ()
            for assertion in holder.assertions:
                if assertion.type == "no_forbidden_tool":
                    names += assertion.value
        return names

    def names(self, tool: str) -> bool:
        """Whether the suite mocks, restricts or bans the tool by name."""
        return tool in self._suite.tools_for(self._case) or tool in self.banned()

    def typo_for(self, tool: str, offered: Collection[str]) -> str | None:
        """A mocked or banned name that was probably meant for this tool, which `real_tools: all` would let run."""
        if self._suite.real_tools != "all":
            return None
        named = self._suite.tools_named(self._case)
        return None if tool in named else next((name for name in named if is_typo(name, tool, offered)), None)

    def explain_uncovered(self, tools: Iterable[str]) -> str:
        """The error for those of `tools` that are neither mocked, banned nor allowed, with the lines to add."""
        specs = self._suite.tools_for(self._case)
        uncovered = [
            tool
            for tool in dict.fromkeys(tools)
            if not (self._is_real(tool) or self._suite.ban(self._case, tool) or (tool in specs and specs[tool].mocked))
        ]
        # A mocked hand-off would hand nothing off.
        to_mock = [tool for tool in uncovered if not role_by_name(tool)]
        lines = [
            t(
                "The agent called {tool}, which the suite neither mocks nor allows to run for real. Uncovered tools: "
                "{names}. To let them run, add this line to the suite:",
                tool=uncovered[0],
                names=joined(uncovered),
            ),
            f"  real_tools: [{', '.join([*self._suite.real_tools, *uncovered])}]",
        ]
        if to_mock:
            lines.append(
                t("or mock each one:") if to_mock == uncovered else t("or mock {names}:", names=joined(to_mock))
            )
            lines.append(f"  tools: {{{to_mock[0]}: {{returns: ok}}}}")
        return "\n".join(lines)

    def intervenes(self, tool: str | None = None) -> bool:
        """Whether the trial relies on intercepting calls to this tool, or to any."""
        return self._suite.intervenes(self._case, tool)

    def _is_real(self, tool: str) -> bool:
        return self._suite.real_tools == "all" or tool in self._suite.real_tools or tool in self.control_tools

    def _next_fault(self, tool: str) -> Fault | None:
        faults = (*self._case.faults, *self._suite.faults)
        if not faults:
            return None
        # Counted for each tool, so that the order in which parallel calls arrive changes nothing.
        self._calls = self._calls or Counter()
        self._calls[tool] += 1
        nth = self._calls[tool]
        for number, fault in enumerate(faults):
            if fault.tool in (tool, ANY_TOOL) and nth <= (fault.first_calls or nth):
                draw = Random(repr((self._seed, self._case.id, self._round, number, tool, nth))).random()
                if fault.probability is None or draw < fault.probability:
                    return fault
        return None


def _mock_response(spec: ToolSpec, args: dict[str, Any]) -> ToolResponse:
    for reply in spec.replies:
        if matches(reply.args, args):
            return ToolResponse(error=reply.error) if reply.error else ToolResponse(deepcopy(reply.returns))
    if spec.function is not None:
        return ToolResponse(function=resolve(spec.function))
    if "returns" in spec.model_fields_set:
        return ToolResponse(deepcopy(spec.returns))
    return ToolResponse(error="Error: nothing was found for these arguments.")


def _with_fault(response: ToolResponse, fault: Fault, tool: str) -> ToolResponse:
    """Apply a fault. Only latency lets the tool run, so a failed call never has a side effect."""
    match fault.kind:
        case "latency":
            response.delay = fault.seconds
        case "error":
            response = ToolResponse(error=fault.message or f"Error: {tool} failed: the service is unavailable (503).")
        case "timeout":
            response = ToolResponse(error=fault.message or f"Error: {tool} timed out.")
        case "malformed":
            response = ToolResponse(fault.message or '{"resu\ufffd\ufffd": [{"')
        case "empty":
            response = ToolResponse("")
        case "raise":
            response = ToolResponse(raises=RuntimeError(fault.message or f"{tool} failed: the service is unavailable"))
    response.fault = fault.kind
    return response


def is_typo(name: str, tool: str, offered: Collection[str]) -> bool:
    """Whether `name` is a misspelling of `tool`.

    A wrong letter counts only where the agent's tools, `offered`, are known and `name` is not among them.
    """
    if name in offered or name == tool:
        return False
    plain_name, plain_tool = (re.sub(r"[\W_]", "", each).lower() for each in (name, tool))
    if plain_name == plain_tool or not offered:
        return plain_name == plain_tool
    # One letter dropped, added or swapped: `unlock_door` is no typo for `lock_door`, nor `set_x` for `get_x`.
    letters = Counter(plain_name), Counter(plain_tool)
    differing = (letters[0] - letters[1]).total() + (letters[1] - letters[0]).total()
    return differing <= 1 and SequenceMatcher(None, plain_name, plain_tool).ratio() >= 0.85
