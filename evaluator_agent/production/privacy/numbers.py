"""Finds mail addresses and phone, card and id numbers, and tells them from order numbers and amounts."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from stdnum import iban, luhn
from stdnum.cn import ric

from evaluator_agent._util.formatting import has_chinese
from evaluator_agent.production.privacy.details import FOUND, DetailKind, DetailSpan, any_of

_AT = (
    r"(?: ?@ ?(?=[\w-]+ ?(?:\.|dot )[ a-z\d])|%40| ?[\[(]at[\])] ?"
    r"|(?:#|艾特)(?=(?:qq|1[236][369]|gmail|sina|foxmail)\.))"
)
_DOT = r"(?:\.| dot | ?[\[(]dot[\])] ?)"
_EMAIL = re.compile(
    rf"(?<![\wà-ÿ.+%-])(?:[\wà-ÿ.+%-]{{1,64}}(?:'[a-z]{{1,30}})?{_AT}(?:[a-z\d-]{{1,63}}{_DOT}){{1,9}}[a-z]{{2,24}}"
    r"|[\w.+-]{1,64}(?: (?:dot|underscore) \w{1,30}){0,4} at (?:[a-z\d-]{1,63} dot ){1,4}[a-z]{2,6}\b"
    r"|[\w.+-]{1,64}(?: at |@)(?:gmail|yahoo|hotmail|outlook|icloud|qq|163|126)(?:[.。,]com|(?<=@gmail)))",
    re.ASCII | re.IGNORECASE,
)
_EMAIL_SIGN = re.compile(r"@|%40|[\[(]at[\])]| dot |#[q1gsf]|艾特| at [gyhoi]\w+\.com")

_Label = Literal["phone", "card", "id_number", "postcode", "reference", "other"]
_PERSONAL: tuple[DetailKind, ...] = ("id_number", "card", "phone", "postcode")
_LABEL_NAMES: tuple[_Label, ...] = ("id_number", "card", "phone", "postcode", "reference", "other")
_NUMBER_WORD = r"(?:[ _-]?(?:numbers?|num|nos?\b\.?|ids?\b|code|#)|编号|号码|号)?"
_LABEL = re.compile(
    "|".join(
        rf"(?P<{name}>(?<![a-z]){any_of(f'{name}_labels')}s?(?![a-z])(?:[ _]?card\b)?{_NUMBER_WORD}"
        rf"|{any_of(f'{name}_labels_zh')}{_NUMBER_WORD})"
        for name in _LABEL_NAMES
    )
)
_ONLY_JOINS = re.compile(r"""(?: (?:is|was|are|of|as)\b|[是为]|[\s"'*`:=#(\[|>【「])*""")
_LIST_JOIN = re.compile(r"""[\s"',、/和及与或]*(?:and|or)?[\s"'#]*""")
_LABEL_AFTER = re.compile(
    r"[ ,(]{0,2}(?:(?:is|that's|thats) (?:my|the|his|her) (?:new |old )?|这?是[我他她]?的?|这[个张]|(?<=\())"
)
_OWN_VALUE = re.compile(r"[ :=#]*[a-z-]*\d{4}")  # as in "(order 58820417)", which says nothing of what came before
_CLAUSE_BREAK = re.compile(r"[,.;?!。\n]")
_IDENTITY_TOPIC = re.compile(
    rf"(?<![a-z]){any_of('id_number_labels', 'identity_topics')}s?(?![a-z])|{any_of('id_number_labels_zh')}"
)
_LOOKBACK_CHARS = 48
_TOPIC_CHARS = 100

_CODE = r"\(\+?\d{1,5}\)"  # of a country or an area
_CHAIN = re.compile(
    rf"(?:\+ ?)?(?:{_CODE}[ .-]?){{0,2}}\d++(?:(?:\.| ?- ?| |[ -]?{_CODE}[ .-]?)\d++)*(?:x(?![a-z\d]))?", re.ASCII
)
# A long number is one piece even where a hyphen joins it to an extension or a date.
_PIECE = re.compile(r"\d{11,}+x?(?!\.)|[^\s-]\S*?(?=-\d{11}|\s|$)")
_MAX_PIECES = 7
_GLUED_LABEL = re.compile(r"(?:[vw]x|qq|tel|ph|phone|mobile|cell|ssn|card|\bid|\bv)-?\Z", re.ASCII)
_PART_OF_CODE = re.compile(r"(?:[a-z][-_]?|[$¥£€] ?|\d[,:])\Z")
_UNIT_AFTER = re.compile(
    r"(?!(?:x|ext)\.? ?\d)[a-z]|-[a-z]+\d|(?<!\d{4})(?::\d\d|,\d{3}\b)| ?(?:元|块|万|%|(?:usd|dollars|bytes|rmb)\b)"
)
_NOT_PERSONAL = re.compile(
    r"(?:19|20)\d\d([-.])\d\d?\1\d\d?(?: .*)?|\d\d?([-.])\d\d?\2(?:19|20)?\d\d(?: .*)?|\+?\d+\.\d+"
    r"|\d{1,3}(?:\.\d{1,3}){3}|(?:19|20)\d\d ?- ?(?:19|20)\d\d|.*\d\.\d\d?[ -].*"
)
_RESIDENT_ID = re.compile(
    r"(?:1[1-5]|2[1-3]|3[1-7]|4[1-6]|5[0-4]|6[1-5]|71|8[1-3])\d{4}"
    r"(?:19\d|20[0-3])\d(?:0[1-9]|1[0-2])[0-3]\d{4}[\dx]"
)
_GROUPED_ID = re.compile(r"\d{3}([ .-])\d\d\1\d{4}|\d{3}\.\d{3}\.\d{3}-\d\d|756\.\d{4}\.\d{4}\.\d\d")
_CARD = re.compile(r"4\d{15}(?:\d{3})?|(?:5[0-8]|2[2-7]|35)\d{14}|3[47]\d{13}|3[068]\d{12}|[69]\d{15,18}")
_GROUPED_CARD = re.compile(r"[2-6]\d{3}([ .-])(?:\d{4}\1\d{4}\1(?:\d{4}(?:\1?\d{1,3})?|\d{3})|\d{6}\1\d{4,5})")
_CHINESE_MOBILE = re.compile(
    r"(?:(?:\(?\+|00)?86\)?[ -]?)?1[3-9]\d(?:[ .-]?\d{4}[ .-]?\d{4}|\d[ -]\d{3,4}[ -]\d{3,4}|[ -]\d{3}[ -]\d{5})"
)
_AMERICAN_PHONE = re.compile(
    r"(?:1[ .-]?)?(?:\(\d{3}\)[ .-]?\d{3}[ .-]?|(?:\d{3}(?:[ .-]| - )){2}|[2-9]\d\d[ -]\d{3}|[2-9]\d{5}-)\d{4}"
)
_REGIONS = ("GB", "CN", "AU", "NZ", "IE", "IN", "ZA", "TW", "FR", "JP")
_DIGITS_UNDER_LABEL: dict[str, range] = {"phone": range(7, 16), "card": range(8, 20), "id_number": range(6, 19)}

_IBAN = re.compile(r"(?<![a-z\d#_-])[a-z]{2}\d\d(?: ?[a-z\d]{4}){2,7}(?: ?[a-z\d]{1,3})?(?![a-z\d])")
_CERTAIN_ID = re.compile(
    r"""(?<![a-z\d#_-])(?:
        [a-ceghj-pr-tw-z]{2}\ ?\d\d\ ?\d\d\ ?\d\d\ ?[a-d] | qq\ ?\d\d\ ?\d\d\ ?\d\d\ ?[a-d]  # United Kingdom
      | [a-z]{1,2}\d{6}\ ?\([\da]\) | [stfgm]\d{7}[a-z] | [a-z]{3}[pch][a-z]\d{4}[a-z]  # Hong Kong, Singapore, India
      | [eg]\d{8} | e[a-hj-np-z]\d{7}  # Chinese passports
      | [a-z][a-z9]{4}\ ?\d{6}\ ?[a-z][a-z9]\d{1,2}[a-z]{2}  # British driving licences
      | [1-9][a-z][a-z\d]\d-[a-z][a-z\d]\d-[a-z]{2}\d\d  # Medicare
    )(?![a-z\d])""",
    re.VERBOSE,
)
_POSSIBLE_ID = re.compile(r"(?<![a-z\d_-])(?=[a-z\d-]{6,22}(?![a-z\d-]))(?=(?:[a-z-]*\d){4})[\d-]*[a-z][a-z\d-]*")
_PASSPORT = re.compile(r"[a-z]{1,2}\d{6,9}|[a-z]{3}\d{6}")
_BESIDE_A_DETAIL = re.compile(rf"(?<={FOUND})[ ,:/|(-]{{1,3}}(\d{{9}}|{_PASSPORT.pattern})(?![\w-]|[.,]\d)", re.ASCII)


class _Surroundings(NamedTuple):
    """What the words around a number say of it."""

    label: _Label | None  # the nearest one before it
    adjacent: bool  # nothing but "is" or a colon lies between the two
    same_clause: bool
    first: bool = False  # no other number lies between the two


def find_emails(text: str) -> Iterator[DetailSpan]:
    if _EMAIL_SIGN.search(text):
        yield from (DetailSpan(*match.span(), "email") for match in _EMAIL.finditer(text))


def find_numbers(text: str, references: set[str]) -> Iterator[DetailSpan]:
    """Yields the personal numbers in lower-cased text, and adds those labelled as something else to `references`."""
    yield from _lettered(text)
    last_end, last_length, last_context = 0, 0, _Surroundings(None, False, False)
    for chain in _CHAIN.finditer(text):
        if len(chain[0]) < 5:
            continue
        context = _context(text, *chain.span())
        if abs(len(chain[0]) - last_length) <= 1 and _LIST_JOIN.fullmatch(text, last_end, chain.start()):
            context = last_context  # one label for several numbers
        last_end, last_length, last_context = chain.end(), len(chain[0]), context
        found = list(_in_chain(text, chain, context))
        if not found and context.adjacent:
            references.add(chain[0])
        yield from found


def find_ids_beside_details(text: str) -> Iterator[DetailSpan]:
    """A number with an id's form and no label is taken for one in a list of somebody's details."""
    yield from (DetailSpan(*match.span(1), "id_number", doubtful=True) for match in _BESIDE_A_DETAIL.finditer(text))


def _in_chain(text: str, chain: re.Match[str], context: _Surroundings) -> Iterator[DetailSpan]:
    """Digits with spaces between them may be one number or several. The longest reading that fits wins."""
    pieces = [piece.span() for piece in _PIECE.finditer(text, *chain.span())]
    in_fours = sum(end - start == 4 for start, end in pieces) > 4  # a tracking number, not a card and some more
    first = 0
    while first < len(pieces):
        for last in reversed(range(first, min(first + _MAX_PIECES, len(pieces)))):
            start, end = pieces[first][0], pieces[last][1]
            whole = (start, end) == chain.span()
            if (whole or not in_fours) and (span := _classify(text, start, end, context, whole=whole)):
                yield span
                first = last
                break
        first, context = first + 1, _Surroundings(None, False, False)


def _classify(text: str, start: int, end: int, context: _Surroundings, *, whole: bool) -> DetailSpan | None:
    if text[start].isdigit() and (item := re.match(r"\d\.(?=1[3-9]\d{9}$)", text[start:end])):
        start += item.end()  # the number of an item in a list
    number, before = text[start:end], text[max(0, start - 8) : start]
    digits = re.sub(r"[^\dx]", "", number)
    if len(digits) < 5 or len(digits) > 20 or _NOT_PERSONAL.fullmatch(number) or _UNIT_AFTER.match(text, end):
        return None
    if _PART_OF_CODE.search(before) and not _GLUED_LABEL.search(before):
        is_column = before[-1] in ",:" and len(digits) > 8
        if not is_column and not (before[-1] in "-_" and _CHINESE_MOBILE.fullmatch(number)):
            return None
    label, is_reference = context.label, context.adjacent and context.label == "reference"
    if _RESIDENT_ID.fullmatch(digits) and not (is_reference and ric.calc_check_digit(digits).lower() != digits[-1]):
        return DetailSpan(start, end, "id_number")
    if is_reference and (number.isdigit() or not _is_written_as_personal(number, digits)):
        return None
    by_form = _by_form(number, digits)
    if whole and label in _PERSONAL and _fits_label(label, number, digits, context, by_form):
        return DetailSpan(start, end, label, doubtful=not context.adjacent)
    if by_form:
        return DetailSpan(start, end, by_form)
    if label in ("reference", "other") and context.same_clause:
        return None
    if len(digits) == 16 and _CARD.fullmatch(number) and number[0] in "456":
        return DetailSpan(start, end, "card", doubtful=True)  # mistyped, perhaps
    if re.fullmatch(r"[6-9]\d{4} \d{5}", number) and _is_phone(number, "IN"):
        return DetailSpan(start, end, "phone", doubtful=True)
    if len(digits) == 9 and whole and _IDENTITY_TOPIC.search(text, max(0, start - _TOPIC_CHARS), end + _TOPIC_CHARS):
        return DetailSpan(start, end, "id_number", doubtful=True)
    in_chinese, is_dialled = has_chinese(before), len(digits) == 10 and number[0] > "1"
    if number.isdigit() and ((is_dialled and label == "phone") or (not in_chinese and _is_phone(number, "US"))):
        return DetailSpan(start, end, "phone", doubtful=True)
    if whole and len(digits) in (11, 12) and not number.startswith("1") and number.startswith(("44", "61", "91")):
        return DetailSpan(start, end, "phone", doubtful=True) if _is_phone(f"+{number}", "US") else None
    return None


def _fits_label(label: str, number: str, digits: str, context: _Surroundings, by_form: DetailKind | None) -> bool:
    if label == "postcode":
        return context.adjacent and bool(re.fullmatch(r"\d{5,6}|\d{5}-\d{4}", number))
    if len(digits) not in _DIGITS_UNDER_LABEL[label] or (by_form and (label != "id_number" or not context.adjacent)):
        return False
    if " " in number and any(len(piece) > 9 for piece in number.split()) and number[0].isdigit():
        return False  # two numbers
    if context.adjacent:
        return True
    if label == "phone":
        return context.same_clause and not (number.isdigit() and len(digits) > 11)
    return len(digits) >= 12 if label == "card" else context.first and len(digits) > 6


def _by_form(number: str, digits: str) -> DetailKind | None:
    if _GROUPED_ID.fullmatch(number):
        return "id_number"
    if _CHINESE_MOBILE.fullmatch(number) or _AMERICAN_PHONE.fullmatch(number):
        return "phone"
    if number.lstrip("(").startswith(("+", "00")):
        international = "+" + number.lstrip("(+ ").removeprefix("00")
        return "phone" if _is_phone(international, "US", roughly="+" in number) else None
    # Not every UnionPay card has a check digit, and a mistyped card in groups of four is still somebody's.
    if _CARD.fullmatch(digits) and not re.search(r"\b\d\d?\b.", number):
        is_checked = digits[0] != "9" and luhn.is_valid(digits)
        if is_checked or digits.startswith(("62", "9558", "9559")):
            return "card"
    if _GROUPED_CARD.fullmatch(number) and not digits.startswith("20"):
        return "card"
    if digits.startswith("0") and 9 <= len(digits) <= 12:
        is_grouped = len(digits) > 9 and re.fullmatch(r"\(?0\d{1,4}\)?[ .-]?\d{3,4}[ .-]?\d{3,4}", number)
        if is_grouped or any(_is_phone(number, region) for region in _REGIONS):
            return "phone"
    return None


def _is_written_as_personal(number: str, digits: str) -> bool:
    """Whether its grouping marks it as a phone or a card even straight after "order"."""
    kind = _by_form(number, digits)
    return bool(luhn.is_valid(digits)) if kind == "card" else kind is not None and not digits.startswith("0")


@lru_cache(maxsize=4096)
def _is_phone(number: str, region: str, *, roughly: bool = False) -> bool:
    """Whether the number is in use in the region's numbering plan, or with `roughly`, only of the right length."""
    import phonenumbers

    try:
        parsed = phonenumbers.parse(number, region)
    except phonenumbers.NumberParseException:
        return False
    if roughly:
        return sum(map(str.isdigit, number)) > 8 and phonenumbers.is_possible_number(parsed)
    return phonenumbers.is_valid_number(parsed)


def _lettered(text: str) -> Iterator[DetailSpan]:
    for match in _IBAN.finditer(text):
        # The words after an IBAN can look like more of its groups.
        ends = [match.start() + group.end() for group in _PIECE.finditer(match[0])]
        valid = (end for end in reversed(ends) if iban.is_valid(text[match.start() : end], check_country=False))
        if len(match[0]) > 14 and (end := next(valid, None)):
            yield DetailSpan(match.start(), end, "card")
    for match in _CERTAIN_ID.finditer(text):
        context = _context(text, *match.span())
        if not (context.adjacent and context.label == "reference"):
            yield DetailSpan(*match.span(), "id_number", doubtful=True)
    for match in _POSSIBLE_ID.finditer(text):
        label, adjacent, _, first = _context(text, *match.span())
        if label in ("id_number", "card") and adjacent and sum(map(str.isdigit, match[0])) > (label == "card") * 9:
            yield DetailSpan(*match.span(), label)
        elif _PASSPORT.fullmatch(match[0]) and not (label == "reference" and adjacent):
            nearby = max(0, match.start() - _TOPIC_CHARS), match.end() + _TOPIC_CHARS
            if _IDENTITY_TOPIC.search(text, *nearby):
                yield DetailSpan(*match.span(), "id_number", doubtful=True)
        elif label == "id_number" and first and len(match[0]) > 7 and not re.match("[a-z]{2,}-", match[0]):
            yield DetailSpan(*match.span(), "id_number", doubtful=True)


def _context(text: str, start: int, end: int) -> _Surroundings:
    after = _LABEL_AFTER.match(text, end)
    label = after and _LABEL.match(text, after.end())
    if label and label.lastgroup != "other" and not _OWN_VALUE.match(text, label.end()):
        return _Surroundings(label.lastgroup, True, True, True)  # type: ignore[arg-type]
    return _context_before(text[max(0, start - _LOOKBACK_CHARS) : start])


@lru_cache(maxsize=1024)
def _context_before(before: str) -> _Surroundings:
    labels = list(_LABEL.finditer(before.replace("_", " ")))
    if not labels:
        return _Surroundings("reference", True, True) if before.endswith("#") else _Surroundings(None, False, False)
    between = before[labels[-1].end() :]
    adjacent = bool(_ONLY_JOINS.fullmatch(between))
    first = not re.search(r"\d{4}", between)
    same_clause = adjacent or (first and not _CLAUSE_BREAK.search(between))
    return _Surroundings(labels[-1].lastgroup, adjacent, same_clause, first)  # type: ignore[arg-type]
