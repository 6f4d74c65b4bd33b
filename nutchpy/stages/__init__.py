"""One module a command. Stages meet only in files and do not import each other."""
