"""Spending a crawl on one topic: judging pages and links, and learning from the results."""
