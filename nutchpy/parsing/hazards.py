"""Spots the HTML whose tree could take minutes or gigabytes to build.

Building is quadratic in nesting and in the attributes of one tag, and reopens unclosed tags in
every later block. Such markup is long, so a sample clears most pages at a fraction of the cost.
"""

import re

_SMALL_HTML = 24_000
_MANY_TAGS = 80_000
_MANY_REOPENED = 4_000_000
_WINDOW, _SAMPLED_SHARE = 512, 8
# These have no end tag, or are closed by the next of their kind.
_NEVER_NESTED = rb"(?:a|br|hr|img|input|li|link|meta|option|p|path|source|td|tr|wbr)[\s/>]"
_TAG = re.compile(rb"<(/?)(?!%s)[a-z]" % _NEVER_NESTED, re.IGNORECASE)
_ATTRIBUTE = rb"""[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))?+"""
_CROWDED_TAG = re.compile(rb"<[a-zA-Z][^\s/>]*+(?:%s){8000}" % _ATTRIBUTE)
_SAMPLED_BODY, _SAMPLE_EVERY = 1024**2, 65_536


def may_explode(body: bytes) -> bool:
    return len(body) >= _SMALL_HTML and (_has_crowded_tag(body) or _has_many_unclosed(body))


def _has_many_unclosed(body: bytes) -> bool:
    starts = range(0, len(body), _WINDOW * _SAMPLED_SHARE)
    sample = b"".join([body[start : start + _WINDOW] for start in starts])
    tags, ends = (sample.count(mark) * _SAMPLED_SHARE for mark in (b"<", b"</"))
    if tags < _MANY_TAGS / 2 and tags * (tags - 2 * ends) < _MANY_REOPENED:
        return False
    tags = body.count(b"<")
    if tags > _MANY_TAGS:
        return True
    slashes = _TAG.findall(body)
    return tags * (len(slashes) - 2 * slashes.count(b"/")) > _MANY_REOPENED


def _has_crowded_tag(body: bytes) -> bool:
    if len(body) > _SAMPLED_BODY:
        return bool(_CROWDED_TAG.search(body))
    starts = {body.rfind(b"<", 0, end) for end in range(_SAMPLE_EVERY, len(body), _SAMPLE_EVERY)}
    return any(_CROWDED_TAG.match(body, start) for start in starts)
