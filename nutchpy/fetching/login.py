"""Signs in through a site's form, and again when the session has ended."""

import asyncio
from urllib.parse import parse_qsl, urlencode

from selectolax.lexbor import LexborHTMLParser, LexborNode

from nutchpy.config.load import with_secrets
from nutchpy.config.settings import FormLogin
from nutchpy.errors import LoginError
from nutchpy.fetching.answers import judge
from nutchpy.fetching.client import Reply
from nutchpy.fetching.scheduler import MAX_REDIRECTS, DeferredError, HostScheduler
from nutchpy.fetching.task import Session
from nutchpy.media import HTML_TYPES, media_type
from nutchpy.parsing.hazards import may_explode
from nutchpy.parsing.markup import parse_markup
from nutchpy.reasons import Reason
from nutchpy.urls.hosts import domain_of, host_of, origin_of
from nutchpy.urls.normalize import RejectedUrlError, request_form

_PAGE_BYTES = 4 * 1024**2
_FORM, _REFUSED = "form", "refused"


class Login:
    """Requests one origin's pages within a session.

    An answer may show signs of being signed out, such as a link to the form. Since a page may
    show them anyway, the page that the login first led to is asked for again, and that decides.
    """

    def __init__(
        self, origin: str, form: FormLogin, scheduler: HostScheduler, session: Session | None
    ) -> None:
        self.session = session
        self._origin = origin
        self._form = form
        self._url = request_form(form.url, f"{origin}/")
        self._scheduler = scheduler
        self._lock = asyncio.Lock()
        self._logins = 0
        self._failure: Exception | None = None

    async def request(self, url: str, limit: int, headers: dict[str, str] | None) -> Reply:
        host = self._scheduler.host(host_of(url))
        await self._renew(self._logins, is_doubted=False)
        for _ in range(2):
            logins = self._logins
            reply = await self._scheduler.request(url, host, limit, headers)
            assert self.session
            signs = self._signs(url, reply)
            if signs <= self.session.usual or not await self._renew(logins, is_doubted=True):
                # What `expect` names may be on no page but the first.
                self.session = self.session._replace(usual=self.session.usual | signs & {"expect"})
                return Reply(reply.status, failure=Reason.SIGN_IN_PAGE) if _FORM in signs else reply
        raise self._error(
            f"the session ends at once, or {url} ends it. Leave that out by scope.rules"
        )

    async def _renew(self, logins: int, is_doubted: bool) -> bool:
        """Sign in if need be. Returns whether that has happened since `logins` was counted."""
        async with self._lock:
            if self._failure:
                raise self._failure
            if logins == self._logins and (
                not self.session or (is_doubted and await self._has_ended())
            ):
                try:
                    self.session = await self._sign_in()
                except (LoginError, DeferredError) as error:
                    self._failure = error  # a site may lock an account that keeps trying
                    raise
                self._logins += 1
            return logins != self._logins

    async def _has_ended(self) -> bool:
        assert self.session
        url = self.session.landing
        reply = await self._scheduler.request(url, self._scheduler.host(host_of(url)), _PAGE_BYTES)
        if (verdict := judge(reply, url)).worth_retrying:
            raise DeferredError(verdict.reason or "")
        return not self._signs(url, reply) <= self.session.at_landing

    async def _sign_in(self) -> Session:
        url, page = await self._open(self._url)
        if not (form := self._form_in(_tree(url, page))):
            names = " and ".join(self._form.fields)
            raise self._error(
                f"{url} (status {page.status}) has no form with the fields {names}. Check "
                "login.url and login.fields; for a form that scripts build, use `nutchpy login`"
            )
        action = self._address(form.attributes.get("action") or "", url)
        if origin_of(action) not in (self._origin, origin_of(self._url)):
            raise self._error(
                f"its form posts to {origin_of(action)}. For single sign-on, use `nutchpy login`"
            )
        given = {
            name: with_secrets(value, "access.sites") for name, value in self._form.fields.items()
        }
        values = [pair for pair in _values_in(form) if pair[0] not in given] + list(given.items())
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "Origin": origin_of(url),
            "Referer": url,
        }
        landing, page = await self._open(action, headers, urlencode(values).encode())
        is_refused = (page.status or 0) >= 400 and (
            landing == action or self._is_login(landing, url)
        )
        if landing == action and not is_refused and _FORM not in self._signs(landing, page):
            landing, page = await self._open(f"{self._origin}/")  # a POST cannot be asked again
        signs = self._signs(landing, page)
        if is_refused or signs & {_FORM, _REFUSED, "expect"}:
            checked = "login.fields, and login.expect" if self._form.expect else "login.fields"
            raise self._error(
                f"the site did not accept it. Check the name and password in {checked}"
            )
        return Session(landing, signs, signs)

    async def _open(
        self, url: str, headers: dict[str, str] | None = None, content: bytes | None = None
    ) -> tuple[str, Reply]:
        """Ask for a page, or post to it, and follow its redirects."""
        for _ in range(2 * MAX_REDIRECTS):
            host = self._scheduler.host(host_of(url))
            reply = await self._scheduler.request(url, host, _PAGE_BYTES, headers, content)
            verdict = judge(reply, url)
            self._scheduler.obey_pause(host, reply, verdict, 2)
            if reply.failure or verdict.worth_retrying:
                raise DeferredError(verdict.reason or "", host.backoff_end())
            if not verdict.location:
                return url, reply
            url, headers, content = self._address(verdict.location, url), None, None
            if domain_of(host_of(url)) != domain_of(host.site):
                raise self._error(
                    f"it leads to {origin_of(url)}. For single sign-on, use `nutchpy login`"
                )
        raise self._error("it redirects in a loop. Check login.url")

    def _signs(self, url: str, reply: Reply) -> frozenset[str]:
        if reply.status in (401, 403):
            return frozenset([_REFUSED])
        if location := judge(reply, url).location:
            return frozenset(["redirect"] if self._is_login(location, url) else [])
        if reply.status != 200 or not (tree := _tree(url, reply)):
            return frozenset()
        links = (node.attributes["href"] or "" for node in tree.css("a[href]"))
        found = {
            _FORM: self._form_in(tree) is not None,
            "link": any(self._is_login(link, url) for link in links),
            "expect": bool(self._form.expect and not tree.css_first(self._form.expect)),
        }
        return frozenset(sign for sign, is_shown in found.items() if is_shown)

    def _is_login(self, reference: str, base: str) -> bool:
        """Whether a link leads to the form, in any spelling, with or without a way back."""
        try:
            address, _, query = request_form(reference, base).partition("?")
        except RejectedUrlError:
            return False
        own_address, _, own_query = self._url.partition("?")
        own_values = {value for _, value in parse_qsl(own_query)}
        names = own_values or {own_address.rstrip("/").rpartition("/")[2]}
        return names <= {address.rstrip("/").rpartition("/")[2], *dict(parse_qsl(query)).values()}

    def _form_in(self, tree: LexborHTMLParser | None) -> LexborNode | None:
        for form in tree.css("form:has(input[type=password i])") if tree else ():
            if self._form.fields.keys() <= {node.attributes["name"] for node in form.css("[name]")}:
                return form
        return None

    def _address(self, reference: str, base: str) -> str:
        try:
            return request_form(reference, base)
        except RejectedUrlError:
            raise self._error("it leads to no web address. Use `nutchpy login`") from None

    def _error(self, cause: str) -> LoginError:
        return LoginError(f"cannot log in to {self._origin}: {cause}.")


def _tree(url: str, reply: Reply) -> LexborHTMLParser | None:
    kind, body = reply.header("content-type"), reply.body[:_PAGE_BYTES]
    if media_type(kind, body, url) not in HTML_TYPES or may_explode(body):
        return None
    return parse_markup(body, kind, url).tree


def _values_in(form: LexborNode) -> list[tuple[str, str]]:
    """What a browser would send if its first button were pressed."""
    fields = form.css(
        "input[name]:not([type=submit i], [type=button i], [type=checkbox i], [type=radio i]),"
        "input[name][checked]"
    )
    fields += form.css("input[type=submit i], button:not([type=button i], [type=reset i])")[:1]
    named = (node.attributes for node in fields if "disabled" not in node.attributes)
    return [(name, field.get("value") or "") for field in named if (name := field.get("name"))]
