"""What earlier formats stored, where their own files do not say so.

From format 2 on, a commit record lists each table's columns and a journal begins with its schema.
So a new column needs nothing here. `Writer.upgrade` rewrites the tables that lack one.
"""

import pyarrow as pa

from nutchpy.schemas import subset

FORMAT = 2
FORMAT_1_COLUMNS = {
    "crawldb": """
        url host status reason http_status depth parent score retries first_fetched_at fetched_at
        next_fetch fetch_interval interval_from failing_since excluded_by settled_at live_since
        changed_at signature details_digest body_digest etag last_modified redirect_to canonical
        noindex parsed content_segment copy_of duplicate_of sitemap lastmod changed_version
        link_rank relinked_version relevance off_topic off_topic_steps found_on promise clues
        priority focus_cycle metadata
    """.split(),
    "linkdb": "url source anchor nofollow tag".split(),
    "hostdb": """
        host scope revision requests failures crawl_delay next_request postponed_until
        postponed_reason postponements robots
    """.split(),
    "crawldb/forgotten": "url host forgotten_at changed_version".split(),
    "crawldb/sitemaps": "url host".split(),
}
_FORMAT_1_RESULTS = """
    url host status score depth listed fetched_at reason attempts http_status retry_at redirect_to
    redirect_host truncated size etag last_modified content_type headers body served_from
""".split()


def format_1_journal_schema(today: pa.Schema) -> pa.Schema:
    """The columns that a journal of fetch results, or else of hosts, had in format 1."""
    return subset(today, _FORMAT_1_RESULTS if "url" in today.names else FORMAT_1_COLUMNS["hostdb"])
