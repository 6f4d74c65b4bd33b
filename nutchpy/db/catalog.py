"""Every table that a crawl has."""

from nutchpy import schemas
from nutchpy.db.crawldb.status import CRAWLDB
from nutchpy.db.crawldb.tombstones import FORGOTTEN
from nutchpy.db.hostdb import HOSTDB
from nutchpy.db.linkdb import LINKDB
from nutchpy.storage.tables import TableKind

GIVEN_SITEMAPS = TableKind("crawldb/sitemaps", schemas.GIVEN_SITEMAPS, ("url",), file_rows=131_072)
TABLES = (CRAWLDB, LINKDB, HOSTDB, FORGOTTEN, GIVEN_SITEMAPS)
