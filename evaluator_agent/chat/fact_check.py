"""Keeps a model's reply from giving a verdict or a figure of its own."""

import re

from evaluator_agent.chat.history import Messages, results_in, this_turn
from evaluator_agent.trajectory.text import strip_thinking

WITHHELD = "(Part of the model's reply is left out: no stored report backs it.)"

_NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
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


def vetted(reply: str, messages: Messages) -> str:
    """The reply without its unbacked sentences, and then the verdict of each report of this turn, as stored."""
    results = results_in(messages)
    evidence = "\n".join(result.brief or result.text for result in results)
    verdicts = [result.verdict for result in results if result.verdict]
    passed = verdicts[-1].startswith("PASSED") if verdicts else any(result.status == "done" for result in results)
    # A report names other percentages too, such as the rate that its gate requires.
    rates = _values(_PASS_RATE, "\n".join(verdicts)) if verdicts else _values(_PERCENT, evidence)
    known = {_PASS_RATE: rates, _PERCENT: _values(_PERCENT, evidence), _COUNT: _values(re.compile(_NUMBER), evidence)}

    def is_backed(sentence: str) -> bool:
        if not passed and _claims_success(sentence):
            return False
        return all(_values(figure, sentence) <= _with_rounded(values) for figure, values in known.items())

    sentences = _SENTENCE_END.split(strip_thinking(reply))
    kept = list(filter(is_backed, sentences))
    latest = dict.fromkeys(result.verdict for result in results_in(this_turn(messages)))
    return "\n\n".join(filter(None, ["".join(kept).strip(), WITHHELD if kept != sentences else "", *latest]))


def _claims_success(sentence: str) -> bool:
    """Saying that nothing failed strengthens the claim; any other negation or condition takes it back."""
    return bool(_SUCCESS.search(sentence)) and not _QUALIFIED.search(_NO_FAULT.sub("", sentence))


def _values(figure: re.Pattern[str], text: str) -> set[float]:
    numbers = (number for found in figure.finditer(text) for number in re.findall(_NUMBER, found[0]))
    return {float(number.replace(",", "")) for number in numbers}


def _with_rounded(values: set[float]) -> set[float]:
    """Rounding is fair, except to all or nothing."""
    return values | ({round(value) for value in values} - {0, 100})
