"""Finds people's names in Latin letters, from lists of names and from the words around them."""

import re
from collections.abc import Iterator

from evaluator_agent.production.privacy.details import FOUND, DetailSpan, any_of, words
from evaluator_agent.production.privacy.lexicon import LatinWord, is_place, latin_word

_LETTERS = "[A-Za-zÀ-ÖØ-öø-ɏḀ-ỿ]++"
_WORD = re.compile(
    rf"(?<![A-Za-z\d_@\\]){_LETTERS}(?:-{_LETTERS}|['’](?![sSdtm]\b|ll\b|re\b|ve\b){_LETTERS})*+"
    r"(?![\d_]|['’]t\b|\.[a-z]{{2,4}}\b)"
)
_SEPARATOR = r"""["'*]{0,2}(?: ?[:=|>] ?| is | was |, | )["'*(\[ ]{0,3}$"""
# After one of these, any word that is not plainly something else is a name.
_CERTAIN_CUE = re.compile(
    rf"(?<![a-z])(?:{any_of('titles')}\.? |(?:surname|name of|name on (?:the )?card|(?:faithfully|sincerely|regards)"
    r"|(?:my|her|his|first|last|full|given|family|middle|maiden|legal|the) names?"
    rf"|attn|c/o|call me|goes by|signed|{any_of('roles')} name){_SEPARATOR}"
    rf"|(?<![a-z][ _])names?(?: ?: ?|'s | is | )\**|name's )$"
    rf"|(?:我叫|姓名|名字|英文名|{any_of('roles_zh')})[是叫: ]*$"
)
_CUE = re.compile(
    rf"(?<![a-z])(?:(?:{any_of('roles', 'relations')}|name)s?{_SEPARATOR}"
    rf"|{any_of('name_cues')}[,:!]?[ \n]+|(?:--|—|\n-) ?\n?)$"
    rf"|{any_of('roles_zh', 'relations_zh', 'name_cues_zh')}[: ]*$"
)
_CUE_AFTER = re.compile(
    rf" {any_of('after_a_name')}\b|['’]s {any_of('relations', 'belongings')}\b|[,:]? [(<]?{FOUND}|先生|女士|老师"
)
_WEAK_CUE = re.compile(r"\b(?:for|from|with|by|under|and|or|is|it's|its)[: ]+$|(?:^|[&\n] ?)$")
_THING_BEFORE = re.compile(rf"(?<![a-z])(?:{any_of('determiners')} |{any_of('things')}(?: name)?s?\**[:=] ?\**|\d )$")
_NOT_A_PERSON_AFTER = re.compile(r" \d{1,3}\b(?![ -]\d{3})|,? [A-Z]{2}\b|\(|=")
_GAP = re.compile(r" |(?<=\b[A-Z])\. ?|(?<=[A-Z]{2})/")
_STAND_IN = re.compile(r"anon(?:ba|de|fi|go|ku|la|me|ni|po|ru)+", re.IGNORECASE)
_PINYIN = re.compile(
    r"(?:(?:[zcs]h|[bpmfdtnlgkhjqxrzcsyw])(?:[iu]?(?:ang|an|ao|ai|ong|ou|eng|en|ei|[aeo])|ing|in|un|[iu]|ui)){1,2}"
)
_KOREAN = re.compile(r"(?:(?:[cs]h|[bdghjkmnrstw])?[yw]?(?:ae|e[oue]|o[ou]|ui|[aeiou])(?:ng|[nmlkh])?(?:-|$)){2}")
# As airlines write a passenger: SURNAME/GIVEN, then a title.
_PASSENGER = re.compile(r"\b[A-Z][A-Z'-]+/[A-Z][A-Z'-]+(?: [A-Z]+){0,2}?(?= (?:MRS?|MS|MISS|MSTR|DR)\b)")
_LOOKBACK_CHARS = 32
_MAX_WORDS = 4

_Run = list[re.Match[str]]


def find_latin_names(text: str) -> Iterator[DetailSpan]:
    yield from (DetailSpan(*match.span(), "name") for match in _PASSENGER.finditer(text))
    run: _Run = []
    for word in _WORD.finditer(text):
        is_candidate = _may_be_name(word[0])
        joins = run and _GAP.fullmatch(text, run[-1].end(), word.start())
        if joins and (is_candidate or word[0].islower()) and _continues(run, word[0], is_candidate):
            run.append(word)
            continue
        if run:
            yield from _names_in(text, run)
        run = [word] if is_candidate else []
    if run:
        yield from _names_in(text, run)


def _may_be_name(word: str) -> bool:
    lowered = word.lower()
    if len(word) == 1:
        return word.isupper() and word != "I"
    if lowered in words("function_words") or lowered in words("titles"):
        return word in ("Will", "May", "Do", "An", "He", "So")
    if not word.islower():
        return True
    known = latin_word(word)
    return known.usual or not known.ordinary


def _continues(run: _Run, word: str, is_candidate: bool) -> bool:
    if word in words("name_particles"):
        return True
    return is_candidate and (
        word.islower() == run[0][0].islower()
        or (word.islower() and latin_word(word).usual and len(run) == 1 and not latin_word(word).ordinary)
    )


def _names_in(text: str, run: _Run) -> Iterator[DetailSpan]:
    """A run is some words in a row that could each be part of a name, as "Invite Grace Ward Tuesday" is."""
    while run and (run[-1][0] in words("name_particles") or (len(run[-1][0]) == 1 and len(run) != 2)):
        run = run[:-1]
    first = 0
    while first < len(run):
        length = _name_length(text, run, first)
        if length:
            yield DetailSpan(run[first].start(), run[first + length - 1].end(), "name")
        elif run[first][0].lower() in words("brands") or run[first][0].lower() in words("place_prefixes"):
            first += not run[first][0].islower()  # the next word is a product's or the place's
        first += length or 1


def _name_length(text: str, run: _Run, first: int) -> int:
    """How many words, from `first` on, make up a name."""
    rest = [word[0] for word in run[first : first + _MAX_WORDS + 2]]
    lead, lowered = _known(rest[0]), rest[0].lower()
    if _STAND_IN.fullmatch(rest[0]):
        return 1  # in text that was redacted before, so that it does not meet a new stand-in of the same spelling
    is_bare_word = len(lowered) > 1 and lead.ordinary and not (lead.given or lead.surname)
    if lowered in words("roles") or lowered in words("relations") or lowered in words("name_cues"):
        return 0
    if is_bare_word and lead.everyday:
        return 0
    length = 1
    while length < min(len(rest), _MAX_WORDS) and _may_follow(rest[length], rest[length - 1]):
        length += 1
    while length > 1 and rest[length - 1] in words("name_particles"):
        length -= 1
    start, end = run[first].start(), run[first + length - 1].end()
    before = text[max(0, start - _LOOKBACK_CHARS) : start].lower()
    name = [word for word in rest[:length] if len(word) > 1 and word not in words("name_particles")]
    if not name:
        return 0
    if len(rest[0]) == 1 and not text.startswith(".", start + 1):
        is_likely = _known(name[0]).usual or bool(_CERTAIN_CUE.search(before))
        return length if rest[0] != "A" and is_likely and not _known(name[0]).ordinary else 0
    if _CERTAIN_CUE.search(before) and (not lead.everyday or lead.usual or length > 1):
        next_word = rest[length].lower() if length < len(rest) else ""
        if not (next_word in words("organisations") or (is_bare_word and not before.endswith(". "))):
            return length
    if is_bare_word:
        return 0
    if not rest[0].islower() and any(word.lower() in words("organisations") for word in rest[1 : length + 2]):
        return 0
    if lowered in words("brands") and not (length > 1 and lead.given and _known(name[-1]).surname):
        return 0
    is_cued = bool(_CUE.search(before) or _CUE_AFTER.match(text, end))
    is_thing = bool(_THING_BEFORE.search(before)) and not re.match(r" (?:family|household|residence)", text[end:])
    if length > 1:
        is_name = not is_place(text[start:end]) and _is_full_name(name, is_cued=is_cued, is_thing=is_thing)
        if is_name or not rest[0].islower():
            return length if is_name else 0
        end = run[first].end()
    if is_thing or (_NOT_A_PERSON_AFTER.match(text, end) and not is_cued):
        return 0
    # "Economy Price" and "Rose Gold" are not about anybody.
    in_title = not rest[0].islower() and (first > 0 or (len(rest) > 1 and rest[1].lower() not in words("everyday")))
    if in_title and not is_cued and (lead.ordinary or (not lead.usual and len(rest) > 1)):
        return 0
    return int(_is_single_name(rest[0], before, is_cued=is_cued))


def _may_follow(word: str, previous: str) -> bool:
    lowered, known = word.lower(), _known(word)
    if lowered in words("name_particles") or len(word) == 1:
        return True
    if lowered in words("organisations") or lowered in words("everyday") or lowered in words("roles"):
        return lowered in ("may", "april", "june") and _known(previous).given
    if word.isupper() != previous.isupper() and len(previous) > 1:
        return known.surname and not known.everyday
    if word.islower():
        return (
            (known.surname and (known.usual or not known.ordinary))
            or (len(word) > 3 and not known.ordinary)
            or (known.given and not known.ordinary)
        )
    is_after_given_name = _known(previous).given and not _known(previous).ordinary
    return (
        known.surname
        or known.usual_given
        or not known.ordinary
        or (is_after_given_name and (_known(previous).usual or not (known.everyday or is_place(previous))))
    )


def _is_full_name(name: list[str], *, is_cued: bool, is_thing: bool) -> bool:
    first, last = _known(name[0]), _known(name[-1])
    if name[0].lower() in words("place_prefixes") or any(map(_is_code, name)):
        return False
    if len(name) == 1:  # with an initial
        return not is_thing and (first.usual or not first.ordinary)
    is_pinyin = all(_PINYIN.fullmatch(word.lower()) for word in name) and (first.surname or last.surname)
    if name[0].islower() or name[0].isupper():
        if first.ordinary and last.ordinary:
            return is_cued and first.given and last.surname
        if first.given and last.surname:
            return is_cued or not (first.everyday or is_thing or (first.ordinary and not first.usual))
        if first.ordinary or last.ordinary or is_thing or min(map(len, name)) < 3 - is_pinyin:
            return False
        return (
            is_cued
            or is_pinyin
            or (first.given and (first.usual or len(name[0]) > 4))
            or (last.surname and len(name[-1]) > 3)
        )
    if first.given and last.surname:
        if first.ordinary and last.ordinary:
            return is_cued or (first.usual and last.usual and not is_thing)
        return is_cued or (first.usual and last.usual) or not (is_thing or (first.everyday and last.ordinary))
    if is_thing or all(map(is_place, name)):
        return False
    if first.ordinary and not first.everyday and last.usual and not last.ordinary:
        return True
    if first.ordinary:
        return (first.usual_given and not last.ordinary) or (is_cued and not last.ordinary and not first.everyday)
    if is_cued or is_pinyin or first.given or (first.surname and last.given):
        return not last.everyday or last.surname or (first.usual_given and not is_place(name[0]))
    return (last.surname and (last.usual or not last.ordinary)) or not (first.listed or last.listed)


def _is_single_name(word: str, before: str, *, is_cued: bool) -> bool:
    known, lowered = _known(word), word.lower()
    if len(word) < 2 or _is_code(word) or lowered in words("everyday"):
        return is_cued and word in ("April", "May", "June") and not before.endswith(("for ", "to ", "is ", "by "))
    if is_place(word):
        return is_cued and known.usual and not before.endswith(("to ", "from "))
    starts_sentence = not before.rstrip(" \"'*-(").rstrip(" ")[-1:].isalnum() and not before.endswith(", ")
    if word.islower() or word.isupper():
        if known.ordinary:
            return is_cued and known.usual_given and word.islower()
        if len(word) < 4 and not (known.usual and word.islower()):
            return False
        return (known.given and (known.usual or is_cued or (len(word) > 4 and not known.listed))) or (
            is_cued and known.surname and known.usual
        )
    if known.ordinary:
        is_usual = known.usual_given
        if not is_usual:
            return is_cued and known.surname and not starts_sentence and not known.everyday
        return is_cued or not (starts_sentence or before.endswith(("in ", "on ")))
    if is_cued:
        return known.given or known.surname or not known.listed or not starts_sentence
    if before.endswith((" in ", " on ", " via ")) and not (known.usual_given):
        return False
    if known.given or known.usual or (known.surname and not known.listed and len(word) > 4):
        return len(word) > 2 or not starts_sentence
    return (known.surname or not known.listed) and not starts_sentence and bool(_WEAK_CUE.search(before))


def _is_code(word: str) -> bool:
    """Whether it has capitals inside, as "PayPal" has. "McCoy" and "O'Neil" do not count."""
    return bool(re.search(r"[a-z][A-Z]", re.sub(r"\b(?:Ma?c|D[eiu]|L[ae]|Van)(?=[A-Z])", "", word)))


def _known(word: str) -> LatinWord:
    """What is known of the word. A double-barrelled name counts as its most name-like half."""
    if "-" not in word:
        return latin_word(word)
    halves = [latin_word(half) for half in word.split("-")]
    is_korean = word[0].isupper() and bool(_KOREAN.fullmatch(word.lower()))
    is_name = is_korean or all(half.given or half.surname or not half.ordinary for half in halves)
    given, surname = halves[0].given or is_korean, any(half.surname for half in halves)
    is_word = not (is_name and (given or surname)) or (word.islower() and any(half.ordinary for half in halves))
    return LatinWord(given and not is_word, False, surname and not is_word, False, False, is_word, is_word)
