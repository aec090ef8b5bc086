"""Small documents and images, as a skill's scripts would make them."""

from io import BytesIO

import docx
import openpyxl
import pptx
from PIL import Image, PngImagePlugin
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from evaluator_agent.skills.hosts.tools import current_workspace
from evaluator_agent.testing import ScriptedChatModel


def saved(save, *args, **options):
    save(data := BytesIO(), *args, **options)
    return data.getvalue()


def names(**entries):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})


def pdf(text, title="", password=None):
    writer, stream = PdfWriter(), StreamObject()
    page = writer.add_blank_page(300, 300)
    font = names(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    page[NameObject("/Resources")] = names(Font=names(F1=font))
    stream.set_data(f"BT /F1 12 Tf 20 200 Td ({text}) Tj ET".encode())
    page.replace_contents(stream)
    writer.add_metadata({"/Title": title})
    if password:
        writer.encrypt(password)
    return saved(writer.write)


def word(*paragraphs, cells=(), footer=""):
    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph(text)
    if cells:
        for cell, text in zip(document.add_table(1, len(cells)).rows[0].cells, cells, strict=True):
            cell.text = text
    document.sections[0].footer.paragraphs[0].text = footer
    return saved(document.save)


def excel(**cells):
    book = openpyxl.Workbook()
    for address, value in cells.items():
        book.active[address] = value
    return saved(book.save)


def powerpoint(title, notes):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[0])
    slide.shapes.title.text, slide.notes_slide.notes_text_frame.text = title, notes
    return saved(deck.save)


def png(colour, comment=""):
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text("Comment", comment)
    return saved(Image.new("RGB", (40, 30), colour).save, "PNG", pnginfo=metadata)


def maker(files):
    """A model that leaves `files()`, or `files`, in its work folder. It needs no sandbox, and makes no call."""

    def reply(messages):
        for path, content in (files() if callable(files) else files).items():
            current_workspace.get().write(path, content)
        return "See the work folder."

    return ScriptedChatModel(reply)
