"""A kernel reads a program from its trace, and refuses one that it would sample wrongly."""

import dataclasses

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers
from numpyro.primitives import Messenger

import ppl_topics as pt
from ppl_topics.models import dpfa, lda, nb_ftm, pfa
from ppl_topics.models.priors import BeliefNet
from ppl_topics.models.recognition import recognise

CORPUS = pt.Corpus(np.random.default_rng(0).poisson(2.0, (5, 4)))
MODEL = dpfa((3, 2))


class Swap(Messenger):
    """Gives one site another distribution, made from the old one and the sites so far."""

    def __init__(self, model, name, make):
        self.name, self.make, self.values = name, make, {}
        super().__init__(model)

    def process_message(self, message):
        if message["type"] == "sample" and message["name"] == self.name:
            message["fn"] = self.make(message["fn"], self.values)

    def postprocess_message(self, message):
        self.values[message.get("name")] = message["value"]


@pytest.mark.parametrize(
    "model",
    [
        MODEL,
        dpfa((3, 2, 2), weights="student-t", top_probability="sparse", scale=0.3, smoothing=0.05),
        dpfa((3, 2, 2), "rbm", shape_concentration=2.0),
        nb_ftm(3, probability=(2, 5), shape_concentration=(0.01, 0.01)),
        pfa(3, scale=(2, 7)),
        lda(3),
        lda(3, alpha=0.39, smoothing=0.05),
    ],
)
def test_a_wrapped_stock_model_is_read_back_exactly(model):
    assert recognise(lambda corpus: model(corpus), CORPUS) == model


def test_hyperparameters_come_from_the_trace():
    program = Swap(MODEL, "smoothing", lambda *_: dist.Gamma(2.0, 30.0))
    assert recognise(program, CORPUS) == dpfa((3, 2), smoothing=(2, 30))


def with_sites(before=lambda: None, after=lambda sites: None):
    def program(corpus):
        before()
        with handlers.trace() as sites:
            MODEL(corpus)
        after({name: site["value"] for name, site in sites.items()})

    return program


def normal(*shape):
    return dist.Normal(0, 2).expand(shape).to_event(len(shape))


@pytest.mark.parametrize(
    ("program", "free"),
    [
        (with_sites(lambda: numpyro.sample("extra", dist.Normal())), {"extra"}),
        (with_sites(after=lambda z: numpyro.deterministic("twice", 2 * z["smoothing"])), set()),
        (with_sites(after=lambda z: numpyro.factor("penalty", -z["smoothing"])), {"smoothing"}),
        (Swap(MODEL, "smoothing", lambda *_: dist.LogNormal()), {"smoothing"}),
        (Swap(MODEL, "bias_1", lambda *_: normal(3)), {"weights_1", "bias_1", "bias_2"}),
        (
            Swap(MODEL, "smoothing", lambda _, z: dist.Gamma(z["shape_concentration"])),
            {"smoothing", "shape_concentration"},
        ),
        (handlers.condition(MODEL, {"smoothing": 0.1}), set()),
        (handlers.substitute(MODEL, {"bias_2": np.zeros(2)}), {"weights_1", "bias_1"}),
    ],
)
def test_nuts_takes_only_the_sites_whose_stock_conditional_a_change_spoils(program, free):
    assert set(recognise(program, CORPUS).upstream.free) == free


class Tempered(BeliefNet):
    def sample_gates(self, params):
        return super().sample_gates(params | {"weights_1": params["weights_1"] / 2})


@pytest.mark.parametrize(
    ("program", "site"),
    [
        (with_sites(lambda: numpyro.sample("coin", dist.Bernoulli(0.5))), "coin"),
        (with_sites(lambda: numpyro.param("free", 1.0)), "free"),
        (with_sites(lambda: numpyro.sample("prevalence", dist.Normal())), "prevalence"),
        (with_sites(after=lambda z: numpyro.factor("few", -z["intensity"].sum())), "few"),
        (with_sites(after=lambda z: numpyro.factor("flat", z["topic_word"].min())), "flat"),
        (Swap(MODEL, "scale", lambda *_: dist.Beta(np.arange(1.0, 6), 3)), "scale"),
        (Swap(MODEL, "counts", lambda old, _: dist.Poisson(old.mean).to_event(1)), "counts"),
        (handlers.condition(MODEL, {"gates": np.ones((5, 3))}), "gates"),
        (handlers.scale(MODEL, 2.0), "topic_word"),
        (lambda corpus: MODEL(corpus.log_counts()), "counts"),
        (dataclasses.replace(MODEL, gates=Tempered((3, 2))), "gates"),
        (lambda corpus: None, "counts"),
    ],
)
def test_what_no_kernel_can_sample_is_refused_with_the_name_of_the_site(program, site):
    with pytest.raises(pt.InputError, match=f"site '{site}'"):
        pt.fit(program, CORPUS)


def test_a_constructor_that_was_not_called_is_explained():
    with pytest.raises(pt.InputError, match=r"pt\.models\.dpfa\(\)"):
        pt.fit(dpfa, CORPUS)
