"""The peer: Scrapy, tuned, storing each page with its text and links.

Usage: scrapy_peer.py OUTPUT_PREFIX bare|trafilatura SEED...
The bare one keeps all of a page's text; the other has trafilatura find the main content.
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
    "CONCURRENT_REQUESTS_PER_DOMAIN": 8,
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


def all_text(root):
    return " ".join(lxml.etree.tostring(root, method="text", encoding="unicode").split())


class Pages(scrapy.Spider):
    name = "pages"

    def __init__(self, prefix, kind, seeds):
        super().__init__()
        self.parser, self.read_text = lxml.etree.HTMLParser, all_text
        if kind == "trafilatura":  # it is given the same tree, so no page is parsed twice
            from lxml import html
            from trafilatura import extract

            self.parser, self.read_text = html.HTMLParser, extract
        self.start_urls = seeds
        self.seen = set(seeds)
        self.bodies = open(f"{prefix}.bodies", "wb")  # noqa: SIM115
        self.pages = open(f"{prefix}.jsonl", "w")  # noqa: SIM115

    def parse(self, response):
        url = response.url
        site = url[: url.index("/", 8) + 1]
        try:
            root = lxml.etree.fromstring(response.body, self.parser(encoding=response.encoding))
        except LookupError:  # an encoding that libxml2 does not know by that name
            root = lxml.etree.fromstring(response.text.encode(), self.parser(encoding="utf-8"))
        base = root.find("head/base[@href]")
        base = url if base is None else urljoin(url, base.get("href"))
        lxml.etree.strip_elements(root, "script", "style", with_tail=False)
        resolved, links = {}, []
        for anchor in root.iter("a", "area"):
            if (href := anchor.get("href")) is not None:
                href = href.partition("#")[0].strip()
                if href not in resolved:
                    try:
                        resolved[href] = urljoin(base, href)
                    except ValueError:
                        continue
                links.append((resolved[href], " ".join("".join(anchor.itertext()).split())))
        page = {"url": url, "title": root.findtext(".//title"), "text": self.read_text(root)}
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
    prefix, kind, *seeds = sys.argv[1:]
    process = AsyncCrawlerProcess(SETTINGS)
    process.crawl(Pages, prefix, kind, seeds)
    process.start()
