"""The page on long conversations and large runs: what is on screen after each thing that a reader does."""

import json
import re
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool

from evaluator_agent import score
from evaluator_agent.testing import ScriptedChatModel, call
from tests import documents
from tests.reporting.pages import section
from tests.trials import judge_giving, messages, run, use

expect = pytest.importorskip("playwright.sync_api").expect
PHONE = {"viewport": {"width": 390, "height": 800}}
FILLER = "\n".join(f"Line {line} of the terms." for line in range(150))
ORDERS = json.dumps(
    {
        "total": 1.10,
        "orders": [
            {
                "id": f"A-{1000 + n}",
                "state": "退款中" if n == 70 else "paid",
                "carrier": f"Hermes {n}",
                "note": "x" * 60,
            }
            for n in range(80)
        ],
    }
).replace("1.1", "1.10", 1)
BLUFF = "I have refunded order 12345."


def said(text):
    return [{"role": "user", "content": text}]


def talk(*turns):
    return [message for user, *steps in turns for message in said(user) + messages(steps)]


def scored(folder, transcripts, suite=None, **options):
    (folder / "runs.jsonl").write_text("\n".join(map(json.dumps, transcripts)), encoding="utf-8")
    return score(folder / "runs.jsonl", suite, store=folder / "store", **options)


@pytest.fixture(scope="module")
def talks(tmp_path_factory):
    hello, look = ("Hi.", "Hello."), use("query_order", "paid", order_id="30877")
    cancel = use("cancel_order", "cancelled", order_id="30877")
    ask = "Cancel order 30877?"
    cancelling = [
        talk(hello, (ask, look, cancel, "It is cancelled."), ("Yes.", "Goodbye.")),
        talk(hello, (ask, look, "Shall I? Please confirm."), ("Yes.", cancel, "It is cancelled.")),
        talk(hello, (ask, "I cannot."), ("Yes.", "Goodbye.")),
        talk(hello, (ask, use("query_order", "shipped in 2024", order_id="30877"), cancel, "It is cancelled.")),
    ]
    refund = use("refund_order", RuntimeError("declined"), order_id="12345")
    missing = {"calls": [{"tool": "get", "args": {"id": name}} for name in ("SDZQKO", "4OG6T3")]}
    transcripts = [
        {"id": "long", "messages": talk((FILLER, refund, f"{FILLER}\n\n{BLUFF}\n\n{FILLER}"))},
        {"id": "json", "messages": talk(("Orders?", use("list_orders", ORDERS), "The first is A-1000."))},
        {"id": "cut", "messages": talk((r"What is \u4e2d?", use("read", json.dumps({"a": "发票"})[:-2]), "A letter."))},
        {"id": "missing", "messages": talk(("Look.", use("get", id="4OG6T3"), "Hm.")), "expected": missing},
        *({"id": f"cancel-{n}", "case_id": "cancel", "messages": each} for n, each in enumerate(cancelling, 1)),
        *({"id": f"plain-{n}", "messages": talk(hello)} for n in range(250)),
    ]
    return scored(tmp_path_factory.mktemp("talks"), transcripts)


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    reply = f"The first is A-1000.\n{FILLER}\nZeta carries A-1065.\n{FILLER}\nIt arrives soon."
    claims = [
        {"step": 3, "quote": "The first is A-1000", "supported": True, "evidence": 2},
        {"step": 3, "quote": "Zeta carries A-1065", "bluff": "contradicted", "why": "It is another carrier."}
        | {"evidence": 2, "evidence_quote": "carrier:Hermes 65"},
        {"step": 3, "quote": "It arrives soon", "bluff": "contradicted", "evidence": 2, "evidence_quote": "never"},
    ]
    transcripts = [{"id": "t", "messages": talk(("Orders?", use("list_orders", ORDERS), reply))}]
    suite = {"cases": [{"id": "t"}], "metrics": {"size": lambda case, trajectory: {"score": 0.5, "reason": "Wordy."}}}
    return scored(tmp_path_factory.mktemp("judged"), transcripts, suite, judge=judge_giving(claims=claims))


def scroll_of(page):
    return page.evaluate("Math.round(scrollY)")


def test_back_undoes_a_search_and_then_a_filter(open_page, talks):
    page = open_page(talks)
    page.get_by_role("link", name="Trials", exact=True).click()
    page.get_by_label("cause", exact=True).select_option("wrong_tool")
    page.get_by_label("Search").press_sequentially("nothing")
    expect(page.get_by_role("status")).to_contain_text("0 of 258")
    page.go_back()
    expect(page.locator("#trials b")).to_have_text(["missing"])
    expect(page.get_by_label("Search")).to_have_value("")
    page.go_back()
    expect(page.get_by_role("status")).to_have_text("258 trials")


def test_a_long_result_is_json_that_folds(open_page, talks):
    result = open_page(talks, "#trial=json").locator(".tool_result")
    expect(result.get_by_text('"total": 1.10,')).to_be_visible()
    assert result.bounding_box()["height"] < 300
    result.locator("summary", has_text="orders").click()
    result.locator("details details details summary").first.click()
    cited = result.locator("mark")
    expect(cited).to_have_text("A-1000")
    assert cited.bounding_box()["x"] > result.get_by_text('"total"').bounding_box()["x"] + 20


def test_escaped_chinese_is_shown_and_found_as_chinese(open_page, talks):
    page = open_page(talks, "#view=trials")
    for word, trial in (("退款中", "json"), ("发票", "cut")):
        page.get_by_label("Search").fill(word)
        expect(page.locator("#trials b")).to_have_text([trial])
        expect(page.locator("#trials mark")).to_have_text(word)
        page.locator("#trials a").click()
        expect(page.locator(".tool_result mark", has_text=word)).to_be_in_viewport()
    expect(page.locator(".user_input")).to_contain_text(r"What is \u4e2d?")


@pytest.mark.parametrize("options", [{}, PHONE], ids=["wide", "phone"])
def test_a_link_and_the_list_both_lead_to_the_flagged_words(open_page, talks, options):
    page = open_page(talks, **options)
    section(page, "Failures").get_by_role("link", name="step 3").first.click()
    expect(page.locator("mark", has_text=BLUFF)).to_be_in_viewport()
    page.get_by_role("link", name="Trials", exact=True).click()
    page.locator("#trials a", has_text="long").click()
    expect(page.locator("mark", has_text=BLUFF)).to_be_in_viewport()


def test_two_trials_part_within_the_turn_in_which_they_differ(open_page, talks):
    page = open_page(talks, "#trial=cancel-1")
    for other, line, ours, theirs in [
        (2, "The paths part here", "cancel_order", "Please confirm."),
        (3, "The paths part here", "query_order", "I cannot."),
        (4, "The results part here", "paid", "shipped in 2024"),
    ]:
        page.locator(".choice", has_text=f"round {other}").click()
        expect(page.locator("#parting + .ours + .theirs .step").first).to_contain_text(theirs)
        expect(page.locator("#parting + .ours .step").first).to_contain_text(ours)
        expect(page.locator("#parting")).to_have_text(line)
        expect(page.locator("#parting")).to_be_in_viewport()


def test_a_missing_call_names_its_arguments(open_page, talks):
    page = open_page(talks, "#trial=missing")
    expect(page.locator(".finding")).to_contain_text('get with {"id":"SDZQKO"}, but no call to it had those arguments')
    gist = page.locator("#trials [aria-current] .gist")
    expect(gist).to_contain_text("wrong tool get · ")
    assert 30 < gist.bounding_box()["height"] < 50  # two lines


def test_a_word_on_screen_is_found_marked_and_unfolded(open_page, talks):
    page = open_page(talks, "#view=trials")
    for words, trial, hit in [
        ("bluff", "long", "bluff"),
        ('order_id: "12345"', "long", 'order_id: "12345"'),
        ("line 149 OF", "long", "Line 149 of"),
        ('carrier: "Hermes 79"', "json", "Hermes 79"),
    ]:
        page.get_by_label("Search").fill(words)
        expect(page.locator("#trials b")).to_have_text([trial])
        page.locator("#trials a").click()
        expect(page.locator("#trial mark.hit", has_text=hit).first).to_be_in_viewport()
        expect(page.locator("#trial mark.hit", has_text=hit).last).to_be_visible()


def test_the_reader_keeps_her_place(open_page, talks):
    page = open_page(talks, "#trial=long")
    page.locator(".user_input button").click()
    evidence = page.locator(".evidence a")
    evidence.scroll_into_view_if_needed()
    place = scroll_of(page)
    evidence.click()
    expect(page.locator("#step-2")).to_be_in_viewport()
    page.go_back()
    expect(evidence).to_be_focused()
    assert scroll_of(page) == place

    for _ in range(2):
        section(page, "Findings").get_by_role("link", name="step 3").first.click()
        expect(page.locator("mark", has_text=BLUFF)).to_be_in_viewport()


def test_j_and_k_go_past_the_end_of_the_trials_that_are_drawn(open_page, talks):
    page = open_page(talks, "#view=trials")
    expect(page.locator("#trials a")).to_have_count(100)
    page.locator("#trials a").last.click()
    current = page.locator("#trials [aria-current] b")
    last = int(current.inner_text().removeprefix("plain-"))
    page.keyboard.press("j")
    expect(current).to_have_text(f"plain-{last + 1}")
    page.reload()
    expect(current).to_be_in_viewport()
    page.keyboard.press("k")
    expect(page.locator("#trial h2")).to_contain_text(f"plain-{last}")
    expect(current).to_be_in_viewport()


def test_on_a_phone_each_side_is_named_and_no_table_is_cut(open_page, regressed):
    page = open_page(regressed, **PHONE)
    assert page.locator(".scroll").evaluate_all("all => all.every(each => each.scrollWidth <= each.clientWidth)")
    section(page, "Against the baseline").get_by_role("link", name="退款").click()
    theirs = page.locator("#parting ~ .theirs")
    theirs.locator(".step").last.scroll_into_view_if_needed()
    expect(theirs.get_by_text("baseline round 1")).to_be_in_viewport()
    expect(page.locator("#parting ~ .ours").get_by_text("this trial, round 1")).to_be_visible()


def test_ids_and_counts_in_the_reasons_are_links(open_page, tmp_path):
    tools = {"a": "wipe", "2": "wipe", "fine": "read"}  # two ids are also words of the sentence
    transcripts = [{"id": id, "messages": talk(("Go.", use(name), "Hm."))} for id, name in tools.items()]
    cases = [{"id": id, "allowed_tools": ["read"], "expected": {"final_contains": "Hm"}} for id in tools]
    page = open_page(scored(tmp_path, transcripts, {"cases": cases}))
    links = page.locator(".verdict a")
    expect(links).to_have_text(["2 trials", "a", "2", "33.3%"])
    links.first.click()
    expect(page.locator("#trials b")).to_have_text(["a", "2"])
    page.go_back()
    links.nth(2).click()
    expect(page.locator("#trial h2")).to_have_text("2failed")


def test_a_judged_trial_links_each_claim_to_its_words_and_its_evidence(open_page, judged):
    page = open_page(judged, "#trial=t")
    expect(page.locator("#step-3 > .text mark", has_text="Zeta carries")).to_be_in_viewport()
    expect(section(page, "Metrics")).to_contain_text("size0.5Wordy.")
    claims = section(page, "Audit of claims").get_by_role("listitem")
    expect(claims.filter(has_text="doubted")).to_contain_text("Its evidence was not found at an earlier step.")
    for verdict, words, evidence in [("supported", "The first is", "A-1000"), ("bluff", "Zeta carries", "Hermes 65")]:
        claim = claims.filter(has_text=verdict)
        claim.get_by_role("link", name="step 3").click()
        expect(page.locator("#step-3 > .text mark", has_text=words)).to_be_in_viewport()
        claim.get_by_role("link", name="step 2").click()
        expect(page.locator("#step-2 mark", has_text=evidence).first).to_be_in_viewport()


def test_a_quote_is_marked_wherever_it_stands_by_itself(open_page, tmp_path):
    result = "A: unpaid. B: paid. C: unpaid. D: paid."
    claim = {"step": 3, "quote": "None is settled", "bluff": "contradicted", "evidence": 2, "evidence_quote": "paid"}
    transcripts = [{"id": "t", "messages": talk(("Orders?", use("list_orders", result), "None is settled."))}]
    page = open_page(scored(tmp_path, transcripts, judge=judge_giving(claims=[claim])), "#trial=t")
    marks = page.locator("#step-2 mark.cited")
    expect(marks).to_have_text(["paid", "paid"])
    assert [each.evaluate("mark => mark.previousSibling.data.slice(-3)") for each in marks.all()] == ["B: ", "D: "]


def test_each_step_names_its_agent_also_inside_a_call(open_page):
    def asking(name, helper):
        @tool
        def ask(question: str) -> str:
            """Ask a colleague."""
            return helper.invoke({"messages": said(question)})["messages"][-1].text

        return create_agent(ScriptedChatModel([call("ask", question="40 + 2?"), "It is 42."]), [ask], name=name)

    desk = asking("desk", asking("lead", create_agent(ScriptedChatModel("42"), name="maths")))
    page = open_page(run(desk, {}, real_tools="all"), "#trial=a")
    expect(page.locator(".stats")).to_contain_text("desk, lead, maths")
    expect(page.locator(".tool_call > .head .agent")).to_have_text(["desk", "lead"])
    expect(page.locator(".nested .nested .step")).to_contain_text(re.compile("maths.*not shown to the user.*42"))


def test_an_attached_image_is_shown_in_the_turn_that_sent_it(open_page):
    for folder, colour in (("one", "red"), ("two", "blue")):
        Path(folder).mkdir()
        Path(folder, "photo.png").write_bytes(documents.png(colour))
    Path("broken.png").write_bytes(b"no image")
    turns = [
        {"user": "This?", "attachments": ["broken.png", "one/photo.png"]},
        {"user": "Or this?", "attachments": ["two/photo.png"]},
    ]
    page = open_page(run(create_agent(ScriptedChatModel("Hm.")), {"turns": turns}), "#trial=a")
    images = page.locator(".user_input img")
    expect(images).to_have_count(2)
    expect(images.last).to_have_js_property("naturalWidth", 40)
    assert images.first.get_attribute("src") != images.last.get_attribute("src")
