"""Finds credentials: by their shape, by the name that they stand under, and by the name of their variable.

Every trial passes through here, so a pattern runs only where a much quicker screen has found a reason to.
"""

import re
import string
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from evaluator_agent._util.rust_regex import matcher
from evaluator_agent._util.secret_layouts import LABEL_END, values_apart

SecretKind = Literal["api key", "password"]
# What a name says of its value. Under a "maybe" name, such as `token`, the value must also look random.
_Strength = Literal["password", "certain", "maybe"]


class SecretSpan(NamedTuple):
    start: int
    end: int
    kind: SecretKind


# Anything shorter is a dummy such as "none", and masking it everywhere would garble ordinary words.
MIN_KEY_CHARS = 8
_MIN_PASSWORD_CHARS = 4
_MIN_RANDOM_CHARS = 16

_SHAPES = r"""
    sk[-_](?=[\w-]*\d)[\w-]{20,} | (?:gh[pousr]|github_pat|lsv2|[sr]k_live|[sr]k_test)_(?=\w*[\dA-Z])\w{16,}
  | (?:hf|gsk|r8|fw|pcsk|ntn|whsec|shpat|shpss|dop_v1|sbp|sb_secret|lin_api|dckr_pat|npm)_
    (?=\w*[\dA-Z])[A-Za-z\d]\w{19,}
  | (?:xai|pplx|tvly|nvapi|csk|glpat|glrt|gldt|GOCSPX|sq0csp|sq0atp)-(?=[\w-]*[\dA-Z])[\w-]{20,}
  | (?:LTAI|AKID|AKLT)[A-Za-z\d]{12,} | AIza[\w-]{30,} | dapi[\da-f]{32} | hv[sb]\.[\w-]{24,} | ATATT3[\w=-]{40,}
  | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{4,} | \d{8,10}:AA[\w-]{33} | [\da-f]{32}\.[A-Za-z\d]{16}\b
  | https://(?:discord(?:app)?\.com/api/webhooks|open\.feishu\.cn/open-apis/bot/v2/hook)/[\w/-]{30,}
  | sk-(?:ant|proj|svcacct|admin)-[\w-]{20,} | sk-[A-Za-z\d]{32,} | ls__[A-Za-z\d]{16,} | pypi-AgE[\w-]{50,}
  | (?:A[KS]IA|ABIA|ACCA|A3T[A-Z\d])[A-Z\d]{16}\b | ya29\.[\w-]+ | SG\.[\w-]{22}\.[\w-]{43}
  | eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+ | (?:xox[abprs]|xapp-\d)-[\w-]{10,} | https://hooks\.slack\.com/services/[\w/]+
"""
# Without its last line too, since output may be cut short.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[^-]|-(?!----)){1,10000}+-----END [A-Z\d ]{1,40}-----|(?:(?:\s|\\+[nr])*+[A-Za-z\d+/=]{16,})++)"
)
_SHAPE_CHARS = string.ascii_letters + string.digits + "_-.:/+="
_SHAPE_MASK = bytes(ord("x") if chr(code) in _SHAPE_CHARS else ord(" ") for code in range(256))
_LONG_RUN = re.compile(b"x" * _MIN_RANDOM_CHARS + b"x*")
_HAS_DIGIT_OR_CAPITAL = re.compile(r"[\dA-Z]")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
# A password, or a token in the user's place.
_URL_PASSWORD = re.compile(r"://(?:[^\s/:@\"]{0,200}:(?!\d+/)|(?=[^\W_]{20,}+@))([^\s/\"\\]{1,500})@(?=[\w\[])")

_NAME_STEMS = ("key", "token", "secret", "pass", "pwd", "auth", "credential", "cookie", "密码", "密钥", "秘钥", "口令")
_QUOTE = r"""\\*["']"""
_IS = r"(?: for [\w@.-]{1,40})? (?:is(?: now)?|(?:has been|was) (?:set|reset|changed) to):?"
_SEPARATOR = (
    rf"(?:{_QUOTE}, ?{_QUOTE}value)?(?:{_QUOTE}]?|[*`]{{1,2}}|: str(?= =))?"
    rf"(?: {{0,8}}(?:=>|[:=：])(?!=)|>|(?P<prose>{_IS}|[是为]：?|(?<=[^\x00-\x7f])))"
    rf"[ *]{{0,8}}(?:\[(?={_QUOTE}))?"
)
# Labels that are no name.
_OTHER_LABELS = (
    re.compile(r"bearer +"),
    re.compile(r"(?:with password|identified by) (?=')"),
    re.compile(r"[?&](?:key|sig|x-amz-signature)=(?=[a-z\d%]{16})"),
)
# An option that is given a password, and what comes before the password.
_OPTION = re.compile(
    r" -(?:-(?:password|passphrase|pass|token|api-key|secret) +|pass(?:in|out)? pass:"
    rf"|(?P<pair>[a-zA-Z]{{0,4}}[uUa]|-(?:proxy-)?user|-auth)[ =]?(?:{_QUOTE})?[\w.@\\-]*[:%]"
    r"|(?P<short>[apwP] ?|(?:store|key)pass ))"
)
# A short option means a password only to these programs. To `mysql`, the word after `-p ` is a database.
_PROGRAMS_BY_OPTION = {
    "pair": r"curl|https?|xh|smbclient|rpcclient",
    "-p": r"mysql\w*|mariadb[\w-]*|7za?|(?:un)?rar",
    "-p ": r"mongo(?:sh|dump|restore|import|export)?|(?:docker|podman|az|oc|cf|helm registry) login|cqlsh",
    "-a ": r"(?:redis|valkey|keydb)-(?:cli|benchmark)",
    "-w ": r"ldap[a-z]+",
    "-P ": r"sqlcmd|bcp|(?:un)?zip|mosquitto_[ps]ub|ipmitool",
    "-storepass ": r"keytool|jarsigner",
    "-keypass ": r"keytool|jarsigner",
}
_COMMAND_LOOKBACK_CHARS = 300
_NAME_BEFORE = re.compile(r"(?:(?:api|access|secret|private) |(?<![a-z\d_.-]))[a-z\d_.-]*+$", re.IGNORECASE)
_NAME_LOOKBACK_CHARS = 48
_SCHEME = r"(?i:(?:bearer|basic|token) +)?"
_VALUE = re.compile(
    rf"""(?P<quote>\\*["'`]){_SCHEME}(?P<quoted>[^\n]{{0,4000}}?)(?<!\\)(?P=quote)"""
    rf"""|(?:{_QUOTE})?{_SCHEME}(?P<bare>(?:(?!["'`,;<>\\])[!-~]){{1,4000}}+)"""
)
_NEXT_PARAMETER = re.compile(r"&[\w.-]+=")
_LINE_END = re.compile(r"""$|[\r\n;&"'<]|\\[nr"]""")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_VARIANT = r"(?:_?\d+|_(?:prod|production|dev|test|staging|live|old|new|value|base|b64|base64|hash|json|string))*$"
_PASSWORD_NAME = re.compile(
    r"(?:pass(?:word|wd|phrase|code)|(?:^|_)pwd|密码|口令"
    rf"|(?:db|sql|pg|redis|smtp|mail|ftp|ssh|proxy|wifi|user|admin|root|login|auth)_pass){_VARIANT}"
)
_KEY_NAME = re.compile(
    r"(?:secret|(?:api|access|secret|private|signing|encryption|master|license|auth|account|subscription)_?key"
    rf"|(?:access|auth|refresh|api|bearer|session|bot|id)_?token|authorization|密钥|秘钥)s?{_VARIANT}"
)
_MAYBE_NAME = re.compile(
    rf"(?:token|credentials?|cookie|(?:^|_)(?:auth|pass)|(?:app|client|service|admin|ssh)_?key){_VARIANT}"
)
# Among variables, these too are credentials more often than not. In data, `key` is mostly a map's or a file's.
_MAYBE_VARIABLE = re.compile(
    rf"(?:keys?|_pat|_sk|_webhook(?:_url)?){_VARIANT}|secret|password|(?:^|_)(?:token|api_?key)_"
)
_HARMLESS_NAME = re.compile(
    r"(?:^|_)(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|delta|idempotency|idempotent"
    r"|dedupe?|request|sort|partition|primary|foreign|cache|routing|object|row|public|publishable|gpg|eos|bos|pad|stop"
    r"|boarding|day|first|second)_?(?:key|token|pass)$|^(?:has|is|use|require|requires|show)_"
    r"|_(?:file|path|dir|(?<!webhook_)url|uri|endpoint|name|arn|env|header|type|length|ttl|prefix|policy)$"
)
# A placeholder, a template, a pattern, a link, a piece of code, a folder, a range of lengths or a date.
_NOT_A_VALUE = re.compile(
    r"[\[{<(]|\$[{(]|\$[A-Z_]+$|%[(s]|\w+://|[~.]?/[\w.-]+/|(?i:your)[ _-]|0x[\da-fA-F]{40}$|(.)\1*$"
    r"|.*(?:\*\*\*|\.\.\.|…|\\[SwdW]|\.[*+])|[A-Za-z_][\w.]*[(\[](?:.*[)\]]|\w*)$|[a-z_]+(?:\.[A-Za-z_]+)+$"
    r"|/[a-z]+$|\d\d?[-~]\d\d$|\d{4}-\d\d-\d\d$"
)
_DUMMY = re.compile(
    "none|null|true|false|required|optional|string|password|secret|hidden|redacted|unknown|invalid|incorrect|missing"
    "|expired|changed|updated|reset|empty|wrong|undefined|success(?:ful)?|succeeded|failed|failure|error|denied|done"
    "|sent|pending|completed?|enabled|disabled|passed",
    re.IGNORECASE,
)
_WORDS = re.compile(r"(?:[A-Z]?[a-z]{2,15}+|[A-Z]{2,15}+(?![a-z])|[ _./:-](?:\d{1,4}+(?![A-Za-z]))?)+")
_REFERENCE = re.compile(r"[A-Z]{2,5}(?:-\d{1,8}){1,3}")  # as a payment's or a return's `authorization` has
# A coin, a standard or a model's name, as in USDC-ERC20: short words, each with at most a small number.
_SYMBOL = re.compile(r"[a-z]{0,3}[A-Z]{2,6}\d{0,4}(?:[-_./:](?:[A-Z]{1,8}|[A-Z]?[a-z]{1,12})\d{0,4}){1,2}")
_ONE_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_VARIABLE_NAME = re.compile(r"[A-Z]+(?:_[A-Z]+)+|[a-z]+(?:_[a-z]+)*_(?:key|token|secret)")
_SENTENCE = re.compile(r"[A-Z]|.*\b(?:the|is|be|must|of|to|for|not)\b")
_PASSPHRASE = re.compile(r"[a-z]+(?:-[a-z]+){2,}")

# What a text must hold for a search to be worth making. Each search in `find_secrets` needs its sign in the last.
_SHAPE_SIGN = f"(?x-u:{_SHAPES})|PRIVATE KEY"
_OTHER_LABEL_SIGN = f"(?i:{'|'.join(label.pattern for label in _OTHER_LABELS)})"
_ANY_SIGN = f'{_SHAPE_SIGN}|://[^/"]*@|(?i:{"|".join(_NAME_STEMS)})| -[-a-zA-Z]|{_OTHER_LABEL_SIGN}'


def find_secrets(text: str) -> Iterator[SecretSpan]:
    """Yields each credential in plain text or JSON. Spans may overlap."""
    if not _may_hold(_ANY_SIGN, text):
        return
    yield from find_by_shape(text)
    if "@" in text:
        for match in _URL_PASSWORD.finditer(text):
            if not _NOT_A_VALUE.match(match[1]):
                yield SecretSpan(*match.span(1), "password")
    lowered = text.lower()
    if len(lowered) != len(text):
        lowered = text.translate(_ASCII_LOWER)
    for stem in _NAME_STEMS:
        if stem in lowered:
            for label in _label_pattern(stem).finditer(lowered):
                before = _ESCAPED_SPACE.sub("  ", text[max(0, label.start() - _NAME_LOOKBACK_CHARS) : label.start()])
                name = _NAME_BEFORE.findall(before)[0] + text[label.start() : label.end("rest")]
                if strength := _strength(name, name.isupper()):
                    if label["apart"] is None:
                        yield from _value_at(text, label.end(), strength, in_prose=label["prose"] is not None)
                    else:
                        yield from _values_apart(text, label.end(), strength)
    if " -" in text:
        yield from _option_values(text)
    if _may_hold(_OTHER_LABEL_SIGN, text):
        for pattern in _OTHER_LABELS:
            for label in pattern.finditer(lowered):
                yield from _value_at(text, label.end(), "certain", in_prose=True)


def kind_of_field(name: str, value: str) -> SecretKind | None:
    """The kind of credential that a field of a mapping holds as its whole value, if any."""
    strength = _strength(name, name.isupper())
    return _kind(strength) if strength and _fits(value, strength) else None


def is_secret_variable(name: str, value: str) -> bool:
    """Whether an environment variable's value should be masked wherever it occurs."""
    strength = _strength(name, True)
    if not strength or len(value) < MIN_KEY_CHARS or name == "PWD":
        return False
    if strength == "maybe":
        return "_WEBHOOK" in name or _fits(value, strength)
    return is_distinctive(value)


def is_secret_setting(name: str, value: str) -> bool:
    """For a project's env file, which mostly holds credentials: a long value counts even if it is made of words."""
    return bool(_strength(name, True)) and len(value) >= _MIN_RANDOM_CHARS and not re.search(r"\s|^[./~]|://", value)


def is_distinctive(secret: str) -> bool:
    """Whether it can be masked where nothing labels it. A password such as "postgres" is a word elsewhere."""
    return len(secret) >= _MIN_RANDOM_CHARS or (len(secret) >= MIN_KEY_CHARS and not _ONE_WORD.fullmatch(secret))


def find_by_shape(text: str) -> Iterator[SecretSpan]:
    """Yields the credentials that need no label: providers' keys, JWTs and private keys."""
    if not _may_hold(_SHAPE_SIGN, text):
        return
    for run in _LONG_RUN.finditer(text.encode("ascii", "replace").translate(_SHAPE_MASK)):
        start = run.start() + (text[run.start() - 1 : run.start()] == "\\")  # the n of an escaped line break
        word = text[start : run.end()]
        if _HAS_DIGIT_OR_CAPITAL.search(word):
            for match in _shapes().finditer(word):
                yield SecretSpan(start + match.start(), start + match.end(), "api key")
    if "PRIVATE KEY" in text:
        yield from (SecretSpan(*match.span(), "api key") for match in _PRIVATE_KEY.finditer(text))


def _may_hold(sign: str, text: str) -> bool:
    return _screen(sign)(text.encode(errors="replace"))  # the screen would say no to a text with half of an emoji


@cache
def _screen(sign: str) -> Callable[[bytes], bool]:
    """It leaves the look-aheads out, and so matches more than `re`."""
    return matcher(re.sub(r"\(\?=[^()]*\)", "", sign))


@cache
def _shapes() -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Za-z\d-])(?<![\w-]_)(?x:{_SHAPES})[\w-]*", re.ASCII)


@cache
def _label_pattern(stem: str) -> re.Pattern[str]:
    """One for each stem, since a pattern that starts with plain letters is searched for many times faster."""
    return re.compile(rf"{stem}(?!(?<=token)s)(?P<rest>[a-z\d_-]{{0,24}}+)(?:(?P<apart>(?={LABEL_END}))|{_SEPARATOR})")


@lru_cache(maxsize=4096)
def _strength(name: str, is_variable: bool) -> _Strength | None:
    words = _WORD_BREAK.sub("_", name).lower().strip("_")
    if _HARMLESS_NAME.search(words):
        return None
    if _PASSWORD_NAME.search(words) or (is_variable and words.endswith("_pass")):  # in data, it may be a `ski_pass`
        return "password"
    if _KEY_NAME.search(words):
        return "certain"
    return "maybe" if _MAYBE_NAME.search(words) or (is_variable and _MAYBE_VARIABLE.search(words)) else None


def _value_at(text: str, position: int, strength: _Strength, *, in_prose: bool) -> Iterator[SecretSpan]:
    if not (match := _VALUE.match(text, position)):
        return
    if match["quote"]:
        value, start = match["quoted"], match.start("quoted")
    else:
        value, start = _NEXT_PARAMETER.split(match["bare"])[0], match.start("bare")
        if _NOT_A_VALUE.match(value):
            return
        value = value.rstrip(".:?)]}" if not in_prose else ".:?!)]}")
        # A word is the value only if it is all that follows: not in "Password: must have 8 letters".
        if _WORDS.fullmatch(value) and (in_prose or not _LINE_END.match(text, start + len(value))):
            return
        if value.isdigit() and text[max(0, start - 3) : start].rstrip().endswith('":'):
            return  # a placeholder in a number's place would break the JSON
    if _fits(value, strength):
        yield SecretSpan(start, start + len(value), _kind(strength))


def _values_apart(text: str, label_end: int, strength: _Strength) -> Iterator[SecretSpan]:
    for start, end, is_sure in values_apart(text, label_end):
        value = text[start:end]
        is_word = " " in value or (_WORDS.fullmatch(value) and not (is_sure or _PASSPHRASE.fullmatch(value)))
        if not is_word and _fits(value, strength) and any(map(str.isalnum, value)) and "=" not in value.rstrip("="):
            yield SecretSpan(start, end, _kind(strength))


def _option_values(text: str) -> Iterator[SecretSpan]:
    for option in _OPTION.finditer(text):
        if not (name := "pair" if option["pair"] else option["short"] and f"-{option['short']}"):
            is_password = "pass" in option[0]
            yield from _value_at(text, option.end(), "password" if is_password else "certain", in_prose=True)
        elif name in _PROGRAMS_BY_OPTION and _follows_program(text, option, _PROGRAMS_BY_OPTION[name]):
            match = _VALUE.match(text, option.end())
            part = "quoted" if match and match["quote"] else "bare"
            if match and not match[part].startswith(("-", "$")) and _fits(match[part], "password"):
                yield SecretSpan(*match.span(part), "password")


def _follows_program(text: str, option: re.Match[str], programs: str) -> bool:
    """Whether the option belongs to a command of one of the programs, which may go on over several lines."""
    before = text[max(0, option.start() - _COMMAND_LOOKBACK_CHARS) : option.start()]
    command = re.split(r"\n|\\n| [|&]+ |; ", re.sub(r" \\+(?:\n|(?<=\\\\\\)n)", " ", before))[-1]
    # What follows the password of `sshpass` is another command, whose `-p` is a port.
    return bool(re.search(rf"(?<![\w-])(?:(?:{programs})(?:\.exe)? |sshpass \Z)", f"{command} "))


def _fits(value: str, strength: _Strength) -> bool:
    """Whether the value could be the credential that its name suggests."""
    if _NOT_A_VALUE.match(value) or _DUMMY.fullmatch(value) or not value.isascii():
        return False
    if strength == "password":
        return len(value) >= _MIN_PASSWORD_CHARS and not (" " in value and _SENTENCE.match(value))
    if len(value) < MIN_KEY_CHARS or " " in value.replace("; ", "") or _REFERENCE.fullmatch(value):
        return False
    if strength == "certain":
        return is_distinctive(value) and not _VARIABLE_NAME.fullmatch(value)
    return bool(_PASSPHRASE.fullmatch(value)) or not (
        _WORDS.fullmatch(value) or value.isdigit() or _SYMBOL.fullmatch(value)
    )


def _kind(strength: _Strength) -> SecretKind:
    return "password" if strength == "password" else "api key"
