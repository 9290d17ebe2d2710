"""What tests a model against the data: predictive checks, and groups."""

from typing import Any

from ppl_topics.api import matching
from ppl_topics.api.matching import warn_of_unknown_words
from ppl_topics.corpus import AnyCorpus, Corpus, as_any_corpus
from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.checks import replication
from ppl_topics.evaluation.checks.predictive import Check
from ppl_topics.evaluation.checks.replication import REPLICATES
from ppl_topics.evaluation.effects import grouping, prevalence
from ppl_topics.evaluation.effects.groups import DOCUMENTS, Groups
from ppl_topics.families.registry import is_model
from ppl_topics.models import Model
from ppl_topics.results.record import Record, training_corpus

_PREDICTIVE = ("prior_predictive", "posterior_predictive")
_READ_FROM_A_STORE = 10_000


def prior_check(
    model: Model,
    corpus: AnyCorpus[Corpus],
    *,
    replicates: int = REPLICATES,
    sample: int | None = None,
    seed: int = 0,
) -> Check:
    """Before fitting: could the model's prior have made a corpus like this? See `Fit.check`."""
    if not is_model(model):
        raise InputError("Give a model from pt.models, as in pt.prior_check(pt.models.dpfa(), c).")
    corpus = as_any_corpus(corpus)
    if not corpus.in_memory:
        wanted = _READ_FROM_A_STORE if sample is None else whole_number("sample", sample)
        corpus = corpus.sample(wanted, seed=seed)
    corpus = corpus.load()
    return replication.prior_check(model.for_corpus(corpus), corpus, replicates, sample, seed)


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
        store: Also put the statistics in `idata`, so that `save` keeps them.
    """
    corpus, notes = _these_or_training(fit, documents)
    if prior:
        result = replication.prior_check(fit.model, corpus, replicates, sample, seed)
    else:
        result = replication.posterior_check(fit, corpus, replicates, sample, seed, *notes)
    if store:
        _store(fit, result)
    return result


def groups(
    fit: Record,
    by: Any,
    documents: Any = None,
    *,
    scope: str = DOCUMENTS,
    bins: Any = None,
    cluster: Any = None,
    sample: int | None = None,
    draws: int = 100,
    probability: float = 0.9,
    adjust: bool = True,
    seed: int = 0,
) -> Groups:
    """Each topic's mean proportion in each group of documents, or over time, with intervals.

    Args:
        by: A metadata column's name, or a value for each document.
        documents: By default the training documents.
        scope: "documents" asks about these very documents; "population" about what they are a
            sample of, and so has wider intervals.
        bins: For numbers and dates: a count, the edges, or for dates one of "Y", "Q", "M",
            "W", "D" and "h". By default, over 20 distinct values are cut into round bins.
        cluster: Like `by`: what was sampled from the population, if not single documents.
        sample: Use about this many documents, at random from each group, to save time.
        draws: The most posterior draws, over all the chains.
        probability: Of each interval.
        adjust: Undo the model's pull of every document towards the common mean.
    """
    corpus, notes = _these_or_training(fit, documents)
    values, clusters = grouping.column(corpus, by, "by"), None
    if cluster is not None:
        clusters = grouping.categories(grouping.column(corpus, cluster, "cluster"))[0]
    groups = grouping.group_by(values, bins)
    design = prevalence.Design(groups, clusters, scope, sample, draws, probability, adjust, seed)
    name = "group" if values.name is None else str(values.name)
    return prevalence.by_group(fit, corpus, design, name, *notes)


def _these_or_training(fit: Record, documents: Any) -> tuple[Corpus, tuple[str, ...]]:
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
