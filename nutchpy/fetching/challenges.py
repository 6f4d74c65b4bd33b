"""Knows the pages with which bot walls answer in a site's place. Passing one is never tried."""

import re

from nutchpy.parsing.markup import parse_markup

_HEADERS = {
    "cf-mitigated": "challenge",  # Cloudflare
    "x-amzn-waf-action": "",  # AWS WAF: challenge or captcha
    "x-vercel-mitigated": "challenge",
    "sg-captcha": "challenge",  # SiteGround
}
_TITLE = re.compile(
    rb"""<title[^>]{0,100}>\s{0,100}(?:
        just\ a\ moment | attention\ required!\ \|\ cloudflare | one\ moment,\ please
      | checking\ your\ browser[^<]{0,100} | ddos-guard | client\ challenge
      | vercel\ security\ checkpoint | pardon\ our\ interruption | human\ verification
      | access\ to\ this\ page\ has\ been\ denied | making\ sure\ you.{1,6}re\ not\ a\ bot
      | radware\ (?:bot\ manager\ )?captcha[^<]{0,10} | sucuri\ website\ firewall[^<]{0,100}
    )(?:[.!\s]|\xe2\x80\xa6){0,10}</title""",
    re.IGNORECASE | re.VERBOSE,
)
# Parts of the challenge's own scripts, which the same vendors do not put on ordinary pages.
_MARKS = (
    b"_cf_chl_opt",
    b"window.gokuProps",  # AWS WAF
    b"captcha-delivery.com",  # DataDome
    b"/_Incapsula_Resource?CWUDNSAI",  # Imperva
    b"/_Incapsula_Resource?SWUDNSAI",
    b"Incapsula incident ID",
    b'id="px-captcha"',  # HUMAN
    b"sucuri_cloudproxy_js",
    b"/_sec/cp_challenge/",  # Akamai
    b"/_sec/verify?provider=interstitial",
    b'id="anubis_challenge"',
    b"/.well-known/sgcaptcha/",
)
_HEAD_BYTES = 4096
_SMALL_BODY = 24_000
_LONGEST_TEXT = 1500


def is_challenge(status: int, headers: dict[str, str], body: bytes) -> bool:
    """An article about bot walls may have their titles and marks too, but it has more text."""
    if any(name in headers and word in headers[name].lower() for name, word in _HEADERS.items()):
        return True
    is_marked = (status != 200 or len(body) < _SMALL_BODY) and any(mark in body for mark in _MARKS)
    if not (is_marked or _TITLE.search(body, 0, _HEAD_BYTES)):
        return False
    tree = parse_markup(body[: 10 * _SMALL_BODY], headers.get("content-type", ""), "").tree
    tree.strip_tags(["script", "style"])
    return len(" ".join(tree.text().split())) < _LONGEST_TEXT
