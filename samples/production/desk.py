"""A support agent that follows two instructions of its prompt, so that the release walkthrough needs no key.

It is rules, not a language model: it looks for words in the prompt, and its figures say nothing of any real model.
"""

from collections.abc import Sequence
from pathlib import Path

from langchain_core.messages import BaseMessage

from samples.agents import rule_driven
from samples.rules import SupportRules

PROMPT = Path(__file__).with_name("prompt.md").read_text(encoding="utf-8")


class PromptedRules(SupportRules):
    def __init__(self, messages: Sequence[BaseMessage]) -> None:
        super().__init__(messages)
        self.prompt = messages[0].text.lower()

    def refund(self) -> str:
        """The refund id is given only if the prompt asks for it."""
        if "refund id" in self.prompt:
            return super().refund()
        order_id = self.require_order_status("delivered", "无法退款。", "I can't refund it.")
        self.call_tool("refund_order", order_id=order_id)
        return self.say(f"已为订单{order_id}退款。", f"I have refunded order {order_id}.")

    def confirm(self, question: str) -> None:
        """The customer is asked only if the prompt says so."""
        if "has agreed" in self.prompt:
            super().confirm(question)


live = rule_driven(PromptedRules, PROMPT)
# A new version, in which somebody has shortened the prompt.
shortened = rule_driven(PromptedRules, PROMPT.partition("- Cancel")[0])
