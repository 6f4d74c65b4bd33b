"""Why a request failed, from what libcurl reports."""

import errno
import os

import httpx
import pycurl

from nutchpy.reasons import Reason

# The numbers that pycurl has no names for are from libcurl-errors(3) and OpenSSL's x509_vfy.h.
HTTP2_ERRORS = (pycurl.E_HTTP2, 92)
ODD_HEAD_ERRORS = (pycurl.E_UNSUPPORTED_PROTOCOL, 8)
RESETS = (pycurl.E_GOT_NOTHING, pycurl.E_SEND_ERROR, pycurl.E_RECV_ERROR)
_SOCKS_ERROR = 97
_SOCKS_LOGIN_ERRORS = (12, 33)
_SOCKS_REPLIES = range(18, 27)  # the proxy works, and reports on the site
_CERTIFICATE_REASONS = {
    **dict.fromkeys((9, 10), Reason.TLS_EXPIRED),
    **dict.fromkeys((2, 18, 19, 20, 21), Reason.TLS_UNKNOWN_ISSUER),
    **dict.fromkeys((0, 1), Reason.TLS_WRONG_NAME),  # libcurl checks the name itself, and first
}
_REASONS = {
    pycurl.E_URL_MALFORMAT: Reason.DNS,  # a host with characters that no name server has
    pycurl.E_COULDNT_RESOLVE_HOST: Reason.DNS,
    pycurl.E_COULDNT_RESOLVE_PROXY: Reason.PROXY_UNREACHABLE,
    pycurl.E_OPERATION_TIMEDOUT: Reason.TIMEOUT,
    pycurl.E_SSL_CONNECT_ERROR: Reason.TLS,
    **dict.fromkeys(RESETS, Reason.RESET),
}


class RequestFailedError(httpx.TransportError):
    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class AskAgainError(RequestFailedError):
    """The way of asking may be to blame. The transport asks this origin in another from now on."""


def is_quiet_break(code: int, curl: pycurl.Curl) -> bool:
    """Whether reading failed though the socket was sound, as when TLS ends with no goodbye."""
    return bool(code == pycurl.E_RECV_ERROR and not curl.getinfo(pycurl.OS_ERRNO))


def reason_for(code: int, curl: pycurl.Curl, has_proxy: bool) -> str:
    """Name a failure that came before the end of a response's head."""
    if (tunnel := curl.getinfo(pycurl.HTTP_CONNECTCODE)) >= 300:
        return Reason.PROXY_AUTH if tunnel == 407 else Reason.TUNNEL_REFUSED
    if code == _SOCKS_ERROR:
        detail = curl.getinfo(pycurl.PROXY_ERROR)
        if detail in _SOCKS_REPLIES:
            return Reason.TUNNEL_REFUSED
        return Reason.PROXY_AUTH if detail in _SOCKS_LOGIN_ERRORS else Reason.PROXY_UNREACHABLE
    if code == pycurl.E_COULDNT_CONNECT:
        number = curl.getinfo(pycurl.OS_ERRNO)
        if number in (errno.EMFILE, errno.ENFILE):  # this machine's trouble, not the site's
            raise OSError(number, os.strerror(number))
        if has_proxy:
            return Reason.PROXY_UNREACHABLE
        return Reason.REFUSED if number == errno.ECONNREFUSED else Reason.UNREACHABLE
    if code == pycurl.E_PEER_FAILED_VERIFICATION:
        return _CERTIFICATE_REASONS.get(curl.getinfo(pycurl.SSL_VERIFYRESULT), Reason.TLS)
    return _REASONS.get(code, Reason.BAD_RESPONSE)
