"""Keeps counts and verdicts out of the chat model's reply, since code states them.

Whether a count is true is never worked out, and no sentence is dropped. The model is asked to do without its figures,
and any that it still gives are left blank.
"""

import re

from evaluator_agent._util.translation import N_, t
from evaluator_agent.chat.history import Messages, results_in, this_turn
from evaluator_agent.chat.tool_support import ChatToolResult

BLANK = "[…]"
_BLANKS_NOTICE = N_("(Counts and verdicts come only from reports, so the model's own are left blank.)")

_HAN = "零〇一二两兩俩仨三四五六七八九十百千万壹贰叁肆伍陆柒捌玖拾"
_OUTCOME = (
    r"(?:\b(?:pass(?:ed|es|ing)?|fail(?:ed|s|ing|ures?)?|succe\w+|green|fine|ok|correct|wrong)\b"
    r"|通过|過|[没未全都]过|过[了关]|失[败敗]|成功|合格|达标|正确|[答全都][对错]|没问题|挂)"
)
_IN_CLAUSE = r"[^.,;:!?\n，。；：！？]"
# Numerals are a closed class, so no wording gets one past. Only "one" and 一 need a context, as they are articles too.
_NUMERAL = re.compile(
    r"(?<![A-Za-z\d_#第])(?<!\d[.:])(?<![A-Za-z]-)\d++(?:[.,]\d++)*+(?![A-Za-z_]{2}|:\d)(?: ?[%％])?"
    r"|(?<![A-Za-z])(?:zero|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]{3,5}teen|dozens?|hundred"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|thousand|half|twice|a (?:third|quarter|single|couple))(?![A-Za-z])"
    rf"|\bone(?= (?:of|out|in|case|trial|test|run|round)s?\b|{_IN_CLAUSE}{{0,12}}{_OUTCOME})"
    r"|(?:(?<=only )|(?<=just )|(?<=but )|(?<=except ))one\b"
    rf"|(?<![第{_HAN}])(?!十分(?!之)|[千万][万一]|百度)(?:[{_HAN}]{{2,}}|(?!一)[{_HAN}])|[一过大]半|半数"
    rf"|(?<![第这那每哪])一(?=成|[条个次项道题例轮](?:[，。；！]|\Z|用例|测试|试验|{_IN_CLAUSE}{{0,2}}{_OUTCOME}))",
    re.IGNORECASE,
)
# These are counts only where they say how many passed or failed.
_QUANTIFIER = re.compile(
    r"(?:\b(?:all|every\w*|each|both|most|none|nothing|no(?= (?:case|trial|test|fail))|the (?:rest|others))\b"
    rf"|全部|所有|其余|其他|剩下|大部分|大?多数|没有(?:任何)?(?=用例|失败)|全?都(?=[没未]?通?过)|全(?=[过对错挂]))"
    rf"(?:{_IN_CLAUSE}{{0,25}}?{_OUTCOME}|[没未]?通?[过对错])",
    re.IGNORECASE,
)
_SUCCESS = re.compile(
    r"\b(?:suite|run|agent|skill|it|evaluation|gate|verdict) (?:is |has |was )?"
    r"(?:passed|succeeded|helps)(?! (?:the|an?|it|with|to|you)\b(?! (?:no|gate|suite)))"
    r"|(?:已经?|评估|评测|测评|测试|套件)通过(?!率)",
    re.IGNORECASE,
)
# What is no count: a list's marker, a date, a run's id, and an option's value.
_NAME = re.compile(r"^ *\d\d?[.)、](?!\d)|\d{4}-\d\d-\d\d|\d{8}[\w-]*|--[a-z-]+[ =][\d.]+", re.MULTILINE)
_LABEL = re.compile(r"(?:step|turn|line|version|python|步骤|第) ?\Z", re.IGNORECASE)
_SENTENCE = re.compile(r"(?:[^.!?。！？\n]|\.(?=\w))+")
_MIN_ID_DIGITS = 3


def figures_in(reply: str, messages: Messages) -> list[tuple[int, int]]:
    """Where the reply gives a count or a verdict, as spans that may overlap."""
    results = [result for result in results_in(messages) if result.status == "done"]
    reports = [result for result in results if result.verdict]
    names = [name.span() for name in _NAME.finditer(reply)]
    quotable = "\n".join([*(each.text for each in messages if each.type == "human"), *(r.text for r in results)])
    # Until a tool has given a result, a number is a count only beside a word such as "passed".
    scope = [each.span() for each in _SENTENCE.finditer(reply) if results or re.search(_OUTCOME, each[0], re.I)]
    found = [
        number
        for start, end in scope
        for number in _NUMERAL.finditer(reply, start, end)
        if not any(first <= number.start() < last for first, last in names) and not _is_name(number, quotable, reports)
    ]
    found += _QUANTIFIER.finditer(reply) if results else ()
    if not (reports[-1].passed if reports else results):
        found += _SUCCESS.finditer(reply)
    return sorted(each.span() for each in found)


def _is_name(number: re.Match[str], quotable: str, reports: list[ChatToolResult]) -> bool:
    """Whether it numbers a step, or is quoted from a trace and too large for a count, as an order's number is."""
    if _LABEL.search(number.string, 0, number.start()):
        return True
    if not number[0].isdecimal() or not _MIN_ID_DIGITS <= len(number[0]) < 100:
        return False
    totals = [report.trials for report in reports]
    return int(number[0]) > max([100, *totals]) and bool(re.search(rf"(?<!\d){number[0]}(?!\d)", quotable))


def without_figures(reply: str, messages: Messages) -> str:
    """The reply with a blank in the place of each count and verdict."""
    pieces, done = [], 0
    for start, end in figures_in(reply, messages):
        if start >= done:
            pieces += [reply[done:start], BLANK]
        done = max(done, end)
    return "".join(pieces) + reply[done:]


def with_verdicts(reply: str, messages: Messages) -> str:
    """The reply without its figures, and then this turn's verdicts. If it had figures, at least the latest verdict."""
    shown = without_figures(reply, messages)
    verdicts = [result.verdict for result in results_in(this_turn(messages)) if result.verdict]
    if shown != reply:
        latest = [result.verdict for result in results_in(messages) if result.verdict][-1:]
        verdicts = [t(_BLANKS_NOTICE), *(verdicts or latest)]
    return "\n\n".join(filter(None, [shown, *dict.fromkeys(verdicts)]))
