"""The CrawlDB: one row for each known URL."""
