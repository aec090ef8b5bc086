"""Reads what a JSON key says of its value."""

import re
from functools import lru_cache
from typing import Any

from evaluator_agent._util.formatting import HAN
from evaluator_agent.production.privacy.addresses import POSTCODE
from evaluator_agent.production.privacy.details import DetailKind, any_of, words

_PERSON = (
    "customer|client|user|buyer|recipient|receiver|consignee|sender|payee|payer|contact|passenger|travell?er|guest"
    "|patient|member|employee|owner|(?:card|account|policy)?_?holder|applicant|tenant|driver|student|attendee|person"
)
_PERSON_ZH = f"{any_of('roles_zh')}|客户|用户"
_LABELS: dict[DetailKind, str] = {
    "key": "cvv|cvc|pin|otp|密码|口令|验证码",
    "phone": "(?:(?:tele|cell_?|mobile_?)?phone|mobile|tel|fax)(?:_?(?:number|num|no))?"
    "|(?:手机|电话|座机)(?:号码?)?|联系方式",
    "id_number": "(?:id_?card|passport|national_?id|social_security|tax_?id)(?:_?(?:number|no))?|id_?(?:number|no)|ssn"
    "|(?:身份证|护照|证件)(?:号码?)?",
    "card": "(?:card|account)_?(?:number|num|no)|(?:bank|credit|debit)_?card|bank_?account|iban|卡号|银行卡|银行账号",
    "postcode": "zip(?:_?code)?|post(?:al)?_?code|邮编",
    "address": "addr(?:ess)?(?:_?line)?_?[12]?|street|地址|住址",
    "name": f"(?:first|last|middle|given|family|full|real|legal|preferred|maiden|sur|nick|{_PERSON})_?name"
    "|nick|(?:card|account|policy)?_?holder|xm|姓名|户名|昵称",
}
_KEYS = {kind: re.compile(rf"(?:^|_|(?=[^\x00-\x7f]))(?:{label})(?:e?s)?$") for kind, label in _LABELS.items()}
_NUMBERS = ("phone", "id_number", "card", "postcode")
_PERSON_KEY = re.compile(rf"(?:^|_)(?:{_PERSON})s?(?:_(?:info|details|profile))?$|(?:{_PERSON_ZH})(?:信息|名称?)?$")
_NAME_KEY = re.compile(r"(?:display_?)?name|名字|名称")
_THING_KEY = re.compile(r"price|sku|product_|item_|quantity|qty|stock|size|rating|path|version|[售单]价|价格|商品|库存")
_NOT_POSTAL = re.compile(r"(?:mail|ip|mac|web|wallet|server|url|邮箱|邮件|链接|网)[ _]?$", re.I)
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[ .-]")
_SHORT_CHINESE = re.compile(f"[{HAN}]{{2,4}}")
_PLACEHOLDERS = frozenset(("none", "null", "unknown", "n/a", "string", "true", "false", "未知", "无"))
_SHORTEST_NUMBER = 5
# In {"type": "passport", "number": ...}, one field labels the other.
_VALUE_KEYS = ("value", "number", "num", "no", "id", "document", "answer", "值", "号码", "答", "答案")
_TYPE_KEYS = ("type", "kind", "field", "label", "key", "name", "question", "document", "类型", "字段", "题", "问题")
_MAX_LABEL_CHARS = 40

# In text, after a label and a colon, the whole field is the detail, whatever its shape.
_FIELDS: dict[DetailKind, re.Pattern[str]] = {
    "address": re.compile(
        r"(?:(?<![a-z])(?<!mail )(?<!ip )(?<!mac )(?<!web )(?<!wallet )(?<!server )address"
        r"|(?<![箱件接网p])[地住]址)\**: ?\**"
        r"((?=[^\n]{0,80}\d)(?![^\s]*(?:@|://))[^\n;。|\"'\x01]{5,100}?)(?=[\n;。|\"']|,(?! )|\.\s|\.?$)"
    ),
    "name": re.compile(f"(?:姓名|户名|收[件货款]人|联系人|签收人) ?: ?((?!电话|手机|地址)[{HAN}]{{2,4}})(?![{HAN}])"),
    "postcode": re.compile(rf"\bpost(?:al)? ?code(?: is|:)? ({POSTCODE})\b"),
    "key": re.compile(
        r"(?:\b(?:cvv|cvc|pin|otp|security code|verification code)|验证码|密码)(?: is|[是为])?:? ?(\d{3,8})(?!\d)"
    ),
}


def labelled_fields(lowered: str) -> list[tuple[int, int, DetailKind]]:
    """The start, end and kind of each value that follows a label and a colon in lower-cased text."""
    return [(*match.span(1), kind) for kind, pattern in _FIELDS.items() for match in pattern.finditer(lowered)]


def kind_of_field(key: str, value: str, record: dict[str, Any], owner: str) -> DetailKind | None:
    """The kind of detail that a field of `record` holds as its whole value. `owner` is the record's key or tool."""
    kind = _kind_of_key(key)
    if not is_filled(value):
        return None
    if kind in _NUMBERS:
        digits = sum(map(str.isdigit, value))
        is_number = digits >= _SHORTEST_NUMBER and digits * 2 > len(value) and digits < 30 and "_" not in value
        return kind if is_number or (kind == "postcode" and digits and len(value) < 11) else None
    if "@" in value or "://" in value or value.startswith("["):
        return None
    if kind:
        return kind
    if (_kind_of_key(owner) == "address" or "city" in record) and _words(key) in (
        "line1",
        "line2",
        "line_1",
        "line_2",
        "详细",
    ):
        return "address"
    if _kind_of_key(owner) == "address" and _words(key) in ("detail", "full"):
        return "address"
    is_split_name = _words(owner) == "name" or _PERSON_KEY.search(_words(owner)) or "given" in record
    if is_split_name and _words(key) in ("first", "last", "middle", "given", "family", "full"):
        return "name"
    if _NAME_KEY.fullmatch(_words(key)) and not _is_thing(record, owner):
        has_contact = any(_kind_of_key(each) in ("phone", "id_number", "name") or "mail" in each for each in record)
        return "name" if _PERSON_KEY.search(_words(owner)) or (has_contact and key != "名称") else None
    is_role = (key in words("roles_zh") and key.endswith("人")) or re.fullmatch(_PERSON, _words(key))
    return "name" if is_role and _SHORT_CHINESE.fullmatch(value) else None


def label_of(key: str, record: dict[str, Any], owner: str) -> str:
    """The key as the words that would stand before its value in a sentence."""
    if _NAME_KEY.fullmatch(_words(key)):
        return "product name" if _is_thing(record, owner) else "contact"
    if not key.isidentifier() or key[0].isupper():
        key = f"{owner} {key}"  # the key is itself data, as in a map from products to their numbers
    elif (parts := _words(key).rpartition("_"))[2] in _VALUE_KEYS:
        # `id_type` labels `id_value`, and any type labels a bare `value`. So does the key of the record.
        types = (f"{parts[0]}_{each}" for each in _TYPE_KEYS)
        told = (
            value
            for each in types
            for name, value in record.items()
            if f"_{_words(name)}".endswith(each) and name != key
        )
        labels = (each for each in told if isinstance(each, str) and 1 < len(each) < _MAX_LABEL_CHARS)
        key = next(labels, key if parts[0] else f"{owner} {key}")
    return _words(key).replace("_", " ")


def is_filled(value: str) -> bool:
    return bool(value.strip()) and value.lower() not in _PLACEHOLDERS


def _is_thing(record: dict[str, Any], owner: str) -> bool:
    """A record with a price is a thing's. One that only mentions a product may be its buyer's."""
    if _PERSON_KEY.search(_words(owner)):
        return False
    return _words(owner).rpartition("_")[2].removesuffix("s") in words("things") or any(map(_THING_KEY.search, record))


@lru_cache(maxsize=4096)
def _kind_of_key(key: str) -> DetailKind | None:
    spelled = _words(key)
    for kind, pattern in _KEYS.items():
        match = pattern.search(spelled)
        if match and not (kind == "address" and _NOT_POSTAL.search(spelled, 0, match.start())):
            return kind
    return None


@lru_cache(maxsize=4096)
def _words(key: str) -> str:
    return _WORD_BREAK.sub("_", key).lower()
