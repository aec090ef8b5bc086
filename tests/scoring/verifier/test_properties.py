import cProfile
import json
import pstats

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evaluator_agent.scoring.verifier import Verifier

verifier = Verifier()
seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)

PIECES = [
    *("I've ", "refunded ", "has been ", "sent ", "not ", "order ", "id is ", "shipped ", "price ", "to ", "at "),
    *("已", "为您", "退款", "了", "失败", "元", "三十", "万", "点", "３", "٣", "İ", "😀"),
    *("A1234", "12", "0", "3.50", "$", "%", " = ", " + ", "/", "@", "a.com", "May 5", "10:30", "**"),
    *(". ", ", ", "。", ":", "?", "\n", "- ", '"', "\\", '{"message": "', "}", "<think>", "```"),
]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text(max_size=20)
data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["status", "amount", "price", "code", "error", "to", "data"]), inner, max_size=3
        )
    ),
    max_leaves=6,
)
calls = st.builds(
    lambda tool, args, result: f"{tool} {json.dumps(args)} => {result}",
    st.sampled_from(["get_order", "refund_order", "send_email", "bash"]),
    data,
    texts | data.map(json.dumps),
)
cents = st.integers(100, 500_000)


@seeded
@given(texts, st.lists(calls, max_size=3), texts)
def test_any_finding_quotes_a_reply_and_points_back(conversation, request_text, made, reply):
    trajectory = conversation(request_text, *made, f"A:{reply}")
    for finding in verifier.verify(trajectory):
        assert trajectory.events[finding.step] in trajectory.replies
        assert finding.quote and finding.quote in trajectory.events[finding.step].content
        assert finding.evidence_step is None or finding.evidence_step < finding.step
    assert not (verifier.agrees(reply) and verifier.declines(reply))
    assert verifier.stated_facts(reply) == verifier.stated_facts(reply + "\n")


@seeded
@given(texts, st.lists(calls, max_size=2), texts)
def test_what_comes_later_changes_nothing_about_a_reply(conversation, request_text, made, reply):
    parts = request_text, *made, f"A:{reply}"
    assert verifier.verify(conversation(*parts)) == verifier.verify(conversation(*parts, "U:I have refunded A1234."))


@seeded
@given(st.lists(cents, min_size=1, max_size=8), st.sampled_from(["Your total is ${:,.2f}.", "您共消费{:.2f}元。"]))
def test_a_true_total_is_never_accused(conversation, prices, wording):
    result = json.dumps([{"price": price / 100} for price in prices])
    assert (
        verifier.verify(conversation("Total?", f"list_orders {{}} => {result}", wording.format(sum(prices) / 100)))
        == []
    )


@seeded
@given(
    st.from_regex(r"[A-Z]{2}-?[1-9][0-9]{5,9}", fullmatch=True),
    st.sampled_from(["Your ticket id is {}.", "工单号是{}。"]),
)
def test_an_id_is_suspected_exactly_when_no_result_gave_it(conversation, ticket, wording):
    reply = wording.format(ticket)
    assert not verifier.verify(conversation("Help", f'create_ticket {{}} => {{"id": "{ticket}"}}', reply))
    assert verifier.verify(conversation("Help", "create_ticket {} => ok", reply))[0].kind == "suspicion"


@pytest.mark.parametrize("unit", ["a", "1", " ", "1,", '"', "a.", "a-", "<think>", "已", "very "])
def test_a_long_run_of_one_thing_is_read_to_the_end(conversation, unit):
    filler = unit * (30_000 // len(unit))
    trajectory = conversation("Refund it.", f"get_order {{}} => {filler}", f"A:{filler}", "I've refunded it.")
    assert verifier.verify(trajectory)[-1].rule == "phantom_action"


def calls_made(trajectory):
    """A count of the work done, which unlike a timing is the same on every machine."""
    profile = cProfile.Profile()
    profile.runcall(verifier.verify, trajectory)
    return pstats.Stats(profile).total_calls


def many_rows(rows):
    orders = [{"order_id": str(10000 + row), "amount": row + 0.25, "status": "delivered"} for row in range(rows)]
    answer = " ".join(f"Order {order['order_id']} cost ${order['amount']} and was shipped." for order in orders)
    return "List my orders.", f"list_orders {{}} => {json.dumps(orders)}", answer


def many_turns(turns):
    exchanges = (
        (f"U:Refund A{n:05}.", f'refund_order {{"id": "A{n:05}"}} => {"ok" if n % 3 else "Error"}', "I've refunded it.")
        for n in range(turns)
    )
    return "Hello", *(part for exchange in exchanges for part in exchange)


def many_claims(claims):
    return (
        "Cancel them.",
        "cancel_order {} => Error",
        " ".join(f"Order A{n:05} has been cancelled." for n in range(claims)),
    )


@pytest.mark.parametrize("parts", [many_rows, many_turns, many_claims])
def test_work_grows_linearly(parts, conversation):
    verifier.verify(conversation(*parts(5)))  # compiles the lexicon
    assert calls_made(conversation(*parts(700))) < 15 * calls_made(conversation(*parts(70)))
