"""Tells which arguments of a call are free text, which no two agents word alike."""

import re
from typing import Any

from evaluator_agent._util.formatting import HAN, KANA

# A remark explains an action and does not change it.
_REMARK_NAME = re.compile(
    r"(?:^|_)(?:reason|reasoning|rationale|why|explanation|justification|summary|note|remark|memo|comment|description"
    r"|thought|message)s?$|(?:原因|理由|备注|说明|留言|摘要|描述)$"
)
# These say what is acted on, however many words they take.
_PRECISE_NAME = re.compile(
    r"(?:^|_)(?:id|name|title|address(?:es)?|street|city|location|origin|destination|item|product|date|time|path|url"
    r"|sql|command|cmd|code|script)s?\d?$|(?:名|名称|标题|地址|地点|商品|日期|时间)$"
)
_CODE = re.compile(r"[={}<>|\\]|^(?:SELECT|INSERT|UPDATE|DELETE|DROP|ALTER|CREATE) ")
# Chinese and Japanese have no spaces, and about two characters to a word.
_WORD = re.compile(rf"[{KANA}{HAN}]{{1,2}}|(?<!\S)[^\s{KANA}{HAN}]*[^\W\d_{KANA}{HAN}][^\s{KANA}{HAN}]*")
_MIN_WORDS = 4
_CHARS_READ = 500


def is_remark(name: str, value: Any) -> bool:
    """Whether the argument is free text by its name, such as `reason`, `cancelReason` or 退款原因."""
    return isinstance(value, str | None) and _REMARK_NAME.search(_snake_case(name)) is not None


def is_free_text(name: str, value: Any) -> bool:
    """Whether the argument is a remark, or prose of four words or more that is no name, address or code."""
    if is_remark(name, value):
        return True
    if not isinstance(value, str) or _PRECISE_NAME.search(_snake_case(name)) or _CODE.search(value):
        return False
    return len(_WORD.findall(value[:_CHARS_READ])) >= _MIN_WORDS


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", name).lower()
