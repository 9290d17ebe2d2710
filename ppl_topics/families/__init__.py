"""One folder for each kind of model, with the same file names for the same jobs."""
