"""Tells which of several agents took a step, and which calls only steer the work or open a skill."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal

from evaluator_agent.trajectory.events import Call, Trajectory

# "handback" is the return from a worker, which frameworks add by themselves.
Role = Literal["handoff", "handback", "plan", "finish", "retriever"]

_HANDOFF = re.compile(r"(?:transfer|hand_?off|delegate|assign|route|switch)_(back_)?to_(?!\w*(?:human|operator))(.+)")
_PLAN = re.compile(r"(?:write|read)_?todos|todo_?(?:write|read)|think(?:_?tool)?")
_FINISH = re.compile(r"done|finish|final_?answer")
OPENING_TOOLS = ("activate_skill", "Skill")  # the tools that do nothing but open a skill


def agent_named(metadata: Any) -> str | None:
    """The agent in a LangChain run's metadata: the name that it was given, or else its subgraph's node."""
    if not isinstance(metadata, Mapping):
        return None
    if name := metadata.get("lc_agent_name"):
        return str(name)
    path = metadata.get("langgraph_checkpoint_ns")
    if not isinstance(path, str) or "|" not in path:
        return None
    nodes = [part.partition(":")[0] for part in path.split("|") if ":" in part]
    return nodes[-2] if len(nodes) > 1 and nodes[-2] != "tools" else None


@lru_cache(maxsize=4096)
def role_by_name(tool: str) -> Role | None:
    """What a tool of this name usually is. A name proves nothing: `transfer_to_savings` moves money."""
    name = tool.lower()
    if handoff := _HANDOFF.fullmatch(name):
        return "handback" if handoff[1] else "handoff"
    return "plan" if _PLAN.fullmatch(name) else "finish" if _FINISH.fullmatch(name) else None


def role_of(call: Call, trajectory: Trajectory) -> Role | None:
    """The role of a call that is not the agent's work on its task. None for an ordinary call."""
    if (kind := call.request.kind) == "retriever":
        return kind
    role = role_by_name(call.tool)
    if kind == "control":
        return role or "handoff"
    if role in ("handoff", "handback") and call.args:
        targets = (f"_to_{agent.lower().replace(' ', '_')}" for agent in trajectory.agents)
        return role if call.tool.lower().endswith(tuple(targets)) else None
    return role


def work_among(calls: Iterable[Call], trajectory: Trajectory, named: Collection[str] = ()) -> list[Call]:
    """The calls that have no role and open no skill, and those of the kinds that the `named` tools stand for."""
    roles = {None, *map(role_by_name, named)}

    def counts(call: Call) -> bool:
        if call.request.kind == "skill":  # a shell or a reader may open one too, but is named for its other work
            return call.tool in named and call.tool in OPENING_TOOLS
        return call.tool in named or role_of(call, trajectory) in roles

    return list(filter(counts, calls))
