"""The peer for rendering: Crawlee on Playwright, storing each page's text.

Usage: crawlee_peer.py OUTPUT playwright|adaptive SEED
It shows four pages at once, as nutchpy does.
"""

import asyncio
import json
import logging
import shutil
import sys

from crawlee import ConcurrencySettings
from crawlee.crawlers import AdaptivePlaywrightCrawler, PlaywrightCrawler
from crawlee.storage_clients import MemoryStorageClient


async def main(output: str, kind: str, seed: str) -> None:
    texts = {}
    common = {
        "storage_client": MemoryStorageClient(),
        "concurrency_settings": ConcurrencySettings(
            min_concurrency=4, desired_concurrency=4, max_concurrency=4
        ),
        "configure_logging": False,
    }
    launch = {"executable_path": shutil.which("chromium"), "chromium_sandbox": False}
    browser = {"browser_launch_options": launch, "fingerprint_generator": None}
    if kind == "adaptive":
        crawler = AdaptivePlaywrightCrawler.with_parsel_static_parser(
            playwright_crawler_specific_kwargs=browser, **common
        )
    else:
        crawler = PlaywrightCrawler(**browser, **common)

    @crawler.router.default_handler
    async def store(context) -> None:
        if kind == "adaptive":
            await context.wait_for_selector("article")
            found = (await context.parse_with_static_parser()).css("article ::text").getall()
            await context.push_data({"url": context.request.url, "text": " ".join(found)})
        else:
            texts[context.request.url] = await context.page.inner_text("article")
        await context.enqueue_links()

    await crawler.run([seed])
    if kind == "adaptive":
        texts = {item["url"]: item["text"] for item in (await crawler.get_data()).items}
    with open(output, "w") as file:
        json.dump(texts, file)


if __name__ == "__main__":
    logging.disable()  # the adaptive one logs a traceback each time it turns to the browser
    asyncio.run(main(*sys.argv[1:]))
