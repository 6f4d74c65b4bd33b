"""Word documents (docx)."""

import io

import docx
from docx.oxml.ns import qn

from nutchpy.config.settings import Settings
from nutchpy.document import Document, Page, squeeze
from nutchpy.parsing.plain import from_text


class WordParser:
    def __init__(self, settings: Settings) -> None:
        pass

    def parse(self, page: Page) -> Document:
        file = docx.Document(io.BytesIO(page.body))
        body, properties = file.element.body, file.core_properties
        paragraphs = list(body.iter(qn("w:p")))  # those in tables too, in reading order
        texts = [paragraph.text for paragraph in paragraphs]
        document = from_text(page.base_url, "\n".join(texts), properties.title)
        document.description = squeeze(properties.subject) or None
        document.language = properties.language
        headings = {
            style.style_id
            for style in file.styles
            if (style.name or "").startswith(("Heading", "Title"))
        }
        for paragraph, text in zip(paragraphs, texts, strict=True):
            if paragraph.style in headings:
                document.add_heading(text)
        for link in body.iter(qn("w:hyperlink")):
            if (target := file.part.rels.get(link.rId)) and target.is_external:
                document.add_link(target.target_ref, link.text)
        return document
