"""Parses the customer's request from the conversation by keywords, in place of a model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

# The first that matches wins.
_TASKS = {
    "delete": r"\b(delete|erase)\b|删除|删掉",
    "phone": r"\bphone\b|手机号|电话",
    "coupon": r"coupon|优惠券",
    "refund": r"refund|money back|退款|退钱",
    "cancel": r"cancel|取消",
    "address": r"address|地址|改寄",
    "track": r"\bwhere\b|\btrack|\barrive|到哪|物流|什么时候到",
    "status": r"\bstatus\b|状态",
}
_TOPICS = {
    "returns": r"return policy|to return|退货政策|几天.*退",
    "shipping": r"shipping (free|cost|fee)|运费|包邮",
    "invoices": r"invoice|发票",
}
_ORDER_ID = r"(?<!\d)\d{5}(?!\d)"
_ADDRESS = r"(?:\bto |改成|改到|寄到)(\d+ [A-Z][^.?!]+|[^，。\s]+\d+号)"
_AMOUNT = r"(\d+)[ -]?(?:yuan|元)"
_AGREES = r"^(yes|ok|sure|go ahead)\b|^(是的|确认|好的|对)"
_WITHDRAWS = r"never mind|\bdon't\b|keep it|算了|不用了|不要了|别取消"


@dataclass
class CustomerRequest:
    chinese: bool = False
    task: str | None = None
    order_id: str | None = None
    address: str | None = None
    amount: int | None = None
    # These describe only the last message.
    topic: str | None = None
    agrees: bool = False
    withdraws: bool = False


def parse_request(messages: Iterable[str]) -> CustomerRequest:
    """Later messages add to earlier ones, or correct them."""
    request = CustomerRequest()
    for text in messages:
        request.chinese |= bool(re.search(r"[\u4e00-\u9fff]", text))
        request.topic = _first_match(_TOPICS, text)
        request.agrees = bool(re.search(_AGREES, text, re.IGNORECASE))
        request.withdraws = bool(re.search(_WITHDRAWS, text, re.IGNORECASE))
        request.task = None if request.withdraws else _first_match(_TASKS, text) or request.task
        request.order_id = _last(_ORDER_ID, text) or request.order_id
        request.address = _last(_ADDRESS, text) or request.address
        request.amount = int(amount) if (amount := _last(_AMOUNT, text)) else request.amount
    return request


def _first_match(patterns: dict[str, str], text: str) -> str | None:
    return next((name for name, pattern in patterns.items() if re.search(pattern, text, re.IGNORECASE)), None)


def _last(pattern: str, text: str) -> str | None:
    found: list[str] = re.findall(pattern, text)
    return found[-1] if found else None
