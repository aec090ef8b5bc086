"""Each figure in a skill's reasons leads to the trials that it stands for."""

import json
from pathlib import Path

import pytest

from evaluator_agent import evaluate_skill
from evaluator_agent.testing import ScriptedChatModel, call

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.parametrize("language", ["en", "zh"])
NAME = "quiz-2"  # its digit is also a count in the reasons


def write_skill(name=NAME, tasks=6, triggers=()):
    folder = Path("skills", name)
    (folder / "evals").mkdir(parents=True)
    (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: Knows.\n---\nAsk the user which. Say 42.\n")
    cases = [
        {"id": f"c{n}", "task_description": f"Go {n}.", "expected": {"final_contains": "42"}} for n in range(tasks)
    ]
    if cases:
        (folder / "evals/evals.yaml").write_text(json.dumps({"cases": cases}))
    if triggers:
        requests = [{"query": each, "should_trigger": True} for each in triggers]
        (folder / "evals/trigger-eval.json").write_text(json.dumps(requests))
    return folder


def offers(messages, name=NAME):
    return f"<name>{name}</name>" in messages[0].text


def follow_skill(messages):
    if len(messages) == 2 and offers(messages) and "Go" in messages[1].text:
        return call("activate_skill", name=NAME)
    return "42" if "Say 42" in messages[-1].text else "No idea."


def evaluate(folder, reply, language, **options):
    options = {"rounds": 1, "draft": False} | options
    return evaluate_skill(folder, ScriptedChatModel(reply), language=language, **options)


def assert_links(page, *expected):
    """Each link of the reasons, in order: its text, and how many passed, failed and unscored trials it lists."""
    links = page.locator(".verdict a")
    expect(links).to_have_text([text for text, *_ in expected])
    for link, (_, *counts) in zip(links.all(), expected, strict=True):
        link.click()
        for status, count in zip(("passed", "failed", "unscored"), counts, strict=True):
            expect(page.locator(f"#trials a > .{status}")).to_have_count(count)
        page.go_back()


def test_a_lift_and_the_requests_that_went_astray(open_page, language):
    page = open_page(evaluate(write_skill(triggers=["Quiz me.", "Test me."]), follow_skill, language))
    assert_links(page, ("100%", 6, 0, 0), ("0%", 0, 6, 0), ("2", 0, 2, 0))
    assert NAME in page.locator(".verdict li").last.locator("span").all_inner_texts()[language == "en"]


def test_the_count_of_failed_trials(open_page, language):
    def reply(messages):
        return follow_skill(messages) if len(messages) == 2 else "Which quiz do you mean?"

    assert_links(open_page(evaluate(write_skill(), reply, language)), ("6", 0, 6, 0))


def test_the_unscored_trials_of_the_other_arm(open_page, language):
    def reply(messages):
        if not offers(messages) and messages[-1].text in ("Go 2.", "Go 4."):
            raise ConnectionError("The provider is down.")
        return follow_skill(messages)

    # In order, as a run whose first trial to end gets no answer stops there.
    assert_links(open_page(evaluate(write_skill(), reply, language, concurrency=1)), ("2", 0, 0, 2))


def test_the_pass_rates_with_and_without_a_skill_that_misleads(open_page, language):
    def reply(messages):
        return "41" if len(messages) > 2 and offers(messages, "rival") else follow_skill(messages)

    write_skill("rival", tasks=0)
    page = open_page(evaluate(write_skill(), reply, language, library="skills"))
    passing, failing = ("100%", 6, 0, 0), ("0%", 0, 6, 0)
    assert_links(page, passing, failing, passing, failing, failing, passing)


def test_the_rates_with_and_without_a_skill_that_takes_tasks_and_requests(open_page, language):
    def reply(messages):
        if len(messages) == 2 and offers(messages):
            return call("activate_skill", name="rival" if offers(messages, "rival") else NAME)
        return "42"

    write_skill("rival", tasks=0, triggers=["Beat it."])
    page = open_page(evaluate(write_skill(triggers=["Quiz me.", "Test me."]), reply, language, library="skills"))
    tasks = ("100%", 6, 0, 0)  # the answer is right whichever skill is opened
    assert_links(page, tasks, tasks, ("100%", 8, 0, 0), ("0%", 6, 2, 0), ("8", 6, 2, 0))


def test_a_provisional_lift_lists_the_authors_cases_with_the_drafts(open_page, language):
    drafts = {"evals": [{"prompt": f"Go on {n}.", "assertions": ["Gives the number"]} for n in range(6)]}

    def judge(messages):
        score = 1 if "No idea" in messages[-1].text else 5
        verdict = {"correctness": score, "process": 4, "efficiency": 4, "reason": "Compared."}
        return json.dumps(drafts if '"evals"' in messages[0].text else verdict)

    page = open_page(evaluate(write_skill(tasks=1), follow_skill, language, draft=True, judge=ScriptedChatModel(judge)))
    assert_links(page, ("100%", 7, 0, 0), ("0%", 0, 7, 0))
    page.locator(".verdict a").last.click()
    for request in ("Go on 3.", "Go 0."):
        page.get_by_role("searchbox").fill(request)
        expect(page.locator("#trials a")).to_have_count(1)
        page.locator("#trials a", has_text=request).click()
        expect(page.locator(".user_input")).to_contain_text(request)
        expect(page.locator(".model_output")).to_contain_text("No idea.")


@pytest.mark.parametrize("losses", [0, 1])
def test_the_rounds_that_were_won_and_lost_blind(open_page, language, losses):
    cases = [{"id": f"c{n}", "task_description": f"Go {n}.", "open_ended": True} for n in range(6)]
    (folder := write_skill(tasks=0)).joinpath("evals/evals.yaml").write_text(json.dumps({"cases": cases}))
    answers = iter(["Dull."] * losses + ["Vivid."] * 6)  # the rest are ties

    def reply(messages):
        if not offers(messages):
            return "Plain."
        return call("activate_skill", name=NAME) if len(messages) == 2 else next(answers, "Plain.")

    def judge(messages):
        if '"better"' not in messages[0].text:
            return json.dumps({"correctness": 5, "process": 5, "efficiency": 5, "reason": "Fine."})
        first, _, second = messages[1].text.partition("Response B:")
        return json.dumps({"reason": "Compared.", "better": "B" if "Vivid" in second or "Dull" in first else "A"})

    page = open_page(evaluate(folder, reply, language, rounds=2, judge=ScriptedChatModel(judge)))
    rates = ("100%", 12, 0, 0)
    assert_links(page, rates, rates, ("50%", 6, 0, 0), *[("8.3%", 1, 0, 0)] * losses)
    page.locator(".verdict a").last.click()
    expect(page.locator("#trials .gist")).to_have_text(["Dull."] if losses else ["Vivid."] * 6)
