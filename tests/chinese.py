"""Tells whether what a person is shown is in Chinese."""

import re

CHINESE = re.compile("[\u4e00-\u9fff]")
_ENGLISH_PROSE = re.compile(r"\b[A-Za-z]?[a-z]+ [a-z]+ [a-z]+\b")


def assert_chinese(*texts):
    """Each text has Chinese, and no line has three English words in a row."""
    assert texts
    for text in texts:
        assert CHINESE.search(text), text
        assert [line for line in text.splitlines() if _ENGLISH_PROSE.search(line)] == []
