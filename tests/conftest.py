import os
import socket
import time
import uuid
from contextlib import closing

import hypothesis
import pytest

from benchmarks.daemons import S3
from nutchpy import Crawl
from tests.servers import find_program
from tests.site import Site
from tests.support import Cli

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name == "NUTCHPY_DIR":
            monkeypatch.delenv(name)


@pytest.fixture
def sites():
    """Starts another site with each call, on the next loopback address unless given one."""
    started = []

    def start(address=None, tls=None):
        started.append(Site(address or f"127.0.0.{len(started) + 1}", tls))
        return started[-1]

    yield start
    for site in started:
        site.close()


@pytest.fixture
def site(sites):
    return sites()


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)


@pytest.fixture
def open_crawl(tmp_path):
    """A crawl with no delay and no retries unless asked; `a__b` stands for the key `a.b`."""

    def open_it(name=".", **settings):
        dotted = {key.replace("__", "."): value for key, value in settings.items()}
        return Crawl(tmp_path / name, {"fetch.delay": 0, "fetch.attempts": 1} | dotted)

    return open_it


@pytest.fixture
def crawl(open_crawl):
    return open_crawl()


@pytest.fixture
def names(monkeypatch):
    """Host names for crawls that run in this process. No name server is ever asked."""
    addresses = {}
    real = socket.getaddrinfo

    def look_up(host, *arguments, **options):
        name = host.decode() if isinstance(host, bytes) else host
        if not (name in addresses or name.startswith("127.")):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real(addresses.get(name, name), *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return addresses


@pytest.fixture
def days_pass(monkeypatch):
    """Moves the clock of crawls that run in this process."""

    def advance(days):
        earlier = time.time
        monkeypatch.setattr(time, "time", lambda: earlier() + days * 86_400)

    return advance


@pytest.fixture(scope="session")
def s3():
    find_program("weed", "seaweedfs")
    with closing(S3()) as server:
        yield server.start()


@pytest.fixture
def bucket(s3, monkeypatch, tmp_path):
    """A new place on S3, and a login for every process that is started from now on."""
    for name, value in (s3.variables | {"XDG_CACHE_HOME": str(tmp_path / "cache")}).items():
        monkeypatch.setenv(name, value)
    return f"s3://crawls/test {uuid.uuid4().hex}"
