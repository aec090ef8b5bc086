"""The documents that a retriever returned, and their form in the text of a step."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from evaluator_agent.trajectory.text import as_json, as_text, whole_text

_TEXT_KEYS = ("page_content", "pageContent", "content", "text")
_SOURCE_KEYS = ("source", "url", "file_path", "filename", "file_name")
# Longer metadata, such as an embedding or a parent document, would swamp the passage.
_MAX_METADATA_CHARS = 300


class Document(Struct, omit_defaults=True, gc=False):
    text: str
    id: str | None = None
    source: str | None = None
    metadata: dict[str, Any] = {}


def documents_text(documents: Iterable[Any]) -> str:
    """A retriever's result as JSON. It takes LangChain's documents, and their forms in traces."""
    return as_text([_document(as_json(each)) for each in documents])


def read_documents(result: str) -> list[Document]:
    """The documents in a result. One that is not a list of them, as after it was cut, counts as a single text."""
    try:
        return msgspec.json.decode(result, type=list[Document])
    except msgspec.DecodeError:
        return [Document(result)]


def _document(record: Any) -> Document:
    if not isinstance(record, dict):
        return Document(whole_text(record))
    record = record.get("kwargs") or record.get("document") or record
    metadata = record.get("metadata")
    if isinstance(metadata, str) and metadata.startswith("{"):
        with suppress(msgspec.DecodeError):  # an exporter may have cut it short
            metadata = msgspec.json.decode(metadata)
    given = metadata.items() if isinstance(metadata, dict) else ()
    kept = {key: value for key, value in given if len(whole_text(value)) <= _MAX_METADATA_CHARS}
    source = next((holder[key] for key in _SOURCE_KEYS for holder in (kept, record) if holder.get(key)), None)
    return Document(
        whole_text(next((record[key] for key in _TEXT_KEYS if key in record), record)),
        as_text(record.get("id") or kept.get("id")) or None,
        as_text(source) or None,
        {key: value for key, value in kept.items() if key != "source"},
    )
