"""Polite downloading."""
