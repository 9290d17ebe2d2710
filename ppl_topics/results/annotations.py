"""What a fit keeps of its training documents beside their counts."""

import xarray as xr

from ppl_topics.corpus import Corpus


def annotate(tree: xr.DataTree, corpus: Corpus) -> None:
    """Add the documents' metadata and text to the tree."""
