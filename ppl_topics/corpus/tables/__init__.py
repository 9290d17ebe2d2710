"""Tables from any format: find the header, tell text from counts, and type the metadata."""
