"""Gibbs, SGNHT and BCDF: three ways from the sweep's statistics to new globals."""
