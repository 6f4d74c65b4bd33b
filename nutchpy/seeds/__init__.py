"""Where a crawl's first URLs come from: seed lists, sitemaps and feeds."""
