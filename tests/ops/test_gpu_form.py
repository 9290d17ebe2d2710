"""What a GPU needs of the JAX versions, read from programs that are lowered but never run."""

import math
import re
from functools import partial

import jax
import pytest
from jax import ShapeDtypeStruct as Array
from jax.extend.core import jaxprs_in_params

from ppl_topics import ops
from ppl_topics.families.factor.methods.gibbs import GibbsMethod
from ppl_topics.families.factor.methods.sgnht import SgnhtMethod
from ppl_topics.fitting import chains
from ppl_topics.models import dpfa

LAYERS, DOCUMENTS, WORDS, TOKENS = (1024, 512, 256), 400_000, 8000, 2_000_000_011
KEY = jax.eval_shape(jax.random.key, 0)
CHUNK = 1 << 24  # elements
CHUNK_WEIGHTS = 1 << 27  # of the tokens that are allocated together, which a GPU never stores


def batch(documents):
    rows = Array((documents,), "int32")
    return ops.Batch(Array((TOKENS,), "int32"), rows, rows, Array((documents, 2), "uint32"))


def depth_of_open_loops(jaxpr):
    """Loops of a known length are scans, so each `while` is one that the data can prolong."""
    return max(
        (
            (equation.primitive.name == "while") + depth_of_open_loops(inner)
            for equation in jaxpr.eqns
            for inner in jaxprs_in_params(equation.params)
        ),
        default=0,
    )


@pytest.mark.parametrize("method", [GibbsMethod, SgnhtMethod])
def test_a_block_of_steps_stays_on_the_device(method):
    with ops.use_backend("jax"):
        method = method()
        start = partial(method.init, model=dpfa(LAYERS), shape=(DOCUMENTS, WORDS), num_warmup=9)
        traced = chains.run_block.trace(method, jax.eval_shape(start, KEY), batch(DOCUMENTS), 5)
        program = traced.lower(lowering_platforms=("cuda",)).as_text()

    assert all(name.startswith("cusolver") for name in re.findall(r"custom_call @(\w+)", program))
    assert not re.search(r"stablehlo\.(infeed|outfeed|send|recv)", program)
    assert program.count("\n") < DOCUMENTS / 10  # so nothing is unrolled over documents
    assert depth_of_open_loops(traced.jaxpr.jaxpr) == 2  # the block, and the primitives' own

    products = [line for line in program.splitlines() if "dot_general" in line]
    assert products
    assert all("precision = [HIGHEST, HIGHEST]" in line for line in products)

    # The tokens are looked up and passed on, but never computed with.
    uses = [line for line in program.splitlines() if f"<{TOKENS}x" in line]
    operations = set(re.findall(r"stablehlo\.(\w+)", "\n".join(uses)))
    assert operations <= {"gather", "while", "return"}

    # Nothing else is larger than two numbers for each document and topic, or than the statistics.
    shapes = {tuple(map(int, s.split("x")[:-1])) for s in re.findall(r"<((?:\d+x)+)", program)}
    largest = max(math.prod(shape) for shape in shapes - {(TOKENS,)})
    assert largest <= max(2 * method.documents_per_step(DOCUMENTS) * LAYERS[0], CHUNK_WEIGHTS)


def test_only_the_tokens_and_the_tables_can_prolong_a_sweep():
    def open_loops(jaxpr):
        inner = (x for eqn in jaxpr.eqns for x in jaxprs_in_params(eqn.params))
        return sum(x.primitive.name == "while" for x in jaxpr.eqns) + sum(map(open_loops, inner))

    with ops.use_backend("jax"):
        method, whole = GibbsMethod(), batch(1000)
        start = partial(method.init, model=dpfa(LAYERS), shape=(1000, WORDS), num_warmup=9)
        jaxpr = jax.make_jaxpr(method.step)(jax.eval_shape(start, KEY), whole).jaxpr
    assert (
        open_loops(jaxpr) == 4
    )  # the tables are for the shapes, their concentration and the smoothing


def temporary_elements(primitive, *arguments):
    with ops.use_backend("jax"):
        compiled = jax.jit(primitive).lower(*arguments).compile()
    return compiled.memory_analysis().temp_size_in_bytes // 4


def test_allocating_a_minibatch_costs_a_few_chunks_whatever_the_corpus():
    intensity, topics = Array((256, LAYERS[0]), "float32"), Array((WORDS, LAYERS[0]), "float32")
    assert temporary_elements(ops.allocate, KEY, batch(256), intensity, topics) < 6 * CHUNK


def test_gram_matrices_are_not_built_twice_or_for_each_document():
    units, omega = Array((10_000, LAYERS[1] + 1), bool), Array((10_000, LAYERS[0]), "float32")
    assert temporary_elements(ops.weighted_gram, units, omega) < LAYERS[0] * (LAYERS[1] + 1) ** 2
