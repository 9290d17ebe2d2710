"""nHDP's program, and what is refused in its place."""

import dataclasses
import json

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpyro import handlers
from numpyro.infer import MCMC, Predictive
from numpyro.infer.util import log_density
from scipy import stats

import ppl_topics as pt
from ppl_topics.families.registry import from_settings
from ppl_topics.models import nhdp
from ppl_topics.models.nested import NHDP
from ppl_topics.models.recognition import read_model
from ppl_topics.ops.trees import Tree
from tests.models.test_recognition import CORPUS, Swap

MODEL = nhdp((2, 2), smoothing=0.5, concentration=3, document_concentration=7, stop=(2, 3))
branchings = st.lists(st.integers(1, 4), min_size=1, max_size=4)


def test_the_density_is_the_models():
    def simulate(key):
        drawn = Predictive(MODEL, num_samples=1)(key, CORPUS)
        drawn = {name: values[0] for name, values in drawn.items()}
        latent = {name: values for name, values in drawn.items() if name != "counts"}
        return drawn, log_density(MODEL, (CORPUS,), {}, latent)[0]

    x, found = jax.device_get(jax.jit(simulate)(jax.random.key(0)))
    np.testing.assert_array_equal(x["counts"].sum(1), CORPUS.lengths)
    expected = (
        stats.beta(1, 3).logpdf(x["sticks"]).sum() + stats.beta(2, 3).logpdf(x["stops"]).sum()
    )
    expected += stats.dirichlet([0.5] * 4).logpdf(normalised(x["topic_word"]).T).sum()
    branches, sticks = np.concatenate([x["branches_1"], x["branches_2"]], 1), x["sticks"][::2]
    expected += stats.beta(7 * sticks, 7 * (1 - sticks)).logpdf(branches[..., 0]).sum()
    passing = branches[:, 0] * (1 - x["stops"])
    ends = [branches[:, 0] * x["stops"], (passing[..., None] * branches[:, 1:]).reshape(-1, 4)]
    words = normalised(np.concatenate(ends, 1) @ x["topic_word"])
    expected += stats.multinomial.logpmf(CORPUS.counts.toarray(), CORPUS.lengths, words).sum()
    assert float(found) == pytest.approx(expected, rel=1e-4)


def normalised(values):
    return values / values.sum(-1, keepdims=True, dtype=float)


@given(branchings, st.integers(0, 99))
def test_a_walk_ends_somewhere_and_totals_add_up_the_children(branching, seed):
    tree, rng = Tree(tuple(branching)), np.random.default_rng(seed)
    branches = tree.among_siblings(rng.random(tree.size))
    ends = tree.walk(branches, rng.random(tree.inner))
    totals = tree.totals(ends)
    below = np.bincount(tree.parents + 1, totals, tree.size + 1)
    np.testing.assert_allclose(below, [1, *(totals - ends)], atol=1e-12)
    np.testing.assert_allclose(tree.among_siblings(totals), branches)


@given(branchings, st.floats(0.01, 9))
def test_settings_make_the_same_model_again(branching, value):
    model = nhdp(branching, concentration=value, stop=(value, 1))
    assert from_settings(json.loads(json.dumps(model.settings()))) == model


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"branching": ()}, "branching is empty"),
        ({"branching": (3, 0)}, "Each size in branching"),
        ({"smoothing": "learned"}, "smoothing must be a number"),
        ({"concentration": float("nan")}, "concentration must be a number"),
        ({"stop": 0.5}, "two parameters"),
        ({"stop": (1, -1)}, "Each part of stop"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(pt.InputError, match=cause):
        nhdp(**settings)


def test_a_wrapped_program_is_read_from_its_trace():
    assert read_model(lambda corpus: MODEL(corpus), CORPUS) == MODEL


class WithAnotherSite(NHDP):
    def sample_globals(self, num_words):
        numpyro.sample("extra", dist.Normal())
        return super().sample_globals(num_words)


@pytest.mark.parametrize(
    ("program", "site"),
    [
        (WithAnotherSite(*dataclasses.astuple(MODEL)), "extra"),
        (Swap(MODEL, "sticks", lambda *_: dist.Beta(2.0, 3.0).expand([6])), "sticks"),
        (
            Swap(MODEL, "branches_2", lambda *_: dist.Dirichlet(np.ones((5, 2, 2))).to_event(1)),
            "es_2",
        ),
        (handlers.scale(MODEL, 2.0), "topic_word"),
    ],
)
def test_an_altered_program_is_refused(program, site):
    with pytest.raises(pt.InputError, match=f"{site}'"):
        pt.fit(program, CORPUS)


def test_the_gibbs_kernel_refuses_it():
    sampler = MCMC(pt.inference.Gibbs(MODEL), num_warmup=1, num_samples=1, progress_bar=False)
    with pytest.raises(pt.InputError, match=r"cannot sample nhdp: use pt\.fit"):
        sampler.run(jax.random.key(0), CORPUS)
