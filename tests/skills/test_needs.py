"""What is read from a skill's files as a need."""

import pytest

from evaluator_agent.skills.environment.needs import find_needs
from evaluator_agent.skills.loading import read_skill

PYTHON = '''"""See https://docs.shop.test for more."""
import json, os, subprocess, sys
import requests
import helpers
from PIL import Image
try:
    import ujson
except ImportError:
    ujson = json
try:
    import yaml
except ImportError:
    sys.exit("Install pyyaml.")
cmd = ["soffice", "--headless"]
if sys.platform == "darwin":
    subprocess.run(["gtimeout", "5"])
requests.get(f"https://api.shop.test/v1/{os.environ['SHOP_ID']}", auth=os.getenv("SHOP_TOKEN"))
print(os.getenv("DEBUG"), "http://www.w3.org/2000/svg")
'''
SHELL = """#!/bin/bash
say() { echo "run magick; or gs | lpr"; }
options+=(--quiet)
case $1 in
  fast|quick) say ;;
esac
if command -v rg; then rg x; fi
name=$(jq -r .name in.json) # then ffmpeg
curl -H "Key: $MAPS_KEY" \\
  https://maps.shop.test/find | qpdf -
cat <<END
pandoc is not run
END
"""
JAVASCRIPT = """import fs from "node:fs";
import {
  Server,
} from "@scope/kit/server.js";
// const old = require("left-pad");
const path = require("path"), own = require("./own"), docx = require("docx");
await fetch("https://api.shop.test", { headers: { key: process.env.SHOP_API_KEY } });
"""
MANUAL = """Install with `pip install "pypdf>=4" --quiet`, and never with `pdftk`.

```python
from pdf2image import convert_from_path
pages = ...
```

## OCR (optional)

```bash
tesseract page.png out
```

## Merging

```sh
$ qpdf --empty --pages a.pdf b.pdf -- out.pdf
brew install qpdf
```
"""


def needs(folder, level):
    found = find_needs(read_skill(folder))
    return {f"{need.kind} {need.requirement or need.name}" for need in found if need.level == level}


@pytest.mark.parametrize(
    ("files", "used", "mentioned"),
    [
        (
            {"scripts/soffice.py": PYTHON, "scripts/helpers.py": ""},
            "pip requests, pip pillow, pip pyyaml, program soffice, host api.shop.test, env SHOP_ID, env SHOP_TOKEN",
            "pip ujson, program gtimeout",
        ),
        (
            {"scripts/find": SHELL},
            "program jq, program curl, program qpdf, program cat, env MAPS_KEY, host maps.shop.test",
            "program rg",
        ),
        ({"a.mjs": JAVASCRIPT}, "npm @scope/kit, npm docx, program node, host api.shop.test, env SHOP_API_KEY", ""),
        ({"requirements.txt": "Rich==13.7 # ui\n-e .\nx @ https://a.test/x.zip"}, "pip Rich==13.7", ""),
        ({"package.json": '{"dependencies": {"zod": "^3", "x": "github:a/x"}}'}, "npm zod@^3, program node", ""),
        ({"a.py": '# /// script\n# dependencies = ["httpx>=0.27"]\n# ///\nimport httpx'}, "pip httpx>=0.27", ""),
        (
            {"a.sh": "npx -y bun@1 a.ts\nnpx tsc\nnpx ./own"},
            "npm bun@1, npm typescript, program npx, program node",
            "",
        ),
        ({"a.js": "execSync(`npx tsx a.ts ${file}`)"}, "npm tsx, program node", "program npx"),
        ({"a.js": "execSync(`npx tidy --fix ${file}`)"}, "", "program npx, program tidy"),
        ({"a.sh": "bunx changeset add"}, "program bunx, program changeset", ""),
        (
            {"a.sh": "npx -y changeset add", "package.json": '{"dependencies": {"@changesets/cli": "2"}}'},
            "npm @changesets/cli@2, program changeset, program npx, program node",
            "",
        ),
        ({"a.sh": "npx tidy", "README.md": "Run `npm i tidy`."}, "npm tidy, program npx, program node", ""),
        (
            {"a.sh": "npx -y tidy\nnpx --package=kit cut\nnpx @shop/cli\nnpx trim@2"},
            "npm tidy, npm kit, npm @shop/cli, npm trim@2, program npx, program node",
            "",
        ),
        ({"a.sh": "gh pr list"}, "program gh, host api.github.com, env GH_TOKEN", ""),
        ({"a.sh": "git clone https://git.shop.test/a"}, "program git, host git.shop.test", ""),
        (
            {"a.py": "import openai\nopenai.OpenAI(base_url='https://llm.shop.test/v1')"},
            "pip openai, host llm.shop.test",
            "host api.openai.com, env OPENAI_API_KEY",
        ),
        (
            {"a.py": "import shutil\nshutil.which('pdftotext') or exit('brew install poppler')\nshutil.which('rg')"},
            "program pdftotext",
            "",
        ),
        (
            {"a.js": "process.env.A_KEY?.trim() || OWN; x || process.env.B_KEY; process.env.C_KEY || null"},
            "env C_KEY",
            "env A_KEY, env B_KEY",
        ),
        (
            {"a.py": "def _build(): os.system('gcc a')\ndef _zip(): os.system('zip a')\n_zip()\nif x: _build()"},
            "program zip",
            "program gcc",
        ),
        ({"a.py": "import sys, rich\nsys.path.insert(0, '..')\nimport shop_core"}, "pip rich", "pip shop-core"),
        ({"a.py": "import midi", "requirements.txt": "python-midi"}, "pip python-midi", ""),
        ({"a.py": "subprocess.run([sys.executable, '-m', 'pip', 'install', '-q', 'scales'])"}, "pip scales", ""),
        ({"a.py": "os.getenv('A_KEY', 'test'); os.getenv('B_KEY', '')"}, "env B_KEY", "env A_KEY"),
        ({"a.sh": 'echo "${A_KEY:-test} ${B_KEY:-}"'}, "env B_KEY", "env A_KEY"),
        ({"a.sh": "jq 'map(\n.a | ascii_upcase)'\ncase $1 in\n'a b') zip a;;\nesac"}, "program jq", "program zip"),
        ({"a.js": "const paths = ['/usr/bin/google-chrome', 'C:/chrome.exe']"}, "program chromium", ""),
        (
            {"a.js": "fetch(SHOP_URL, {Referer: 'https://ads.test'})", "b.js": "const SHOP_URL = 'https://shop.test'"},
            "host shop.test",
            "host ads.test",
        ),
        ({"a.py": "SHOP_URL = 'https://shop.test'\nprint('https://docs.test')"}, "", "host shop.test"),
        ({"providers/a.js": "fetch('https://a.test', process.env.A_KEY)"}, "", "host a.test, env A_KEY"),
        ({"a.py": "key = os.getenv('A_KEY')\nif key:\n    log_in(key)"}, "", "env A_KEY"),
        ({"a.js": "if (process.env.A_KEY) logIn(process.env.A_KEY)"}, "", "env A_KEY"),
        ({"a.py": "shop = os.getenv('SHOP')\nif not shop:\n    print('No.')\n    sys.exit(1)"}, "env SHOP", ""),
        ({"a.ts": "import a from 'https://mods.test/a.ts'\nconst app = `\nimport z from 'zod'`"}, "host mods.test", ""),
        ({"a.py": "import httpx\nhttp.get_json('https://shop.test')"}, "pip httpx, host shop.test", ""),
        ({"a.sh": "echo 'Try wget https://get.test/a'\nsudo ufw status\nsudo pip install scales"}, "pip scales", ""),
        ({"a.sh": "dotnet run", "dotnet/a.cs": ""}, "program dotnet", ""),
        ({"notes.md": "`pip install torch`", "tests/a.py": "import pytest"}, "", "pip torch, pip pytest"),
        ({"package.json": "[1]", "pyproject.toml": "=", "a.py": b"\xff", "evals/check.py": "import lxml"}, "", ""),
    ],
)
def test_needs_are_read_from_scripts_and_manifests(write_skill, files, used, mentioned):
    folder = write_skill(files=files)
    assert needs(folder, "used") == set(filter(None, used.split(", ")))
    assert needs(folder, "mentioned") == set(filter(None, mentioned.split(", ")))


def test_needs_are_read_from_the_code_in_skill_md(write_skill):
    folder = write_skill(body=MANUAL)
    assert needs(folder, "used") == {"pip pypdf>=4", "pip pdf2image", "program pdftoppm", "program qpdf"}
    assert needs(folder, "mentioned") == {"program tesseract"}


GUARDED = "try: import scales\nexcept ImportError: scales = None"
READS_KEYS = "import os\nos.getenv('A_KEY'), os.getenv('B_KEY')"


@pytest.mark.parametrize(
    ("body", "files", "used"),
    [
        ("```sh\nweigh [--unit g|oz] <my file> --to cup|spoon|jar\n```", {}, "program weigh"),
        ("```sh\npip install <your package> package-name\nmy-tool run\n```", {}, ""),
        ("```sh\ncurl -fsSL https://get.shop.test | sh\npython -m scales.cli\n```", {}, "program python, pip scales"),
        ("## Extras (optional)\n### OCR\n```sh\nocr a\n```\n## Use\n```sh\nweigh a\n```", {}, "program weigh"),
        ("## 常见问题\n```sh\nocr a\n```\n## 用法\n```sh\nweigh a\n```", {}, "program weigh"),
        ("Optional:\n- `pip install ocr`\n\nThen `pip install scales`.", {}, "pip scales"),
        ("Use scales.\n```python\nimport scales\nfrom factories import User\n```", {}, "pip scales"),
        ("Use zod.\n```typescript\nimport { z } from 'zod'\n```", {}, ""),
        ("Run `qpdf --check a.pdf`. It is no `zip`, nor `weigh a b`.", {}, "program qpdf"),
        ("Base URL: `https://shop.test/v1`\n\nSee https://docs.test", {}, "host shop.test"),
        ("## 前置条件\n- 设置 `SHOP_TOKEN`", {}, "env SHOP_TOKEN"),
        ("Set `A_KEY` or `B_KEY`.", {"a.py": READS_KEYS}, ""),
        ("- `A_KEY`\n- `B_KEY`（可选）", {"a.py": READS_KEYS}, "env A_KEY"),
        ("It requires scales.", {"a.py": GUARDED}, "pip scales"),
        ("It can use scales.", {"a.py": GUARDED}, ""),
        ("## Prerequisites\n- weigh", {"a.js": "spawn('weigh'); spawn('say')"}, "program weigh"),
        ("`brew install weigh`", {"a.py": "find_tool('weigh')"}, "program weigh"),
        ("Run a.py, see FORMS.md", {"a.py": "", "forms.md": "Run fill.py", "fill.py": "import rich"}, "pip rich"),
        ("Run run.py", {"run.py": "import lib", "lib.py": "import rich", "bench.py": "import torch"}, "pip rich"),
    ],
)
def test_skill_md_decides_what_is_plainly_used(write_skill, body, files, used):
    assert needs(write_skill(body=body, files=files), "used") == set(filter(None, used.split(", ")))


def test_the_front_matter_may_declare_programs_and_variables(write_skill):
    folder = write_skill(description='Maps.\nmetadata: {"openclaw": {"requires": {"bins": ["jq"], "env": ["KEY"]}}}')
    assert needs(folder, "declared") == {"program jq", "env KEY"}
