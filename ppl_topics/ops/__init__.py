"""Array primitives, each with a JAX version and a tuned CPU version."""

from ppl_topics.ops.backend import backend_name, compile_ahead, thread_count, use_backend
from ppl_topics.ops.batch import Allocation, Batch, Gates, Urn, numbered_streams
from ppl_topics.ops.primitives import (
    allocate,
    anneal_tokens,
    bernoulli,
    log_gamma,
    poisson,
    polya_gamma,
    products,
    split,
    sum_active,
    tables,
    update_layer,
    weighted_gram,
)

__all__ = [
    "Allocation",
    "Batch",
    "Gates",
    "Urn",
    "allocate",
    "anneal_tokens",
    "backend_name",
    "bernoulli",
    "compile_ahead",
    "log_gamma",
    "numbered_streams",
    "poisson",
    "polya_gamma",
    "products",
    "split",
    "sum_active",
    "tables",
    "thread_count",
    "update_layer",
    "use_backend",
    "weighted_gram",
]
