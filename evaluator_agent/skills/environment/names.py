"""Knowledge of names: which package provides a module, which system package a program, and what is always there."""

# Only where the package's name differs from the module's.
PIP_PACKAGES = {
    "Bio": "biopython",
    "Crypto": "pycryptodome",
    "OpenSSL": "pyopenssl",
    "PIL": "pillow",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "dns": "dnspython",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "faiss": "faiss-cpu",
    "ffmpeg": "ffmpeg-python",
    "fitz": "pymupdf",
    "frontmatter": "python-frontmatter",
    "git": "gitpython",
    "github": "pygithub",
    "google.auth": "google-auth",
    "google.genai": "google-genai",
    "google.generativeai": "google-generativeai",
    "google.oauth2": "google-auth",
    "google.protobuf": "protobuf",
    "googleapiclient": "google-api-python-client",
    "jwt": "pyjwt",
    "magic": "python-magic",
    "mpl_toolkits": "matplotlib",
    "odf": "odfpy",
    "pdfminer": "pdfminer.six",
    "pkg_resources": "setuptools",
    "pptx": "python-pptx",
    "psycopg2": "psycopg2-binary",
    "serial": "pyserial",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "slugify": "python-slugify",
    "websocket": "websocket-client",
    "whisper": "openai-whisper",
    "yaml": "pyyaml",
}
# The packages of well-known commands that `npx` runs.
NPM_PACKAGES = {
    **{name: name for name in ("bun", "eslint", "jest", "playwright", "prettier", "ts-node", "tsx", "vite", "vitest")},
    "mmdc": "@mermaid-js/mermaid-cli",
    "tsc": "typescript",
}
# Many packages share each of these, so the name of the import alone does not tell which.
NAMESPACE_MODULES = ("google", "azure")

# Programs that a package runs, and that installing it does not bring.
PROGRAMS_OF_PACKAGES = {
    "pdf2image": "pdftoppm",
    "playwright": "chromium",
    "playwright-core": "chromium",
    "@playwright/test": "chromium",
    "puppeteer": "chromium",
    "pypandoc": "pandoc",
    "pytesseract": "tesseract",
}
# The host that a client reaches unless it is given another, and the variable that holds its key.
SERVICES = {
    **dict.fromkeys(("anthropic", "@anthropic-ai/sdk"), ("api.anthropic.com", "ANTHROPIC_API_KEY")),
    **dict.fromkeys(("google-genai", "@google/genai"), ("generativelanguage.googleapis.com", "GEMINI_API_KEY")),
    "gh": ("api.github.com", "GH_TOKEN"),
    "openai": ("api.openai.com", "OPENAI_API_KEY"),
}
# Debian's names.
SYSTEM_PACKAGES = {
    **{name: name for name in ("chromium", "curl", "ffmpeg", "gcc", "git", "jq", "npm", "pandoc", "pdftk", "qpdf")},
    **{name: name for name in ("gh", "libreoffice", "sqlite3", "tmux", "unzip", "wget", "zip")},
    **dict.fromkeys(("pdftoppm", "pdftotext", "pdfimages", "pdfinfo", "pdftocairo", "pdfunite"), "poppler-utils"),
    **dict.fromkeys(("convert", "magick", "montage", "identify"), "imagemagick"),
    **dict.fromkeys(("pdflatex", "xelatex", "latexmk"), "texlive"),
    "dot": "graphviz",
    "ffprobe": "ffmpeg",
    "gs": "ghostscript",
    "java": "default-jre",
    "node": "nodejs",
    "npx": "npm",
    "rg": "ripgrep",
    "soffice": "libreoffice",
    "tesseract": "tesseract-ocr",
}

SHELL_WORDS = {
    *("alias", "bg", "break", "builtin", "case", "cd", "command", "continue", "declare", "disown", "done"),
    *("echo", "elif", "esac", "eval", "exit", "export", "false", "fg", "fi", "for", "function", "getopts"),
    *("hash", "in", "jobs", "kill", "let", "local", "mapfile", "popd", "printf", "pushd", "pwd", "read"),
    *("readarray", "readonly", "return", "select", "set", "shift", "shopt", "source", "test", "then", "trap"),
    *("true", "type", "typeset", "ulimit", "umask", "unset", "wait", "which"),
}
# They set up or belong to a person's desktop, and no task in a sandbox waits on them.
DESKTOP_PROGRAMS = {
    *("apk", "apt", "apt-get", "brew", "choco", "code", "conda", "dnf", "nano", "open", "pacman", "pbcopy"),
    *("pbpaste", "pip", "pip3", "port", "scoop", "snap", "start", "sudo", "vi", "vim", "winget", "xclip"),
    *("xdg-open", "yum"),
}
NODE_MODULES = {
    *("assert", "async_hooks", "buffer", "child_process", "cluster", "console", "constants", "crypto", "dgram"),
    *("dns", "events", "fs", "http", "http2", "https", "module", "net", "os", "path", "perf_hooks", "process"),
    *("querystring", "readline", "stream", "string_decoder", "timers", "tls", "tty", "url", "util", "v8", "vm"),
    *("worker_threads", "zlib"),
}
