"""Asks a person to approve a tool's plan before it spends or writes anything. Code reads the reply, not a model."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import msgspec
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from langchain_core.runnables.config import ensure_config
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from msgspec import Struct
from typing_extensions import TypedDict

from evaluator_agent._util.formatting import one_line
from evaluator_agent._util.language import use_language
from evaluator_agent._util.translation import joined, t
from evaluator_agent.reporting.outline import with_colon
from evaluator_agent.suite.text_search import fold

_CHECKPOINTER = "__pregel_checkpointer"
# A yes is made of these words alone, so a negation, a condition, a question or a change is never one.
_STARTING = (
    r"\b(?:proceed|continue|carry on|start|begin|run|go(?: ahead| on| for it)?)\b"
    r"|可以(?:开始|跑|运行|执行)(?:测评|评测|评估|测试)?了|[继繼][续續]|[开開](?:始|跑|工)|[执執运運]行|[启啟][动動]|[跑来]"
)
_ACCEPTING = r"\b(?:i )?accept(?:ed)?\b|我?(?:接受|采纳)"
_AGREEING = (
    r"\b(?:y|yes|yep|yeah|yup|ok|okay|sure(?: thing)?|fine|good|great|perfect|alright|all right|absolutely|of course"
    r"|lgtm|no problem|(?:i )?(?:approved?|agreed?|confirm(?:ed)?)|(?:please do|do(?= it| that| so))(?: so)?)\b"
    r"|[👍👌✅]|[没沒][问問][题題]|(?<!先)就这[样么][办做]?|可以|我?(?:同意|[确確][认認定]|批准)|当然|[好是行对對嗯]"
)
_NEUTRAL = (
    r"\b(?:please|thanks|thank you|now|then|and|just|let'?s|you can|(?:that|it)'s|sounds|looks|to me|with|it|that|this"
    r"|the|them|plan|suite|evaluation|evaluating|tests?|drafts?|right away|as planned)\b"
    r"|[测測][评評试試]|[评評][测測估]|[谢謝]{2}你?|麻[烦煩]你?了?|辛苦了?|[现現]在|马上|立[即刻]|直接|赶紧|[帮给]我|我们|咱们|一下|起来"
    r"|[按照]照?|[这那]个|计划|方案|草稿|进行|你(?!好)|[请請那就先很的吧啊呀啦嘞哒滴呗哦噢哈测它]"
)
_WORD = re.compile(
    rf"(?P<start>{_STARTING})|(?P<accept>{_ACCEPTING})|(?P<yes>{_AGREEING})|{_NEUTRAL}|[\s,.!~、。-]", re.ASCII
)


class ActionPlan(Struct, kw_only=True):
    """What a tool is about to do. Making one calls no model, imports none of the user's code and writes nothing."""

    action: str
    warning: str = ""  # it comes before all else
    trials: int = 0
    model_calls: int | None = 0  # a minimum, without the judge's; None if it depends on the user's agent
    judge: str | None = None
    judge_calls: int = 0
    real_tools: list[str] = []
    code: list[str] = []  # the suites and agents, as they were named, whose code will run outside any sandbox
    named: list[str] = []  # what else the model chose: a skill, a log file, a baseline
    writes: list[str] = []
    notes: list[str] = []
    digest: str = ""  # of the inputs, so that an edit after the plan was shown is noticed
    language: str | None = None  # in which it was made, and is described

    def describe(self) -> str:
        with use_language(self.language):
            facts = {
                t("Trials"): f"{self.trials:,}" if self.trials else "",
                t("Model calls"): self._model_calls(),
                t("Judge calls"): t("about {count}, to {judge}", count=f"{self.judge_calls:,}", judge=self.judge)
                if self.judge_calls
                else "",
                t("Runs code of"): joined(self.code),
                t("Real tools"): joined(self.real_tools) or (t("none") if self.code else ""),
                t("Writes"): joined(self.writes),
            }
            lines = [t("Plan: {action}", action=self.action)]
            lines += [with_colon(name, value) for name, value in facts.items() if value] + self.notes
        # Each fact keeps to its own line, and is never cut, whatever a name holds.
        plan = "\n  ".join(one_line(line, len(line)) for line in lines)
        return f"{self.warning}\n{plan}".lstrip()

    def _model_calls(self) -> str:
        if self.model_calls is None:
            return t("as many as the agent makes")
        return t("at least {count}", count=f"{self.model_calls:,}") if self.model_calls else t("none")


Approve = bool | Callable[[ActionPlan], bool] | None
PlanInLanguage = Callable[[str | None], ActionPlan | None]


class _ApprovalState(TypedDict, total=False):
    plan: dict[str, Any]
    reply: Any


def is_approval(reply: object) -> bool:
    """Whether the reply is True, or says yes and nothing else. "Yes, but only one round" is not approval."""
    return bool(_kinds_of_yes(reply)) if isinstance(reply, str) else reply is True


def accepts_drafts(reply: str, *, just_offered: bool) -> bool:
    """Whether the reply says "accept", or a plain yes straight after the offer. "Run it" asks for something else."""
    kinds = _kinds_of_yes(reply)
    return "start" not in kinds and ("accept" in kinds or (just_offered and "yes" in kinds))


def _kinds_of_yes(reply: str) -> set[str]:
    """The groups of `_WORD` that the reply holds. There are none if it holds any other word."""
    text = fold(reply).lower()
    words = list(_WORD.finditer(text))
    is_whole = "".join(word[0] for word in words) == text
    return {word.lastgroup for word in words if word.lastgroup and is_whole}


def can_interrupt() -> bool:
    """Whether the caller is a graph that can be resumed after an interrupt."""
    return bool(ensure_config().get("configurable", {}).get(_CHECKPOINTER))


def request_approval(plan: ActionPlan, plan_in: PlanInLanguage) -> Any:
    """Interrupt the calling graph, and return the person's reply. Asks again if the plan changed meanwhile.

    `plan_in` makes the plan again in a given language, as the person may have seen it in another.
    """
    question = msgspec.to_builtins(plan) | {"text": plan.describe()}
    while True:
        answered = _approval_subgraph().invoke({"plan": question})
        seen = msgspec.convert(answered["plan"], ActionPlan)
        if not is_approval(answered["reply"]) or seen == (
            plan if seen.language == plan.language else plan_in(seen.language)
        ):
            return answered["reply"]


@cache
def _approval_subgraph() -> Runnable[Any, Any]:
    """A resumed tool makes its plan again, so this subgraph's checkpoint keeps the plan that the person saw."""
    builder = StateGraph(_ApprovalState)
    builder.add_node("approval", lambda state: {"reply": interrupt(state["plan"])})
    return builder.add_edge(START, "approval").compile()


def is_covered_by_yes(plan: ActionPlan, messages: Sequence[BaseMessage]) -> bool:
    """Whether `--yes`, which is given before the plan is seen, covers the plan.

    Once the model has read a skill or a trace, that text may have chosen what to run. From then on, the person must
    have named everything that the plan works on.
    """
    if not any(message.type == "tool" for message in messages):
        return True
    user_text = " ".join(message.text for message in messages if message.type == "human")
    return all(_is_named(name, user_text) for name in plan.code + plan.named)


def _is_named(name: str, user_text: str) -> bool:
    spellings = "|".join(map(re.escape, {name, os.path.relpath(name), os.path.abspath(name)}))
    return bool(re.search(rf"(?<![\w./-])(\./)?({spellings})(?![\w/-])", user_text, re.ASCII))
