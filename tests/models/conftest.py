import json
from pathlib import Path

import pytest


@pytest.fixture
def skill():
    """A skill with two cases, which pass if the answer holds "Hello"."""
    Path("demo/evals").mkdir(parents=True)
    Path("demo/SKILL.md").write_text("---\nname: demo\ndescription: Greets people.\n---\nSay hello.\n")
    evals = [{"prompt": f"Greet {name}.", "assertions": [{"type": "contains", "value": "Hello"}]} for name in "AB"]
    Path("demo/evals/evals.json").write_text(json.dumps({"evals": evals}))
    return "demo"
