"""dedup: marks the copies of one body, and records which page survives."""

from nutchpy.reports import DedupReport
from nutchpy.storage.copies import settle_duplicates
from nutchpy.storage.delegation import delegated
from nutchpy.storage.versions import Writer


@delegated
def dedup(writer: Writer) -> DedupReport:
    duplicates, marked, released = settle_duplicates(writer, find_new=True)
    writer.commit()
    return DedupReport(duplicates=duplicates, marked=marked, released=released)
