"""Small PDF and Word files, built from their parts."""

import io

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn


def _pdf(content, page_entries="", info="", more=()):
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 900 800]/Contents 4 0 R{page_entries}>>",
        _stream("", content),
        f"<<{info}>>",
        *more,
    ]
    data, offsets = "%PDF-1.4\n", []
    for number, body in enumerate(objects, start=1):
        offsets.append(len(data))
        data += f"{number} 0 obj\n{body}\nendobj\n"
    table = "".join(f"{offset:010d} 00000 n \n" for offset in offsets)
    size = len(objects) + 1
    trailer = f"trailer\n<</Size {size}/Root 1 0 R/Info 5 0 R>>\nstartxref\n{len(data)}\n%%EOF"
    return f"{data}xref\n0 {size}\n0000000000 65535 f \n{table}{trailer}".encode("latin-1")


def _stream(entries, content):
    return f"<<{entries}/Length {len(content)}>>\nstream\n{content}\nendstream"


def pdf(text, title="", link=None):
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    note = f"/Annots[<</Subtype/Link/Rect[0 690 900 720]/A<</S/URI/URI({link})>>>>]"
    content = f"BT /F 12 Tf 20 700 Td ({text}) Tj ET"
    return _pdf(content, font + (note if link else ""), f"/Title({title})")


def endless_pdf():
    """Twelve levels of forms that each draw the next one ten times."""
    forms = [
        _stream(
            f"/Subtype/Form/BBox[0 0 9 9]/Resources<</XObject<</X {number + 1} 0 R>>>>",
            "/X Do " * 10 if number < 17 else "q Q " * 50_000,
        )
        for number in range(6, 18)
    ]
    return _pdf("/X Do", "/Resources<</XObject<</X 6 0 R>>>>", more=forms)


def word(title, heading, text, cell, link):
    document = docx.Document()
    document.core_properties.title = title
    document.add_heading(heading)
    document.add_paragraph(text)
    document.add_table(1, 1).cell(0, 0).text = cell
    paragraph, element = document.add_paragraph(), OxmlElement("w:hyperlink")
    target = document.part.relate_to(link, RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
    element.set(qn("r:id"), target)
    element.append(paragraph.add_run("read on").element)
    paragraph._p.append(element)
    document.save(file := io.BytesIO())
    return file.getvalue()
