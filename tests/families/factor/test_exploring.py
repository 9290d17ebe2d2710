"""The least-squares start of the short runs."""

import numpy as np
import pytest
from scipy import sparse

from ppl_topics.families.factor import exploring


@pytest.mark.parametrize("block", [1, 4])
def test_rows_improved_in_blocks_are_those_improved_one_by_one(monkeypatch, block):
    counts = sparse.csr_array(np.random.default_rng(0).poisson(0.5, (60, 40)))

    def factorised():
        return exploring.factorise(np.random.default_rng(1), counts, np.zeros((10, 40), bool))

    expected = factorised()
    monkeypatch.setattr(exploring, "_BLOCK", block)
    for found, whole in zip(factorised(), expected, strict=True):
        np.testing.assert_allclose(found, whole, atol=1e-3)
