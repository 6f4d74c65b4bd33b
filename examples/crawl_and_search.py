"""Crawl a site, list its broken links, and search it. Usage: crawl_and_search.py URL QUERY"""

import sys

from nutchpy import Crawl

url, query = sys.argv[1:]
crawl = Crawl("example-crawl", {"fetch.delay": 0.5})
report = crawl.crawl(url, depth=3, max_pages=50, index=True)
print(f"{report.fetch.fetched} pages fetched")

broken = crawl.sql("SELECT source, url FROM linkdb JOIN crawldb USING (url) WHERE status = 'gone'")
for link in broken.read_all().to_pylist():
    print(f"{link['source']} links to {link['url']}, which is gone")

for hit in crawl.search(query, limit=3).hits:
    print(f"{hit.score:5.1f}  {hit.url}")
