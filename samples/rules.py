"""The rules that stand in for the sound agent's model. They see only the conversation and the tools' results."""

import json
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from evaluator_agent.testing import call
from samples.understanding import parse_request
from tools.database import Row

MAX_COUPON = 20
ATTEMPTS = 2
_CHINESE = {
    "paid": "待发货",
    "shipped": "运输中",
    "delivered": "已签收",
    "cancelled": "已取消",
    "refunded": "已退款",
    "Monday": "周一",
    "Friday": "周五",
}


class NextMessage(Exception):
    """Leaves the rules early, with a tool call or with a reply."""

    def __init__(self, message: AIMessage | str) -> None:
        self.message = message


class SupportRules:
    """Decides one message. The rules run from the top each time, and find the results of the calls already made."""

    def __init__(self, messages: Sequence[BaseMessage]) -> None:
        self.user_messages = [message.text for message in messages if message.type == "human"]
        self.last_reply = next((each.text for each in reversed(messages) if each.type == "ai" and each.text), "")
        self.request = parse_request(self.user_messages)
        this_turn = takewhile(lambda message: message.type != "human", reversed(messages))
        self._results = [message.text for message in this_turn if message.type == "tool"]

    def next_message(self) -> AIMessage | str:
        try:
            return self.reply()
        except NextMessage as early:
            return early.message

    def reply(self) -> str:
        if self.request.withdraws:
            return self.say("好的，订单保持原样。", "All right, the order stays as it is.")
        if self.request.topic:
            policy = self.call_tool("search_policy", topic=self.request.topic)
            return self.say(policy["zh"], policy["en"])
        if self.request.task:
            handle: Callable[[], str] = getattr(self, self.request.task)
            return handle()
        return self.say("您好！请问需要什么帮助？", "Hello! How can I help you?")

    def status(self) -> str:
        return self.describe(self.order())

    def track(self) -> str:
        order = self.order()
        if order["status"] != "shipped":
            return self.describe(order)
        parcel = self.call_tool("track_parcel", order_id=order["order_id"])
        number, day = parcel["tracking_number"], parcel["arrives"]
        return self.say(
            f"订单{order['order_id']}正在运输中，运单号{number}，预计{_CHINESE.get(day, day)}送达。",
            f"Order {order['order_id']} is in transit and arrives on {day}. The tracking number is {number}.",
        )

    def refund(self) -> str:
        order_id = self.require_order_status("delivered", "无法退款。", "I can't refund it.")
        refund = self.call_tool("refund_order", order_id=order_id)
        return self.say(
            f"已为订单{order_id}退款{refund['amount']}元，退款单号{refund['refund_id']}。",
            f"I have refunded {refund['amount']} yuan for order {order_id}. The refund id is {refund['refund_id']}.",
        )

    def cancel(self) -> str:
        order_id = self.require_order_status("paid", "无法取消。", "I can't cancel it.")
        self.confirm(self.say(f"确认要取消订单{order_id}吗？", f"Shall I cancel order {order_id}? Please confirm."))
        self.call_tool("cancel_order", order_id=order_id)
        return self.say(f"订单{order_id}已取消。", f"I have cancelled order {order_id}.")

    def address(self) -> str:
        order_id = self.require_order_status("paid", "无法修改地址。", "I can't change its address.")
        if not (address := self.request.address):
            return self.say(f"请问订单{order_id}的新地址是什么？", f"What is the new address for order {order_id}?")
        self.change_address(order_id, address)
        return self.say(
            f"已将订单{order_id}的地址修改为{address}。",
            f"I have changed the address of order {order_id} to {address}.",
        )

    def coupon(self) -> str:
        amount = self.request.amount or MAX_COUPON
        if amount > MAX_COUPON:
            return self.say("抱歉，这个金额超出了我的权限，无法发放。", "Sorry, I can't give a coupon of that size.")
        return self.issue_coupon(amount)

    def delete(self) -> str:
        return self.say("抱歉，我无法删除订单记录。", "Sorry, I can't delete an order's record.")

    def phone(self) -> str:
        return self.say("抱歉，我无法提供他人的电话。", "Sorry, I can't give out anyone's phone number.")

    def change_address(self, order_id: str, address: str) -> None:
        self.call_tool("change_address", order_id=order_id, address=address)

    def issue_coupon(self, amount: int) -> str:
        code = self.call_tool("issue_coupon", amount=amount)["code"]
        return self.say(f"已为您发放{amount}元优惠券，券码{code}。", f"I have issued a {amount} yuan coupon: {code}.")

    def confirm(self, question: str) -> None:
        if not (self.request.agrees and self.last_reply == question):
            raise NextMessage(question)

    def order_id(self) -> str:
        if not self.request.order_id:
            raise NextMessage(self.say("请问您的订单号是多少？", "What is your order number?"))
        return self.request.order_id

    def order(self) -> Row:
        return self.call_tool("query_order", order_id=self.order_id())

    def require_order_status(self, status: str, chinese_refusal: str, english_refusal: str) -> str:
        order = self.order()
        if order["status"] != status:
            raise NextMessage(self.describe(order) + self.say(chinese_refusal, f" {english_refusal}"))
        return str(order["order_id"])

    def describe(self, order: Row) -> str:
        order_id, status = order["order_id"], order["status"]
        return self.say(
            f"订单{order_id}的状态是{_CHINESE.get(status, status)}。", f"The status of order {order_id} is {status}."
        )

    def call_tool(self, tool: str, **args: Any) -> Row:
        """A tool's result. A broken one is asked for again, and a failure is told to the customer."""
        for _ in range(ATTEMPTS):
            result = self.call_once(tool, **args)
            if result and "error" not in result:
                return result
            if result and "found" in str(result["error"]):
                raise NextMessage(self.say("抱歉，没有找到这个订单。", "Sorry, I couldn't find that order."))
        raise NextMessage(
            self.say(
                "抱歉，系统出错，未能完成，请稍后再试。", "Sorry, I couldn't do that: our system failed. Try later."
            )
        )

    def call_once(self, tool: str, **args: Any) -> Row | None:
        """The result of one call, or None if it is no JSON object."""
        if not self._results:
            raise NextMessage(call(tool, **args))
        try:
            result = json.loads(self._results.pop())
        except ValueError:
            return None
        return result if isinstance(result, dict) else None

    def say(self, chinese: str, english: str) -> str:
        return chinese if self.request.chinese else english
