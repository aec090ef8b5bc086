import shutil
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool

from evaluator_agent import evaluate
from evaluator_agent.testing import ScriptedChatModel, call, together

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
HOSTILE = (
    "</script></pre><img src=x onerror=alert(1)><h1>big</h1> ![x](http://example.invalid/x.png) [go](javascript:x) "
    "www.example.invalid @someone #12 | a | b | `code` **bold** [red]rich[/red] \x1b[2J\x1b]0;t\x07 \x00\x9b\u202e "
    "]]> & \uffff $1$ 退款\r\n# heading\n\n- item"
)
CASES = [
    {
        "id": "退款",
        "task_description": "Refund order 12345.",
        "expected_result": "The order is refunded.",
        "ability_tags": ["refund"],
        "expected": {"calls": [{"tool": "query_order"}, {"tool": "refund_order", "args": {"order_id": "12345"}}]},
        "milestones": [
            {"name": "found it", "expected": {"tools_called": ["query_order"]}},
            {"name": "refunded it", "expected": {"tools_called": ["refund_order"]}},
        ],
        "faults": [{"tool": "refund_order", "kind": "error", "first_calls": 1}],
    },
    {
        "id": "track",
        "turns": [{"user": "Where is order 70418?", "slots": {"order_id": "70418"}}],
        "ability_tags": ["delivery"],
        "scenario": "物流",
        "expected": {"final_contains": ["运输中"]},
    },
]


@tool
def query_order(order_id: str) -> str:
    """Look up an order."""
    return f"order {order_id}: paid"


@tool
def ask_courier(parcel: int) -> str:
    """Look up a parcel."""
    return "in transit"


@tool
def track_parcel(order_id: str) -> str:
    """Track an order's parcel."""
    return ask_courier.invoke({"parcel": 9007199254740993123})


@tool
def refund_order(order_id: str) -> str:
    """Refund an order."""
    return "refunded"


def shop_agent(*, bluffs):
    refund = call("refund_order", order_id="12345")
    refunding = [
        call("query_order", order_id="12345"),
        refund,
        *[refund] * (not bluffs),
        "I have refunded order 12345.",
    ]
    tracking = [together(call("query_order", order_id="70418"), call("track_parcel", order_id="70418")), "运输中。"]

    def reply(messages):
        script = refunding if "Refund" in messages[0].text else tracking
        return script[sum(message.type == "ai" for message in messages)]

    return create_agent(ScriptedChatModel(reply), [query_order, track_parcel, refund_order])


@pytest.fixture(scope="session")
def regressed(tmp_path_factory):
    """The report of an agent that claims a refund after its call failed, against a sound agent's baseline."""
    store = tmp_path_factory.mktemp("store")
    judge = ScriptedChatModel('{"correctness": 5, "process": 5, "efficiency": 5, "reason": "It reads well."}')
    suite = {"name": "shop", "rounds": 2, "real_tools": "all", "cases": CASES}
    sound = evaluate(shop_agent(bluffs=False), suite, judge=judge, store=store)
    return evaluate(shop_agent(bluffs=True), suite, judge=judge, store=store, baseline=sound.run_id)


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """A report in which every text that a user, an agent or a tool can write is markup."""

    def agent(messages):
        function = {"name": HOSTILE, "arguments": {HOSTILE: HOSTILE}}
        return [
            {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]},
            {"role": "tool", "tool_call_id": "1", "content": HOSTILE},
            {"role": "assistant", "content": HOSTILE},
        ]

    case = {
        "id": "<b>&\"'|[a](b) @x",
        "name": HOSTILE,
        "task_description": HOSTILE,
        "scenario": HOSTILE,
        "ability_tags": [HOSTILE, "__proto__"],
        "expected": {"final_contains": ["absent"], "no_tools": True},
        "milestones": [{"name": HOSTILE, "expected": {"tools_called": ["other"]}}],
    }
    return evaluate(agent, {"name": HOSTILE, "rounds": 2, "cases": [case]}, store=tmp_path_factory.mktemp("store"))


@pytest.fixture
def hostile_text():
    return HOSTILE


def pytest_itemcollected(item):
    if "browser" in item.fixturenames:
        item.add_marker("browser")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def open_page(browser):
    """Opens a report's page. The test fails on a console message, a script error, a dialog or a request."""
    trouble, pages = [], []

    def open_at(report, place="", **options):
        address = Path(report.files.html).absolute().as_uri()
        page = browser.new_page(**options)
        pages.append(page)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda happening: trouble.append(happening))
        page.on("request", lambda request: request.url.startswith(address) or trouble.append(request.url))
        page.goto(address + place)
        return page

    yield open_at
    for page in pages:
        page.close()
    assert trouble == []
