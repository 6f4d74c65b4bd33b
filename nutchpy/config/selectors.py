"""The fields of `extract.rules`, checked and compiled to XPath."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from cssselect import HTMLTranslator, SelectorError
from lxml import etree

from nutchpy.config.settings import FieldRule
from nutchpy.errors import SettingsError, require_extra

_NAME = re.compile(r"[^\W\d][\w-]*")
_MAX_NESTING = 8


class Field(NamedTuple):
    name: str
    select: etree.XPath
    attribute: str | None
    many: bool
    format: str
    fields: list[Field]


def compile_fields(rules: Mapping[str, str | FieldRule], nesting: int = 0) -> list[Field]:
    if nesting > _MAX_NESTING:
        raise SettingsError(f"extract.rules: nest records at most {_MAX_NESTING} deep.")
    return [_compile(name, rule, nesting) for name, rule in rules.items()]


def _compile(name: str, rule: str | FieldRule, nesting: int) -> Field:
    problem = f"extract.rules, field {name!r}"
    if isinstance(rule, str):
        is_xpath = rule.lstrip().startswith(("/", "./", "../", "(", "@"))
        rule = FieldRule(xpath=rule) if is_xpath else FieldRule(css=rule)
    if not _NAME.fullmatch(name):
        raise SettingsError(f"{problem}: name it with a letter, then letters, digits, _ and -.")
    if (rule.css and rule.xpath) or not (rule.css or rule.xpath or (nesting and rule.attribute)):
        raise SettingsError(f"{problem}: give it either css or xpath.")
    if rule.fields and rule.attribute:
        raise SettingsError(f"{problem}: records have fields, and no attribute of their own.")
    if rule.format != "text" and (rule.fields or rule.attribute):
        raise SettingsError(f"{problem}: format is for an element. Leave out attribute and fields.")
    if rule.format == "markdown":
        require_extra("markdown", "turbohtml", "Markdown")
    try:
        select = _selector(rule.css, rule.xpath, is_nested=bool(nesting))
    except (SelectorError, etree.XPathError, ValueError, RecursionError) as error:
        cause = str(error).rstrip(".")
        message = f"{problem}: fix the selector {rule.css or rule.xpath!r}: {cause}."
        if "::" in (rule.css or ""):
            message += ' For an attribute, write { css = "a", attribute = "href" }.'
        raise SettingsError(message) from None
    attribute = rule.attribute and rule.attribute.lower()
    fields = compile_fields(rule.fields, nesting + 1)
    return Field(name, select, attribute, rule.many or bool(fields), rule.format, fields)


@lru_cache(maxsize=1024)
def _selector(css: str | None, xpath: str | None, is_nested: bool) -> etree.XPath:
    if css:
        path = HTMLTranslator().css_to_xpath(css)
    else:  # within a record, `//` is surely meant to stay within it
        path = re.sub(r"^(\(*)//", r"\1.//" if is_nested else r"\1//", (xpath or ".").strip())
    select = etree.XPath(path)
    select(etree.Element("html"))  # an unknown function shows only in use
    return select
