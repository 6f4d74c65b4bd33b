"""Writing a crawl's pages and tables to files."""
