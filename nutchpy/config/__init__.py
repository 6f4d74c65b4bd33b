"""Typed settings, and reading them from nutchpy.toml and -D."""
