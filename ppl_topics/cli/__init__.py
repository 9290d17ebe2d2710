"""The `ppl-topics` command.

So that `--help` answers at once, these modules import NumPy, pandas and JAX only inside functions.
"""

from ppl_topics.cli.app import main

__all__ = ["main"]
