"""Finds personal details by their form alone: e-mail addresses, keys, phone, card and id numbers, and streets."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from stdnum import iban, luhn

DetailKind = Literal["name", "address", "postcode", "phone", "email", "id_number", "card", "key"]


class DetailSpan(NamedTuple):
    start: int
    end: int
    kind: DetailKind


_TO_ASCII = str.maketrans("０１２３４５６７８９＠＋－．\u00a0\u2011\u2013", "0123456789@+-. --")
_EMAIL = re.compile(
    r"(?<![\wà-ÿ.+%-])[\wà-ÿ.+%-]{1,64}(?:'[a-z]{1,30})?(?:@|%40)[a-z\d-]{1,63}(?:\.[a-z\d-]{1,63}){0,8}\.[a-z]{2,24}",
    re.A | re.I,
)
_KEY = re.compile(
    r"""(?<![\w-])(?: (?:AKIA|ASIA|LTAI)[A-Za-z\d]{12,} | AIza[\w-]{30,} | xox[a-z]-[\w-]{10,}
        | (?:gh[pousr]|github_pat|hf|lsv2|[sr]k_live|[sr]k_test)_\w{16,} | (?:sk|glpat)-[\w-]{16,}
        | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+ | (?<=Bearer\ )[\w.~+/=-]{16,}
        | -----BEGIN[A-Z\ ]{1,20}PRIVATE\ KEY-----[^-]*(?:-----END[A-Z\ ]+-----)? )""",
    re.A | re.X,
)
_NUMBER = re.compile(
    r"""(?=[\d+(A-Z])(?<![A-Za-z\d])(?<!\d\.)(?:
        (?P<id_number> [1-8]\d{5}[ -]?(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d[ -]?\d{3}[\dXx] | \d{3}-\d\d-\d{4} )
      | (?P<card> [2-6]\d{14,18} | [2-6]\d{3}(?:[ -]\d{4}){3}(?:[ -]\d{3}\b)? | 3\d{3}[ -]\d{6}[ -]\d{5}
                | [A-Z]{2}\d\d(?:\ ?[A-Z\d]{4}){2,7}(?:\ ?[A-Z\d]{1,3})? )
      | (?P<phone> (?:(?:\+|00)?86[ -]?)?1[3-9]\d[ .-]?\d{4}[ .-]?\d{4}
                 | (?:\+?1[ .-]?)?(?:\(\d{3}\)\ ?|\d{3}[ .-])\d{3}[ .-]\d{4}
                 | \+[1-9](?:[ ()-]{0,2}\d){7,14}
                 | (?:\(0\d{2,3}\)\ ?|0\d{2,4}[ -])\d{3,4}[ -]?\d{3,4} )
    )(?![A-Za-z\d]|\.\d)""",
    re.A | re.X,
)
# As people type one in a chat: straight after a short label, or after an item's number.
_UNSPACED_MOBILE = re.compile(
    r"(?:(?<=[vw]x)|(?<=qq)|(?<=^[1-9]\.)|(?<=\s[1-9]\.))1[3-9]\d{9}(?!\d)", re.A | re.I | re.M
)
_STREET = re.compile(
    r"(?<![\w$.])\d{1,5} (?:[A-Z][a-z]+ ){1,3}(?:Street|St|Avenue|Ave|Road|Rd|Drive|Lane|Boulevard|Blvd)\b"
    r"|(?<=市)[\u4e00-\u9fff]{2,4}[区县]\w{2,24}?\d+(?:号楼|[栋幢]|单元)[\d室-]*"
    r"|[\u4e00-\u9fff]{2}(?:路|街|大道|巷|胡同) ?\d{1,5} ?[号弄](?:\w{0,8}?\d+(?:号楼|[号栋幢楼层室]|单元)){0,4}"
)
_HAS_STREET = re.compile(r"\d (?=[A-Z])|\d ?[号弄栋幢单]")
# Order and tracking numbers can have any shape. The words before them tell them apart.
REFERENCE = r"order|tracking|invoice|transaction|ticket|serial|amount|订单|单号|运单|流水|票号|编号|金额"
_AFTER_REFERENCE = re.compile(rf"(?:{REFERENCE})[ _]?(?:id|no|number|号)?(?: is|[是为])?[\s\"':：=#.]*$", re.I)
_REFERENCE_LOOKBACK_CHARS = 24
_UNIONPAY = "62"


def find_by_pattern(text: str) -> Iterator[DetailSpan]:
    text = text if text.isascii() else text.translate(_TO_ASCII)
    if "@" in text or "%40" in text:
        yield from (DetailSpan(*match.span(), "email") for match in _EMAIL.finditer(text))
    yield from (DetailSpan(*match.span(), "key") for match in _KEY.finditer(text))
    for match in _NUMBER.finditer(text):
        kind: DetailKind = "card" if match["card"] else "phone" if match["phone"] else "id_number"
        is_reference = _AFTER_REFERENCE.search(text, max(0, match.start() - _REFERENCE_LOOKBACK_CHARS), match.start())
        if not is_reference and (kind != "card" or _is_card(match[0])):
            yield DetailSpan(*match.span(), kind)
    yield from (DetailSpan(*match.span(), "phone") for match in _UNSPACED_MOBILE.finditer(text))
    if _HAS_STREET.search(text):
        yield from (DetailSpan(*match.span(), "address") for match in _STREET.finditer(text))


def _is_card(number: str) -> bool:
    if number[0].isalpha():
        return bool(iban.is_valid(number, check_country=False))
    # Not every UnionPay card has a check digit, and a mistyped card in groups of four is still somebody's.
    return not number.isdigit() or number.startswith(_UNIONPAY) or (number[:2] != "20" and bool(luhn.is_valid(number)))
