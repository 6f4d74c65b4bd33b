"""The six stages. They meet only in files, and do not import each other."""
