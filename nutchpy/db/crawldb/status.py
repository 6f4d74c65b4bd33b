"""What a CrawlDB row's columns mean for exports, and when that counts as a change."""

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy import schemas
from nutchpy.errors import UsageError
from nutchpy.reasons import Status
from nutchpy.storage.rewrite import set_columns
from nutchpy.storage.sql import Sql, literal, one_of
from nutchpy.storage.tables import Change, Table, TableKind

STATUSES = tuple(status for status in Status if status not in (Status.DEFERRED, Status.EXCLUDED))
REDIRECTS = one_of(Status.REDIR_TEMP, Status.REDIR_PERM)
# These results decide whether a URL has content. A 304 or a failure leaves that as it was.
SETTLING = one_of(
    Status.FETCHED, Status.REDIR_TEMP, Status.REDIR_PERM, Status.GONE, Status.ROBOTS_DENIED
)

_IS_WANTED = "content_segment IS NOT NULL AND NOT noindex AND off_topic IS NOT TRUE"
_IS_ORIGINAL = "copy_of IS NULL AND duplicate_of IS NULL"
INDEXABLE = f"({_IS_WANTED} AND parsed)"
EXPORTED = f"({INDEXABLE} AND {_IS_ORIGINAL})"
HAS_FILE = f"({_IS_WANTED} AND {_IS_ORIGINAL})"
WHY_NOT_EXPORTED = """CASE
    WHEN content_segment IS NULL THEN status
    WHEN noindex THEN 'noindex'
    WHEN off_topic THEN 'off_topic'
    WHEN copy_of IS NOT NULL THEN 'canonical'
    WHEN duplicate_of IS NOT NULL THEN 'duplicate'
    WHEN NOT parsed THEN 'not_parsed'
END"""

# What an index holds of a row, or null if it holds nothing. A change is a change of this.
EXPORTED_FORM = f"if({EXPORTED}, (signature, details_digest, metadata), NULL)"
_FORM_COLUMNS = """
    url noindex off_topic parsed copy_of duplicate_of signature details_digest metadata""".split()


def stamps(change: Change, old_form: str, new_form: str, row: str) -> str:
    """SQL for the `changed_version` and `export_since` of `row` when its exported form changes."""
    return f"""
        if({old_form} IS DISTINCT FROM {new_form}, {change.version}, {row}.changed_version)
            AS changed_version,
        if(({old_form} IS NULL) <> ({new_form} IS NULL), moment({change.at}), {row}.export_since)
            AS export_since"""


def _stamp_changes(
    sql: Sql, committed: Table, change: Change, old: pa.Table, new: pa.Table
) -> pa.Table:
    """Mark the rows that an index must hear of. It follows every merge into the CrawlDB.

    Rows are compared with the last commit, so a change that a later step undoes leaves no mark.
    """
    if not len(new) or (old_forms := _forms(old)).equals(_forms(new)):
        return new
    had_content = pc.is_in(new["url"], old_forms["url"].combine_chunks())
    pages = new.select([*_FORM_COLUMNS, "content_segment", "changed_version", "export_since"])
    pages = pages.filter(pc.or_(had_content, new["content_segment"].is_valid()))
    if not len(pages):
        return new
    first, last = (pages["url"][index].as_py() for index in (0, -1))
    paths = committed.paths_between(first, last)
    before = committed.scan(sql, paths) if paths else sql.bind(new[:0])
    after = sql.bind(pages)

    def forms(rows: str) -> str:
        return f"""(
            SELECT url, changed_version, export_since, {EXPORTED_FORM} AS form FROM {rows}
            WHERE url BETWEEN {literal(first)} AND {literal(last)})"""

    stamped = sql.table(f"""
        SELECT * EXCLUDE was FROM (
            SELECT url, {stamps(change, "o.form", "n.form", "o")},
                   (n.changed_version, n.export_since) AS was
            FROM {forms(after)} n LEFT JOIN (
                FROM {forms(before)} WHERE changed_version IS NOT NULL OR form IS NOT NULL
            ) o USING (url))
        WHERE (changed_version, export_since) IS DISTINCT FROM was ORDER BY url""")
    return set_columns(new, stamped)


def _forms(rows: pa.Table) -> pa.Table:
    return rows.select(_FORM_COLUMNS).filter(rows["content_segment"].is_valid())


CRAWLDB = TableKind(
    "crawldb",
    schemas.CRAWLDB,
    ("url",),
    file_rows=131_072,
    backfills={
        "export_since": f"""CASE WHEN {EXPORTED} THEN live_since
                                 WHEN changed_version IS NOT NULL THEN changed_at END"""
    },
    derive=_stamp_changes,
)


def check_status(status: str | None) -> None:
    if status not in (None, *STATUSES):
        raise UsageError(f"there is no status {status!r}. Choose from: {', '.join(STATUSES)}.")


def unfetched_columns(now: float) -> str:
    """What every new row starts with, besides its address, depth, score and interval."""
    return (
        f"'{Status.UNFETCHED}' AS status, 0 AS retries, moment({now}) AS next_fetch, "
        "false AS noindex, false AS parsed"
    )
