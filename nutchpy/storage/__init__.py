"""The crawl directory: immutable files, and the commit records that publish them."""
