"""Writes each number in a text in one form, between marks, so that a search finds whole numbers by their value."""

import re
from decimal import Decimal
from typing import Literal

# Some spellings are ambiguous. Read "joined", `1 250` is one number, `-5` is negative and words are numbers.
Reading = Literal["apart", "joined"]
# Stands for a Chinese comma between clauses, which is no plain comma until the numbers are read.
CLAUSE_COMMA = "\ue002"

_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12, "k": 3}
_SCALES |= {"百": 2, "千": 3, "万": 4, "十万": 5, "百万": 6, "千万": 7, "亿": 8, "万亿": 12}
# 百 and 千 multiply a single digit. After a longer number they start a word, as in 2024百度.
_SCALE = (
    r" ?(?:(?i:hundred|thousand|[mb]illion|trillion)\b|[十百千]万|万亿|[万亿])"
    r"|(?<!\d\d) ?(?:百(?![分帕])|千(?![克米瓦卡焦帕伏赫]))"
)
_SURE_SCALE = rf"(?!(?<=\d{{5}})[万亿](?!元))(?:{_SCALE})"  # an id may stand before a name: 订单12345万达店
_FRACTION = r"(?:\.\d+)?"
_PLAIN = rf"\d+{_FRACTION}|(?<![^\s(=$])\.\d+"
_CONTINENTAL = r"[1-9]\d{0,2}(?:(?:\.\d{3})+,\d\d?|(?:\.\d{3}){2,})(?!\.?\d)|\d+,\d\d?(?= ?€)|(?<!,)0,\d+(?![\d,])"


def _number_pattern(sign: str, grouped: str, scale: str) -> str:
    return (
        rf"(?P<sign>{sign}-)?(?<!\d)(?:(?P<continental>{_CONTINENTAL})|(?P<dotted>\d+(?:\.\d+){{2,}})"
        rf"|(?P<digits>{grouped}|{_PLAIN}))(?P<scale>{scale})?"
    )


# Commas that run on, as in a row of a table or a list with no spaces, do not group digits.
_GROUPED = rf"(?<![,\[])[1-9]\d{{0,2}}(?:(?:[,']\d{{3}})++|(?:,\d\d)+,\d{{3}})(?!\d){_FRACTION}+(?!,\w)"
_LOOSELY_GROUPED = rf"[1-9]\d{{0,2}}(?:[,' _{CLAUSE_COMMA}]\d{{3}}(?!\d))+{_FRACTION}"
# A dash is no sign where it may join: after a letter, a digit, or a number's unit, as in 5元-25元.
_SIGN = r"(?<![A-Za-z\d%)\]-])(?<!\d[^\x00-\x7f\ue002])(?<!\d[^\x00-\x7f\ue002]{2})"
_SIGN_IN_WORDS = r"(?:\b[Nn]egative |(?:^[Mm]|(?<=\bis )m)inus |(?<![\d胜])负|零下)(?=\d)"
_NUMBERS: dict[Reading, str] = {
    "apart": _number_pattern(rf"(?:(?<=[是为])|{_SIGN})", _GROUPED, _SURE_SCALE),
    "joined": _number_pattern(
        r"(?<![A-Za-z\d%-])", rf"{_GROUPED}|{_LOOSELY_GROUPED}", rf"{_SCALE}|[kK](?![A-Za-z])|[eE][-+]?\d\d?(?![\w-])"
    ),
}
# As a version, 3.10 is not 3.1.
_VERSION = re.compile(
    r"(?i)(?:(?<![a-z])(?:v|ver\.|versions?|releases?|(?:up|down)grade[ds]?(?: \w+)? to|c?python|py|node(?:\.js)?|java"
    r"|ruby|php|perl|go|rust|kotlin|swift|django|numpy|pandas|cuda|ubuntu|linux|kernel|macos|ios|android|kubernetes|sdk"
    r"|api)(?: number| of [\w.-]+)?(?: is(?: now)?| was)?|版本号?[是为]?|升级[到至]"
    r"|[a-z] ?(?:==|~=)|[a-z](?:>=|@))[ :*`'\"-]{0,4}\Z"
)
_VERSION_LOOKBACK_CHARS = 60
_WORD = (
    "(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen|"
    "(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion)"
)
_ENGLISH = rf"(?i)(?<!\d )\b(?:a (?=hundred|thousand|[mb]illion))?{_WORD}(?:(?:[ -]| and | point ){_WORD}){{0,30}}\b"
_HAN_DIGIT = "零〇一二两三四五六七八九壹贰叁肆伍陆柒捌玖"
_HAN_PLACE = "十百千万亿拾佰仟"
_CHINESE = (
    rf"负?[{_HAN_DIGIT}十拾][{_HAN_DIGIT}{_HAN_PLACE}]{{0,30}}(?<!千(?=[克米瓦卡]))"
    rf"(?:点[{_HAN_DIGIT}]{{1,9}}+(?![十分刻]))?"
    r"|(?<![\d.])(?:\d{1,4}[亿万千百]){1,4}\d{1,4}(?!\d)[万千百]?"  # 3万5千
)
# By itself, such a word is more often a pronoun or a part of another word: "no one", 十分, 一些.
_DOUBTFUL = rf"(?i)one|[{_HAN_DIGIT}十拾]"
_AFTER_NUMERAL = r"[\W元块件天次人张年月号岁位名台本条倍]|\Z|小时|分钟|(?<!一)个"
_BEFORE_ONE = r"(?i)(?:^|\b(?:is|are|equals|only|just|exactly) |[:=] ?|[是为于共有需剩])\Z"


def readings_for(wanted: str) -> tuple[Reading, ...]:
    """The readings under which to look for a text: none if it has no digit and is not a number in words."""
    if re.search(r"\d", wanted):
        return "apart", "joined"
    is_number = re.fullmatch(_ENGLISH, wanted) or re.fullmatch(_CHINESE, wanted)
    return ("joined",) if is_number and not re.fullmatch(_DOUBTFUL, wanted) else ()


def mark(folded: str, reading: Reading, *, as_versions: bool = False) -> str:
    """The text with each number as its plain digits, between two characters that no text holds.

    A version keeps its spelling. With `as_versions`, every number that could be one is.
    """
    if reading == "joined":
        folded = re.sub(_ENGLISH, _english_in_digits, folded)
    if not folded.isascii():
        folded = re.sub(_CHINESE, lambda match: _chinese_in_digits(match, reading), folded)
    folded = re.sub(_SIGN_IN_WORDS, "-", folded)
    return re.sub(_NUMBERS[reading], lambda match: _marked(match, as_versions), folded).replace(CLAUSE_COMMA, ",")


def plain_number(folded: str) -> str:
    """The text without its grouping and scale if it is one number, as 1250 for `1,250`. Other text stays."""
    match = re.fullmatch(_NUMBERS["joined"], folded.strip())
    return _value(match) if match else folded


def _marked(match: re.Match[str], as_version: bool) -> str:
    if re.fullmatch(r"\d+\.0*[1-9]\d*", match[0]) and (as_version or _is_version(match)):
        return f"\ue000v{match[0]}\ue001"
    return f"\ue000{_value(match)}\ue001"


def _is_version(match: re.Match[str]) -> bool:
    text, start = match.string, match.start()
    return text.startswith(("版", " 版", ".x"), match.end()) or bool(
        _VERSION.search(text, max(0, start - _VERSION_LOOKBACK_CHARS), start)
    )


def _value(match: re.Match[str]) -> str:
    sign, scale = match["sign"] or "", (match["scale"] or "").strip().lower()
    digits = match["digits"] or (match["continental"] or "").replace(".", "").replace(",", ".")
    # A version, or digits with a leading zero other than an hour's, is a name and has no other spelling.
    is_hour = (
        len(digits) == 2
        and match.string.startswith(":", match.end())
        and match.string[match.start() - 1 : match.start()] != ":"
    )
    if match["dotted"] or (re.match(r"0\d", digits) and not is_hour):
        return match[0]
    exponent = int(scale[1:]) if scale.startswith("e") else _SCALES.get(scale, 0)
    written = format(Decimal(re.sub(r"[^\d.]", "", digits) + f"e{exponent}"), "f")
    return sign + (written.rstrip("0").rstrip(".") if "." in written else written)


def _english_in_digits(match: re.Match[str]) -> str:
    from text_to_num import alpha2digit

    return str(alpha2digit(re.sub("(?i)^a ", "", match[0]), "en", 0)) if _is_number(match) else match[0]


def _chinese_in_digits(match: re.Match[str], reading: Reading) -> str:
    if not (match[0][0].isdecimal() or (reading == "joined" and _is_number(match))):
        return match[0]
    from cn2an import cn2an

    try:
        return format(Decimal(str(cn2an(match[0], "smart"))), "f")
    except (ValueError, KeyError):
        return match[0]


def _is_number(match: re.Match[str]) -> bool:
    word, text = match[0], match.string
    if not re.fullmatch(_DOUBTFUL, word):
        return not re.fullmatch(f"[{_HAN_DIGIT}]{{2}}", word)  # 三五天 is a guess, and not 35
    if word.lower() in ("one", "一") and not re.search(_BEFORE_ONE, text[max(match.start() - 9, 0) : match.start()]):
        return False
    return re.compile(_AFTER_NUMERAL).match(text, match.end()) is not None
