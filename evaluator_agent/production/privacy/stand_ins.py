"""Invents replacements for personal details. They keep the original's form, so that agents accept them."""

import re
from collections import defaultdict
from unicodedata import normalize

from stdnum.cn import ric

from evaluator_agent.production.privacy.patterns import DetailKind

_SYLLABLES = ("ba", "de", "fi", "go", "ku", "la", "me", "ni", "po", "ru")
_STEMS = "甲乙丙丁戊己庚辛壬癸"
_SUBSCRIBER_DIGITS = 8
_RESIDENT_ID_LENGTH = 18


class StandIns:
    """Gives one value the same stand-in however it is spaced or capitalised. Stand-ins are numbered, never hashed."""

    def __init__(self) -> None:
        self._numbers: defaultdict[DetailKind, dict[str, int]] = defaultdict(dict)

    def of(self, kind: DetailKind, value: str) -> str:
        value = normalize("NFKC", value)
        digits = re.sub(r"\D", "", value)
        match kind:
            case "key":
                return "[api key]"
            case "email":
                return f"person{self._number(kind, value.replace('%40', '@'))}@example.com"
            case "name":
                return re.sub(r"[^\W_]+(?:['’][^\W_]+)?", lambda word: self._name(word[0]), value)
            case "address":
                number = self._number(kind, value)
                return f"{number} Example Street" if value.isascii() else f"示例路{number}号"
            case "phone":
                # The country and area codes stay, so the number is the same with or without them.
                return _ending_in(value, str(55_500_000 + self._number(kind, digits[-_SUBSCRIBER_DIGITS:])))
            case "card":
                # The last four digits stay: they are how people and agents speak of a card.
                return _ending_in(value, f"4{self._number(kind, digits):0{max(len(digits) - 5, 1)}}{digits[-4:]}")
            case "id_number" if len(re.sub(r"\W", "", value)) == _RESIDENT_ID_LENGTH:
                serial = self._number(kind, digits)
                body = f"110101{1900 + serial // 1000 % 100}0101{serial % 1000:03}"
                return f"{body}{ric.calc_check_digit(body + '0')}"
            case _:
                number = self._number(kind, digits or value)
                return _ending_in(value, f"9{number:0{max(len(digits) - 1, 1)}}") if digits else f"9{number:04}"

    def _name(self, word: str) -> str:
        places = [int(digit) for digit in str(self._number("name", word) - 1)]
        if "\u4e00" <= word[0] <= "\u9fff":
            return "某" + "".join(_STEMS[place] for place in places)
        name = "Anon" + "".join(_SYLLABLES[place] for place in places)
        return name.lower() if word.islower() else name.upper() if word.isupper() else name

    def _number(self, kind: DetailKind, value: str) -> int:
        numbers = self._numbers[kind]
        return numbers.setdefault(value.lower(), len(numbers) + 1)


def _ending_in(value: str, digits: str) -> str:
    """The value with its last digits replaced, and its spacing kept."""
    left = list(digits)
    return "".join(left.pop() if char.isdigit() and left else char for char in reversed(value))[::-1]
