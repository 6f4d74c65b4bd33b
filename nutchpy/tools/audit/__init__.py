"""audit: what is broken on the crawled sites, and what swells the queue."""
