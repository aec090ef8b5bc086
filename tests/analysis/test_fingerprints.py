from functools import partial
from pathlib import Path

import pytest

from evaluator_agent._util.references import resolve
from evaluator_agent.analysis.fingerprints import code_digest

MOCKS = """\
PRICES = {"lamp": 30}
PROMPT = "Be brief."

def look_up(item):
    return PRICES[item]

def price(item):
    return {"price": look_up(item)}
"""


def digest_in(folder, source):
    Path(folder).mkdir()
    Path(folder, "mocks.py").write_bytes(source.encode())
    return code_digest(resolve(f"{folder}/mocks.py:price"))


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("\n", "\r\n", True),
        ("def price", "# A comment.\n\ndef price", True),
        ("Be brief.", "Be kind.", True),
        ("30", "35", False),
        ("PRICES[item]", "PRICES.get(item)", False),
        ('"price"', '"cost"', False),
    ],
)
def test_only_what_a_function_uses_counts(old, new, same):
    assert (digest_in("here", MOCKS) == digest_in("there", MOCKS.replace(old, new))) == same


def test_lambdas_and_partials_are_told_apart():
    digests = [
        code_digest(lambda: 1),
        code_digest(lambda: 1),
        code_digest(lambda: 2),
        code_digest(partial(max, 1)),
        code_digest(partial(max, 2)),
    ]
    assert digests[0] == digests[1]
    assert len(set(digests)) == 4
