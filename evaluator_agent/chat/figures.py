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
# Numerals are a closed class. "One" and 一 need a context, as they are articles too, and so does a lone character,
# which may begin a word such as 零售.
_NUMERAL = re.compile(
    r"(?<![A-Za-z\d_#第])(?<!\d[.:])(?<![A-Za-z]-)\d++(?:[.,]\d++)*+(?![A-Za-z_]{2}|:\d)(?: ?[%％])?"
    r"|(?<![A-Za-z])(?:zero|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]{3,5}teen|dozens?|hundred"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|thousand|half|twice|a (?:third|quarter|single|couple))(?![A-Za-z])"
    rf"|\bone(?= (?:of|out|in|case|trial|test|run|round)s?\b|{_IN_CLAUSE}{{0,12}}{_OUTCOME})"
    r"|(?:(?<=only )|(?<=just )|(?<=but )|(?<=except ))one\b"
    rf"|(?<![第{_HAN}])(?!十分(?!之)|[千万][万一]|百度)(?:[{_HAN}]+分之[{_HAN}]+|[{_HAN}]{{2,}}|[俩仨])|[一过大]半|半数"
    rf"|(?<![第{_HAN}])(?!十分|一)[{_HAN}](?=[个個条條次项項道题題例轮輪成分份组遍回场倍比过对错]|用例|测试|试验|{_OUTCOME}|[^一-鿿]|\Z)"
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
_IS = r"(?: (?:is|has|have|was|does|did|still|also|\w+ly))* "
_STATED = r"(?:\b(?:verdict|result|outcome|status)(?: is| was|:)|结[果论](?:[是为：:]|是：))[ *`“\"']*"
_SKILL_IS = r"技能(?:[是很也]|确实|明显|非常|对\w{1,6}?)*"
# The ways to state each conclusion of a report. The model may repeat the report's own, and no other.
_CONCLUSIONS = {
    conclusion: re.compile(pattern, re.IGNORECASE)
    for conclusion, pattern in {
        "passed": rf"\b(?:suite|run|agent|skill|it|evaluation|gate|tests?){_IS}(?:pass(?:e[sd])?|succeeded)\b"
        rf"(?! (?:the|an?|it|with|to|you|rate)\b(?! (?:no|gate|suite)))|{_STATED}(?:pass(?:ed)?\b|通过)"
        r"|(?-i:\bPASSED\b)|(?:已经?|评估|评测|测评|测试|套件|门禁)通过(?!率)",
        "failed": rf"\b(?:suite|run|evaluation|gate){_IS}(?:fail(?:ed|s)?|not pass)\b"
        rf"|{_STATED}(?:fail(?:ed)?\b|失败|[未不]通过)"
        r"|(?-i:\bFAILED\b)|(?:评估|评测|测评|套件|门禁)(?:失败|[未不没]有?通过)",
        "helps": rf"\b(?:skill|it){_IS}(?:helps|helped|helpful|effective)\b(?! (?:to|you)\b)|{_STATED}(?:helps|有帮助)"
        rf"|{_SKILL_IS}有(?:帮助|效|用)(?![例户])",
        "hurts": rf"\b(?:skill|it){_IS}(?:hurts|harmful)\b|{_STATED}(?:hurts|有害)|{_SKILL_IS}(?:有害|帮倒忙)",
        "unsafe": rf"\bskill{_IS}unsafe\b|{_STATED}(?:unsafe|不安全)|{_SKILL_IS}不安全",
    }.items()
}
# After these, a conclusion is doubted or asked about, and not stated.
_DOUBT = re.compile(
    rf"(?:\b(?:whether|if|until|unless|(?:not|cannot|n't) (?:show|prove|say|tell|mean))\b"
    rf"|是否|[无没]法|不能|不足以|如果){_IN_CLAUSE}*\Z",
    re.IGNORECASE,
)
# What is no count: a list's marker, a date, a run's id, an option's value, and a package's version.
_NAME = re.compile(
    r"^ *\d\d?[.)、](?!\d)|\d{4}-\d\d-\d\d|\d{8}[\w-]*|--[a-z-]+[ =][\d.]+|[a-z][<>=~]=[\d.]+", re.MULTILINE
)
_LABEL = re.compile(
    r"(?:step|turn|line|version|python|http|exit code|port|状态码|退出码|端口|步骤|第) ?\Z", re.IGNORECASE
)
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
    if reports or not results:
        true = reports[-1].conclusions if reports else []
        stated = (each for name, words in _CONCLUSIONS.items() if name not in true for each in words.finditer(reply))
        found += (each for each in stated if not _DOUBT.search(reply, 0, each.start()))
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
