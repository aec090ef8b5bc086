"""Removes the verdicts and figures that no tool result supports from the chat model's reply."""

import re

from evaluator_agent.chat.history import Messages, results_in, this_turn
from evaluator_agent.trajectory.text import strip_thinking

_REMOVED_NOTICE = "(Part of the model's reply is left out: no stored report backs it.)"

_NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
# Not a part of a time, a date or an id.
_LONE_NUMBER = re.compile(rf"(?<![\w:-]){_NUMBER}(?![\w:-])", re.ASCII)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s)|(?<=[。！？\n])")
_PERCENT = re.compile(rf"{_NUMBER}\s*(?:[%％]|percent|points|个百分点)", re.IGNORECASE)
_PASS_RATE = re.compile(rf"(?:pass rate|通过率)\D{{0,10}}{_NUMBER}\s*[%％]", re.IGNORECASE)
_COUNT = re.compile(
    rf"(?<![\w./#-]){_NUMBER}(?:\s*(?:/|out of|of)\s*{_NUMBER}(?![\w/])"
    r"|(?=\s*(?:(?:trials?|cases?|tests?) )?(?:passed|failed|[个次条](?:用例|试验|测试)?(?:通过|失败))))",
    re.ASCII,
)
_SUCCESS = re.compile(
    r"\b(?:all|every\w*|suite|run|agent|skill|it|evaluation|gate|verdict)\b[^,;\d]{0,25}\b(?:passed|passes|succeeded)\b"
    r"|(?:\ball \d+|\b(\d+) ?(?:/|out of|of) ?\1) [a-z ]*(?:passed|succeeded)|\bskill helps\b"
    r"|(?:全部|全都|都|已|评估|评测|测试|套件)通过(?!率)|(?:全部|全都)成功",
    re.IGNORECASE,
)
_NO_FAULT = re.compile(
    r"\b(?:no|zero|without(?: any)?) (?:fail\w*|problems?|errors?|issues?)|[没无]有?(?:任何)?(?:失败|问题|错误)", re.I
)
_QUALIFIED = re.compile(
    r"\b(?:not|no|only|but|except|if|once|until|whether|fail\w*)\b|n't|[不没未只仅但]|失败|如果", re.I
)


def fact_check(reply: str, messages: Messages) -> str:
    """Drop the reply's unsupported sentences, and append the stored verdict of each report of this turn."""
    results = results_in(messages)
    evidence = "\n".join(result.brief or result.text for result in results)
    verdicts = [result.verdict for result in results if result.verdict]
    passed = verdicts[-1].startswith("PASSED") if verdicts else any(result.status == "done" for result in results)
    percents = _numbers_in(_PERCENT, evidence)
    # A report names other percentages too, such as the rate that its gate requires.
    rates = _numbers_in(_PASS_RATE, "\n".join(verdicts)) if verdicts else percents
    known = {_PASS_RATE: rates, _PERCENT: percents, _COUNT: _numbers_in(_LONE_NUMBER, evidence)}

    def is_supported(sentence: str) -> bool:
        if not passed and _claims_success(sentence):
            return False
        return all(_numbers_in(figure, sentence) <= _with_rounded(values) for figure, values in known.items())

    sentences = _SENTENCE_END.split(strip_thinking(reply))
    kept = list(filter(is_supported, sentences))
    latest = dict.fromkeys(result.verdict for result in results_in(this_turn(messages)))
    return "\n\n".join(filter(None, ["".join(kept).strip(), _REMOVED_NOTICE if kept != sentences else "", *latest]))


def _claims_success(sentence: str) -> bool:
    """ "With no failures" still claims success. Any other negation or condition does not."""
    return bool(_SUCCESS.search(sentence)) and not _QUALIFIED.search(_NO_FAULT.sub("", sentence))


def _numbers_in(figure: re.Pattern[str], text: str) -> set[float]:
    numbers = (number for found in figure.finditer(text) for number in re.findall(_NUMBER, found[0]))
    return {float(number.replace(",", "")) for number in numbers}


def _with_rounded(values: set[float]) -> set[float]:
    """Add the rounded values, except 0 and 100: 99.6% is not 100%."""
    return values | ({round(value) for value in values} - {0, 100})
