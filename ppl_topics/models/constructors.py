"""The public constructors. Each checks its settings and returns a NumPyro program.

A hyperparameter takes "learned" for a mild prior, a number to fix it, or the two parameters of
its prior: (shape, rate) of a Gamma, or (a, b) of a Beta for `scale`. Most also take an array, a
NumPyro distribution, or a function of the corpus with NumPyro code in it: see `models/priors.md`.
"""

import dataclasses
import functools
import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpyro.distributions as dist

from ppl_topics.errors import InputError, one_of, positive_number, whole_number
from ppl_topics.models.base import MixtureModel, TopicModel
from ppl_topics.models.coding import parse_codings
from ppl_topics.models.custom import Custom
from ppl_topics.models.dirichlet import LDA
from ppl_topics.models.hyperparameters import MILD_GAMMA, LearnedBeta, Setting, fixed, parse
from ppl_topics.models.nested import NHDP, STOP
from ppl_topics.models.options import DirichletRepeats, Keywords, PoissonRepeats, Prevalence
from ppl_topics.models.options.keywords import KEYWORD_STRENGTH
from ppl_topics.models.poisson import PoissonModel
from ppl_topics.models.priors import BeliefNet, BetaBernoulli, BoltzmannMachine, GatePrior, Ungated
from ppl_topics.models.priors.custom import CustomPrior, require_storable, restore
from ppl_topics.models.replicated_softmax import RSM
from ppl_topics.models.upstream import Upstream

type Model = MixtureModel | RSM

_LEARNED = {"learned": MILD_GAMMA}


def refuse_options(name: str, settings: Iterable[str]) -> None:
    """For settings that the model of that name does not take."""
    for option in sorted({"prevalence", "keywords", "bursty"}.intersection(settings)):
        raise InputError(f"{name} does not support {option}=: use lda, pfa, nb_ftm or dpfa.")


def _refusing_options[**Arguments, Made](
    constructor: Callable[Arguments, Made],
) -> Callable[Arguments, Made]:
    @functools.wraps(constructor)
    def make(*sizes: Arguments.args, **settings: Arguments.kwargs) -> Made:
        refuse_options(constructor.__name__, settings)
        return constructor(*sizes, **settings)

    return make


def dpfa(
    layers: int | Iterable[int] = (64, 32),
    prior: str = "sbn",
    *,
    weights: Setting = "gaussian",
    top_probability: Setting | None = None,
    scale: Setting = "learned",
    smoothing: Setting = "learned",
    shape_concentration: Setting = "learned",
    topic_shape: Setting = "learned",
    prevalence: str | None = None,
    keywords: Mapping[str, Iterable[str]] | None = None,
    keyword_strength: float = KEYWORD_STRENGTH,
    exclusive_keywords: bool = True,
    bursty: bool = False,
    coding: Mapping[str, Any] | None = None,
) -> TopicModel:
    """Deep Poisson factor analysis: layers of binary units decide which topics a document uses.

    Args:
        layers: The number of topics, then the size of each layer above.
        prior: "sbn", a sigmoid belief net, or "rbm", a restricted or deep Boltzmann machine.
        weights: "gaussian" or, for an SBN, "student-t", a number, a NumPyro distribution, or a
            function of the corpus that gives (topics, units), or a list with each layer's weights.
        top_probability: Gives an SBN's top layer NB-FTM's prior in place of a Gaussian bias.
        scale: p, each document's scale: "learned", with a Beta prior that is learned too; a
            number to fix it; or (a, b) of a fixed Beta prior.
        smoothing: η, the Dirichlet concentration of the topics: "learned", a number, (shape, rate)
            of a Gamma prior, a NumPyro distribution, or a function of the corpus whose result
            broadcasts to (topics, words). See `models/priors.md`.
        shape_concentration: γ0, the concentration of the prior on the topic shapes r; set like η.
        topic_shape: r itself, in place of that prior; set like η. A function's result broadcasts
            to (documents, topics).
        prevalence: A formula in the metadata's columns, on which documents' use of topics depends,
            such as "party + bs(year, df=4) + (1 | author)". See `models/options.md`.
        keywords: For each topic that you name, words that belong in it. These topics come first,
            and the others are free.
        keyword_strength: A keyword's extra prior count in its topic, for each of its tokens.
        exclusive_keywords: Whether a keyword is barred from the topics that do not list it.
        bursty: Whether a word that has occurred in a document is more likely to occur there again.
        coding: What `prevalence` and `keywords` learned from a corpus, as `model.settings()` gives
            it. Leave it out.

    Returns:
        A NumPyro program, for `pt.fit`.

    Example:
        >>> model = pt.models.dpfa((24, 12), prevalence="party + bs(year, df=4)", bursty=True)
    """
    sizes = tuple(whole_number("Each size in layers", size) for size in _several(layers))
    if not sizes:
        raise InputError("layers is empty: give at least the number of topics, as in (32, 16).")
    gates = _DEEP_PRIORS[one_of("prior", prior, _DEEP_PRIORS)](
        sizes, _weights(weights), top_probability
    )
    model = _poisson(sizes[0], gates, scale, smoothing, shape_concentration, topic_shape)
    return _with_options(
        model, prevalence, keywords, keyword_strength, exclusive_keywords, bursty, coding
    )


def nb_ftm(
    topics: int = 64,
    *,
    probability: Setting = "uniform",
    scale: Setting = "learned",
    smoothing: Setting = "learned",
    shape_concentration: Setting = "learned",
    topic_shape: Setting = "learned",
    prevalence: str | None = None,
    keywords: Mapping[str, Iterable[str]] | None = None,
    keyword_strength: float = KEYWORD_STRENGTH,
    exclusive_keywords: bool = True,
    bursty: bool = False,
    coding: Mapping[str, Any] | None = None,
) -> TopicModel:
    """The negative binomial focused topic model: each topic has an independent gate.

    Args:
        topics: The number of topics, at least 2.
        probability: The Beta prior on π, the chance that a gate is open: "uniform", the published
            "sparse" (1/K, 1 - 1/K), or a pair; or a NumPyro distribution or a function.
        scale, smoothing, shape_concentration, topic_shape: The hyperparameters, as in `dpfa`.
        prevalence, keywords, keyword_strength, exclusive_keywords, bursty, coding: As in `dpfa`:
            covariates, topics that you name and seed, and repeated words.

    Returns:
        A NumPyro program, for `pt.fit`.

    Example:
        >>> model = pt.models.nb_ftm(32, probability="sparse")
    """
    topics = whole_number("topics", topics, minimum=2)
    gates = _beta_bernoulli("probability", probability, topics, level=1)
    model = _poisson(topics, gates, scale, smoothing, shape_concentration, topic_shape)
    return _with_options(
        model, prevalence, keywords, keyword_strength, exclusive_keywords, bursty, coding
    )


def pfa(
    topics: int = 64,
    *,
    scale: Setting = "learned",
    smoothing: Setting = "learned",
    shape_concentration: Setting = "learned",
    topic_shape: Setting = "learned",
    prevalence: str | None = None,
    keywords: Mapping[str, Iterable[str]] | None = None,
    keyword_strength: float = KEYWORD_STRENGTH,
    exclusive_keywords: bool = True,
    bursty: bool = False,
    coding: Mapping[str, Any] | None = None,
) -> TopicModel:
    """Poisson factor analysis without gates: every document may use every topic.

    Args:
        topics: The number of topics.
        scale, smoothing, shape_concentration, topic_shape: The hyperparameters, as in `dpfa`.
        prevalence, keywords, keyword_strength, exclusive_keywords, bursty, coding: As in `dpfa`:
            covariates, topics that you name and seed, and repeated words.

    Returns:
        A NumPyro program, for `pt.fit`.

    Example:
        >>> model = pt.models.pfa(32, bursty=True)
    """
    topics = whole_number("topics", topics)
    model = _poisson(topics, Ungated(), scale, smoothing, shape_concentration, topic_shape)
    return _with_options(
        model, prevalence, keywords, keyword_strength, exclusive_keywords, bursty, coding
    )


def gated(
    prior: CustomPrior | Mapping[str, Any],
    *,
    scale: Setting = "learned",
    smoothing: Setting = "learned",
    shape_concentration: Setting = "learned",
    topic_shape: Setting = "learned",
    prevalence: str | None = None,
    keywords: Mapping[str, Iterable[str]] | None = None,
    keyword_strength: float = KEYWORD_STRENGTH,
    exclusive_keywords: bool = True,
    bursty: bool = False,
    coding: Mapping[str, Any] | None = None,
) -> TopicModel:
    """Poisson factor analysis with your own prior over the gates.

    Args:
        prior: An instance of your subclass of `CustomPrior`, or as `model.settings()` gives it.
        scale, smoothing, shape_concentration, topic_shape: The hyperparameters, as in `dpfa`.
        prevalence, keywords, keyword_strength, exclusive_keywords, bursty, coding: As in `dpfa`:
            covariates, topics that you name and seed, and repeated words.

    Returns:
        A NumPyro program, for `pt.fit`.

    Example:
        >>> model = pt.models.gated(OneChance(layers=(32,)))  # from examples/gate_prior.py
    """
    prior = restore(prior) if isinstance(prior, Mapping) else prior
    if not isinstance(prior, CustomPrior):
        raise InputError(f"prior must be an instance of a CustomPrior subclass, not {prior!r}.")
    require_storable(prior)
    layers = getattr(prior, "layers", None)
    if not isinstance(layers, tuple) or not layers:
        raise InputError("A prior needs the field layers, a tuple that starts with the topics.")
    sizes = [whole_number("Each size in layers", size) for size in layers]
    model = _poisson(sizes[0], prior, scale, smoothing, shape_concentration, topic_shape)
    return _with_options(
        model, prevalence, keywords, keyword_strength, exclusive_keywords, bursty, coding
    )


def lda(
    topics: int = 64,
    *,
    alpha: Setting = "learned",
    smoothing: Setting = "learned",
    prevalence: str | None = None,
    keywords: Mapping[str, Iterable[str]] | None = None,
    keyword_strength: float = KEYWORD_STRENGTH,
    exclusive_keywords: bool = True,
    bursty: bool = False,
    coding: Mapping[str, Any] | None = None,
) -> TopicModel:
    """Latent Dirichlet allocation.

    Args:
        topics: The number of topics.
        alpha: The Dirichlet concentration of documents' proportions: "learned", a number,
            (shape, rate) of a Gamma prior, a NumPyro distribution, or a function of the corpus
            whose result broadcasts to (documents, topics): see `models/priors.md`. A prior gives
            each topic its own, at the site "topic_shape".
        smoothing: η, the Dirichlet concentration of the topics, as in `dpfa`.
        prevalence, keywords, keyword_strength, exclusive_keywords, bursty, coding: As in `dpfa`:
            covariates, topics that you name and seed, and repeated words.

    Returns:
        A NumPyro program, for `pt.fit`.

    Example:
        >>> model = pt.models.lda(10, keywords={"health": ["health", "care"]})
    """
    model = LDA(
        whole_number("topics", topics),
        parse("alpha", alpha, _LEARNED),
        parse("smoothing", smoothing, _LEARNED),
    )
    return _with_options(
        model, prevalence, keywords, keyword_strength, exclusive_keywords, bursty, coding
    )


@_refusing_options
def rsm(
    hidden: int | Iterable[int] = 50,
    *,
    weight_scale: float = 0.25,
    label: str | None = None,
    covariates: str | Iterable[str] = (),
    coding: Mapping[str, Any] | None = None,
) -> RSM:
    """The Replicated Softmax: an undirected model whose binary units each reweight every word.

    Args:
        hidden: The number of units. Further sizes stack binary RBMs on them: a deep belief network.
        weight_scale: The standard deviation of the Normal prior on the weights.
        label: A metadata column of classes, to model jointly with the words. It may have gaps.
        covariates: Metadata columns on which to condition. Numbers are standardised, and other
            values are categories.
        coding: For any of those columns, its categories as a list, or {"mean": ..., "scale": ...}.
            By default they are found from the training corpus.

    Returns:
        A NumPyro program, for `pt.fit`.

    Example:
        >>> model = pt.models.rsm(50, label="party")
    """
    sizes = tuple(whole_number("Each size in hidden", size) for size in _several(hidden))
    if not sizes:
        raise InputError("hidden is empty: give the number of units, as in rsm(50).")
    given = tuple(_several(covariates))
    if label is not None and given:
        raise InputError("Give a label or covariates, not both.")
    columns = given if label is None else (label,)
    if not all(isinstance(column, str) and column for column in columns):
        raise InputError(f"A label or covariate is the name of a metadata column, not {columns!r}.")
    if len(set(columns)) < len(columns):
        raise InputError(f"covariates names a column twice: {columns!r}.")
    codings = parse_codings({} if coding is None else coding, columns, categorical=bool(label))
    return RSM(sizes, positive_number("weight_scale", weight_scale), label, given, codings)


@_refusing_options
def nhdp(
    branching: int | Iterable[int] = (10, 10, 5),
    *,
    smoothing: float = 0.1,
    concentration: float = 5.0,
    document_concentration: float = 1.0,
    stop: Sequence[float] = STOP,
) -> NHDP:
    """The nested hierarchical Dirichlet process: a tree of topics, general above and special below.

    Args:
        branching: The number of children at each level. (10, 10, 5) has 610 topics.
        smoothing: η, the Dirichlet concentration of the topics.
        concentration: α. The higher it is, the more evenly the corpus uses a node's children.
        document_concentration: β. The higher it is, the more of them one document uses.
        stop: (γ1, γ2), the Beta prior on a document's chance that a word stops at a node.

    Returns:
        A NumPyro program, for `pt.fit`.

    Example:
        >>> model = pt.models.nhdp((5, 3))
    """
    sizes = tuple(whole_number("Each size in branching", size) for size in _several(branching))
    if not sizes:
        raise InputError("branching is empty: give the children at each level, as in (10, 5).")
    if len(pair := [fixed("Each part of stop", part) for part in _several(stop)]) != 2:
        raise InputError(f"stop must be the two parameters of a Beta prior, not {stop!r}.")
    return NHDP(
        sizes,
        fixed("smoothing", smoothing),
        fixed("concentration", concentration),
        fixed("document_concentration", document_concentration),
        (pair[0], pair[1]),
    )


def _several(setting: Any) -> Iterable[Any]:
    return setting if isinstance(setting, Iterable) and not isinstance(setting, str) else [setting]


def _weights(setting: Setting) -> str | Custom:
    if isinstance(setting, numbers.Real) and math.isfinite(setting):
        return Custom("weights", "array", f"{float(setting):g}", float(setting))
    return Custom.parse("weights", setting) or one_of("weights", setting, ["gaussian", "student-t"])


def _belief_net(sizes: tuple[int, ...], weights: str | Custom, top: Setting | None) -> GatePrior:
    beta = None if top is None else _beta_bernoulli("top_probability", top, sizes[-1], len(sizes))
    if not isinstance(weights, Custom):
        return BeliefNet(sizes, weights == "student-t" and len(sizes) > 1, beta)
    if len(sizes) < 2:
        raise InputError("One layer has no weights: leave weights out, or add a layer.")
    return BeliefNet(sizes, False, beta, weights)


def _boltzmann_machine(
    sizes: tuple[int, ...], weights: str | Custom, top: Setting | None
) -> GatePrior:
    if len(sizes) < 2:
        raise InputError('prior="rbm" needs at least two layers, as in layers=(32, 16).')
    if weights != "gaussian" or top is not None:
        raise InputError('Other weights and top_probability are for prior="sbn" only.')
    return BoltzmannMachine(sizes)


_DEEP_PRIORS = {"sbn": _belief_net, "rbm": _boltzmann_machine}


def _beta_bernoulli(name: str, setting: Setting, size: int, level: int) -> BetaBernoulli:
    if isinstance(setting, str) and setting == "sparse" and size < 2:
        raise InputError(f'{name}="sparse" needs a layer of at least 2 units.')
    named = {"uniform": (1.0, 1.0), "sparse": (1 / size, 1 - 1 / size)}
    return BetaBernoulli(
        (size,), parse(name, setting, named, family=dist.Beta, fixed_up_to=None), level
    )


def _poisson(
    topics: int,
    gates: GatePrior,
    scale: Setting,
    smoothing: Setting,
    concentration: Setting,
    shapes: Setting,
) -> PoissonModel:
    model = PoissonModel(
        topics,
        gates,
        parse("scale", scale, {"learned": LearnedBeta()}, family=dist.Beta, fixed_up_to=0.9999),
        parse("smoothing", smoothing, _LEARNED),
        parse("shape_concentration", concentration, _LEARNED),
        parse("topic_shape", shapes, {"learned": None}),
    )
    if isinstance(model.scale, Custom):
        raise InputError(
            "The site 'scale' is each document's own, and the sweep needs it fixed or Beta: give "
            'a number, a pair (a, b), a dist.Beta of two numbers, or "learned".'
        )
    if model.shapes is not None and model.shape_concentration != MILD_GAMMA:
        raise InputError("topic_shape replaces the prior that shape_concentration sets: give one.")
    return model


def _with_options(
    model: TopicModel,
    formula: str | None,
    words: Mapping[str, Iterable[str]] | None,
    strength: float,
    exclusive: bool,
    bursty: bool,
    coding: Mapping[str, Any] | None,
) -> TopicModel:
    for name, switch in {"bursty": bursty, "exclusive_keywords": exclusive}.items():
        if switch not in (True, False):
            raise InputError(f"{name} must be True or False, not {switch!r}.")
    repeats = DirichletRepeats() if model.conditions_on_length else PoissonRepeats()
    prevalence = None if formula is None else Prevalence.parse(formula)
    keywords = None if words is None else Keywords.parse(words, strength, exclusive, model.topics)
    try:
        if prevalence and "prevalence" in (coding or {}):
            prevalence = prevalence.restored(**(coding or {})["prevalence"])
        if keywords and "keywords" in (coding or {}):
            keywords = keywords.restored(**(coding or {})["keywords"])
        saved = (coding or {}).get("program")
        upstream = Upstream.restored(**saved) if saved else None
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(f"coding is not as a fit saved it ({error}): leave it out.") from error
    return dataclasses.replace(
        model,
        prevalence=prevalence,
        keywords=keywords if words else None,
        repeats=repeats if bursty else None,
        upstream=upstream,
    )
