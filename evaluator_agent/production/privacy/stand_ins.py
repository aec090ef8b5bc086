"""Invents replacements for personal details. They keep the original's form, so that agents accept them."""

import re
from collections import defaultdict
from unicodedata import normalize

from stdnum import luhn
from stdnum.cn import ric

from evaluator_agent._util.formatting import HAN, has_chinese
from evaluator_agent.production.privacy.addresses import UNIT
from evaluator_agent.production.privacy.details import DetailKind

_SYLLABLES = ("ba", "de", "fi", "go", "ku", "la", "me", "ni", "po", "ru")
_STEMS = "甲乙丙丁戊己庚辛壬癸"
_SUBSCRIBER_DIGITS = 8
_RESIDENT_ID_LENGTH = 18
_UNIT = re.compile(rf"((?<![a-z]){UNIT})", re.IGNORECASE)
_CHINESE_TOWN = re.compile(
    rf"(?=.*[{HAN}])"
    r"(?:\D{2,3}省)?(?:\D{2,3}(?<![城超都])市)?(?:\D{2,3}(?<![小园社校\dA-Z一二三四五六七八九])[区县])?"
)


class StandIns:
    """Gives one value the same stand-in however it is spaced or capitalised. Stand-ins are numbered, never hashed."""

    def __init__(self) -> None:
        self._numbers: defaultdict[DetailKind, dict[str, int]] = defaultdict(dict)

    def of(self, kind: DetailKind, value: str) -> str:
        value = normalize("NFKC", value)
        digits = re.sub(r"\D", "", value)
        match kind:
            case "key":
                number = self._number(kind, value.encode(errors="replace").hex())  # letter case counts
                return "[api key]" if number == 1 else f"[api key {number}]"
            case "email":
                return f"person{self._number(kind, value.replace('%40', '@'))}@example.com"
            case "name":
                return re.sub(r"[^\W_]+(?:['’][^\W_]+)?", lambda word: self._name(word[0]), value)
            case "address":
                return self._address(value)
            case "phone":
                # The country and area codes stay, so the number is the same with or without them.
                return _ending_in(value, str(55_500_000 + self._number(kind, digits[-_SUBSCRIBER_DIGITS:])))
            case "card":
                return _ending_in(value, self._card(digits))
            case "id_number" if len(re.sub(r"\W", "", value)) == _RESIDENT_ID_LENGTH:
                serial = self._number(kind, digits)
                body = f"110101{1900 + serial // 1000 % 100}0101{serial % 1000:03}"
                return f"{body}{ric.calc_check_digit(body + '0')}"
            case "postcode" if not value.replace("-", "").isdigit():
                number = self._number(kind, value.replace(" ", ""))
                return _ending_in(re.sub("[A-Za-z]", "Z", value), f"{number:0{len(digits)}}")
            case _:
                number = self._number(kind, digits or value)
                value = re.sub("[A-Za-z]{4,}", lambda letters: "Z" * len(letters[0]), value)  # may spell a surname
                return _ending_in(value, f"9{number:0{max(len(digits) - 1, 1)}}") if digits else f"9{number:04}"

    def _address(self, value: str) -> str:
        """The street and the flat are numbered apart, since a tool may take them as two arguments."""
        if town := _CHINESE_TOWN.match(value):
            return f"{town[0]}示例路{self._number('address', value[town.end() :])}号"
        pieces = _UNIT.split(value)
        for index, piece in enumerate(pieces):
            if index % 2:
                word = re.search(r"[A-Za-z]{3,}|#", piece)
                pieces[index] = f"{word[0] if word else 'Unit'} {self._number('address', piece)}".replace("# ", "#")
            elif street := piece.strip(" ,.\n"):
                number = self._number("address", street.partition(",")[0].replace(".", ""))
                pieces[index] = piece.replace(street, f"{number} Example Street")
        return "".join(pieces)

    def _card(self, digits: str) -> str:
        """The last four digits stay: they are how people and agents speak of a card. The checksum holds."""
        serial = f"{self._number('card', digits):0{max(len(digits) - 6, 1)}}"
        return next(filter(luhn.is_valid, (f"4{serial}{check}{digits[-4:]}" for check in range(10))))

    def _name(self, word: str) -> str:
        places = [int(digit) for digit in str(self._number("name", word) - 1)]
        if has_chinese(word[0]):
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
