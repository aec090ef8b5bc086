"""What the user sends in one turn: words, and attached files as OpenAI-style content blocks."""

import mimetypes
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evaluator_agent._util.errors import EvaluatorError, os_reason
from evaluator_agent._util.translation import t
from evaluator_agent.trajectory.text import as_text

Content = str | list[dict[str, Any]] | None  # None where a case gives only a state

_AUDIO_FORMATS = ("wav", "mp3")


def user_content(text: str | None, attachments: Sequence[str]) -> tuple[Content, str]:
    """The message's content, and the text that stands for it in the trajectory, which holds no file's bytes."""
    if not attachments:
        return text, as_text(text)
    parts = [_text(text)] if text else []
    parts += (_attached(Path(path)) for path in attachments)
    return [block for block, _ in parts], as_text("\n".join(shown for _, shown in parts))


def _text(text: str) -> tuple[dict[str, Any], str]:
    return {"type": "text", "text": text}, text


def _attached(path: Path) -> tuple[dict[str, Any], str]:
    """LangChain's models all take these blocks, and so do functions that call OpenAI's format themselves."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise EvaluatorError(
            t("The attachment {path} cannot be read: {error}.", path=path, error=os_reason(error))
        ) from None
    kind = "image/webp" if path.suffix.lower() == ".webp" else mimetypes.guess_type(path)[0]
    kind, encoded = kind or "application/octet-stream", b64encode(data).decode()
    url = f"data:{kind};base64,{encoded}"
    if kind.startswith("image/") and kind != "image/svg+xml":
        return {"type": "image_url", "image_url": {"url": url}}, f"[image] {path.name}"
    if (suffix := path.suffix.lower()[1:]) in _AUDIO_FORMATS:
        return {"type": "input_audio", "input_audio": {"data": encoded, "format": suffix}}, f"[audio] {path.name}"
    # Providers take few types of file, but every model reads text.
    if kind != "application/pdf" and b"\0" not in data:
        try:
            return _text(f"{path.name}:\n{data.decode('utf-8-sig')}")
        except UnicodeDecodeError:
            pass
    return {"type": "file", "file": {"filename": path.name, "file_data": url}}, f"[file] {path.name}"
