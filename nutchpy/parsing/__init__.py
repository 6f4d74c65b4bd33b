"""From stored bodies to text, metadata and links."""
