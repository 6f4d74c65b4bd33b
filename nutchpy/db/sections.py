"""The seeds' folders, to which `scope.mode = "path"` keeps a crawl."""

from collections import defaultdict

from nutchpy import schemas
from nutchpy.db.crawldb.status import CRAWLDB, EXPORTED
from nutchpy.db.hostdb import HOSTDB, folders_in_scope
from nutchpy.storage.rewrite import rewrite, set_columns
from nutchpy.storage.segment import Segment, scan_segments
from nutchpy.storage.sql import Sql, literal
from nutchpy.storage.versions import Snapshot, Writer
from nutchpy.urls.scope import folder_of

_FEW_SEEDS = 20


def note_folders(writer: Writer, fetched: Segment | None = None) -> None:
    """Bring the HostDB's `folders` level with the seeds, and with where they redirected to."""
    if writer.settings.scope.mode != "path":
        return
    with writer.sql() as sql:
        seeds = _seeds(writer, sql)
        if fetched:
            seeds += f"""
                UNION SELECT redirect_to, site(redirect_host), true
                FROM {scan_segments(sql, [fetched], "crawl_fetch")}
                WHERE depth = 0 AND redirect_host IS NOT NULL"""
        folders = _folders(sql, seeds)
    stored = folders_in_scope(writer.table(HOSTDB), writer.settings)
    changed = [
        {"host": site, "folders": folders[site]}
        for site in sorted(folders)
        if stored.get(site) != folders[site]
    ]
    rows = schemas.to_table(changed, schemas.subset(schemas.HOSTDB, ["host", "folders"]))
    rewrite(writer, HOSTDB, rows.to_reader(), set_columns)


def advice_on_sections(snapshot: Snapshot, sql: Sql) -> list[str]:
    """Mention the mode if a few seeds named a section, and the crawl has left it."""
    scope = snapshot.settings.scope
    if scope.mode != "host" or scope.rules:
        return []
    seeds = sql.temp(f"{_seeds(snapshot, sql)} LIMIT {_FEW_SEEDS + 1}")
    if sql.count(seeds) > _FEW_SEEDS:
        return []
    for site, folders in sorted(_folders(sql, f"FROM {seeds}").items()):
        within = " OR ".join(f"starts_with(path_of(url) || '/', {literal(f)})" for f in folders)
        if "/" not in folders and (
            count := sql.value(f"""
                SELECT count(*) FROM {snapshot.table(CRAWLDB).scan(sql)}
                WHERE {EXPORTED} AND site(host) = {literal(site)} AND NOT ({within})""")
        ):
            return [
                f"{count:,} of the pages from {site} lie outside {', '.join(folders)}. To keep to "
                "the seeds' folders, add -D scope.mode=path."
            ]
    return []


def _seeds(snapshot: Snapshot, sql: Sql) -> str:
    return f"""
        SELECT url, site(host) AS site, parent IS NOT NULL AS is_target
        FROM {snapshot.table(CRAWLDB).scan(sql)} WHERE depth = 0"""


def _folders(sql: Sql, seeds: str) -> dict[str, tuple[str, ...]]:
    """A section that redirects to the front page does not make the whole site the section."""
    found: dict[str, set[str]] = defaultdict(set)
    for seed in sql.each(seeds):
        if (folder := folder_of(seed["url"])) != "/" or not seed["is_target"]:
            found[seed["site"]].add(folder)
    return {site: tuple(sorted(folders)) for site, folders in found.items()}
