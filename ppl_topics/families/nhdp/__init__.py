"""nHDP: its stochastic variational Bayes, and what a fitted tree says of new documents."""
