"""A corpus on disk, as an AnnData file that is written and read a piece at a time."""
