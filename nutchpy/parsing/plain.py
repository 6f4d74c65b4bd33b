"""Plain text and Markdown, and what they share with other documents that have no markup."""

import re

from selectolax.lexbor import LexborHTMLParser

from nutchpy.config.settings import Settings
from nutchpy.document import ANCHOR, Document, Page, squeeze
from nutchpy.parsing.byline import as_name, first_date
from nutchpy.parsing.markup import Markup, decode_page
from nutchpy.parsing.text import tidy_lines
from nutchpy.parsing.tree import WHOLE_PAGE, markup_as_markdown, read_markup

_MAX_TITLE_LENGTH = 200
_ADDRESS = re.compile(r"""https?://(?:[^\s<>"()\[\]`　-〿＀-￯]|\([^\s()]{0,200}\))+""")

# What programs put in when the writer gave no title, or the name of a file that it was made from.
_NO_TITLE = re.compile(
    r"""(?:untitled|unknown|no\ title|title|slide)\ ?\d*
      | (?:word\ )?document\ ?\d* | (?:powerpoint\ )?presentation\ ?\d*
      | microsoft\ (?:word|powerpoint|excel)\ -\ .*
      | .*\.(?:docx?|pptx?|xlsx?|odt|rtf|pdf|indd|qxd|dvi|tex)""",
    re.IGNORECASE | re.VERBOSE,
)
_FRONT_MATTER = re.compile(r"\A---\r?\n((?:[\w -].*\n|\r?\n){1,100}?)---\r?\n")
_PROPERTY = re.compile(r"""(?m)^(\w+): *["']?(.*?)["']?\r?$""")


class PlainParser:
    def __init__(self, settings: Settings) -> None:
        pass

    def parse(self, page: Page) -> Document:
        return from_text(page.base_url, decode_page(page.body, page.content_type, page.url)[1])


class MarkdownParser:
    def __init__(self, settings: Settings) -> None:
        from markdown_it import MarkdownIt

        self._renderer = MarkdownIt().enable(["table", "strikethrough"])

    def parse(self, page: Page) -> Document:
        markup, properties = self._render(page)
        document = read_markup(markup, WHOLE_PAGE)
        title = properties.get("title") or next(iter(document.headings), "")
        document.title = own_title(title, document.text)
        document.description = properties.get("description") or None
        document.author = as_name(properties.get("author", ""))
        document.published = first_date([properties.get("date")])
        add_written_addresses(document)
        return document

    def markdown(self, page: Page) -> str:
        return markup_as_markdown(self._render(page)[0], WHOLE_PAGE)

    def _render(self, page: Page) -> tuple[Markup, dict[str, str]]:
        """The page as HTML, and the properties in its front matter."""
        text, properties = decode_page(page.body, page.content_type, page.url)[1], {}
        if (front := _FRONT_MATTER.match(text)) and (found := _PROPERTY.findall(front[1][:10_000])):
            text, properties = text[front.end() :], dict(found)
        tree = LexborHTMLParser(self._renderer.render(text))
        return Markup(page.base_url, "utf-8", tree), properties


def from_text(url: str, text: str, title: str = "") -> Document:
    document = Document(url, own_title(title, text), tidy_lines(text))
    add_written_addresses(document)
    return document


def own_title(title: str, text: str) -> str:
    """A document's stated title. Its first line stands in for one that is missing or says
    nothing.
    """
    if (title := squeeze(title)) and not _NO_TITLE.fullmatch(title):
        return title
    return squeeze(text[:10_000].strip().partition("\n")[0].lstrip("# "))[:_MAX_TITLE_LENGTH]


def add_written_addresses(document: Document) -> None:
    linked = set(document.links.get(ANCHOR, ([], []))[0])
    for address in _ADDRESS.findall(document.text):
        if (address := address.rstrip(".,;:!?'*")) not in linked:
            document.add_link(address)
