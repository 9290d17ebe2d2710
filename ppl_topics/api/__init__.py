"""The thin top layer: `fit`, `fit_spec`, `load`, and the `Fit` that they return."""

from ppl_topics.api.fitted import Fit, load
from ppl_topics.api.fitting import fit
from ppl_topics.api.specs import fit_spec

__all__ = ["Fit", "fit", "fit_spec", "load"]
