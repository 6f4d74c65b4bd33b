"""Keeping search indexes and databases level with a crawl."""
