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


def with_extra_site(corpus):
    numpyro.sample("extra", dist.Normal())
    MODEL(corpus)


def with_factor(corpus):
    MODEL(corpus)
    numpyro.factor("penalty", 1.0)


class Tempered(BeliefNet):
    def sample_gates(self, params):
        return super().sample_gates(params | {"weights_1": params["weights_1"] / 2})


@pytest.mark.parametrize(
    ("program", "site"),
    [
        (with_extra_site, "extra"),
        (with_factor, "penalty"),
        (Swap(MODEL, "smoothing", lambda *_: dist.LogNormal()), "smoothing"),
        (
            Swap(MODEL, "weights_1", lambda *_: dist.Laplace().expand([3, 2]).to_event(2)),
            "weights_1",
        ),
        (Swap(MODEL, "bias_1", lambda *_: dist.Normal(0, 2).expand([3]).to_event(1)), "bias_1"),
        (Swap(MODEL, "scale", lambda *_: dist.Beta(np.arange(1.0, 6), 3)), "scale"),
        (Swap(MODEL, "smoothing", lambda _, z: dist.Gamma(z["shape_concentration"])), "smoothing"),
        (Swap(MODEL, "counts", lambda old, _: dist.Poisson(old.mean).to_event(1)), "counts"),
        (handlers.condition(MODEL, {"smoothing": 0.1}), "smoothing"),
        (handlers.substitute(MODEL, {"bias_2": np.zeros(2)}), "bias_2"),
        (handlers.scale(MODEL, 2.0), "shape_concentration"),
        (lambda corpus: MODEL(corpus.log_counts()), "counts"),
        (dataclasses.replace(MODEL, gates=Tempered((3, 2))), "gates"),
        (lambda corpus: None, "counts"),
    ],
)
def test_a_changed_model_is_refused_with_the_name_of_the_site(program, site):
    with pytest.raises(pt.InputError, match=f"site '{site}'"):
        pt.fit(program, CORPUS)


def test_a_constructor_that_was_not_called_is_explained():
    with pytest.raises(pt.InputError, match=r"pt\.models\.dpfa\(\)"):
        pt.fit(dpfa, CORPUS)
