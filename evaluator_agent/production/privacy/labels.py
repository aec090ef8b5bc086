"""Finds personal details by their label (a JSON key, or the words before them), and then wherever they recur."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from evaluator_agent.production.privacy.patterns import DetailKind, DetailSpan

_PERSON = (
    "customer|client|user|buyer|recipient|receiver|consignee|sender|payee|payer|contact|passenger|travell?er|guest"
    "|patient|member|employee|owner|(?:card|account)?_?holder"
)
_PERSON_ZH = "收[件货款]人|寄件人|发件人|付款人|联系人|持卡人|乘[车机]人|入住人|就诊人|申请人|乘客|旅客|患者|客户|用户"
# In these patterns an underscore stands for any separator between two words.
_LABELS: dict[DetailKind, str] = {
    "key": "api_?key|(?:secret|access|private)_?key|(?:access|auth|refresh|api)_?token|token|authorization|secret"
    "|pass(?:word|wd|code)|pwd|cvv|密码|密钥|秘钥|口令|验证码",
    "phone": "(?:(?:tele|cell_?|mobile_?)?phone|mobile|tel|fax)(?:_?(?:number|num|no))?"
    "|(?:手机|电话|座机)(?:号码?)?|联系方式",
    "id_number": "(?:id_?card|passport|national_?id|social_security)(?:_?(?:number|no))?|id_?(?:number|no)|ssn"
    "|(?:身份证|护照|证件)(?:号码?)?",
    "card": "(?:card|account)_?(?:number|num|no)|(?:bank|credit|debit)_?card|bank_?account|iban|卡号|银行卡|银行账号",
    "postcode": "zip(?:_?code)?|post(?:al)?_?code|邮编",
    "address": "addr(?:ess)?(?:_?line)?_?[12]?|street|ship_?to|地址|住址",
    "name": f"(?:first|last|middle|given|family|full|real|sur|nick|{_PERSON})_?name|姓名|户名|名字",
}
_KEYS = {kind: re.compile(rf"(?:^|_|(?=[^\x00-\x7f]))(?:{label})(?:e?s)?$") for kind, label in _LABELS.items()}
_PERSON_KEY = re.compile(rf"(?:^|_)(?:{_PERSON})s?(?:_(?:info|details|profile))?$|(?:{_PERSON_ZH})(?:信息|名称?)?$")
_THING_KEY = re.compile(r"price|sku|product|item|quantity|qty|stock|size|rating|path|version|价格|商品|库存")
_NOT_POSTAL = re.compile(r"(?:mail|ip|mac|web|wallet|server|url|邮箱|邮件|链接|网)[ _]?$", re.I)
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[ .-]")

_SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗高郑梁谢宋唐许韩邓冯曹彭曾肖田董潘袁蔡蒋余于杜叶程魏苏吕丁任卢姚沈钟姜崔谭陆范汪廖"
    "石金韦贾夏付方邹熊白孟秦邱侯江尹薛闫段雷龙黎史陶贺毛郝顾龚邵万覃武钱戴严莫孔向常汤欧"
)
_CHINESE_NAME = rf"(?:欧阳|诸葛|司马|上官|[{_SURNAMES}])[\u4e00-\u9fff]{{1,2}}"
_NAME_WORD = r"(?!(?:The|This|That|We|Me|You|Your|Not?|Please)\b)[A-ZÀ-Þ](?:[a-zà-ÿ]|['’-]?[A-Z](?=[a-z])){1,24}"
_LATIN_NAME = rf"{_NAME_WORD}(?: {_NAME_WORD}){{0,2}}|[A-Z]{{2,20}} [A-Z]{{2,20}}\b"
_NAME = re.compile(rf"{_CHINESE_NAME}|(?=\S+ )(?:{_LATIN_NAME})")
# In running Chinese, a name's third character may be the next word's first.
_NAME_IN_TEXT = rf"{_LATIN_NAME}|[{_SURNAMES}][\u4e00-\u9fff](?:(?![的电手地身住是在想要我请，和收])[\u4e00-\u9fff])?"
_ANY_CHINESE_NAME = r"[\u4e00-\u9fff]{2,4}(?:·[\u4e00-\u9fff]{1,6})*(?![\u4e00-\u9fff])"
_DIGITS = r"\+?\(?[A-Z]{0,2}\d(?:[ ()-]{0,2}\d){5,24}[Xx]?"
_VALUES: dict[DetailKind, str] = {
    "key": r"(?=[!-~]{0,200}[\d_@#$%])(?!\S{0,30}://)[^\s\"',;&\x80-\U0010ffff]{3,200}(?<![.!?)}])",
    "phone": _DIGITS,
    "id_number": _DIGITS,
    "card": r"[A-Z]{0,2}\d(?:[ -]?\d){7,30}",
    "postcode": r"\d{5,6}(?:-\d{4})?(?!\d)",
    "address": r"\d{1,5}\w? [A-Za-z]+"
    r"(?:,? (?:[A-Z\d#][\w#-]*|(?:de|la|du|des|street|st|road|rd|ave|avenue|apt)\b)){0,12}"
    r"|(?=\w{0,20}[省市区县镇村路街])[\u4e00-\u9fff][\w#-]{4,60}",
    "name": _NAME_IN_TEXT,
}
_ROLES = rf"{_PERSON}|{_PERSON_ZH}"
_FIELD_END = r"(?= ?(?:[,;，；、|(（\n\d]|[.。]?$)|[.。]\s)"
_COLON = r" ?[:：=] ?"
_SEPARATOR = r"""["'*]{0,2}(?: ?[:：=|>]| is| to|[是为]|[改换][成为到])[ "'*:：]{0,4}"""


def _labelled(kind: DetailKind, label: str, separator: str) -> tuple[DetailKind, re.Pattern[str]]:
    return _whole_field(kind, label, separator, _VALUES[kind])


def _whole_field(kind: DetailKind, label: str, separator: str, value: str) -> tuple[DetailKind, re.Pattern[str]]:
    return kind, re.compile(rf"(?<![A-Za-z])(?i:{label.replace('_', '[ _-]')})(?:{separator})(?P<value>{value})")


_NUMBERS: tuple[DetailKind, ...] = ("phone", "id_number", "card", "postcode")
_PHRASES: tuple[DetailKind, ...] = ("key", "address")
_IN_TEXT = (
    *(_labelled(kind, label, f"{_SEPARATOR}| ?") for kind, label in _LABELS.items() if kind in _NUMBERS),
    # Chinese needs no word between a label and its value.
    *(_labelled(kind, _LABELS[kind], rf"{_SEPARATOR}|(?<=[^\x00-\x7f]) ?") for kind in _PHRASES),
    _labelled("name", f"(?<![品件店])(?:{_LABELS['name']})|my name|(?<![a-z] )name", _SEPARATOR.replace("| to", "")),
    # A role may also label a speaker, so what follows is a name only if nothing more does.
    _whole_field("name", _ROLES, _SEPARATOR.replace("| to", ""), rf"(?:{_NAME_IN_TEXT}){_FIELD_END}"),
    _whole_field(
        "name", "my name is|(?:full|first|last) name", ":? ", rf"(?!not\b)[a-z]{{2,20}}(?: [a-z]{{2,20}})?{_FIELD_END}"
    ),
    # After a label and a colon, the whole field is the detail, whatever its shape.
    _whole_field(
        "address",
        _LABELS["address"],
        _COLON,
        r"(?=[^\n]{0,80}\d)(?![^\s]*(?:@|://))[^\n;。，；|\"']{5,100}?(?=[\n;。，；|\"']|\.\s|\.?$)",
    ),
    _whole_field("key", _LABELS["key"], _COLON, r"(?!\S*://)[A-Za-z]{4,200}(?=[\n,;&\"']|$)"),
    # After a label that can only mean a person, any surname will do.
    ("name", re.compile(rf"(?:姓名|户名|收[件货款]人|联系人) ?[:：] ?(?P<value>{_ANY_CHINESE_NAME})")),
    _labelled("name", r"我叫|姓名|收[件货]人|联系人|Mrs?\.|Ms\.", " ?"),
)
_SHORTEST_NUMBER = 5

_TOKEN = re.compile(r"[A-Za-zÀ-ɏ]+|\d+|\S")
_DIGIT = re.compile(r"\d")
_STATE_AND_POSTCODE = re.compile(r"(?:[a-z]{2} )?(\d{5,6})")
_PLACEHOLDERS = frozenset(("none", "null", "unknown", "n/a", "string", "true", "false", "未知", "无"))
# In small letters, these are more often words than names.
_NAMES_THAT_ARE_WORDS = re.compile(
    "will|may|mark|bill|grace|hope|brown|white|black|green|gray|young|long|price|rose|king|hall|day|park|an|he|do|"
    "so|the|and|of|in|to|my|is|no|on|or|de|van|support|service|team|customer|user|account"
)
_SHORTEST = {"name": 2, "key": 4}
_SHORTEST_OTHER = 5


def labelled_details(text: str) -> Iterator[tuple[DetailKind, str]]:
    for kind, pattern in _IN_TEXT:
        for match in pattern.finditer(text):
            if kind != "address" or not _NOT_POSTAL.search(text, max(0, match.start() - 8), match.start()):
                yield kind, match["value"]


def kind_of_field(key: str, value: str, record: dict[str, Any], owner: str) -> DetailKind | None:
    """The kind of detail that a field of `record` holds, if any. `owner` is the record's own key, or its tool."""
    kind = _kind_of_key(key)
    if kind in _NUMBERS:
        return kind if sum(map(str.isdigit, value)) >= _SHORTEST_NUMBER and "_" not in value else None
    if "@" in value or "://" in value:
        return kind if kind == "key" else None
    if kind:
        return kind
    if _kind_of_key(owner) == "address" and _words(key) in ("line1", "line2", "detail", "full", "详细"):
        return "address"
    if _kind_of_key(owner) == "name" or _words(owner) == "name":
        return "name"
    if _words(key) == "name":
        if _PERSON_KEY.search(_words(owner)) or any(map(_kind_of_key, record)):
            return "name"
        # A record with a price is a thing's. One that only mentions a product may be its buyer's.
        is_thing = _THING_KEY.search(owner) or any(
            _THING_KEY.search(each) for each in record.keys() - {"product", "item"}
        )
        return "name" if _NAME.fullmatch(value) and not is_thing else None
    is_name = _NAME.fullmatch(value) or (not value.isascii() and value.isalpha() and len(value) <= 4)
    return "name" if is_name and _PERSON_KEY.search(_words(key)) else None


@lru_cache(maxsize=4096)
def _kind_of_key(key: str) -> DetailKind | None:
    words = _words(key)
    for kind, pattern in _KEYS.items():
        if (match := pattern.search(words)) and not (kind == "address" and _NOT_POSTAL.search(words, 0, match.start())):
            return kind
    return None


@lru_cache(maxsize=4096)
def _words(key: str) -> str:
    return _WORD_BREAK.sub("_", key).lower()


class KnownDetails:
    """Details that were once labelled, indexed by first token so that a search is no slower for having many."""

    def __init__(self) -> None:
        self._kinds: dict[str, DetailKind] = {}
        self._lengths: dict[str, set[int]] = {}
        self._parts_of_names: set[str] = set()

    def add(self, kind: DetailKind, value: str, *, guessed: bool = False) -> None:
        """A guessed name, such as the word after "Name:", counts only where it is written like one."""
        value = value.strip().lower()
        if kind == "address" and (numbered := [part.strip() for part in value.split(",") if _DIGIT.search(part)]):
            # The street and the flat each come back alone. The town is nobody's in particular.
            for part in numbered:
                postcode = _STATE_AND_POSTCODE.fullmatch(part)
                self._add("postcode" if postcode else kind, postcode[1] if postcode else part)
            return
        if not (guessed and kind == "name" and " " not in value):
            self._add(kind, value)
            self._parts_of_names.discard(value)
        if kind in ("phone", "card"):
            self._add(kind, "".join(_DIGIT.findall(value)))
        for word in value.split() if kind == "name" else ():
            if word not in self._kinds:
                self._parts_of_names.add(word)
                self._add(kind, word)

    def find(self, text: str) -> Iterator[DetailSpan]:
        for token in _TOKEN.finditer(text) if self._kinds else ():
            start = token.start()
            for length in self._lengths.get(token[0].lower(), ()):
                end = min(start + length, len(text))
                kind = self._kinds.get(text[start:end].lower())
                if kind and _ends_token(text, end) and not self._is_plain_word(text, start, end):
                    yield DetailSpan(start, end, kind)

    def _add(self, kind: DetailKind, value: str) -> None:
        if len(value) >= _SHORTEST.get(kind, _SHORTEST_OTHER) and is_filled(value) and (token := _TOKEN.match(value)):
            self._kinds.setdefault(value, kind)
            self._lengths.setdefault(token[0], set()).add(len(value))

    def _is_plain_word(self, text: str, start: int, end: int) -> bool:
        """In small letters, "baker" is a name only inside an id such as ann_baker_12."""
        word = text[start:end]
        doubtful = word.islower() and (word in self._parts_of_names or bool(_NAMES_THAT_ARE_WORDS.fullmatch(word)))
        return doubtful and "_" not in text[max(0, start - 1) : end + 1]


def is_filled(value: str) -> bool:
    return bool(value.strip()) and value.lower() not in _PLACEHOLDERS


def _ends_token(text: str, end: int) -> bool:
    last = _TOKEN.match(text, end - 1, end + 1)
    return last is None or last.end() == end
