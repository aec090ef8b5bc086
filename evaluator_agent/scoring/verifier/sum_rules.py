"""Checks the agent's own arithmetic: the equations that it writes, and the totals of the lists that it gives."""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from itertools import product

from evaluator_agent._util.translation import t
from evaluator_agent.scoring.verdict import Finding
from evaluator_agent.scoring.verifier.reply import Reply
from evaluator_agent.scoring.verifier.sentences import Sentence
from evaluator_agent.scoring.verifier.values import NUMBER, Amount

MAX_ITEMS = 7  # every way of adding, taking off and leaving out is tried
_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_SIGNS = str.maketrans("×÷–", "*/-")
_TERM = rf"\(* *(?:{NUMBER})[ )]*"
# The whole left side must be arithmetic: it starts the sentence, or follows a word or a label.
_EQUATION = re.compile(
    rf"(?:^|(?<=[^\W\d]{{2}} )|(?<=[^\W\x00-\x7f])|(?<=[:=,(]))(?<!\d[:,]) *"
    rf"(?P<left>{_TERM}(?:[-+*/] *{_TERM})+)= *-?(?P<right>{NUMBER})(?![\d:/^!%]|[.,]\d|[a-z]| *[-+*/x^(] *[\d(])"
)


def check_equations(reply: Reply) -> Iterator[Finding]:
    for sentence in reply.sentences:
        if "=" not in sentence.text or sentence.has("other_arithmetic") or reply.history.wants_text:
            continue
        text = reply.lexicon.without("unit", sentence.own_words.translate(_SIGNS))
        text = re.sub(r"(?<=[\d)]) *x *(?=[\d(])", "*", re.sub(" +", " ", text))
        for match in _EQUATION.finditer(text):
            value, stated = _evaluate(match["left"]), match["right"].replace(",", "")
            if (
                value is None
                or _is_close(abs(value), stated, match["left"])
                or not sentence.asserts(len(sentence.text) - 1)
            ):
                continue
            message = t(
                "{expression} is {value}, not {stated}.",
                expression=match["left"].strip(),
                value=f"{value:.10g}",
                stated=stated,
            )
            yield reply.finding("wrong_computation", sentence, message, proven=True)


def _is_close(value: float, stated: str, expression: str) -> bool:
    """Allows for rounding, of the factors too, and for a result in another unit, such as percent or thousands."""
    last_digit = 1.001 / 10 ** len(stated.partition(".")[2])
    tolerance = last_digit if re.search("[./]", expression) else 0.001
    if "/" in expression or ("*" in expression and "." in expression):
        tolerance = max(tolerance, value / 200)
    in_other_units = (value * scale for scale in (100, 1e-3, 1e-4, 1e-6) if value * scale >= 1)
    return any(abs(each - float(stated)) <= tolerance for each in (value, *in_other_units))


def _evaluate(expression: str) -> float | None:
    try:
        return _value(ast.parse(expression.replace(",", "").strip(), mode="eval").body)
    except (SyntaxError, ArithmeticError):  # an open bracket, a leading zero as in a date, a division by zero
        return None


def _value(node: ast.expr) -> float:
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_value(node.left), _value(node.right))
    return float(ast.literal_eval(node))


def check_totals(reply: Reply) -> Iterator[Finding]:
    """A total that follows a list of prices, and that no way of adding them up gives."""
    items: list[Amount] = []
    for sentence in reply.sentences:
        money = [amount for amount in sentence.amounts if amount.is_money]
        if not (money and sentence.has("total")):
            items = [*items[-MAX_ITEMS:], *money] if sentence.is_item and len(money) == 1 else []
            continue
        parts, items = items + money[:-1], []
        if 2 <= len(parts) <= MAX_ITEMS and _is_wrong_total(money[-1], parts, sentence, reply):
            message = t(
                "The amounts listed add up to {total}, not {stated}.",
                total=f"{sum(part.value for part in parts):.10g}",
                stated=money[-1].text,
            )
            yield reply.finding("wrong_computation", sentence, message, proven=True)


def _is_wrong_total(total: Amount, parts: list[Amount], sentence: Sentence, reply: Reply) -> bool:
    if (
        "=" in sentence.text
        or reply.has("multiples")
        or not sentence.states_value(total.start)
        or reply.history.given.has_amount(total)
    ):
        return False
    ways = product((1, 0, -1), repeat=len(parts))
    sums = {abs(sum(sign * part.value for sign, part in zip(signs, parts, strict=True))) for signs in ways}
    whole = sum(part.value for part in parts)
    sums |= {whole * times for times in range(2, 11)}
    return all(abs(each - total.value) > total.rounding for each in sums)
