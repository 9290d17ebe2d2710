"""Stochastic variational Bayes for nHDP, and its first tree."""
