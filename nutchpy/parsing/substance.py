"""Whether a page says anything: it may be an error in disguise, or an empty frame around a date."""

import re
from urllib.parse import unquote

from nutchpy.document import Document

_SHORT_ERROR, _SHORT_PAGE = 600, 3000  # characters
_FEW_WORDS = 20
_NOT_FOUND = re.compile(
    r"""(?:(?:error|fehler|erreur|oops|whoops|sorry|404)\W{0,4}){0,3}
    (?: (?:the\ |this\ |that\ )?(?:requested\ )?(?:page|file|article|product|content)[ ]
        (?:you\ (?:requested|(?:are|were)\ looking\ for)\ )?
        (?:(?:was\ |is\ )?not\ found|(?:could\ ?n.t|can\ ?n?.t)\ be\ found|does\ ?n.t\ exist)
      | not\ found | nothing\ found | no\ such\ page
      | we\ (?:could\ ?n.t|can\ ?n?.t)\ find\ th\w+\ page
      | (?:seite\ )?nicht\ gefunden | page\ (?:non\ trouvée|introuvable) | pagina\ niet\ gevonden
      | página\ (?:no|não)\ encontrada | pagina\ non\ trovata | nie\ znaleziono\ strony
      | страница\ не\ найдена | sayfa\ bulunamadı | không\ tìm\ thấy\ trang | الصفحة\ غير\ موجودة
      | ページが見つかりません(?:でした)? | 页面(?:不存在|未找到) | 找不到(?:页面|頁面|網頁)
      | 페이지를\ 찾을\ 수\ 없습니다 )
    \W{0,3}(?:(?:error\ )?404\W?)?""",
    re.IGNORECASE | re.VERBOSE,
)
_TITLE_PARTS = re.compile(r" [-|–—·:»]+ ")
_DATED = re.compile(r"(?i)(?<!\d)(?:1[89]|2\d)\d\d[-/_][01]?\d(?!\d)|[?&;](?:year|month|date)=")
_DAY_OR_YEAR = re.compile(r"[0-5]?\d|\d{4}")
_WORD = re.compile(r"\w+(?:[.,]\d+)?")
_MONTHS = """january february march april may june july august september october november december
    jan feb mar apr jun jul aug sep oct nov dec""".split()


def says_not_found(document: Document) -> bool:
    """An article about the error has the same title, but more to say."""
    if len(document.text) > _SHORT_ERROR:
        return False
    lines = [*_TITLE_PARTS.split(document.title), *document.headings[:1]]
    if "\n" not in document.text:
        lines.append(document.text)
    return any(map(_NOT_FOUND.fullmatch, lines))


def gist_of(url: str, document: Document) -> str | None:
    """What a short page says besides its own address and date. None if that is all of its text."""
    if len(document.text) > _SHORT_PAGE:
        return None
    target = url[url.index("/", 8) :]
    if _DATED.search(target):
        title = set(_WORD.findall(document.title.lower()))
        words = title.union(_WORD.findall(document.text.lower()))
        days = set(filter(_DAY_OR_YEAR.fullmatch, words))
        is_grid = len(days) >= 28
        if is_grid or len(words) < _FEW_WORDS:
            dates = {number.lstrip("0") for number in re.findall(r"\d+", target)}
            dates.update(_MONTHS, days | title if is_grid else ())
            return " ".join(sorted(words - dates)) or None
    if len(target) > 3 and (target in document.text or unquote(target) in document.text):
        return f"{document.title}\n{document.text}".replace(target, "").replace(unquote(target), "")
    return None
