"""The probability of whole documents under one draw of a Replicated Softmax's parameters."""

import math

import jax
import numpy as np
import pandas as pd
from scipy.special import logsumexp

from ppl_topics.corpus import Corpus
from ppl_topics.errors import one_of
from ppl_topics.families.rsm import normaliser, states
from ppl_topics.families.rsm.new_documents import covariates, in_double
from ppl_topics.families.rsm.normaliser import Mixture
from ppl_topics.models.coding import Categories
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.replicated_softmax import RSM
from ppl_topics.runtime.effort import Effort

ANNEALING = ("auto", "length", "per-length")
_STARTS = 4096  # training documents from which to climb
_FEW_CONTEXTS = 64
_RUN_BUDGET = 1 << 25  # a small model can afford more runs
_PUBLISHED_RUNS, _PUBLISHED_STEPS = 100, 10_000


class Normaliser:
    """log Z for one draw, at any lengths and covariates."""

    def __init__(
        self, key: jax.Array, model: RSM, params: Params, train: Corpus, effort: Effort
    ) -> None:
        self.model, self.params, self.layer = model, params, in_double(params)
        annealing = one_of("annealing", effort.annealing, ANNEALING)
        self._exact = annealing == "auto" and model.topics <= normaliser.MAX_ENUMERATED
        mode_key, self._key = jax.random.split(key)
        if self._exact:
            self._known = states.every_state(self.layer)
        else:
            rows = np.unique(np.linspace(0, len(train) - 1, _STARTS).astype(int))
            starts = self.layer.inputs(train.counts[rows], train.lengths[rows]) > 0
            self._known = states.find_modes(mode_key, self.layer, starts)
        self._annealer = normaliser.along_length
        runs, steps = _default_work(model, len(self.layer.word_bias))
        if annealing == "per-length":
            self._annealer, runs, steps = normaliser.per_length, _PUBLISHED_RUNS, _PUBLISHED_STEPS
        self._runs, self._steps = effort.runs or runs, math.ceil(effort.steps * steps)

    def mixture(self, covariate_row: np.ndarray) -> Mixture:
        weights = np.asarray(self.params.get("context_weights", np.zeros((0, self.model.topics))))
        if self.model.label:
            return Mixture(weights.astype(float), np.asarray(self.params["label_bias"], float))
        return Mixture(covariate_row.astype(float)[None] @ weights, np.zeros(1))

    def table(self, lengths: np.ndarray, mixture: Mixture) -> pd.DataFrame:
        """A row for each of `lengths`, in their order."""
        distinct = np.unique(lengths)
        if self._exact:
            return normaliser.enumerated(self._known, mixture, distinct).loc[lengths]
        return normaliser.estimated(
            self._key,
            self.layer,
            self._known,
            mixture,
            distinct,
            annealer=self._annealer,
            runs=self._runs,
            steps=self._steps,
        ).loc[lengths]

    def documents(self, corpus: Corpus) -> pd.DataFrame:
        """Each document's `log_prob`, with a label summed out, and its normaliser's checks."""
        given, tables = covariates(self.model, corpus), []
        groups = np.unique(given, axis=0, return_inverse=True)[1].ravel()
        for rows in pd.Series(groups).groupby(groups).indices.values():
            counts, lengths = corpus.counts[rows], corpus.lengths[rows]
            mixture, inputs = self.mixture(given[rows[0]]), self.layer.inputs(counts, lengths)
            by_component = [np.logaddexp(0, inputs + shift).sum(1) for shift in mixture.shifts]
            units = logsumexp(np.stack(by_component, 1) + mixture.log_weights, axis=1)
            table = self.table(lengths, mixture).set_axis(rows)
            log_prob = counts @ self.layer.word_bias + units - table["log_z"]
            tables.append(table.assign(log_prob=log_prob))
        return pd.concat(tables).sort_index()


def _default_work(model: RSM, words: int) -> tuple[int, int]:
    """Runs, and sweeps in a stage. Each label, and each row of covariates, has its own runs."""
    codings = [coding for _, coding in model.codings]
    contexts = math.prod(len(c.levels) if isinstance(c, Categories) else math.inf for c in codings)
    affordable = int(np.clip(_RUN_BUDGET // (model.topics * (words + 512)), 256, 4096))
    if contexts > _FEW_CONTEXTS:
        return affordable // 16, 2
    return max(16, affordable // int(contexts)), 10
