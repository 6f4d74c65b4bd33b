"""The peer: Scrapy, tuned, storing each page with its text and links.

Usage: scrapy_peer.py OUTPUT_PREFIX REQUESTS_PER_HOST SEED...
It leaves out what nutchpy must do besides: robots.txt, compression, durability and a LinkDB.
"""

import json
import sys
from urllib.parse import urljoin

import lxml.etree
import scrapy
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.linkextractors import IGNORED_EXTENSIONS

SKIPPED = tuple(f".{extension}" for extension in IGNORED_EXTENSIONS)
SETTINGS = {
    "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
    "CONCURRENT_REQUESTS": 64,
    "DOWNLOAD_DELAY": 0,
    "LOG_LEVEL": "ERROR",
    "ROBOTSTXT_OBEY": False,
    "COOKIES_ENABLED": False,
    "RETRY_ENABLED": False,
    "REFERER_ENABLED": False,
    "METAREFRESH_ENABLED": False,
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "EXTENSIONS_BASE": {},
}


class Manuals(scrapy.Spider):
    name = "manuals"

    def __init__(self, prefix, seeds):
        super().__init__()
        self.start_urls = seeds
        self.seen = set(seeds)
        self.bodies = open(f"{prefix}.bodies", "wb")  # noqa: SIM115
        self.pages = open(f"{prefix}.jsonl", "w")  # noqa: SIM115

    def parse(self, response):
        url = response.url
        site = url[: url.index("/", 8) + 1]
        root = lxml.etree.fromstring(
            response.body, lxml.etree.HTMLParser(encoding=response.encoding)
        )
        lxml.etree.strip_elements(root, "script", "style", with_tail=False)
        resolved, links = {}, []
        for anchor in root.iter("a", "area"):
            if (href := anchor.get("href")) is not None:
                href = href.partition("#")[0].strip()
                if href not in resolved:
                    resolved[href] = urljoin(url, href)
                links.append((resolved[href], " ".join("".join(anchor.itertext()).split())))
        text = lxml.etree.tostring(root, method="text", encoding="unicode")
        page = {"url": url, "title": root.findtext(".//title"), "text": " ".join(text.split())}
        self.bodies.write(response.body)
        self.pages.write(json.dumps(page | {"links": links}) + "\n")
        for link in resolved.values():
            if link not in self.seen and link.startswith(site) and not link.endswith(SKIPPED):
                self.seen.add(link)
                yield scrapy.Request(link, dont_filter=True)

    def closed(self, reason):
        self.bodies.close()
        self.pages.close()


if __name__ == "__main__":
    prefix, per_host, *seeds = sys.argv[1:]
    process = AsyncCrawlerProcess(SETTINGS | {"CONCURRENT_REQUESTS_PER_DOMAIN": int(per_host)})
    process.crawl(Manuals, prefix, seeds)
    process.start()
