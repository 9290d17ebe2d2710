"""Typed access to what a fit's DataTree holds."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from ppl_topics.corpus import Corpus, TextSettings
from ppl_topics.errors import InputError
from ppl_topics.families.registry import choose_method, from_settings
from ppl_topics.models import Model
from ppl_topics.models.hyperparameters import Params
from ppl_topics.results import annotations, packed, priors
from ppl_topics.runtime.consensus import INDEPENDENT
from ppl_topics.runtime.packing import SITE
from ppl_topics.runtime.run import ARGUMENTS, Plan

# A model that was read without its documents has this attribute, and this group for its counts.
MISSING_FILE, WORD_TOTALS = "missing_file", "word_totals"


class Record:
    def __init__(
        self,
        idata: xr.DataTree,
        text_settings: TextSettings | None = None,
        model: Model | None = None,
    ) -> None:
        """`text_settings` and `model` carry a user's code, which the tree cannot hold."""
        self.idata = idata
        self.model: Model = model or from_settings(json.loads(idata.attrs["model"]))
        self.vocabulary: tuple[str, ...] = tuple(array(self, "posterior/word").tolist())
        saved = json.loads(idata.attrs["text_settings"])
        self.text_settings = text_settings or (saved and TextSettings.from_dict(saved))
        priors.add_priors(idata, self.model, int(idata.attrs["seed"]))

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments of `fit` that made this result."""
        return json.loads(self.idata.attrs["inference"])

    @property
    def approximation(self) -> str:
        """Why the draws are only approximately from the posterior; empty for an exact sampler."""
        return str(self.idata.attrs["approximation"])

    @property
    def point_estimate(self) -> bool:
        """Whether each chain holds one optimised value, to which R-hat and ESS do not apply."""
        return bool(self.idata.attrs.get("point_estimate", 0))

    @property
    def variational(self) -> bool:
        """Whether that value is the mean of a variational approximation to the posterior."""
        return bool(self.idata.attrs.get("variational", 0))


def array(record: Record, path: str) -> np.ndarray:
    return np.asarray(record.idata[path])


def topic_index(record: Record) -> pd.Index:
    return pd.Index(array(record, "posterior/topic"), name="topic")


def topic_names(record: Record) -> pd.Series:
    """Each topic's name by its id; "" if it has none."""
    return pd.Series(annotations.names(record.idata), topic_index(record), name="name")


def planned_again(record: Record, shape: tuple[int, int]) -> Plan:
    """The fit's own settings, for a corpus of that shape."""
    options: dict[str, Any] = {"start": INDEPENDENT} | record.settings
    own = {name: options.pop(name) for name in ARGUMENTS if name in options}
    method = choose_method(record.model, options.pop("method"), options)
    return Plan.checked(record.model, method, shape, **own)


def explored_runs(record: Record) -> int:
    """How many short runs chose the chains' common start; 0 if they started apart."""
    return int(record.idata["support"].attrs["runs"]) if "support" in record.idata.children else 0


def reference_chain(record: Record) -> int:
    return int(record.idata["alignment"].attrs["reference_chain"])


def site_draws(record: Record) -> dict[str, Any]:
    """Each variable of the posterior as (chain, draw, ...). Packed draws stay packed."""
    topics = packed.read(record.idata)
    return {
        str(name): topics if name == SITE and topics is not None else values.values
        for name, values in record.idata["posterior"].to_dataset().items()
    }


def chain_draws(record: Record) -> list[Params]:
    sites = site_draws(record)
    chains = range(len(sites.pop("prevalence")))
    return [{name: values[chain] for name, values in sites.items()} for chain in chains]


def chain_means(record: Record) -> Params:
    return {name: values.mean(1, dtype=float) for name, values in site_draws(record).items()}


def chain_weights(record: Record) -> np.ndarray:
    """(chain, topic) weights that average each topic over its closely matched chains."""
    close = array(record, "alignment/close")
    return close / close.sum(0)


def has_training_data(record: Record) -> bool:
    return "training_data" in record.idata.children


def sample_note(record: Record) -> str:
    """Says so if the fit holds only some of its training documents."""
    data = record.idata["training_data"]
    if not (total := data.attrs.get("sampled_from")):
        return ""
    return f"The fit holds a sample of {data.sizes['document']:,} of its {total:,} documents."


def missing_documents(record: Record) -> str:
    """Why the fit lacks its training documents, as a sentence."""
    if file := record.idata.attrs.get(MISSING_FILE):
        return f"The training documents are in {file}, which is missing."
    return "This fit does not hold its training documents."


def require_training_data(record: Record) -> None:
    if not has_training_data(record):
        raise InputError(
            f"{missing_documents(record)} Load the fit with its documents file beside it, or give "
            "documents where the call takes them."
        )


def word_totals(record: Record) -> np.ndarray:
    """Each word's tokens in the training documents. A model has them even without those."""
    if WORD_TOTALS in record.idata.children:
        return array(record, f"{WORD_TOTALS}/tokens")
    return training_counts(record).sum(axis=0)


def training_counts(record: Record) -> sparse.csr_array:
    require_training_data(record)
    data = record.idata["training_data"].to_dataset()
    offsets = np.concatenate([[0], data["distinct_words"].values.cumsum()])
    return sparse.csr_array(
        (data["word_count"].values, data["word_index"].values, offsets),
        shape=(len(offsets) - 1, len(record.vocabulary)),
    )


def training_corpus(record: Record) -> Corpus:
    """With the metadata and text, if the fit holds them."""
    counts, ids = training_counts(record), array(record, "training_data/document")
    texts, settings = annotations.texts(record.idata), record.text_settings
    corpus = Corpus(counts, record.vocabulary, ids=ids, texts=texts, text_settings=settings)
    if (metadata := annotations.metadata(record.idata)) is not None:
        corpus.metadata = metadata.set_axis(corpus.ids)
    return corpus
