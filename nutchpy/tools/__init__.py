"""The commands that read, explain, edit and tidy a crawl."""
