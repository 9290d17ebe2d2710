"""A fit as an ArviZ DataTree, and as a file."""
