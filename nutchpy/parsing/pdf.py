"""PDF, through PDFium."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice

import pypdfium2 as pdfium
from pypdfium2 import raw

from nutchpy.config.settings import Settings
from nutchpy.document import MAX_HEADINGS, Document, Page, UnparsableError, squeeze
from nutchpy.parsing.byline import as_name, first_date
from nutchpy.parsing.plain import from_text
from nutchpy.reasons import Reason

_LINE_END_HYPHEN = "\ufffe"


class PdfParser:
    def __init__(self, settings: Settings) -> None:
        pass

    def parse(self, page: Page) -> Document:
        try:
            pdf = pdfium.PdfDocument(page.body)
        except pdfium.PdfiumError as error:
            is_locked = error.err_code == raw.FPDF_ERR_PASSWORD
            raise UnparsableError(Reason.ENCRYPTED if is_locked else Reason.PARSE_ERROR) from None
        with closing(pdf):
            texts: list[str] = []
            links: list[tuple[str, str]] = []
            for sheet in pdf:
                with closing(sheet), closing(sheet.get_textpage()) as text:
                    texts.append(text.get_text_range().replace(_LINE_END_HYPHEN, ""))
                    links += _links(pdf, sheet, text)
            document = from_text(page.base_url, "\n".join(texts), pdf.get_metadata_value("Title"))
            document.description = squeeze(pdf.get_metadata_value("Subject")) or None
            document.author = as_name(pdf.get_metadata_value("Author"))
            document.modified = first_date([_iso_day(pdf.get_metadata_value("ModDate"))])
            document.language = _string(partial(raw.FPDFCatalog_GetLanguage, pdf), "utf-16-le")
            for bookmark in islice(pdf.get_toc(), MAX_HEADINGS):
                document.add_heading(bookmark.get_title())
        for reference, anchor in links:
            document.add_link(reference, anchor)
        return document


def _links(
    pdf: pdfium.PdfDocument, sheet: pdfium.PdfPage, text: pdfium.PdfTextPage
) -> Iterator[tuple[str, str]]:
    position, link, box = ctypes.c_int(), raw.FPDF_LINK(), raw.FS_RECTF()
    while raw.FPDFLink_Enumerate(sheet, position, link):
        action = raw.FPDFLink_GetAction(link)
        if action and (target := _string(partial(raw.FPDFAction_GetURIPath, pdf, action), "utf-8")):
            raw.FPDFLink_GetAnnotRect(link, box)
            bottom, top = sorted((box.bottom, box.top))
            yield target, text.get_text_bounded(box.left, bottom, box.right, top)


def _string(read: Callable[[object, int], int], encoding: str) -> str:
    """PDFium's way: one call for the length, another for the bytes."""
    buffer = ctypes.create_string_buffer(length := read(None, 0))
    read(ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), length)
    return buffer.raw.decode(encoding, errors="replace").rstrip("\0")


def _iso_day(moment: str) -> str:
    digits = moment.removeprefix("D:")
    return f"{digits[:4]}-{digits[4:6]}-{digits[6:8]}"
