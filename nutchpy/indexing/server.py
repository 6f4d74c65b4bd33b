"""JSON over HTTP to a search server, with its failures sorted into those that pass and the rest."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

import httpx
import msgspec

from nutchpy.config.settings import Settings
from nutchpy.errors import UsageError
from nutchpy.indexing.destination import (
    BatchRefusedError,
    BusyError,
    DestinationError,
    UnavailableError,
)

TRANSIENT_STATUSES = (408, 429, 502, 503, 504)

_TIMEOUT = httpx.Timeout(300, connect=10)


class Server:
    """A client for one index or core. `example` shows the form of its address in errors."""

    def __init__(self, address: str, settings: Settings, example: str) -> None:
        try:
            parts = urlsplit(address)
            scheme, place = parts.scheme.partition("+")[2], parts.netloc.rpartition("@")[2]
            is_whole = scheme in ("http", "https") and parts.hostname and parts.port != 0
            if not (is_whole and parts.path.strip("/")):
                raise ValueError
            self._base = httpx.URL(f"{scheme}://{place}{parts.path.rstrip('/')}")
        except ValueError, httpx.InvalidURL:
            raise UsageError(
                f"`to=`: write {example}, with any special characters of a login percent-encoded."
            ) from None
        tls = httpx.create_ssl_context()
        if settings.fetch.ca_file:
            tls.load_verify_locations(settings.fetch.ca_file)
        login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
        # A password with no user is an API key.
        key = (
            {"Authorization": f"ApiKey {unquote(parts.password)}"}
            if parts.password and not login
            else {}
        )
        self._client = httpx.Client(auth=login, headers=key, verify=tls, timeout=_TIMEOUT)

    def ask(
        self,
        method: str,
        path: str = "",
        body: object = None,
        *,
        query: Mapping[str, str] | None = None,
        allowed: Collection[int] = (),
    ) -> Any:
        """The JSON answer, or None for an `allowed` status. Bytes are sent as JSON Lines."""
        is_lines = isinstance(body, bytes)
        try:
            response = self._client.request(
                method,
                f"{self._base}{path}",
                params=query,
                content=body if isinstance(body, bytes | None) else msgspec.json.encode(body),
                headers={"Content-Type": f"application/{'x-ndjson' if is_lines else 'json'}"},
            )
        except httpx.TransportError as error:
            raise UnavailableError(f"no answer ({error or type(error).__name__})") from None
        if response.status_code in allowed:
            return None
        if not response.is_success:
            raise _failure(response)
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(response.content, type=dict)
        raise DestinationError("its answer is not JSON. Check the address")

    def close(self) -> None:
        self._client.close()


def _failure(response: httpx.Response) -> DestinationError:
    status, detail = response.status_code, response.reason_phrase
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        error = response.json()["error"]
        detail = error if isinstance(error, str) else error.get("reason") or error["msg"]
    answer = f"it answered {status}: {str(detail)[:300].strip().rstrip('.')}"
    if status in TRANSIENT_STATUSES:
        pause = response.headers.get("retry-after", "")
        return BusyError(answer, float(pause) if pause.isdecimal() else 0)
    if status in (400, 413):
        return BatchRefusedError("too_large" if status == 413 else "bad_request", answer)
    if status in (401, 403):
        return DestinationError(f"{answer}. Check the login, given as user:${{PASSWORD}}@host")
    return DestinationError(f"{answer}. Check the address and the server's log")
