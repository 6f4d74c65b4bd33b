"""The CrawlDB, the LinkDB and the HostDB, each with the rules that its rows follow."""
