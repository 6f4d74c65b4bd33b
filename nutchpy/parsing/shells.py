"""Tells a page that is only a shell for scripts from one that has its content."""

import re

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from nutchpy.parsing.hazards import may_explode

RENDERED = "x-nutchpy-rendered"  # a stored header
SHELL_TEXT = 200  # characters that a shell may have, as in a menu or a footer

_THIN_TEXT = 1500
_SCRIPT = re.compile(rb"<script", re.IGNORECASE)
_CODE = "script:not([type*=json], [type*=template])"
_MOUNTS = """#root, #app, #__next, #__nuxt, #___gatsby, #q-app, #svelte, #swagger-ui, app-root,
    [data-reactroot], [ng-view], [ui-view], main"""
_WAITING = re.compile(
    r"(?:(?:loading|please wait|lade\w*|chargement|cargando)\W*){0,2}", re.IGNORECASE
)
_SHOWN = "img, video, audio, iframe, embed, object, form, a[href]"


def has_scripts(body: bytes) -> bool:
    return _SCRIPT.search(body) is not None


def is_shell(body: bytes) -> bool:
    """A short page with a counter is none: there must be an empty place for a script to fill."""
    if not has_scripts(body) or may_explode(body):
        return False
    tree = LexborHTMLParser(body, options=LexborDocumentOptions.WO_EVENTS)
    if not (tree.body and tree.css_first(_CODE)) or tree.css_first("template[shadowrootmode]"):
        return False
    if len(_text(tree)) > SHELL_TEXT:
        return False
    return any(
        _WAITING.fullmatch(place.text(strip=True)) and not place.css_first(_SHOWN)
        for place in [tree.body, *tree.css(_MOUNTS)]
    )


def is_thin(body: bytes) -> bool:
    return not may_explode(body) and len(_text(LexborHTMLParser(body))) < _THIN_TEXT


def adds_content(plain: bytes, rendered: bytes) -> bool:
    """Whether scripts add more than a cookie notice, a date or a button would."""
    if may_explode(plain) or may_explode(rendered):
        return False
    trees = LexborHTMLParser(plain), LexborHTMLParser(rendered)
    old_words, new_words = (set(_text(tree).split()) for tree in trees)
    old_links, new_links = (
        {
            link
            for node in tree.css("a[href]")
            if not (link := node.attributes["href"] or "#").startswith("#")
        }
        for tree in trees
    )
    return (
        len(new_words - old_words) > 3 + len(old_words) / 4
        or len(new_links - old_links) > 2 + len(old_links) / 4
    )


def _text(tree: LexborHTMLParser) -> str:
    """This takes from the tree what is not shown."""
    tree.strip_tags(["script", "style", "noscript", "template", "svg"])
    return " ".join(tree.body.text(separator=" ").split()) if tree.body else ""
