"""Works out which model a program is, from its trace."""

import contextlib
import dataclasses
import warnings
from collections.abc import Callable
from typing import Any

import numpyro

from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.distributions import MultinomialFactors, PoissonFactors
from ppl_topics.errors import InputError
from ppl_topics.models import binding, constructors
from ppl_topics.models.base import MixtureModel, TopicModel
from ppl_topics.models.consistency import require_consistent
from ppl_topics.models.custom import customs_in
from ppl_topics.models.dirichlet import LDA
from ppl_topics.models.nested import NHDP
from ppl_topics.models.poisson import PoissonModel
from ppl_topics.models.priors import BeliefNet, BetaBernoulli, BoltzmannMachine, Ungated
from ppl_topics.models.priors.base import Stock
from ppl_topics.models.priors.custom import CustomPrior, require_storable
from ppl_topics.models.tracing import Sites, refuse

_TRACED_DOCUMENTS = 100
_STOCK_GATES = (Ungated, BetaBernoulli, BeliefNet, BoltzmannMachine)
_BY_LIKELIHOOD: dict[type, Any] = {PoissonFactors: PoissonModel, MultinomialFactors: LDA}


def recognise(program: Callable[..., Any], corpus: Corpus) -> TopicModel:
    """`read_model`, for the kernels that run the document sweep."""
    if not isinstance(model := read_model(program, corpus), TopicModel):
        raise InputError(f"This kernel cannot sample {model.settings()['name']}: use pt.fit.")
    return model


def read_model(program: Callable[..., Any], documents: AnyCorpus[Corpus]) -> MixtureModel:
    """The stock model whose trace equals the program's, site for site; or else one that is bound
    to the program's changes; or an error naming the site.
    """
    if not callable(program) or program in vars(constructors).values():
        raise InputError(f"Expected a model, such as pt.models.dpfa(), but got {program!r}.")
    if isinstance(program, TopicModel) and program.upstream:
        program = program.upstream.required().program
    if isinstance(program, TopicModel):
        program = program.for_corpus(documents)
    corpus = documents.load() if documents.in_memory else documents.sample(_TRACED_DOCUMENTS)
    if type(program) in _BY_LIKELIHOOD.values() and not any(customs_in(program)):
        # These treat all documents alike, however many there are.
        return _stock(program, corpus.take(slice(2))).for_corpus(documents)
    with numpyro.validation_enabled(False):
        sites = binding.probed(program, corpus, 0)
        named = sites["counts"]["infer"].get("model")
        if not _can_be_changed(named):
            return _stock(program, corpus).for_corpus(documents)
        with warnings.catch_warnings(action="ignore"):  # that trace gave them
            return _stock_or_bound(program, documents, corpus, sites)


def _can_be_changed(named: Any) -> bool:
    """A subclass may have altered the sweep's own sites, unseen by a comparison with itself."""
    if type(named) not in _BY_LIKELIHOOD.values():
        return False
    return type(named.gates) in _STOCK_GATES or isinstance(named.gates, CustomPrior)


def _stock_or_bound(
    program: Callable[..., Any], documents: AnyCorpus[Corpus], corpus: Corpus, sites: Sites
) -> MixtureModel:
    named = sites["counts"]["infer"]["model"]
    if not any(customs_in(named)):
        with contextlib.suppress(InputError):
            return _stock(program, corpus).for_corpus(documents)
    if isinstance(named.gates, CustomPrior):
        plain = PoissonModel(named.topics, named.gates, 0.5, 1.0, 1.0)
        _stock(plain, corpus.take(slice(2)))
    if not documents.in_memory:
        sites = binding.probed(program, corpus := documents.load(), 0)
    return binding.bind(program, corpus, sites)


def _stock(program: Callable[..., Any], corpus: Corpus) -> MixtureModel:
    sites = Sites(program, corpus, probe=0)
    if type(program) is PoissonModel and isinstance(program.gates, CustomPrior):
        return _checked_custom(program, program.gates, sites, corpus)
    model = _candidate(sites)
    # New values expose a parameter that was read as a constant but follows another site.
    Sites(program, corpus, probe=1).require_same(Sites(model, corpus, probe=1))
    return model


def _candidate(sites: Sites) -> MixtureModel:
    """No trace shows a formula or a keyword's spelling, so a model with options names itself."""
    named = sites["counts"]["infer"].get("model")
    if type(named) in (LDA, PoissonModel) and named.options and isinstance(named.gates, Stock):
        return named
    likelihood = type(sites.distribution("counts"))
    if likelihood not in _BY_LIKELIHOOD:
        refuse("counts", f"has a {likelihood.__name__} distribution")
    return (NHDP if "sticks" in sites else _BY_LIKELIHOOD[likelihood]).from_trace(sites)


def _checked_custom(
    model: PoissonModel, prior: CustomPrior, sites: Sites, corpus: Corpus
) -> TopicModel:
    """A custom prior has no stock model to equal. Its sampler must agree with its own program."""
    require_storable(prior)
    ungated = dataclasses.replace(model, gates=Ungated())
    require_consistent(prior, sites, Sites(ungated, corpus, probe=0))
    return model
