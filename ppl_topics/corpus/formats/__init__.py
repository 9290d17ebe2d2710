"""One reader per file format. `registry` lists them, and `detection` says which a file needs."""
