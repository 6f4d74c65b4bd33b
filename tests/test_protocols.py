"""Solr and Elasticsearch, against stand-ins that answer as their references describe."""

import base64
import json
from pathlib import Path

import pytest

from nutchpy import NutchpyError, UsageError
from tests.site import html, reply
from tests.support import cycle


def answer(handler, body, status=200, **headers):
    reply(json.dumps(body), status, Content_Type="application/json", **headers)(handler)


class Solr:
    def __init__(self, site):
        self.documents, self.fields, self.queries = {}, {"id": {}, "title": {}}, []
        self.address = f"solr+{site.url}/solr/core"
        site.fallback = self.handle

    def handle(self, handler):
        request = handler.record
        name = request.path.partition("?")[0].removeprefix("/solr/core/")
        body = json.loads(request.body or "null")
        if name == "schema" and body is None:
            fields = [field | {"name": key} for key, field in self.fields.items()]
            types = [{"name": "string", "class": "solr.StrField"}]
            return answer(handler, {"schema": {"fields": fields, "fieldTypes": types}})
        if name == "select":
            return answer(handler, {"response": {"numFound": len(self.documents)}})
        if error := self.change_schema(body) if name == "schema" else self.update(body):
            return answer(handler, {"error": {"msg": error, "code": 400}}, 400)
        return answer(handler, {"responseHeader": {"status": 0}})

    def change_schema(self, commands):
        for field in commands.get("add-field", []) + commands.get("add-dynamic-field", []):
            if self.fields.setdefault(field["name"], field) is not field:
                return f"Field '{field['name']}' already exists."
        return None

    def update(self, body):
        for document in body if isinstance(body, list) else []:
            for name, value in document.items():
                field = self.fields.get(name, self.fields.get(f"{name.partition('_')[0]}_*"))
                is_list = isinstance(value, list)
                if (
                    field is None
                    or isinstance(value, dict)
                    or is_list > field.get("multiValued", 0)
                ):
                    return f"[doc={document['id']}] cannot take the field {name}"
            if document["text"] == "poison":
                return f"[doc={document['id']}] Error adding field 'text'"
            self.documents[document["id"]] = document
        deletion = body.get("delete", []) if isinstance(body, dict) else []
        if isinstance(deletion, dict):
            self.queries.append(deletion["query"])
        for key in deletion if isinstance(deletion, list) else []:
            self.documents.pop(key, None)
        return None


class Elasticsearch:
    def __init__(self, site):
        self.documents, self.mappings, self.troubles = {}, None, []
        self.address = f"elasticsearch+{site.url}/pages"
        site.fallback = self.handle

    def handle(self, handler):
        request = handler.record
        if request.method == "PUT" and not request.path.endswith("/_mapping"):
            self.mappings = json.loads(request.body)["mappings"]
        if self.mappings is None:
            return answer(handler, {"error": {"type": "index_not_found_exception"}}, 404)
        if not request.path.endswith("/_bulk"):
            return answer(handler, {"count": len(self.documents)})
        assert request.headers["Content-Type"] == "application/x-ndjson"
        assert request.body.endswith(b"\n")
        trouble = self.troubles.pop(0) if self.troubles else None
        if isinstance(trouble, int):
            return answer(handler, {"error": {"reason": "busy"}}, trouble, Retry_After=1)
        lines, items = map(json.loads, request.body.splitlines()), []
        for action, document in zip(lines, lines, strict=True):
            assert list(action["index"]) == ["_id"]  # version 8 refuses a _type
            if trouble and items:
                error = {"type": "es_rejected_execution_exception", "reason": "queue is full"}
                items.append({"index": {"status": 429, "error": error}})
            else:
                self.documents[action["index"]["_id"]] = document
                items.append({"index": {"status": 201}})
        return answer(handler, {"errors": bool(trouble), "items": items})


@pytest.fixture
def crawled(site, open_crawl, tmp_path):
    site.serve("/", html("/a", "/b", text="<i>x</i><i>y</i>"))
    site.serve("/a", html(), reply(status=404))
    site.serve("/b", html(text="poison"))
    (tmp_path / "seeds.txt").write_text(f"{site.url}/\tteam name=press\n")
    crawl = open_crawl(extract__rules=[{"fields": {"tags": {"css": "i", "many": True}}}])
    crawl.crawl(tmp_path / "seeds.txt")
    return crawl


def test_solr(site, sites, crawled):
    solr = Solr(sites())

    report = crawled.index(to=solr.address)

    assert (report.indexed, report.refused) == (2, {"bad_request": 1})
    home = solr.documents[f"{site.url}/"]
    assert (home["field_tags"], home["metadata_team_name"]) == (["x", "y"], "press")
    assert "score" not in home and home["fetched_at"].endswith("Z")
    cycle(crawled, add_days=31)
    assert crawled.index(to=solr.address).deleted == 1
    assert list(solr.documents) == [f"{site.url}/"]
    crawled.forget("/b$")
    crawled.index(to=solr.address, full=True)
    since = solr.documents[f"{site.url}/"]["indexed_at"]
    older = f'-indexed_at:["{since}" TO *]'
    assert solr.queries == [
        f'+crawl_id:("{home["crawl_id"]}") {older}',
        f'+host:("{site.host}") {older}',
    ]


def test_throttling_is_waited_out(sites, crawled):
    server = sites()
    elastic = Elasticsearch(server)
    elastic.troubles = [429, "all but the first", 503]

    assert crawled.index(to=elastic.address).indexed == len(elastic.documents) == 3

    bulks = [request for request in server.log if request.path.endswith("_bulk")]
    assert [request.body.count(b"\n") // 2 for request in bulks] == [3, 3, 2, 2]
    assert bulks[1].began - bulks[0].answered >= 1


def test_endless_throttling_fails_and_loses_nothing(sites, crawled, open_crawl):
    elastic = Elasticsearch(sites())
    elastic.troubles = [429] * 2
    with pytest.raises(NutchpyError, match="429: busy"):
        open_crawl(index__max_wait=1).index(to=elastic.address)
    assert crawled.index(to=elastic.address).indexed == 3


def test_batches_are_bounded_in_bytes(site, sites, open_crawl):
    server = sites()
    elastic = Elasticsearch(server)
    site.fallback = reply(html(text='"é" ' * 4000))
    site.serve("/1", html(text='"é" ' * 40_000))
    crawl = open_crawl(scope__keep_copies=True, index__batch_bytes="64KB")
    crawl.crawl(f"{site.url}/{{1..9}}", expand=True)

    report = crawl.index(to=elastic.address)

    assert (report.indexed, report.cut) == (9, 1)
    assert 50_000 < max(len(request.body) for request in server.log) <= 65_536


def test_a_login_is_sent_and_never_kept(sites, crawled, cli):
    server = sites()
    to = Elasticsearch(server).address.replace("//", "//me:${SECRET}@")

    result = cli("index", "--to", to, env={"SECRET": "hunter2"})

    assert (
        server.log[0].headers["Authorization"]
        == f"Basic {base64.b64encode(b'me:hunter2').decode()}"
    )
    server.fallback = reply(status=401)
    failure = cli("index", "--to", to, env={"SECRET": "hunter2"}, status=3)
    assert "login" in failure.stderr
    files = [path.read_bytes() for path in Path(crawled.directory).rglob("*") if path.is_file()]
    assert b"hunter2" not in b"".join([*files, (result.stdout + failure.stderr).encode()])


@pytest.mark.parametrize(
    "address",
    [
        "localhost:9200",
        "http://127.0.0.1:9200/pages",
        "opensearch://me:hunter2@127.0.0.1/pages",
        "opensearch+http://127.0.0.1:9200",
        "solr+http://me:hunter2@127.0.0.1:port/solr/core",
        "mongodb://me:hunter2@127.0.0.1/db",
    ],
)
def test_a_bad_address_is_refused_before_the_crawl(site, crawl, address):
    with pytest.raises(UsageError, match="`to=`") as error:
        crawl.crawl(site.url, to=address)
    assert "hunter2" not in str(error.value) and not site.log


def test_a_rebuild_deletes_nothing_until_no_page_is_refused(sites, crawled):
    solr = Solr(sites())
    crawled.index(to=solr.address)
    assert crawled.index(to=solr.address, full=True).refused and solr.queries == []
    crawled.forget("/b$")

    for _ in range(2):
        crawled.index(to=solr.address)

    assert [query.partition(":")[0] for query in solr.queries] == ["+crawl_id"]


@pytest.mark.parametrize("ending", ["-${SECRET}", "?password=a@hunter2"])
def test_no_secret_in_an_address_is_shown(sites, crawled, monkeypatch, ending):
    monkeypatch.setenv("SECRET", "hunter2")
    assert "hunter2" not in crawled.index(to=Elasticsearch(sites()).address + ending).destination
