"""What tests a model against the data: predictive checks."""

from typing import Any

from ppl_topics.api import matching
from ppl_topics.api.matching import warn_of_unknown_words
from ppl_topics.corpus import AnyCorpus, Corpus, as_any_corpus
from ppl_topics.errors import InputError, explains_memory, whole_number
from ppl_topics.evaluation.checks import replication
from ppl_topics.evaluation.checks.predictive import Check
from ppl_topics.evaluation.checks.replication import REPLICATES
from ppl_topics.families.registry import constructors, family_of
from ppl_topics.models import Model
from ppl_topics.results.record import Record, training_corpus

_PREDICTIVE = ("prior_predictive", "posterior_predictive")
_READ_FROM_A_STORE = 10_000


@explains_memory("give fewer documents or draws")
def prior_check(
    model: Model,
    corpus: AnyCorpus[Corpus],
    *,
    replicates: int = REPLICATES,
    sample: int | None = None,
    seed: int = 0,
) -> Check:
    """Before fitting: could the model's prior have made a corpus like this?

    Args:
        model: A program from `pt.models`.
        corpus: The documents that it is to be fitted to.
        replicates: How many corpora to simulate. Only their statistics are kept.
        sample: The most documents to use, as in `Fit.check`.
        seed: Fixes the sample and the simulations.

    Returns:
        A `Check`, whose `summary` has a row for each statistic.

    Example:
        >>> print(pt.prior_check(pt.models.dpfa(), corpus).conclusion)
    """
    if not callable(model) or model in (x.make for x in constructors().values()):
        raise InputError("Give a model from pt.models, as in pt.prior_check(pt.models.dpfa(), c).")
    corpus = as_any_corpus(corpus)
    if not corpus.in_memory:
        wanted = _READ_FROM_A_STORE if sample is None else whole_number("sample", sample)
        corpus = corpus.sample(wanted, seed=seed)
    corpus = corpus.load()
    model = family_of(model).stock_model(corpus, lambda _: None)
    return replication.prior_check(model, corpus, replicates, sample, seed)


def check(
    fit: Record,
    documents: Any = None,
    *,
    prior: bool = False,
    replicates: int = REPLICATES,
    sample: int | None = None,
    seed: int = 0,
    store: bool = False,
) -> Check:
    """Simulate new corpora from the fit, and see which statistics of the real one they miss.

    Args:
        documents: By default the training documents. Held-out ones make a harder test.
        prior: Simulate from the prior, and not the posterior.
        replicates: How many corpora to simulate. Only their statistics are kept.
        sample: The most documents to use. By default, as many as hold about 150,000 tokens,
            but from 50 to 2,000.
        seed: Fixes the sample and the simulations.
        store: Also put the statistics in `idata`, so that `save` keeps them.

    Returns:
        A `Check`, whose `summary` has a row for each statistic.

    Example:
        >>> check = fit.check(test)
        >>> check.summary[check.summary["flagged"]]
    """
    corpus, notes = these_or_training(fit, documents)
    if prior:
        result = replication.prior_check(fit.model, corpus, replicates, sample, seed)
    else:
        result = replication.posterior_check(fit, corpus, replicates, sample, seed, *notes)
    if store:
        _store(fit, result)
    return result


def these_or_training(fit: Record, documents: Any) -> tuple[Corpus, tuple[str, ...]]:
    """The documents, and a note if they are only a sample of the training documents."""
    if documents is not None:
        corpus = matching.matched(fit, documents)
        warn_of_unknown_words(corpus)
        return corpus, ()
    corpus = training_corpus(fit)
    if whole := fit.idata["training_data"].attrs.get("sampled_from"):
        return corpus, (f"The fit keeps a sample of {len(corpus):,} of {whole:,} documents.",)
    return corpus, ()


def _store(fit: Record, check: Check) -> None:
    """Statistics of other documents are dropped, so that the groups always belong together."""
    new, kept = check.idata["observed_data"].to_dataset(), fit.idata.children
    if "observed_data" in kept:
        old = kept["observed_data"].to_dataset()
        if all(old[name].equals(new[name]) for name in new.data_vars if name in old):
            new = old.merge(new, compat="override", join="override")
        else:
            for name in set(_PREDICTIVE) & set(kept):
                del fit.idata[name]
    fit.idata["observed_data"] = new
    group = f"{check.kind}_predictive"
    fit.idata[group] = check.idata[group].to_dataset()
