"""Office documents and e-books."""

import io
import zipfile

import docx
import openpyxl
import pptx
from docx.oxml import parse_xml

from tests.site import reply

W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
DC = 'xmlns:dc="http://purl.org/dc/elements/1.1/"'
ODF = "urn:oasis:names:tc:opendocument:xmlns"


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return file.getvalue()


def word_with_tracked_changes():
    document = docx.Document()
    document.core_properties.title = "Microsoft Word - draft3.doc"
    paragraph = document.add_paragraph("Do ")
    for part in (
        f'<w:ins {W} w:id="1"><w:r><w:t xml:space="preserve">not </w:t></w:r></w:ins>',
        f'<w:del {W} w:id="2"><w:r><w:delText>ever </w:delText></w:r></w:del>',
        f'<w:r {W}><w:t xml:space="preserve">moor at the </w:t></w:r>',
        f"<w:sdt {W}><w:sdtContent><w:r><w:t>quay</w:t></w:r></w:sdtContent></w:sdt>",
    ):
        paragraph._p.append(parse_xml(part))
    return saved(document)


def slides():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = "Tides", "Twice a day"
    return saved(deck)


def sheet():
    book = openpyxl.Workbook()
    for row in (["Port", "Low", "High"], ["North", None, 4.5]):
        book.active.append(row)
    book.properties.title = "Tide table"
    return saved(book)


def open_document():
    content = f"""<office:document-content xmlns:office="{ODF}:office:1.0"
        xmlns:text="{ODF}:text:1.0"><office:body><office:text>
        <text:h text:outline-level="1">Buoys</text:h><text:p>Red to port</text:p>
        </office:text></office:body></office:document-content>"""
    return zipped({"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": content})


def e_book():
    container = """<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>
        <rootfile full-path="book.opf"/></rootfiles></container>"""
    package = f"""<package xmlns="http://www.idpf.org/2007/opf"><metadata {DC}>
        <dc:title>Knots</dc:title><dc:identifier>1</dc:identifier></metadata>
        <manifest><item id="a" href="a.xhtml" media-type="application/xhtml+xml"/></manifest>
        <spine><itemref idref="a"/></spine></package>"""
    return zipped(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": container,
            "book.opf": package,
            "a.xhtml": "<html><body><p>A bowline</p></body></html>",
        }
    )


def test_each_format_gives_its_own_title_and_text(site, crawl):
    expected = {
        "/a.docx": (word_with_tracked_changes(), *["Do not moor at the quay"] * 2),
        "/a.pptx": (slides(), "Tides", "Tides\nTwice a day"),
        "/a.xlsx": (sheet(), "Tide table", "Port\tLow\tHigh\nNorth\t\t4.5"),
        "/a.odt": (open_document(), "Buoys", "Buoys\nRed to port"),
        "/a.epub": (e_book(), "Knots", "Knots\nA bowline"),
        "/a.rtf": (
            rb"{\rtf1\ansi Caf\'e9 hours\par Nine to five}",
            "Café hours",
            "Café hours\nNine to five",
        ),
    }
    for path, (body, _, _) in expected.items():
        site.serve(path, reply(body, Content_Type="application/octet-stream"))

    crawl.crawl([site.url + path for path in expected])

    exported = crawl.pages(markdown=True).read_all().to_pylist()
    found = {page["url"].removeprefix(site.url): page for page in exported}
    assert {path: (page["title"], page["text"]) for path, page in found.items()} == {
        path: (title, text) for path, (_, title, text) in expected.items()
    }
    assert "| North |  | 4.5 |" in found["/a.xlsx"]["markdown"]
