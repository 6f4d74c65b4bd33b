"""The parser for HTML."""

from nutchpy.config.settings import Settings
from nutchpy.document import Document, Page
from nutchpy.parsing.markup import parse_markup
from nutchpy.parsing.tree import markup_as_markdown, read_markup


class HtmlParser:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def parse(self, page: Page) -> Document:
        markup = parse_markup(page.body, page.content_type, page.base_url)
        document = read_markup(markup, self._settings.parse)
        if self._settings.extract.rules:
            from nutchpy.parsing.extract import extract_fields

            extract_fields(page, self._settings.extract, document)
        return document

    def markdown(self, page: Page) -> str:
        markup = parse_markup(page.body, page.content_type, page.base_url)
        return markup_as_markdown(markup, self._settings.parse)
