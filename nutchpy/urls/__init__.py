"""Addresses: resolving, normalising, grouping by host and deciding what is in scope."""
