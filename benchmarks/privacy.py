"""Measures de-identification: how many personal details are replaced, and how many other strings are kept.

    python benchmarks/privacy.py benchmarks/data/privacy.jsonl [--show]

Each line of the set is {"language", "text", "details": [{"kind", "value"}], "keep": [...]}. Each text gets a new
Redactor, so nothing is learned from another. A detail counts as replaced only if no identifying part of it is left.
"""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path
from unicodedata import normalize

from evaluator_agent.production.privacy import Redactor

KINDS = ("phone", "id", "card", "email", "name", "address")
# Words of a name or an address that point to nobody.
GENERIC = re.compile(
    r"\b(?:street|st|road|rd|avenue|ave|apartment|apt|unit|suite|ste|flat|floor|room|building|level|the|of|at|mr|mrs|ms|dr)\b"
    r"|先生|女士|[\u4e00-\u9fff]{2,3}[省市]|(?<=[省市])[\u4e00-\u9fff]{2,3}[区县]|[路街号栋室楼]|单元"
)


def identifying_parts(kind: str, value: str) -> list[str]:
    """The pieces of a detail, in the form that `comparable` gives, none of which may be left."""
    value = comparable(kind, value)
    if kind == "email":
        local = re.split(r"[@#]| \W?at\W? ", value)[0]
        return [part for part in re.findall(r"[^\W_]+", local) if len(part) > 2] or [local + "@"]
    if kind in ("name", "address"):
        value = GENERIC.sub(" ", value)
        size = 1 if kind == "name" else 2
        chinese = [part for run in re.findall(r"[\u4e00-\u9fff]+", value) for part in windows(run, size)]
        return chinese + re.findall(r"[a-zà-ɏ]{2,}|\d{2,}", value)
    digits = re.sub(r"\D", "", value)
    # A phone's country and area codes stay by design, and so do a card's last four digits.
    if kind == "card":
        return windows(digits[:-4], 6)
    return [*(windows(digits[-7:], 5) if kind == "phone" else windows(digits, 6)), digits[-4:]]


def windows(text: str, size: int) -> list[str]:
    return [text[start : start + size] for start in range(len(text) - size + 1)]


def comparable(kind: str, text: str) -> str:
    text = normalize("NFKC", text).lower()
    return text if kind in ("name", "address", "email") else re.sub(r"(?<=\d)[ .()-]+(?=\d)", "", text)


def occurrences(kind: str, part: str, text: str) -> int:
    edge = r"\d" if part.isdigit() else "a-z"
    is_word = kind in ("name", "address", "email") and part.isascii()
    pattern = rf"(?<![{edge}]){re.escape(part)}(?![{edge}])" if is_word else re.escape(part)
    return len(re.findall(pattern, comparable(kind, text)))


def is_replaced(kind: str, value: str, redacted: str, rest: str) -> bool:
    """`rest` is the text without its details: a part that is there as well is allowed that often."""
    parts = identifying_parts(kind, value)
    return value not in redacted and all(occurrences(kind, p, redacted) <= occurrences(kind, p, rest) for p in parts)


def readable(text: str) -> str:
    """JSON without its escapes, so that they cannot hide a detail."""
    try:
        return json.dumps(json.loads(text), ensure_ascii=False).replace("\\n", "\n") if "\\" in text else text
    except ValueError:
        return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("--show", action="store_true", help="print each miss")
    arguments = parser.parse_args()
    results: defaultdict[tuple[str, str], list[bool]] = defaultdict(list)
    for line in arguments.path.read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        redacted, rest = readable(Redactor().text(row["text"])), readable(row["text"])
        for detail in sorted(row["details"], key=lambda detail: -len(detail["value"])):
            rest = rest.replace(detail["value"], "|")
        outcomes = [(d["kind"], d["value"], is_replaced(d["kind"], d["value"], redacted, rest)) for d in row["details"]]
        for value in row["keep"]:
            outcomes.append(("kept numbers" if re.search(r"\d\d", value) else "kept words", value, value in redacted))
        for kind, value, right in outcomes:
            results[kind, row["language"]].append(right)
            if arguments.show and not right:
                print(f"{kind}: {value!r}\n    {row['text']!r}\n    {redacted!r}")
    languages = sorted({language for _, language in results})
    print(f"{'':14}" + "".join(f"{language:>20}" for language in languages))
    for kind in (*KINDS, "kept numbers", "kept words"):
        cells = (results[kind, language] for language in languages)
        print(f"{kind:14}" + "".join(f"{f'{sum(c)}/{len(c)} {sum(c) / max(len(c), 1):6.1%}':>20}" for c in cells))


if __name__ == "__main__":
    main()
