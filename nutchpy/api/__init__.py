"""The Python API: each command as a method of `Crawl`.

Methods import their stages, so that a command loads only what it uses.
"""
