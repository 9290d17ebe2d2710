"""Fits whose globals are given, and corpora simulated without the package's own code."""

import json

import numpy as np
import xarray as xr

import ppl_topics as pt
from ppl_topics.models.base import global_sites
from ppl_topics.results.halves import FRESH_SIMILARITY, Halves, add_halves

TOPICS, WORDS = 4, 60
VOCABULARY = [f"w{i}" for i in range(WORDS)]
TOPIC_WORD = np.random.default_rng(0).dirichlet(np.full(WORDS, 0.2), TOPICS)
ALPHA = np.array([0.8, 0.6, 0.4, 0.2])
LDA = pt.models.lda(TOPICS, smoothing=0.2)


def known_fit(model, params, train=None, chains=2, draws=10, point_estimate=False):
    """Every draw is `params`, or for a list of them each chain has its own."""
    by_chain = params if isinstance(params, list) else [params] * chains
    by_chain = [{"prevalence": np.full(model.topics, 1 / model.topics)} | own for own in by_chain]
    words = VOCABULARY if train is None else train.vocabulary
    dims = {name: site.dims for name, site in global_sites(model, len(words)).items()}
    posterior = {
        name: (
            ("chain", "draw", *dims.get(name, ("topic",))),
            np.array([[own[name]] * draws for own in by_chain], np.float32),
        )
        for name in by_chain[0]
    }
    coords = {"topic": np.arange(model.topics), "word": np.array(words, object)}
    close = {"close": (("chain", "topic"), np.ones((len(by_chain), model.topics), bool))}
    groups = {
        "posterior": xr.Dataset(posterior, coords),
        "alignment": xr.Dataset(close, attrs={"reference_chain": 0}),
    }
    if train is not None:
        arrays = {
            "distinct_words": ("document", np.diff(train.counts.indptr)),
            "word_index": ("entry", train.counts.indices),
            "word_count": ("entry", train.counts.data),
        }
        groups["training_data"] = xr.Dataset(arrays, {"document": train.ids.to_numpy()})
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {
        "model": json.dumps(model.settings()),
        "inference": json.dumps({"seed": 0, "method": "given"}),
        "seed": 0,
        "text_settings": "null",
        "approximation": "",
        "point_estimate": int(point_estimate),
    }
    return pt.Fit(tree)


def lda_fit(train=None, topic_word=TOPIC_WORD, **options):
    return known_fit(LDA, {"topic_word": topic_word, "topic_shape": ALPHA}, train, **options)


def with_halves(fit, topics):
    """A copy with a half-sample for each of these (half, topic, word) topics."""
    fit, ones = pt.Fit(fit.idata.copy(deep=True)), np.ones((len(topics) // 2, 2, TOPICS))
    means = {"prevalence": ones, FRESH_SIMILARITY: ones}
    add_halves(fit.idata, Halves(means | {"topic_word": topics.reshape(*ones.shape, -1)}))
    return fit


def rsm_params(units=TOPICS, seed=0):
    rng = np.random.default_rng(seed)
    weights, word_bias = rng.normal(0, 0.4, (units, WORDS)), np.log(ALPHA @ TOPIC_WORD + 1e-3)
    hidden_bias = -np.log(np.exp(weights) @ np.exp(word_bias) / np.exp(word_bias).sum())
    return {"weights": weights, "word_bias": word_bias, "hidden_bias": hidden_bias}


def rsm_fit(train=None):
    model = pt.models.rsm(TOPICS)
    return known_fit(model, rsm_params(), train, chains=1, draws=1, point_estimate=True)


def lda_corpus(documents=200, seed=0, alpha=ALPHA, lengths=40, urn=None):
    """The corpus and its proportions. `urn` makes words bursty: less of it, more so."""
    rng = np.random.default_rng(seed)
    intensity = rng.gamma(np.broadcast_to(alpha, (documents, TOPICS))) + 1e-12
    proportions = intensity / intensity.sum(1, keepdims=True)
    words = proportions @ TOPIC_WORD
    if urn:
        words = np.array([rng.dirichlet(urn * row + 1e-9) for row in words])
    return pt.Corpus(rng.multinomial(lengths, words), VOCABULARY), proportions


def rsm_corpus(documents=200, seed=0, length=40):
    rng, params = np.random.default_rng(seed), rsm_params()
    states = np.arange(2**TOPICS)[:, None] >> np.arange(TOPICS) & 1
    weights = np.exp(params["word_bias"] + states @ params["weights"])
    chances = np.exp(length * (states @ params["hidden_bias"] + np.log(weights.sum(1))))
    chosen = weights[rng.choice(len(states), documents, p=chances / chances.sum())]
    return pt.Corpus(rng.multinomial(length, chosen / chosen.sum(1, keepdims=True)), VOCABULARY)
