"""Inspects an agent before it runs, to tell whether it acts only through LangChain tools, which can be intercepted."""

from queue import SimpleQueue
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import t
from evaluator_agent.execution.inventory import Inventory

# A trial cannot follow its work into these.
_OTHER_PROCESSES = frozenset({"Process", "Pool", "ProcessPoolExecutor"})


class CandidateStopped(EvaluatorError):
    """The candidate cannot be intercepted or cannot work, so it must get no more turns."""


def refusal(why: str) -> CandidateStopped:
    return CandidateStopped(
        t(
            "The agent cannot be shadowed: {why}, so its actions cannot be intercepted. Name a LangGraph graph or a "
            "Runnable that acts only by invoking LangChain tools.",
            why=why,
        )
    )


def check_interceptable(agent: Any) -> None:
    """Refuse an agent unless it holds LangChain tools, or is a model with none of the user's code around it."""
    if not isinstance(agent, Runnable):
        raise refusal(t("it is a plain function, which may do anything"))
    found = Inventory(agent)
    if found.is_remote:
        raise refusal(t("it calls a graph that runs on a server"))
    if not found.tools and (found.code or not any(isinstance(part, BaseLanguageModel) for part in found.parts)):
        raise refusal(t("no LangChain tool was found in it"))
    if ways := found.words & _OTHER_PROCESSES:
        raise refusal(t("it may call a tool from a {kind} of its own", kind=min(ways)))
    if found.words & {"put", "put_nowait"} and any(type(part) is SimpleQueue for part in found.named):
        raise refusal(t("it may hand a tool call to a worker through a SimpleQueue, where a queue.Queue would do"))
