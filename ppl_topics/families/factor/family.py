"""LDA and the Poisson factor models behind the interface that every model shares."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import jax
import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp, softmax
from threadpoolctl import threadpool_limits

from ppl_topics import models
from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.errors import InputError, one_of
from ppl_topics.families.factor import gate_pools, likelihood
from ppl_topics.families.factor.any_prior import moves_gates
from ppl_topics.families.factor.exploring import ShortRuns, explorer_for
from ppl_topics.families.factor.methods.bcdf import BcdfMethod
from ppl_topics.families.factor.methods.gibbs import (
    GibbsMethod,
    check_method,
    net_scan,
    usable_methods,
)
from ppl_topics.families.factor.methods.sgnht import SgnhtMethod
from ppl_topics.families.factor.new_documents import infer, proportion_draws
from ppl_topics.families.factor.simulation import FactorSimulator
from ppl_topics.models import TopicModel
from ppl_topics.models.custom import Custom, with_customs
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.priors import Units
from ppl_topics.models.recognition import read_model
from ppl_topics.runtime.abilities import LACKING, HasNormaliser, Population
from ppl_topics.runtime.effort import Effort, spread_draws
from ppl_topics.runtime.family import (
    SWEEPS_PER_DRAW,
    Blocks,
    Chains,
    Constructor,
    Family,
    normalised,
)
from ppl_topics.runtime.method import Method
from ppl_topics.runtime.simulation import Simulator
from ppl_topics.samplers.ais import summarise

_DRAWS = 32
_ENOUGH_DRAWS = 8  # to measure the error by how they differ
_DOUBTFUL_ERROR = 2.0  # nats: one run then holds about nine tenths of the weight
_RELATION_DRAWS, _ANNEALED_DRAWS = 25, 4
_MOST_RELATED = 3200  # draws x topics, since the pairs grow as the topics' square


class FactorFamily(Family):
    program = TopicModel
    constructors = (
        Constructor(models.dpfa, "Deep Poisson factor analysis", "layers", upper_shares=(0.5,)),
        Constructor(models.nb_ftm, "Negative binomial focused topic model"),
        Constructor(models.pfa, "Poisson factor analysis"),
        Constructor(models.lda, "Latent Dirichlet allocation"),
        Constructor(models.gated, "Poisson factor analysis with a custom prior"),
    )
    methods: ClassVar = {method.name: method for method in (GibbsMethod, SgnhtMethod, BcdfMethod)}

    def stock_model(self, corpus: AnyCorpus, check: Callable[[Any], object]) -> Any:
        """The model that the program's trace shows."""
        program = self.model
        if isinstance(program, TopicModel) and not program.upstream:
            check(with_customs(program := program.for_corpus(corpus), Custom.stripped))
        return read_model(program, corpus)

    @property
    def upper_layers(self) -> tuple[int, ...]:
        return tuple(self.model.gates.layers[1:])

    @property
    def relation_draws(self) -> int:
        if not self.upper_layers:
            return 0
        wanted = _RELATION_DRAWS if self.model.gates.normalised else _ANNEALED_DRAWS
        return min(wanted, max(_MOST_RELATED // self.model.topics, 2))

    def method(self, name: str | None) -> type[Method]:
        default = usable_methods(self.model)[0]
        name = one_of("method", default if name is None else name, self.methods)
        check_method(self.model, name)
        return self.methods[name]

    def explorer(self, corpus: AnyCorpus[Corpus], tokens: int, seed: int) -> ShortRuns | None:
        if self.model.pinned_topics > len(self.model.topic_names):
            return None  # the short runs know nothing of the prior that sets those topics apart
        return explorer_for(self.model, corpus, tokens, seed)

    def short_run(self, corpus: Corpus, seed: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
        runs = ShortRuns(self.model, corpus, 1, len(corpus), seed)
        with threadpool_limits(1, "blas"):
            return runs.words, runs.run(0, rows)

    def simulator(self, rough: bool = False) -> Simulator:
        return FactorSimulator(self.model, rough)

    def working_bytes(
        self, method: Method, shape: tuple[int, int], draw: int, chains: int
    ) -> dict[str, int]:
        layers = self.model.gates.layers or (self.model.topics,)
        in_parts = isinstance(method, GibbsMethod) and not moves_gates(self.model)
        widths = [
            min(size, net_scan(self.model).width) if in_parts else size for size in layers[1:]
        ]
        grams = 4 * sum(size * (x + 1) ** 2 for size, x in zip(layers, widths, strict=False))
        rows = 4 * method.documents_per_step(shape[0]) * sum(layers)
        # The multiples count the copies alive at once: per chain, and as one step's temporaries.
        return {
            "use fewer topics, smaller layers or a smaller vocabulary": (draw + grams)
            * (4 * chains + 4),
            'use fewer topics or chains, or method="sgnht"': rows * (3 * chains + 5),
        }

    def populations(
        self, key: jax.Array, chain: Params, train: Callable[[], Corpus]
    ) -> Iterator[Population]:
        for number, params in enumerate(spread_draws([chain], len(chain["topic_word"]))):
            pools = gate_pools.for_draws(jax.random.fold_in(key, number), self.model, [params], 1)
            units, log_weights = pools[0]
            yield Population(
                expit(np.asarray(_gate_logits(self.model, params, units), float)),
                [np.asarray(layer, float) for layer in units[1:]],
                softmax(np.asarray(log_weights, float)),
                not self.model.gates.normalised and gate_pools.table(pools)["flagged"].any(),
            )

    def trial_normalisers(
        self, key: jax.Array, chains: Chains, train: Callable[[], Corpus]
    ) -> pd.DataFrame | None:
        if self.model.gates.normalised:
            return None
        draws = spread_draws(chains, len(chains))
        return gate_pools.table(gate_pools.for_draws(key, self.model, draws, 1))

    def transform(
        self, chains: Chains, weights: np.ndarray, corpus: Corpus, seed: int, sweeps: int
    ) -> np.ndarray:
        result = np.empty((len(corpus), self.model.topics))
        for block in infer(self.model, chains, corpus, seed=seed, sweeps=sweeps, with_words=False):
            result[block.rows] = normalised((weights[:, None] * normalised(block.intensity)).sum(0))
        return result

    def document_draws(
        self, chains: Chains, corpus: Corpus, seed: int, sweeps_per_draw: int = SWEEPS_PER_DRAW
    ) -> Blocks:
        return proportion_draws(self.model, chains, corpus, seed, sweeps_per_draw)

    def word_rates(self, chains: Chains, corpus: Corpus, seed: int, sweeps: int) -> Blocks:
        blocks = infer(self.model, chains, corpus, seed=seed, sweeps=sweeps, with_words=True)
        return ((block.rows, block.word_rates) for block in blocks)

    def _draws(self, chains: Chains, effort: Effort) -> tuple[list[Params], int]:
        """The draws to use, and the runs to make on each."""
        if effort.annealing != "auto":
            raise InputError("annealing is a choice for the Replicated Softmax only: leave it out.")
        runs = effort.runs or likelihood.default_runs(self.model)
        draws = spread_draws(chains, effort.draws or min(runs, _DRAWS))
        return draws, -(-runs // len(draws))

    def log_likelihood(
        self, key: jax.Array, chains: Chains, corpus: Corpus, train: Corpus, effort: Effort
    ) -> pd.DataFrame:
        draws, repeats = self._draws(chains, effort)
        pools = gate_pools.for_draws(key, self.model, draws, effort.steps)
        documents = corpus.counts, self.model.known_covariates(corpus)
        draws = [self.model.for_documents(corpus, params) for params in draws]
        weights = likelihood.log_weights(
            key, self.model, draws, pools, *documents, repeats=repeats, effort=effort.steps
        )
        if len(draws) >= _ENOUGH_DRAWS:
            weights = logsumexp(weights, axis=2) - np.log(repeats)
        log_prob, error, _ = summarise(weights.reshape(len(corpus), -1))
        flagged = (error > _DOUBTFUL_ERROR) | gate_pools.table(pools)["flagged"].any()
        return pd.DataFrame({"log_prob": log_prob, "std_error": error, "flagged": flagged})

    def log_normaliser(
        self, key: jax.Array, chains: Chains, lengths: Any, train: Corpus, effort: Effort
    ) -> pd.DataFrame:
        if self.model.gates.normalised:
            raise InputError(LACKING[HasNormaliser])
        if lengths is not None or effort.runs is not None:
            raise InputError("The RBM prior's normaliser takes no lengths or runs: leave them out.")
        draws = self._draws(chains, effort)[0]
        return gate_pools.table(gate_pools.for_draws(key, self.model, draws, effort.steps))


@jax.jit
def _gate_logits(model: TopicModel, params: Params, units: Units) -> jax.Array:
    return model.gates.logits(params, units)
