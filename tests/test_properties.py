"""Properties of merges into sorted tables, and of the CrawlDB's state machine."""

import tempfile

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from nutchpy import Crawl
from nutchpy.config.settings import Settings
from nutchpy.storage import open_store
from nutchpy.storage.parquet import read_parquet
from nutchpy.storage.rewrite import Upsert, drop_rows, rewrite
from nutchpy.storage.tables import TableKind
from nutchpy.storage.versions import writing
from tests.site import Site, html, redirect, reply
from tests.support import cycle, pages, rows

SCHEMA = pa.schema({"url": pa.string(), "value": pa.int64()})
TINY = TableKind("tiny", SCHEMA, ("url",), file_rows=3)
BATCHES = st.lists(
    st.tuples(
        st.booleans(), st.dictionaries(st.text("abé/", min_size=1, max_size=3), st.integers(0, 9))
    ),
    max_size=5,
)


@settings(max_examples=40)
@given(BATCHES)
def test_a_table_of_many_files_behaves_as_a_dict(batches):
    model = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        writing(open_store(folder), Settings(), [TINY], create=True) as writer,
    ):
        for is_removal, batch in batches:
            changes = pa.table(
                [sorted(batch), [batch[key] for key in sorted(batch)]], schema=SCHEMA
            )
            merge = drop_rows if is_removal else Upsert("FROM changes")
            rewrite(writer, TINY, changes.to_reader(2), merge)
            model = {k: v for k, v in (model | batch).items() if not (is_removal and k in batch)}

            table = writer.table(TINY)
            files = [read_parquet(table.store, path).to_pylist() for path in table.paths]
            assert [tuple(row.values()) for file in files for row in file] == sorted(model.items())
            assert max(map(len, files)) <= 3
            assert all(table.row(key)["value"] == value for key, value in model.items())


PATHS = st.sampled_from(["/a", "/b"])
LOSSES = {
    "gone": reply(status=404),
    "moved": redirect("/elsewhere.png"),
    "noindex": reply(html(text="Hidden"), X_Robots_Tag="noindex"),
}


class TwoPages(RuleBasedStateMachine):
    """The export is the last answer that settled each page, and a follower of changes has it."""

    def __init__(self):
        super().__init__()
        self.site, self.folder = Site(), tempfile.TemporaryDirectory()
        self.crawl = Crawl(self.folder.name, {"fetch.delay": 0, "fetch.attempts": 1})
        self.crawl.inject([f"{self.site.url}/a", f"{self.site.url}/b"])
        self.expected, self.followed, self.version = {}, {}, 0

    def teardown(self):
        self.site.close()
        self.folder.cleanup()

    def answer(self, path, answer):
        self.site.answers.clear()
        self.site.fallback = reply(status=400)  # a failure, which must change nothing
        self.site.serve(path, answer)
        self.crawl.inject(self.site.url + path)
        cycle(self.crawl, add_days=400)

    @rule(path=PATHS, text=st.sampled_from(["One", "Two"]))
    def give_a_page(self, path, text):
        self.answer(path, html(text=text + path))
        self.expected[path] = text + path

    @rule(path=PATHS, how=st.sampled_from(sorted(LOSSES)))
    def lose_a_page(self, path, how):
        self.answer(path, LOSSES[how])
        self.expected.pop(path, None)

    @rule(path=PATHS)
    def forget(self, path):
        self.crawl.forget(f"{path}$")
        self.expected.pop(path, None)

    @rule(command=st.sampled_from(["prune", "mergesegs", "retry", "dedup"]))
    def tidy(self, command):
        getattr(self.crawl, command)()

    @rule()
    def parse_again(self):
        self.crawl.parse(force=True), self.crawl.updatedb(), self.crawl.invertlinks()

    @invariant()
    def agrees(self):
        exported = {path: page["text"] for path, page in pages(self.crawl, self.site).items()}
        assert exported == self.expected
        for change in self.crawl.documents(self.version).read_all().to_pylist():
            path = change["url"].removeprefix(self.site.url)
            self.version = max(self.version, change["version"])
            assert change["deleted"] or change["text"] != self.followed.get(path)
            self.followed[path] = change["text"]
        assert {path: text for path, text in self.followed.items() if text} == self.expected
        for row in rows(self.crawl).values():
            assert (row["retries"] > 0) == (row["status"] == "failed")


TestTwoPages = TwoPages.TestCase
TestTwoPages.settings = settings(max_examples=5, stateful_step_count=10)
