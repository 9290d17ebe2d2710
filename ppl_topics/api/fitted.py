"""`Fit`: what can be asked of a result. The answers are plain functions, by subject."""

import inspect
from collections.abc import Callable
from typing import Any, Self

from ppl_topics.api import checking, describing, matching, predicting, reporting
from ppl_topics.api import effects as covariates
from ppl_topics.errors import InputError, explains_memory, one_of
from ppl_topics.evaluation.checks import keywords
from ppl_topics.families.registry import family_of
from ppl_topics.files import PathLike
from ppl_topics.fitting.driving import Driver
from ppl_topics.fitting.planning import Controls, plan_extension, plan_update
from ppl_topics.fitting.result import result_tree
from ppl_topics.models.base import global_sites
from ppl_topics.models.binding import require_same
from ppl_topics.models.priors.custom import UndefinedPrior
from ppl_topics.results import annotations, record
from ppl_topics.results.storage import read_tree, write_tree


def _explaining_memory[C: type](cls: C) -> C:
    explained = explains_memory("give fewer documents or draws at a time, or close other programs")
    for name, member in list(vars(cls).items()):
        if inspect.isfunction(member) and not name.startswith("_"):
            setattr(cls, name, explained(member))
    return cls


@_explaining_memory
class Fit(record.Record):
    """A fitted topic model. `idata` is its ArviZ DataTree.

    An interval is equal-tailed, and holds `probability`. Where something does not apply it is NaN
    or empty, and the table's `attrs["note"]` says why.

    New documents may be a Corpus, a CorpusStore, texts, or anything else that `read_corpus` takes
    in memory. They are matched to the fit by word. A document's result is the same on every call,
    whatever comes with it. `sweeps` is the work spent on each one, shared among the chains; more
    lowers the noise.
    """

    # Can it be trusted?
    diagnose = describing.diagnose
    check = checking.check
    keyword_support = keywords.keyword_support
    report = reporting.report

    # What are the topics?
    topics = describing.topics
    top_words = describing.top_words
    word_probabilities = describing.word_probabilities
    typical_documents = describing.typical_documents
    name_topics = describing.name_topics
    topic_names = property(record.topic_names)

    # How do they go together?
    topic_correlations = describing.topic_correlations
    topic_graph = describing.topic_graph
    topic_tree = describing.topic_tree
    upper_units = describing.upper_units

    # Who talks about what?
    proportions = describing.proportions
    proportion_draws = describing.proportion_draws
    effects = covariates.effects
    groups = covariates.groups
    word_contrast = covariates.word_contrast
    regress = covariates.regress

    # What does it make of new documents?
    transform = predicting.transform
    nearest = predicting.nearest
    predict_labels = predicting.predict_labels
    predict_words = predicting.predict_words
    score = predicting.score
    log_likelihood = predicting.log_likelihood
    log_normaliser = predicting.log_normaliser

    def without(self, *parts: str) -> Self:
        """Leave part of what the fit holds of its documents out of its documents file too.

        Args:
            *parts: "text", "metadata" or both. The documents' ids and word counts remain.

        Returns:
            A new fit.

        Example:
            >>> fit.without("text").save("smaller.nc")
        """
        if not parts:
            raise InputError('Say what to leave out, as in without("text", "metadata").')
        groups = {annotations.GROUPS[one_of("part", part, annotations.GROUPS)] for part in parts}
        kept = self.idata.drop_nodes(groups & set(self.idata.children))
        return type(self)(kept, self.text_settings, self.model)

    def extend(
        self, num_samples: int | None = None, *, num_warmup: int | None = None, **controls: Any
    ) -> "Fit":
        """Run a Gibbs fit's chains further. It must hold its documents, as it does by default.

        Args:
            num_samples: How many more sweeps to sample. By default, as many again.
            num_warmup: If given, the draws so far are discarded, and so are this many more sweeps.
            **controls: `until`, `max_seconds`, `progress_bar`, `checkpoint`, `checkpoint_seconds`,
                `held_out` and `score_every`, as in `pt.fit`.

        Returns:
            A new fit with the same topic ids and names. It is thinned more, to keep at most 100
            draws in a chain, or as many as it had.

        Example:
            >>> fit = fit.extend(num_samples=1000)
        """
        plan, corpus = plan_extension(self, num_samples, num_warmup)
        run = Driver(plan, corpus, Controls.named(controls), earlier=self).drive()
        return Fit(result_tree(run, corpus, earlier=self), self.text_settings, self.model)

    def update(self, new_documents: Any, **controls: Any) -> "Fit":
        """Stream more documents into a fit that was made with `method="bcdf"`.

        Args:
            new_documents: Texts, a corpus, or a store that was counted as the fit's corpus was. A
                document that was streamed before is counted again.
            **controls: As in `extend`, but for `until` and `max_seconds`: a stream has one pass.

        Returns:
            A new fit, with the same topic ids and the same vocabulary.

        Example:
            >>> fit = fit.update(["More about taxes and schools"])
        """
        new = matching.readable(self, new_documents)
        plan = plan_update(self, new)
        if new.in_memory:
            matching.warn_of_unknown_words(new.load())
        run = Driver(plan, new, Controls.named(controls), earlier=self).drive()
        return Fit(result_tree(run, new, earlier=self), self.text_settings, self.model)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model to a netCDF file, and all that is about single documents beside it.

        "fit.nc" can be shared without "fit.documents.nc". If saving fails, both stay as they were.

        Args:
            path: The file, by custom ending in ".nc".
            overwrite: Whether to replace files that exist.

        Example:
            >>> fit.save("fit.nc", overwrite=True)
        """
        write_tree(self.idata, path, overwrite=overwrite)

    def __repr__(self) -> str:
        sizes = self.idata["posterior"].sizes
        kind = " (point estimate)" if self.point_estimate else " (approximate)"
        kind = " (variational)" if self.variational else kind
        return (
            f"<Fit: {self.model.settings()['name']} by {self.settings['method']}"
            f"{kind if self.approximation else ''}, {sizes['topic']:,} topics, "
            f"{sizes['word']:,} words, {sizes['chain']} chains x {sizes['draw']:,} draws>"
        )

    _repr_html_ = describing.as_html


@explains_memory("it holds a fit's draws and documents whole, so close other programs")
def load(path: PathLike, *, model: Callable[..., Any] | None = None) -> Fit:
    """Open a saved fit, with its documents file if that is beside it. No code in them is run.

    Args:
        path: A file written by `Fit.save`, in this or any earlier release.
        model: The model again, if it has code of your own, which a file never holds. It is
            checked against the fitted one. Without it, such a fit gives its draws and topics.

    Returns:
        The `Fit`.

    Example:
        >>> fit = pt.load("fit.nc")
    """
    tree = read_tree(path)
    try:
        fit = Fit(tree)
        sites = global_sites(fit.model, len(fit.vocabulary))
    except UndefinedPrior:
        raise
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(
            f"The settings in {path} cannot be read ({error}): if a later ppl-topics wrote it, "
            "upgrade."
        ) from error
    if model is not None:
        return _with_code(fit, model)
    # A user's site that has an entry for each document is in the documents file.
    elsewhere = fit.model.lacks_code and not record.has_training_data(fit)
    if not elsewhere and (missing := [name for name in sites if name not in tree["posterior"]]):
        names = ", ".join(f"posterior/{name}" for name in missing)
        raise InputError(f"{path} lacks {names}: use the file as Fit.save wrote it.")
    return fit


def _with_code(fit: Fit, program: Callable[..., Any]) -> Fit:
    model = family_of(program).stock_model(record.training_corpus(fit), lambda _: None)
    require_same(fit.model.settings(), model.settings())
    return Fit(fit.idata, model=model if fit.model.lacks_code else fit.model)
