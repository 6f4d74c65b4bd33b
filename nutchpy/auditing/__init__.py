"""What is wrong with the crawled sites, and with the crawl's own queue."""
