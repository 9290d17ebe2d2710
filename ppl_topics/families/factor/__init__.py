"""LDA and the Poisson factor models, which share one document sweep."""
