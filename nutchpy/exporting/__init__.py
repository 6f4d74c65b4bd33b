"""The pages of a crawl as a stream, and the file formats it is written in."""
