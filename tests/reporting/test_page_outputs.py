from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest

from evaluator_agent import evaluate_skill
from tests import documents

expect = pytest.importorskip("playwright.sync_api").expect


def test_a_trials_files_are_shown_and_never_run(open_page, hostile_text):
    Path("memo/evals").mkdir(parents=True)
    Path("memo/SKILL.md").write_text("---\nname: memo\ndescription: Makes memos.\n---\nMake it.\n")
    Path("memo/evals/evals.yaml").write_text("cases: [{id: a, task_description: Go., expected: {file_exists: x.svg}}]")
    files = {
        "a b/memo #1.pdf": documents.pdf("Invoice 42"),
        "chart.png": documents.png("blue"),
        "broken.xlsx": b"PK",
        "x.svg": '<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>',
        "x.html": hostile_text.replace("\0", ""),
    }
    page = open_page(evaluate_skill("memo", documents.maker(files), rounds=1, draft=False), "#trial=a%231")

    outputs = page.locator(".output")
    expect(outputs.filter(has_text="memo #1.pdf")).to_contain_text("Invoice 42")
    expect(outputs.filter(has_text="broken.xlsx")).to_contain_text("2 bytes not readThe file is broken")
    expect(outputs.filter(has_text="x.svg")).to_contain_text('onload="alert(1)"')
    expect(outputs.locator("img")).to_have_js_property("naturalWidth", 40)
    links = {link.inner_text(): link.evaluate("link => link.href") for link in outputs.get_by_role("link").all()}
    assert links.keys() == files.keys() - {"x.svg", "x.html"}
    assert all(Path(url2pathname(urlparse(url).path)).read_bytes() == files[name] for name, url in links.items())
