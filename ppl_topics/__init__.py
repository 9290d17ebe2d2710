"""Bayesian topic models as NumPyro programs.

Names load on first use, so that `ppl-topics --help` does not wait for JAX.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
