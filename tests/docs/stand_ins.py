"""A small world for the examples: the names and files that they assume, and cheap fits.

Its counts and its DPFA are those of `planted_fit`, so it shares that fixture's compiled code.
"""

import functools
import inspect
import itertools
import sys
from pathlib import Path
from unittest import mock

import arviz
import jax
import networkx
import numpy as np
import numpyro
import pandas as pd

import ppl_topics as pt
from ppl_topics.api import fitting, selecting, specs
from ppl_topics.families.registry import choose_method
from ppl_topics.runtime.run import Plan
from tests.by_hand import copied, planted_rsm
from tests.docs.pages import ROOT
from tests.planted import planted

WORDS = """
    balance budget cut deficit spending taxes  college learning pupils schools teachers tests
    allies army missiles peace treaty war  care doctors drugs health hospitals insurance
"""
TRUTH = planted()
REAL_FIT = fitting.fit
LENGTHS = ("num_chains", "num_warmup", "num_samples", "thinning", "seed")
SHORT = {"num_chains": 2, "num_warmup": 20, "num_samples": 10, "progress_bar": False}


@functools.cache
def posts():
    rows = np.arange(len(TRUTH.corpus))
    bodies = [" ".join(np.repeat(WORDS.split(), row)) for row in TRUTH.corpus.counts.toarray()]
    parties = np.where(rows % 2, "Democratic", "Republican")
    presidents = [f"President {row % 20}" for row in rows]
    return pd.DataFrame(
        {"body": bodies, "party": parties, "president": presidents, "year": 1990 + rows % 8}
    )


@functools.cache
def corpus():
    return pt.read_corpus(posts(), text="body", vocabulary=WORDS.split(), stop_words=None)


@functools.cache
def small_fit(kind, vocabulary, seed):
    documents = corpus()
    if vocabulary != documents.vocabulary:
        documents = pt.Corpus(documents.counts, vocabulary, documents.metadata)
    if kind == "rsm":
        return planted_rsm(small_fit("dpfa", vocabulary, seed), TRUTH)
    if kind == "nhdp":
        return REAL_FIT(pt.models.nhdp((2, 2)), documents, num_warmup=0, num_samples=2, seed=seed)
    if kind == "bcdf":
        options = {"batch_size": 200, "local_warmup": 700, "num_chains": 1}
        return REAL_FIT(TRUTH.model, documents, "bcdf", seed=seed, **options)
    return REAL_FIT(TRUTH.model, documents, seed=seed, **SHORT)


def checked_then_small(seeds, *arguments, **keywords):
    """Refuses the model, method, options and lengths that `pt.fit` would."""
    bound = inspect.signature(REAL_FIT).bind(*arguments, **keywords)
    bound.apply_defaults()
    given = bound.arguments
    model, documents = given["model"], given["corpus"]
    method = choose_method(model, given["method"], given["options"])
    Plan.checked(model, method, documents.shape, **{name: given[name] for name in LENGTHS})
    kinds = {model.settings()["name"], method.name} & {"rsm", "nhdp", "bcdf"}
    kind = kinds.pop() if kinds else "dpfa"
    return copied(small_fit(kind, tuple(documents.vocabulary), next(seeds)))


def with_less_work(function, **less):
    """`less` replaces the example's own values for those arguments."""
    return lambda *arguments, **keywords: function(*arguments, **keywords | less)


def install(patch):
    """Call it in an empty folder. Nothing may reach the network."""
    fit = functools.partial(checked_then_small, itertools.cycle([0, 1]))
    for owner in (pt, pt.api, selecting, specs):
        patch.setattr(owner, "fit", fit)
    train, test = corpus().split(0.05, seed=0)
    results = {
        (pt.datasets, "state_of_the_union"): corpus(),
        (pt.datasets, "twenty_newsgroups"): pt.datasets.Split(train, *test.split_tokens(0.2)),
        (pt.distributed, "connect"): None,
        (pt.distributed, "fit"): fit(TRUTH.model, train),
    }
    for (owner, name), result in results.items():
        patch.setattr(owner, name, mock.create_autospec(getattr(owner, name), return_value=result))
    for owner, name, less in [
        (pt, "prior_check", {"replicates": 10}),
        (pt, "compare", {"sweeps": 2}),
        (pt, "cross_validate", {"sweeps": 2}),
        (pt, "search_sizes", {"sweeps": 2}),
        (pt.Fit, "check", {"replicates": 10}),
        (pt.Fit, "groups", {"draws": 10}),
        (pt.Fit, "log_likelihood", {"runs": 2, "effort": 0.01}),
    ]:
        patch.setattr(owner, name, with_less_work(getattr(owner, name), **less))
    patch.setitem(sys.modules, "pyLDAvis", mock.Mock())
    patch.setattr(sys, "argv", ["example.py", "0"])
    posts().to_csv("posts.csv", index=False)
    Path("models").symlink_to(ROOT / "models")
    return names(train, test)


def names(train, test):
    normal = numpyro.distributions.Normal()
    return {
        "pt": pt,
        "arviz": arviz,
        "networkx": networkx,
        "numpyro": numpyro,
        "corpus": corpus(),
        "train": train,
        "test": test,
        "first_documents": corpus(),
        "more_documents": corpus(),
        "model": TRUTH.model,
        "fit": pt.fit(TRUTH.model, train),
        "other": pt.fit(TRUTH.model, train),
        "embeddings": TRUTH.proportions + np.random.default_rng(0).normal(0, 0.01, (400, 4)),
        "key": jax.random.key(0),
        "base": normal,
        "target": normal.log_prob,
        "transition": lambda key, state, beta: state,
    }
