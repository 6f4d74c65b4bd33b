"""Office documents and e-books. anydoc reads them here, and they go on as plain HTML."""

import io
import re
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from html import escape
from itertools import islice

import anydoc
from lxml import etree
from selectolax.lexbor import LexborHTMLParser

from nutchpy.config.settings import Settings
from nutchpy.document import Document, Page, UnparsableError, squeeze
from nutchpy.parsing.byline import as_name, first_date
from nutchpy.parsing.markup import Markup
from nutchpy.parsing.plain import add_written_addresses, own_title
from nutchpy.parsing.tree import WHOLE_PAGE, markup_as_markdown, read_markup
from nutchpy.reasons import Reason

_PROPERTY_FILES = re.compile(r"docProps/core\.xml|meta\.xml|.*\.opf")
_MAX_PROPERTY_BYTES = 1_000_000


class OfficeParser:
    def __init__(self, settings: Settings) -> None:
        pass

    def parse(self, page: Page) -> Document:
        document = read_markup(_as_markup(page), WHOLE_PAGE)
        found = _properties(page.body)
        document.title = own_title(found.get("title", ""), document.text)
        document.description = found.get("description") or found.get("subject")
        document.language = found.get("language")
        document.author = as_name(found.get("initial-creator") or found.get("creator") or "")
        # An e-book states its date of publication. The others only say when the file was made.
        is_book = "identifier" in found and "creation-date" not in found and "created" not in found
        document.published = first_date([found.get("date")]) if is_book else None
        document.modified = first_date(
            [found.get("modified"), None if is_book else found.get("date")]
        )
        add_written_addresses(document)
        return document

    def markdown(self, page: Page) -> str:
        return markup_as_markdown(_as_markup(page), WHOLE_PAGE)


def _as_markup(page: Page) -> Markup:
    try:
        source = anydoc.to_document(page.body)
    except anydoc.EncryptedError:
        raise UnparsableError(Reason.ENCRYPTED) from None
    except anydoc.UnsupportedError:
        raise UnparsableError(Reason.PARSE_ERROR) from None
    notes = "".join(_blocks(note.blocks) for note in source.notes)
    return Markup(page.base_url, "utf-8", LexborHTMLParser(_blocks(source.blocks) + notes))


def _blocks(blocks: Iterable[anydoc.Block] | None) -> str:
    return "".join(map(_block, blocks or ()))


def _block(block: anydoc.Block) -> str:
    match block.kind:
        case "heading":
            return f"<h{block.level}>{_inlines(block.content)}</h{block.level}>"
        case "list" if block.list:
            tag = "ul" if block.list.marker == "bullet" else "ol"
            items = "".join(f"<li>{_blocks(item.blocks)}" for item in block.list.items)
            return f"<{tag} start={block.list.start}>{items}</{tag}>"
        case "table" if block.table:
            rows = "".join("<tr>" + "".join(map(_cell, row)) for row in block.table.grid)
            role = "presentation" if block.table.kind == "layout" else "table"
            return f"<table role={role}>{rows}</table>"
        case "block_quote":
            return f"<blockquote>{_blocks(block.blocks)}</blockquote>"
        case "code_block":
            return f'<pre data-lang="{escape(block.lang or "")}">{escape(block.text or "")}</pre>'
    return f"<p>{_inlines(block.content)}{escape(block.text or '')}</p>"


def _cell(slot: anydoc.CellSlot) -> str:
    return f"<td>{_blocks(slot.cell.blocks) if slot.cell else ''}"


def _inlines(inlines: Iterable[anydoc.Inline] | None) -> str:
    return "".join(map(_inline, inlines or ()))


def _inline(inline: anydoc.Inline) -> str:
    if inline.kind == "line_break":
        return "<br>"
    if inline.target:
        is_outward = inline.target.kind != "anchor"
        href = f' href="{escape(inline.target.value)}"' if is_outward else ""
        return f"<a{href}>{_inlines(inline.content)}</a>"
    text, style = escape(inline.text or ""), inline.style
    if style:
        tags = {"code": style.code, "i": style.italic, "b": style.bold, "del": style.strike}
        for tag in (tag for tag, is_set in tags.items() if is_set):
            text = f"<{tag}>{text}</{tag}>"
    return text


def _properties(body: bytes) -> dict[str, str]:
    """The Dublin Core properties by their bare names. Every zipped format has them in one file."""
    found: dict[str, str] = {}
    with (
        suppress(zipfile.BadZipFile, etree.XMLSyntaxError),
        zipfile.ZipFile(io.BytesIO(body)) as file,
    ):
        for name in islice(filter(_PROPERTY_FILES.fullmatch, file.namelist()), 1):
            data = file.open(name).read(_MAX_PROPERTY_BYTES)
            for node in etree.fromstring(data, etree.XMLParser(resolve_entities=False)).iter(
                "{*}*"
            ):
                if text := squeeze(node.text or ""):
                    found.setdefault(etree.QName(node).localname, text)
    return found
