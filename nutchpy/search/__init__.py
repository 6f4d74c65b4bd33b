"""The embedded search index, and queries against it."""
