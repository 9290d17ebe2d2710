"""The JAX version of each primitive. It runs on any device, and is what the CPU kernels must match.

`primitives` documents the arguments. The code is shaped for a GPU, where a kernel takes about as
long to launch as to run: a turn of a loop is a few kernels over whole arrays. A loop whose
length depends on the data makes the host wait for a flag on every turn, so a sweep has only two
kinds, of few turns: in `tables`, and over the chunks of tokens in `allocate`.
"""

from ppl_topics.ops.reference.layers import products, sum_active, update_layer, weighted_gram
from ppl_topics.ops.reference.streams import split
from ppl_topics.ops.reference.tokens import allocate, allocate_and_revisit, anneal_tokens
from ppl_topics.ops.reference.variates import bernoulli, log_gamma, poisson, polya_gamma, tables

__all__ = [
    "allocate",
    "allocate_and_revisit",
    "anneal_tokens",
    "bernoulli",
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
