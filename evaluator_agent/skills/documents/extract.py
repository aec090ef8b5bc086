"""A script that reads one document or image from standard input, and prints it as a `Document` in JSON.

It imports nothing of this package, so that it starts quickly.
"""

import json
import re
import sys
from base64 import b64encode
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any
from zipfile import ZipFile

MAX_CHARS = 2_000_000
MAX_UNPACKED_BYTES = 200_000_000
MAX_MEMORY_BYTES = 1_500_000_000
MAX_PIXELS = 80_000_000
IMAGE_SIDE = 1280
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD_PARTS = ("header", "footer", "footnotes", "endnotes", "comments")


class Label(str):
    """Words of ours among the document's own. Checks do not see them, or `42` would be found in the address A42."""


class Unreadable(Exception):
    """Its arguments are a key of `FILE_PROBLEMS`, and perhaps a detail. The parent process words them."""


def pdf(data: BytesIO) -> Iterator[str]:
    from pypdf import PdfReader

    reader, has_text = PdfReader(data), False
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable("password")
    for number, page in enumerate(reader.pages, 1):
        text = page.extract_text().strip()
        has_text |= bool(text)
        yield from (Label(f"[page {number}]\n"), f"{text}\n" if text else Label("[no text; it may hold pictures]\n"))
    for name, field in (reader.get_fields() or {}).items():
        has_text = True
        yield from (Label(f"[form field {name}] "), f"{field.value or ''}\n")
    if not has_text:
        raise Unreadable("no_text")


def word(data: BytesIO) -> Iterator[str]:
    from docx import Document
    from docx.oxml.parser import parse_xml

    _unpacked_names(data)
    document = Document(data)
    yield from _word_blocks(document.element.body)
    for relation in document.part.rels.values():
        if (name := relation.reltype.rpartition("/")[2]) in _WORD_PARTS:
            pieces = list(_word_blocks(parse_xml(relation.target_part.blob)))
            if any(piece.strip() for piece in pieces if not isinstance(piece, Label)):
                yield from (Label(f"[{name}]\n"), *pieces)


def _word_blocks(parent: Any) -> Iterator[str]:
    """Walks the XML, as python-docx's own `text` leaves out tracked insertions, content controls and text boxes."""
    for element in parent:
        if element.tag == f"{_WORD}p":
            styles = (each.get(f"{_WORD}val", "") for each in element.iterfind(f"{_WORD}pPr/{_WORD}pStyle"))
            yield from (Label(f"[{style}] ") for style in styles if style.startswith(("Title", "Heading", "List")))
            yield from (*_word_blocks(element), "\n")
        elif element.tag == f"{_WORD}tc":
            *pieces, last = list(_word_blocks(element)) or [""]
            yield from (*pieces, "\t" if last == "\n" else last, Label("| "))
        elif element.tag == f"{_WORD}tr":
            yield from (*_word_blocks(element), "\n")
        elif element.tag == f"{_WORD}t" or str(element.tag).endswith("/math}t"):
            yield element.text or ""
        elif element.tag in (f"{_WORD}del", f"{_WORD}moveFrom"):
            yield Label(
                f"[tracked deletion: {''.join(each.text or '' for each in element.iter('{*}delText', '{*}t'))}]"
            )
        elif element.tag == f"{_WORD}ins":
            yield from (Label("[tracked insertion: "), *_word_blocks(element), Label("]"))
        elif str(element.tag).endswith("}oMath"):
            yield from (Label("[equation, less its fractions and powers] "), *_word_blocks(element))
        elif element.tag == f"{_WORD}drawing":
            yield from (Label("[drawing, not shown] "), *_word_blocks(element))
        elif text := {f"{_WORD}tab": "\t", f"{_WORD}br": "\n", f"{_WORD}noBreakHyphen": "-"}.get(element.tag):
            yield text
        elif not str(element.tag).endswith(("Pr", "}Fallback")):  # properties, and a copy for older programs
            yield from _word_blocks(element)


def excel(data: BytesIO) -> Iterator[str]:
    from openpyxl import load_workbook

    if charts := sum(bool(re.fullmatch(r"xl/charts/chart\d+\.xml", name)) for name in _unpacked_names(data)):
        yield Label(f"[charts, not shown: {charts}]\n")
    # openpyxl gives either a cell's formula or the value that was saved with it.
    books: list[Any] = [load_workbook(BytesIO(data.getvalue()), True, data_only=saved) for saved in (False, True)]
    for sheet, values in zip(*(book.worksheets for book in books), strict=True):
        yield from (Label("[sheet] " if sheet.sheet_state == "visible" else "[hidden sheet] "), f"{sheet.title}\n")
        for each in (sheet, values):
            each.reset_dimensions()  # the size that a file declares may be wrong
        for row, saved_row in zip(sheet.iter_rows(), values.iter_rows(values_only=True), strict=True):
            cells = [(cell, saved) for cell, saved in zip(row, saved_row, strict=True) if cell.value is not None]
            for number, (cell, saved) in enumerate(cells, 1):
                yield Label(f"{cell.coordinate}: ")
                yield Label("[not calculated]") if saved is None else str(saved)
                if cell.data_type == "f":
                    yield f" {getattr(cell.value, 'text', cell.value if isinstance(cell.value, str) else '')}"
                if cell.number_format != "General":
                    yield Label(f" [{cell.number_format}]")
                yield "\t" if number < len(cells) else "\n"


def powerpoint(data: BytesIO) -> Iterator[str]:
    from pptx import Presentation

    _unpacked_names(data)
    for number, slide in enumerate(Presentation(data).slides, 1):
        yield from (Label(f"[slide {number}]\n"), *_shapes(slide.shapes))
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) and notes.text:
            yield from (Label("[notes] "), f"{notes.text}\n")


def _shapes(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if hasattr(shape, "shapes"):
            yield from _shapes(shape.shapes)
        elif shape.has_text_frame:
            yield f"{text}\n" if (text := shape.text_frame.text.replace("\v", "\n")) else ""
        elif getattr(shape, "has_table", False):
            yield from ("\t".join(cell.text for cell in row.cells) + "\n" for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            # python-pptx models only some kinds of chart, but all keep their words and numbers in these elements.
            words = (each.text or "" for each in shape.chart.element.iter("{*}t", "{*}v"))
            yield from (Label("[chart's titles and data] "), "\t".join(words) + "\n")
        elif shape.element.tag.endswith(("}pic", "}graphicFrame")):
            yield Label("[picture, not shown]\n")


def _unpacked_names(data: BytesIO) -> list[str]:
    """Refuses a zip bomb. `zipfile` never unpacks more than the size that an entry declares."""
    with ZipFile(data) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise Unreadable("unpacks_too_big", f"{MAX_UNPACKED_BYTES:,}")
        return archive.namelist()


def _image(data: BytesIO) -> dict[str, str]:
    """Encoding the pixels anew drops the metadata, so equal pictures give equal bytes."""
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow refuses twice this many
    opened = Image.open(data, formats=("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF"))
    about = f"[image, {opened.width} by {opened.height} pixels]"
    if (frames := getattr(opened, "n_frames", 1)) > 1:
        about += f" [the first of {frames} frames]"
    picture = (ImageOps.exif_transpose(opened) or opened).convert("RGBA")
    picture.thumbnail((IMAGE_SIDE, IMAGE_SIDE))
    flat, encoded = Image.new("RGB", picture.size, "white"), BytesIO()
    flat.paste(picture, mask=picture)
    flat.save(encoded, "JPEG", quality=85)
    return {"labelled": about, "image": b64encode(encoded.getvalue()).decode()}


def _text(pieces: Iterable[str]) -> dict[str, str]:
    kept, room, result = [], MAX_CHARS, {}
    for piece in pieces:
        kept.append(piece if len(piece) <= room else type(piece)(piece[:room]))
        if (room := room - len(piece)) < 0:
            result["problem"] = "cut_short"
            break
    own = "".join(piece for piece in kept if not isinstance(piece, Label))
    return result | {"text": own, "labelled": re.sub(r"\n{3,}", "\n\n", "".join(kept)).strip() or "[no text]"}


def main(format_name: str) -> None:
    sys.modules["numpy"] = None  # type: ignore[assignment]  # openpyxl would load it, and its threads take memory
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    data, readers = BytesIO(sys.stdin.buffer.read()), {each.__name__: each for each in (pdf, word, excel, powerpoint)}
    try:
        result = _image(data) if format_name == "image" else _text(readers[format_name](data))
    except Unreadable as error:
        result = dict(zip(("problem", "detail"), error.args, strict=False))
    except MemoryError:
        result = {"problem": "memory"}
    except ImportError as error:
        result = {"problem": "no_package", "detail": str(error.name)}
    except Exception as error:  # its message may hold an address in memory, which would defeat the judge's cache
        result = {"problem": "broken", "detail": type(error).__name__}
    sys.stdout.buffer.write(json.dumps(result, ensure_ascii=False).encode(errors="replace"))


if __name__ == "__main__":
    main(sys.argv[1])
