"""Making a focused crawl's topic."""
