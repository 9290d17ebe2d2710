"""The CPU version of each primitive: threaded, vectorised and sparse Numba kernels."""

from ppl_topics.ops.tuned.allocation import allocate, allocate_and_revisit
from ppl_topics.ops.tuned.annealing import anneal_tokens
from ppl_topics.ops.tuned.belief import update_layer
from ppl_topics.ops.tuned.bridge import compiling_afterwards, connect
from ppl_topics.ops.tuned.gram import weighted_gram
from ppl_topics.ops.tuned.keys import split
from ppl_topics.ops.tuned.layers import bernoulli, sum_active
from ppl_topics.ops.tuned.poisson import poisson
from ppl_topics.ops.tuned.products import products
from ppl_topics.ops.tuned.rejection import log_gamma, polya_gamma
from ppl_topics.ops.tuned.tables import tables

__all__ = [
    "allocate",
    "allocate_and_revisit",
    "anneal_tokens",
    "bernoulli",
    "compiling_afterwards",
    "connect",
    "log_gamma",
    "poisson",
    "polya_gamma",
    "products",
    "split",
    "sum_active",
    "tables",
    "update_layer",
    "weighted_gram",
]
