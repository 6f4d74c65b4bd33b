"""What the stored copy of a site's robots.txt says of one URL, in words."""

from nutchpy.fetching.robots import parse_robots
from nutchpy.storage.hostdb import read_hosts
from nutchpy.storage.tables import HOSTDB
from nutchpy.storage.versions import Snapshot
from nutchpy.urls.hosts import host_of, origin_of, site_of


def robots_verdict(snapshot: Snapshot, url: str) -> str | None:
    """None if there is no copy."""
    for row in read_hosts(snapshot.table(HOSTDB), [site_of(host_of(url))]):
        for copy in (item for item in row["robots"] or [] if item["origin"] == origin_of(url)):
            robots = parse_robots(copy["body"], snapshot.settings.agent.name)
            if rule := robots.forbidding_rule(url):
                return f"forbidden by line {rule.line_number}: {rule.line}"
            delay = f", Crawl-delay {robots.crawl_delay:g}" if robots.crawl_delay else ""
            return f"allowed (robots.txt answered {copy['http_status']}{delay})"
    return None
