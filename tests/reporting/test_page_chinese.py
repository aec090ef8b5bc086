"""The page in Chinese. All that the users and agents here write is Chinese, so any English on it would be ours."""

import json
import re
import runpy
from pathlib import Path
from urllib.parse import quote

import pytest

from evaluator_agent import evaluate, evaluate_skill
from tests import documents
from tests.trials import agent_of, at_once, judge_giving, use

expect = pytest.importorskip("playwright.sync_api").expect
ROOT = Path(__file__).parents[2]
SCRIPTS = sorted((ROOT / "evaluator_agent/reporting/page/script").glob("*.js"))
# Names, which are the same in every language.
NAMES = r"`[^`]*`|--[a-z-]+|[\w./\\-]*[._/\\\d][\w./\\-]*|\b(?:token|pass|ID|UTC|kB|RuntimeError|scripted)\b"
PYTHON_NAMES = "LangChain|skill-creator|<locals>|<lambda>"
# Every text and label, folded or not, but for code and the case's own JSON.
TEXTS = """[...document.body.querySelectorAll(":not(script, noscript, code, code *, .tree *)")].flatMap((each) => [
    ...[...each.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE).map((node) => node.data),
    ...["title", "aria-label", "placeholder", "alt", "data-column"].map((name) => each.getAttribute(name) ?? ""),
]).concat(document.title)"""
REFUND = {
    "id": "退款",
    "name": "退一笔款",
    "turns": [{"user": "给订单 12345 退款。", "slots": {"订单": "12345"}}],
    "expected_result": "订单已退款。",
    "ability_tags": ["售后"],
    "scenario": "商店",
    "difficulty": "hard",
    "set": "dynamic",
    "expected": {"calls": [{"tool": "查询"}, {"tool": "物流"}, {"tool": "refund_order", "args": {"订单": "12345"}}]},
    "milestones": [{"name": "退了款", "expected": {"tools_called": ["refund_order"]}}],
}


def english_on(page):
    texts = {re.sub(f"{NAMES}|{PYTHON_NAMES}", " ", text, flags=re.ASCII) for text in page.evaluate(TEXTS)}
    return {text for text in texts if re.search("[A-Za-z]{2}", text)}


def refunder(result):
    looks = at_once(use("查询", "已付款", 订单="12345"), use("物流", "长" * 2000))
    return agent_of([looks, use("refund_order", result, 订单="12345"), "已为您退款，订单 12345 退款成功。"])


@pytest.fixture(scope="module")
def bluffed(tmp_path_factory):
    suite = {"name": "商店", "rounds": 2, "cases": [REFUND], "metrics": {"长度": lambda case, trajectory: 1}}
    options = {"judge": judge_giving(reason="读起来不错。"), "store": tmp_path_factory.mktemp("store")}
    sound = evaluate(refunder("已退款"), suite, language="en", **options)
    return evaluate(refunder(RuntimeError("被拒")), suite, baseline=sound.run_id, language="zh", **options)


def test_no_view_of_a_run_holds_english(open_page, bluffed):
    page = open_page(bluffed)
    expect(page.locator("html")).to_have_attribute("lang", "zh-CN")
    expect(page).to_have_title("无法判定：商店")
    expect(page.locator(".rounds")).to_be_visible()
    english = english_on(page)
    page.locator("#overview a[href*='beside']").first.click()
    expect(page.locator(".sides .side")).to_have_text(["本次试验 · 第 1 轮", "基线 · 第 1 轮"])
    english |= english_on(page)
    for place, shown in [("trial=退款", "证据"), ("view=trials", "选择一次试验"), ("trial=无", "没有试验“无”")]:
        page = open_page(bluffed, f"#{place}")
        expect(page.locator("#trial")).to_contain_text(shown)
        expect(page.locator("#found")).to_have_text("2 次试验")
        english |= english_on(page)
    assert english == set()


def test_no_view_of_candidates_holds_english(open_page):
    candidates = {"旧": {"agent": lambda messages: "已发货。"}, "新": {"agent": lambda messages: "不知道。"}}
    cases = [{"id": "订单", "task_description": "到哪了？", "expected": {"final_contains": "发货"}}]
    page = open_page(evaluate(None, {"name": "商店", "cases": cases, "candidates": candidates}, language="zh"))
    page.locator("td.outcome a").last.click()
    expect(page.locator(".candidate")).to_contain_text(["已发货。", "不知道。"])
    assert english_on(page) == set()


def test_no_view_of_a_skill_holds_english(open_page):
    Path("m-1/evals").mkdir(parents=True)
    Path("m-1/SKILL.md").write_text("---\nname: m-1\ndescription: 写备忘录。\n---\n写出来。\n", encoding="utf-8")
    cases = "cases: [{id: 甲, task_description: 写吧。, expected: {file_exists: x.txt}}]"
    Path("m-1/evals/evals.yaml").write_text(cases, encoding="utf-8")
    model = documents.maker({"x.bin": b"\0"})
    page = open_page(evaluate_skill("m-1", model, rounds=1, draft=False, language="zh"))
    expect(page.locator(".rounds")).to_be_visible()
    english = english_on(page)
    page.locator(".rounds .marks a").first.click()
    expect(page.locator(".output")).to_contain_text("不是文本")
    page.locator(".model_output, .background .text:not(.tree)").evaluate_all("all => all.forEach(x => x.remove())")
    assert english | english_on(page) == set()  # without what the model read and wrote


def test_search_finds_a_label_as_it_is_on_screen(open_page, bluffed):
    page = open_page(bluffed, "#view=trials")
    for word in ("虚报", "困难"):
        page.get_by_role("searchbox", name="搜索").fill(word)
        page.locator(f"#trials a[href*='{quote(word)}']").first.click()
        expect(page.locator("#trial mark.hit").first).to_have_text(word)
    page.get_by_role("searchbox", name="搜索").fill("最早出错了吗")
    expect(page.locator("#found")).to_contain_text("0 次试验（共 2 次）")


def test_a_figure_in_a_reason_is_a_link(open_page, bluffed):
    page = open_page(bluffed)
    page.locator(".verdict").get_by_role("link", name="0%", exact=True).click()
    expect(page.get_by_role("combobox", name="状态")).to_have_value("failed")


def test_without_scripts_the_page_is_chinese_too(open_page, bluffed):
    expect(open_page(bluffed, java_script_enabled=False).locator("noscript p")).to_contain_text("需要 JavaScript")


def test_an_english_page_holds_no_translations(open_page, regressed):
    page = open_page(regressed)
    expect(page.locator("html")).to_have_attribute("lang", "en")
    assert json.loads(page.locator("#messages").text_content()) == []


def test_every_call_in_the_script_is_extracted_and_no_sentence_is_outside_one():
    extracted = runpy.run_path(str(ROOT / ".ci/catalogues.py"))["SCRIPT_CALL"]
    rest = "\n".join(extracted.sub("", path.read_text(encoding="utf-8")) for path in SCRIPTS)
    rest = re.sub(r"(?s:/\*\*.*?\*/)|(?<!\S)// .*", "", rest)
    assert re.findall(r"\b(?:t|plural)\(\w*", rest) == ["t(message", "t(count"]  # their definitions
    assert re.findall(r"""["`](?:[A-Z][a-z]+|[a-z]+(?= [a-z]))[a-z ,.]*["`]""", rest) == ['"Dimensions"']


def test_on_a_phone_no_short_label_breaks_between_its_characters(open_page, bluffed):
    labels = open_page(bluffed, viewport={"width": 390, "height": 800}).locator("th span, td.short > *, .figure > *")
    expect(labels.filter(has_text="次工具调用")).to_be_visible()
    broken = labels.evaluate_all("all => all.filter(each => each.getClientRects().length > 1).map(x => x.innerText)")
    assert [text for text in broken if " " not in text or "次工具调用" in text] == []
