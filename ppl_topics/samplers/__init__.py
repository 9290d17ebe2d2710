"""Samplers that know nothing of topics."""
