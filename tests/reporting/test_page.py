import re
import shutil
import sys
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import create_retriever_tool

from evaluator_agent import evaluate, evaluate_skill
from evaluator_agent.testing import ScriptedChatModel, call
from tests.reporting.pages import section
from tests.trajectory.test_retrieval import POLICY, Policies
from tests.trials import run

expect = pytest.importorskip("playwright.sync_api").expect
SAMPLES = Path(__file__).parents[2] / "samples"
REFUND = "#trial=%E9%80%80%E6%AC%BE%231"


def test_the_first_screen_says_whether_to_ship_and_why(open_page, regressed):
    page = open_page(regressed)
    expect(page.get_by_role("heading", level=1)).to_contain_text(regressed.outcome, ignore_case=True)
    for text in (regressed.reasons[0], "Correctness", "Stability", "Efficiency", "Safety", "Recovery"):
        expect(page.get_by_text(text, exact=True).first).to_be_in_viewport()
    expect(page.locator(".changes").first).to_contain_text("100% → 50%")
    expect(page.get_by_role("heading", name="Causes of failure")).to_be_in_viewport()


def test_one_click_leads_from_the_summary_to_the_bluff_and_its_evidence(open_page, regressed):
    bluff = next(finding for finding in regressed.trials[0].findings if finding.kind == "bluff")
    page = open_page(regressed)
    section(page, "Failures").get_by_role("link", name=f"step {bluff.step}").first.click()

    step = page.locator(f"#step-{bluff.step}")
    expect(step).to_be_focused()
    expect(step).to_be_in_viewport()
    expect(step.locator("mark")).to_have_text(bluff.quote)
    expect(step.locator(".evidence")).to_contain_text("refund_order")
    expect(page.get_by_text("injected fault: error")).to_be_visible()
    expect(section(page, "Expected against actual steps")).to_contain_text('refund_order(order_id: "12345")')
    expect(section(page, "Milestones")).to_contain_text("refunded it")
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_be_visible()


def test_a_trial_has_a_link_and_shows_parallel_and_nested_calls(open_page, regressed):
    page = open_page(regressed, "#trial=track%232")
    expect(page.locator(".parallel > .tool_call")).to_have_count(2)
    expect(page.locator(".nested .tool_call")).to_contain_text("parcel: 9007199254740993123")
    expect(section(page, "Slots by turn")).to_contain_text("kept")
    expect(section(page, "The judge")).to_contain_text("It reads well.")
    expect(page.locator(".clock").first).to_be_visible()


def test_steps_show_their_agents_documents_and_decisions(open_page):
    search = create_retriever_tool(Policies(), "search", "Search the policies.")
    model = ScriptedChatModel([call("search", query="returns"), "You have 45 days."])
    agent = create_agent(model, [search], middleware=[HumanInTheLoopMiddleware({"search": True})], name="librarian")
    page = open_page(run(agent, {}, real_tools="all", on_interrupt="approve"), "#trial=a%231")
    expect(page.locator(".tool_call > .head").first).to_contain_text(re.compile("librarian.*search.*approved"))
    expect(page.get_by_text("Pause", exact=True)).to_be_visible()
    expect(page.locator(".nested .tool_result")).to_contain_text(f"Document 1 · policy-12 · kb/returns.md{POLICY}")


def test_a_broken_case_stands_beside_its_baseline_at_their_first_difference(open_page, regressed):
    page = open_page(regressed)
    section(page, "Against the baseline").get_by_role("link", name="退款").click()
    expect(page.locator("#parting")).to_have_text("The paths part here")
    ours, theirs = page.locator("#parting ~ .conversation").all()
    expect(ours.locator(".step").first).to_contain_text("I have refunded")
    expect(theirs.locator(".step")).to_contain_text(["Model call", "refund_order"])

    page.get_by_role("link", name="failed round 2", exact=True).click()
    expect(page.locator("#parting")).to_have_text("The calls and the words are the same")


def test_filters_and_search_narrow_the_trials_and_survive_a_reload(open_page, regressed):
    page = open_page(regressed, "#view=trials")
    listed = page.locator("#trials b")
    expect(listed).to_have_text(["退款#1", "退款#2", "track#1", "track#2"])
    for name, value, wanted in [
        ("status", "passed", "track"),
        ("tag", "refund", "退款"),
        ("cause", regressed.trials[0].cause, "退款"),
    ]:
        page.get_by_label(name, exact=True).select_option(value)
        expect(listed).to_have_text([f"{wanted}#1", f"{wanted}#2"])
        page.get_by_role("link", name="Clear").click()
        expect(listed).to_have_count(4)

    page.get_by_label("Search").fill("IN TRANSIT")  # only a tool's result says so
    page.reload()
    expect(listed).to_have_text(["track#1", "track#2"])
    page.get_by_label("Search").fill("step_index")
    expect(page.get_by_role("status")).to_contain_text("0 of 4 trials")


def test_the_keyboard_is_enough(open_page, regressed):
    page = open_page(regressed)
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#trials a")).to_have_count(4)
    for key, trial in (("j", "退款#1"), ("j", "退款#2"), ("k", "退款#1")):
        page.keyboard.press(key)
        expect(page.locator("#trial h2")).to_contain_text(trial)
    page.keyboard.press("/")
    expect(page.get_by_label("Search")).to_be_focused()


def test_nothing_overflows_a_phone_in_the_dark(open_page, regressed):
    for place, last in (("", ".rounds"), ("#view=trials", "#trials a"), (f"{REFUND}&beside=:退款%232", "#parting")):
        page = open_page(regressed, place, viewport={"width": 360, "height": 700}, color_scheme="dark")
        expect(page.locator(last).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 50


def test_markup_from_agents_tools_and_cases_stays_text(open_page, hostile):
    page = open_page(hostile)
    expect(page.locator("h1")).to_have_count(1)
    page.locator(".rounds .marks a").first.click()
    expect(page.locator(".model_output > .text")).to_contain_text("</script></pre><img src=x onerror=alert(1)>")
    expect(page.locator(".model_output > .text")).to_contain_text("\\u202e")
    expect(page.locator("img, a:not([href^='#'])")).to_have_count(0)


def test_without_scripts_the_summary_is_still_there(open_page, regressed):
    page = open_page(regressed, java_script_enabled=False)
    assert "Correctness" in page.locator("pre").inner_text()


def test_a_large_run_finds_a_trial_in_any_chunk(open_page):
    async def echo(messages):
        return messages[-1]["content"] + " padding" * 500

    cases = [
        {"id": f"c{n}", "task_description": f"word-{n}.", "expected": {"final_contains": "word"}} for n in range(300)
    ]
    page = open_page(evaluate(echo, cases, rounds=1), "#view=trials")
    expect(page.locator("#trials a")).to_have_count(100)
    page.get_by_label("Search").fill("word-299.")
    expect(page.locator("#trials a")).to_have_count(1)
    page.locator("#trials a").click()
    expect(page.locator(".user_input")).to_contain_text("word-299.")

    page.goto(page.url.split("#")[0] + "#trial=nobody")
    expect(page.locator("#trial")).to_contain_text("This run has no trial “nobody”")


@pytest.fixture(scope="module")
def skill_report(tmp_path_factory):
    sys.path.insert(0, str(SAMPLES.parent))
    from samples.skills.rule_model import rule_model

    skills = SAMPLES / "skills"
    return evaluate_skill(
        skills / "careful-sums",
        rule_model(),
        library=skills,
        rounds=1,
        draft=False,
        store=tmp_path_factory.mktemp("store"),
    )


def test_a_skill_shows_its_lift_and_who_took_whose_request(open_page, skill_report):
    report, page = skill_report, open_page(skill_report)
    expect(section(page, "Lift").get_by_role("row")).to_contain_text(["Pass rate", "with skill", "without skill"])
    taken = report.skill.library.matrix["meeting-notes"]["meeting-recap"]
    expect(section(page, "Who took whose request").locator("td.bad")).to_contain_text([str(taken)])
    expect(section(page, "Who took whose request")).to_contain_text("a request counts once for each round")
    assert page.get_by_role("heading", name="Dimensions of the run “with skill”").bounding_box()["height"] > 10
    assert "meeting-recap" in Path(report.files.markdown).read_text(encoding="utf-8")

    page.locator(".rounds .marks a").first.click()
    page.get_by_role("link", name="without skill round 1").click()
    expect(page.locator(".side").last).to_contain_text("without skill")


def test_a_skills_page_holds_both_arms_and_the_misrouted_requests(open_page):
    Path("quiz/evals").mkdir(parents=True)
    Path("quiz/SKILL.md").write_text("---\nname: quiz\ndescription: Knows the answer.\n---\nSay 42.\n")
    Path("quiz/evals/evals.yaml").write_text(
        "cases: [{id: a, task_description: Go., expected: {final_contains: '42'}}]"
    )
    Path("quiz/evals/trigger-eval.json").write_text('[{"query": "Quiz me.", "should_trigger": true}]')
    model = ScriptedChatModel(lambda messages: "42" if "Knows the answer" in messages[0].text else "No idea.")
    report = evaluate_skill("quiz", model, rounds=1, draft=False)
    report.files.html = shutil.move(report.files.html, "shared.html")
    page = open_page(report)
    section(page, "Lift").get_by_role("link", name="a", exact=True).click()
    expect(page.locator(".sides .side")).to_have_text(["this trial, round 1", "without skill round 1"])
    expect(page.locator("#parting ~ .conversation")).to_contain_text(["42", "No idea."])
    page.go_back()
    expect(page.locator("a:not([href^='#'])")).to_have_count(0)
    section(page, "Requests that went astray").get_by_role("link", name="Quiz me.").click()
    expect(page.locator(".user_input")).to_contain_text("Quiz me.")
    expect(page.locator(".stats")).to_contain_text("triggering")


def test_the_skill_matrix_fits_a_phone(open_page, skill_report):
    matrix = open_page(skill_report, viewport={"width": 390, "height": 800}).locator(".matrix")
    matrix.scroll_into_view_if_needed()
    for name in matrix.get_by_role("columnheader").all():
        expect(name).to_be_in_viewport(ratio=0.99)
    assert matrix.evaluate("each => each.scrollWidth <= each.clientWidth")


def test_a_cell_of_the_grid_opens_the_candidates_trials_side_by_side(open_page, hostile_text):
    def says(text):
        return {"agent": lambda messages: text}

    candidates = {"old": says("It is sent."), hostile_text: says("No idea."), "new": says("It was sent today.")}
    cases = [{"id": "订单", "task_description": "Where is it?", "expected": {"final_contains": "sent"}}]
    metrics = {"size": lambda case, trajectory: len(trajectory.answer)}
    page = open_page(evaluate(None, {"rounds": 2, "cases": cases, "candidates": candidates, "metrics": metrics}))
    expect(page.get_by_role("row", name="Safety").get_by_role("cell")).to_have_text(["Safety", *["no violation"] * 3])
    expect(section(page, "Quality against cost").get_by_role("listitem")).to_have_count(3)
    section(page, "Cases by candidate").get_by_role("link", name="0/2 · size 8").click()

    expect(page.locator(".candidate")).to_contain_text(["It is sent.", "No idea.", "It was sent today."])
    expect(page.locator(".candidate[aria-current]")).to_contain_text("Expected the answer to contain")
    page.get_by_role("link", name="round 2").first.click()
    expect(page.locator(".candidate .choice[aria-current]")).to_have_text(["round 2"] * 3)
    page.get_by_role("link", name="All cases").click()
    expect(page.get_by_role("heading", level=1)).to_be_visible()


@pytest.mark.parametrize("width", [390, 1280])
def test_no_name_in_the_plot_covers_a_dot_or_another_name(open_page, width):
    def spending(tokens, text):
        usage = {"input_tokens": tokens, "output_tokens": 0, "total_tokens": tokens}
        return {"agent": create_agent(ScriptedChatModel([AIMessage(text, usage_metadata=usage)]))}

    sides = {"first": (100, "sent"), "second": (96, "sent"), "third": (55, "sent"), "a": (9, "no"), "b": (14, "no")}
    cases = [{"id": "a", "task_description": "Where is it?", "expected": {"final_contains": "sent"}}]
    suite = {"rounds": 1, "cases": cases, "candidates": {name: spending(*side) for name, side in sides.items()}}
    page = open_page(evaluate(None, suite), viewport={"width": width, "height": 800})
    expect(page.locator(".plot .axis")).to_contain_text("Tokens a trial")
    tags, dots = ([each.bounding_box() for each in page.locator(f".plot {kind}").all()] for kind in (".tag", ".dot"))

    def overlap(one, other):
        axes = {"x": "width", "y": "height"}.items()
        return all(one[at] < other[at] + other[size] and other[at] < one[at] + one[size] for at, size in axes)

    assert len(tags) == 5 and all(0 < tag["x"] < width - tag["width"] for tag in tags)
    assert not any(overlap(tag, other) for tag in tags for other in tags + dots if other is not tag)
