"""Finds street addresses in English and Chinese text. The town, which is nobody's in particular, is left out."""

import re
from collections.abc import Iterator

from evaluator_agent._util.formatting import HAN
from evaluator_agent.production.privacy.details import FOUND, DetailSpan, any_of, words
from evaluator_agent.production.privacy.lexicon import latin_word, segment, street_suffixes

_UNIT_WORD = r"(?:apartment|apt|unit|suite|ste|flat|floor|fl|level|room|rm|building|bldg|block|blk|lot|shop|pmb|tower)"
UNIT = (
    rf"(?:{_UNIT_WORD}\b\.? ?#?(?:[a-z]?-?\d{{1,5}}(?:[/-]\d{{1,3}})?-?[a-z]?|[a-z])\b|# ?\d{{1,5}}(?:-\d+)?[a-z]?\b"
    r"|(?:\d{1,3}(?:st|nd|rd|th)|ground|top|first|second|third) (?:floor|fl)\b(?: flat\b)?)"
)
_COMPASS = r"(?:[NS][EW]?|[EW]|[ns][ew]|(?i:north|south)(?:east|west)?|(?i:east|west))"
_CAPITALISED = r"(?:[A-ZÀ-Þ][^\W\d_]+(?:['’]s)?)"
_UNITS_BEFORE = re.compile(rf"(?i:\b{UNIT},? (?:at |of )?){{1,3}}(?:(?:{_CAPITALISED},? ){{1,3}}(?<=, ))?$")
_PLAIN_SUFFIX = any_of("street_suffixes")
_TAIL = re.compile(
    rf"(?:\.? {_COMPASS}\b(?!'))?(?: \d\d?(?= #))?(?i:(?:\.?[,\n]? ?{UNIT})*)"
    rf"(?:, (?:{_CAPITALISED} ){{1,2}}(?=[A-Z])(?i:{_PLAIN_SUFFIX})\b(?! [A-Z]))?"  # the road that a court is on
)
_HOUSE_NUMBER = re.compile(
    r"(?<![\w$£€¥#/.:-])(?<!\d,)(?:(?:\d{1,5}[A-Za-z]?[/-])?\d{1,6}(?:[A-Za-z]| 1/2)?,?|One(?= [A-Z]\w+ [A-Z]))"
    r" (?=[^\W\d]|\d{1,3}[a-zA-Z]{2}\b)"
)
_STREET_WORD = re.compile(r"(?:[^\W\d_]+(?:['’-][^\W\d_]+)*|\d{1,3}(?i:st|nd|rd|th))\b")
_ABBREVIATION = re.compile(r"[nsew]|[ns][ew]|st|mt|ft|dr|jr", re.IGNORECASE)
_ONE_WORD_STREET = re.compile(r"broadway|[A-Z][a-z]{3,}(?:way|gate|side)")
_MAX_STREET_WORDS = 6
# Streets in other languages, where the type comes first or ends the word, and the number may come last.
_TYPE_FIRST = rf"(?!via |plaza )(?i:{any_of('street_types_first')}|(?:ul|av|avda|jl|jln)\.)"
_PARTICLE = r"(?:(?:d[aeiou]s?|dell?[ao]?|l[aeo]s?|of|the) |[ld]['’])"
_PARTICLES = f"{_PARTICLE}*"
_NUMBER_LAST = r"\d{1,4}[A-Za-z]?(?:/\d{1,4})?\b"
_DISTRICT = r"(?:sector|phase|block|street|pocket)[ -](?:\d{1,3}[a-z]?|[a-z])\b"
_OTHER_FORMS = re.compile(
    r"(?i:\b(?:p\.? ?o\.? box|post office box|gpo box|locked bag|private bag|rr ?\d+,? box) #?\d+)"
    r"|\b[NSEW]?\d{1,6} (?i:(?:[nsew]\.? )?(?:(?:county|state|us|old) )?(?:highway|hwy|route|county road|fm))"
    r"[ -](?:\d{1,4}|[A-Z]{1,2})\b"
    r"|\b\d{1,5} [NSEW]\.? \d{3,5} [NSEW]\b"
    rf"|\b\d{{1,4}}(?: bis)?,? (?:{_TYPE_FIRST}|Avenue|Boulevard) {_PARTICLES}"
    rf"{_CAPITALISED}(?:[ -]{_PARTICLES}{_CAPITALISED}){{0,3}}"
    rf"|\b\d{{1,4}},? (?:{_TYPE_FIRST} {_PARTICLES}|(?:avenue|boulevard) {_PARTICLE}+)[^\W\d_]+(?:-[^\W\d_]+)*"
    rf"|\b{_TYPE_FIRST} (?:{_PARTICLES}{_CAPITALISED},? ){{1,3}}(?i:n[oº°]\.? ?)?{_NUMBER_LAST}"
    rf"|\b(?:{_CAPITALISED}[ -])?(?:[A-ZÄÖÜÅØ][^\W\d]*)?(?i:{any_of('street_endings')}|str\.) {_NUMBER_LAST}"
    rf"|\b[^\W\d_]{{3,}}(?:stra(?:ß|ss)e|str\.|straat|gatan) {_NUMBER_LAST}"
    rf"|\b(?i:(?:plot|house|flat|villa|h\.) ?(?:no\.? ?)?[a-z]?-?\d[\w/-]*(?:,? (?:{_DISTRICT}|{UNIT})){{0,2}}"
    rf",? {_DISTRICT})"
)
_NAMED_HOUSE = re.compile(
    rf"(?i)\b(?:the )?(?:(?!{any_of('function_words')} )[a-z'’]+ ){{1,2}}{any_of('house_words')}\b"
    rf"(?P<street>,? (?:(?!{any_of('function_words')} )[a-z'’]+ ){{1,3}}{_PLAIN_SUFFIX}\b)?"
)
_NUMBER_NEXT = re.compile(r", \d{1,4} [A-Z]")
_HOUSE_WORD = re.compile(rf"\b{any_of('house_words')}\b")
_BARE_STREET = re.compile(rf"\b(?:{_CAPITALISED} ){{1,3}}(?i:{_PLAIN_SUFFIX})\b")
_CUE = re.compile(
    r"(?i)(?:\b(?:addr|address|street|live|lives|living|resid\w+|located|moved?|moving|ship\w*|deliver\w*|send|sent"
    r"|mail\w*|post\w*|house|home|flat)(?: \w+){0,2}?(?: (?:is|at|to|on|in)|:)|地址.?) *$"
)
POSTCODE = r"(?i:[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d)"
_TOWN = r"[,.\n ]{1,3}(?:[A-Za-z][A-Za-z.'-]*[,\n ]{1,2}){0,4}?"
_POSTCODE_AFTER = re.compile(
    rf"{_TOWN}(?P<code>{POSTCODE}|(?:(?<=[A-Z]{{2}} )|(?<=[A-Z]{{2}}, ))\d{{4,5}}(?:-\d{{4}})?)\b"
    r"|,(?: [A-Za-z][a-z]+,?){1,4} (?P<zip>\d{5}(?:-\d{4})?)\b"
)

_NUMERAL = r"(?:[A-Za-z]?\d{1,5}[A-Za-z]?|[一二三四五六七八九十百零〇两]{1,5}|[A-Za-z甲乙丙东西南北])"
_BUILDING = r"(?:号(?:宿舍|公寓|教学)?楼|號樓|[栋棟幢]|单元|#楼?(?=\d))"
_ROAD = r"(?:大道|大街|胡同|巷子|[路街道巷弄里浜]|[一二三四五六七八九十]+[条段])"
_ESTATE = any_of("estate_suffixes_zh")
_ANCHOR = re.compile(
    rf"(?:{_ROAD}[东西南北中]?段?|{_ESTATE}) ?(?=[甲乙丙]?(?:{_NUMERAL}(?:[-之]\d+)? ?[号號弄巷](?![线码口])))"
    rf"|[村屯庄寨湾沟]委?会?(?=[{HAN}]{{0,4}}?{_NUMERAL}[组队社号排])"
    rf"|(?:{_ESTATE}|{_ROAD})(?= ?(?:[A-Z]?\d{{1,3}}[-—]\d|\d{{3,4}}(?![\d.元块年米个件-])|{_NUMERAL}[期区座楼层室]))"
    rf"|(?<=[{HAN}A-Z])(?= ?(?![一两]栋[楼房别]){_NUMERAL}{_BUILDING}| ?[A-Z]\d?座 ?\d| ?\d{{1,2}}座\d{{2}}"
    r"|(?<![码号]) ?\d{1,2}-\d{1,2}-(?!20[1-3]\d)\d{3,4}(?!\d)| ?\d{1,2}楼\d{3,4}| ?\d{1,2}舍\d{3})"
    rf"|(?<![{HAN}\w])(?={_NUMERAL}{_BUILDING} ?\d)"
)
_STYLISTIC_SPACE = re.compile(rf"(?<=[\dA-Z]) (?=[{HAN}])|(?<=[{HAN}]) (?=[\dA-Z])")
_HAS_ANCHOR = re.compile(r"[\d号號栋棟幢组队室]|单元")
_PART = rf"[甲乙丙附]?{_NUMERAL}(?:[-之]\d+)? ?(?:{_BUILDING}|号院|宿舍|[号號弄巷座楼樓层室房户组队社期区排门舍铺段])"
_ROOM = (
    r"(?:[A-Z]?\d{1,4}[A-Z]?(?:[-—#]\d{1,4}){0,3}|[一二三四五六七八九零〇幺]{3,4})"
    r"(?![\d.元块年月日点个件])[室房号户]?"
)
_GAP = rf"(?:(?![{''.join(sorted(words('breaks_an_address_zh')))}])[{HAN}A-Z]){{0,12}}?"
_PARTS = re.compile(rf"(?: ?{_GAP}{_PART})*(?:[ -]?(?:{_GAP}{_ESTATE})?{_ROOM}|{_GAP}{_ESTATE}(?<![里家门]))?")
_NAMED_PLACE = re.compile(
    rf"(?:(?<=[区县镇乡])|(?<=住在)|(?<=家住)|(?<=[寄送搬]到)|(?<=地址[是:])|(?<=地址: ))(?<!小区)"
    rf"{_GAP}[{HAN}]{{2}}(?:小区|花园|公寓|家园|新村|大厦|大道|胡同|[路街巷村苑])(?![线上费由])"
)
_REGION = re.compile(r"(?<![小园社校厂东西南北\dA-Z一二三四五])区$|(?<![城超都])市$|[省县镇乡]$|街道$")
_BREAK_TAGS = ("v", "r", "c", "d", "p", "t", "u", "y")
_MAX_NAME_CHARS = 10


def find_addresses(text: str) -> Iterator[DetailSpan]:
    for start, end in _english(text):
        before = _UNITS_BEFORE.search(text, max(0, start - 64), start)
        end = _TAIL.match(text, end).end()  # type: ignore[union-attr]
        yield DetailSpan(before.start() if before else start, end, "address")
        if postcode := _POSTCODE_AFTER.match(text, end):
            yield DetailSpan(*postcode.span(postcode.lastgroup or 0), "postcode")
    if not text.isascii():
        # Many writers set numbers and letters off from Chinese with spaces, which mean nothing.
        spaces = {space.start() for space in _STYLISTIC_SPACE.finditer(text)}
        places = [place for place in range(len(text)) if place not in spaces] if spaces else range(len(text))
        for start, end in _chinese(_STYLISTIC_SPACE.sub("", text)):
            yield DetailSpan(places[start], places[end - 1] + 1, "address")


def _english(text: str) -> Iterator[tuple[int, int]]:
    for number in _HOUSE_NUMBER.finditer(text):
        if end := _street_end(text, number):
            yield number.start(), end
    yield from (match.span() for match in _OTHER_FORMS.finditer(text))
    for word in _HOUSE_WORD.finditer(text.lower()):
        for match in _NAMED_HOUSE.finditer(text, max(0, word.start() - 40), word.end() + 60):
            is_cued = match[0].istitle() and (
                _follows_cue(text, match.start()) or bool(_NUMBER_NEXT.match(text, match.end()))
            )
            if match["street"] or is_cued or _follows_unit(text, match.start()):
                yield match.span()
    for match in _BARE_STREET.finditer(text):
        if _follows_cue(text, match.start()) or _follows_unit(text, match.start()):
            yield match.span()


def _street_end(text: str, number: re.Match[str]) -> int | None:
    """Where the street's name ends, if the words after this number are one."""
    names: list[re.Match[str]] = []
    position = number.end()
    while len(names) < _MAX_STREET_WORDS and (word := _STREET_WORD.match(text, position)):
        lowered = word[0].lower()
        is_article = lowered == "the" and not names and word[0].istitle()
        if (lowered in words("function_words") and not is_article) or (not names and lowered in words("counted")):
            break
        if names and lowered in ("apt", "apartment", "unit", "suite", "ste", "flat", "floor"):
            break
        names.append(word)
        position = word.end() + (text.startswith(".", word.end()) and bool(_ABBREVIATION.fullmatch(word[0])))
        if not text.startswith(" ", position):
            break
        position += 1
    if not names or names[0][0].lower() in words("brands"):
        return None
    is_cued, capitalised, end = _follows_cue(text, number.start()), 0, None
    while capitalised < len(names) and _is_capitalised(names, capitalised):
        capitalised += 1
    for index, word in enumerate(names):
        lowered = word[0].lower()
        if _ONE_WORD_STREET.fullmatch(word[0]) or (
            index and lowered in words("street_suffixes") and not _is_a_phrase(names, index)
        ):
            end = word.end()
        elif index and (lowered in street_suffixes() or lowered in words("more_street_suffixes")):
            is_plain = lowered in words("more_street_suffixes") and not _is_a_phrase(names, index)
            if index < capitalised or (not end and (is_cued or (is_plain and not capitalised))):
                end = word.end()
    if end or "," in number[0]:
        return end if "," not in number[0] or capitalised else None
    # With no suffix, what stands around it must show that it is an address.
    end = names[capitalised - 1].end() if capitalised else names[-1].end()
    has_unit = re.match(rf",? {UNIT}", text[end : end + 24], re.IGNORECASE)
    if capitalised:
        at_home = (
            text.endswith(" at ", 0, number.start()) and not latin_word(names[0][0]).everyday and names[0][0].istitle()
        )
        is_clear = is_cued or has_unit or _follows_unit(text, number.start()) or names[0][0] == "Mount"
        return end if is_clear or at_home or _POSTCODE_AFTER.match(text, end) else None
    return end if has_unit and len(names) < 3 else None


def _is_capitalised(names: list[re.Match[str]], index: int) -> bool:
    is_inner_particle = 0 < index < len(names) - 1 and names[index][0] in words("name_particles")
    return is_inner_particle or not names[index][0][0].islower()


def _is_a_phrase(names: list[re.Match[str]], index: int) -> bool:
    """Whether it is ordinary speech, as "2 blocks down street" and "5 different way" are."""
    before = names[index - 1][0]
    return before.islower() and before in words("counted")


def _follows_cue(text: str, position: int) -> bool:
    return bool(_CUE.search(text, max(0, position - 40), position))


def _follows_unit(text: str, position: int) -> bool:
    return bool(_UNITS_BEFORE.search(text, max(0, position - 24), position))


def _chinese(text: str) -> Iterator[tuple[int, int]]:
    done = 0
    for anchor in _ANCHOR.finditer(text) if _HAS_ANCHOR.search(text) else ():
        if anchor.end() >= done and (end := _PARTS.match(text, anchor.end()).end()) > anchor.end():  # type: ignore[union-attr]
            yield _name_start(text, anchor.start(), done), end
            done = end + 1
    yield from (match.span() for match in _NAMED_PLACE.finditer(text) if FOUND not in match[0])


def _name_start(text: str, suffix: int, earliest: int) -> int:
    """Where the name of the road, the village or the estate before `suffix` begins."""
    before = text[max(earliest, suffix - 24) : suffix]
    run = re.search(rf"(?:[{HAN}A-Za-z]|(?<=[{HAN}])\d{{1,3}}(?!\d))*$", before)[0]  # type: ignore[index]
    start = suffix
    for word in reversed(segment(run)):
        taken = suffix - start
        is_other_word = len(word.text) > 1 and word.tag in _BREAK_TAGS and taken > 3
        is_break = is_other_word or word.text in words("before_an_address_zh") or word.text[-1] in "往到至在给去"
        if taken >= 2 and (is_break or _REGION.search(run, 0, len(run) - taken) or taken >= _MAX_NAME_CHARS):
            break
        if is_break and word.text in words("breaks_an_address_zh"):
            break
        start -= len(word.text)
    return start
