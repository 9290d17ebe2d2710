"""How topics go together, and what each unit above them switches on."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import jax
import numpy as np
import pandas as pd

from ppl_topics.errors import InputError, one_of, whole_number
from ppl_topics.evaluation.effects.correlations import proportion_correlations
from ppl_topics.evaluation.intervals import (
    CORRELATION,
    POPULATION,
    SCOPES,
    check_probability,
    halves_for,
    interval_note,
    noted,
    pooled_interval,
    population_interval,
)
from ppl_topics.evaluation.topics import tables, words
from ppl_topics.families.registry import family_of
from ppl_topics.results.halves import Halves
from ppl_topics.results.record import (
    Record,
    array,
    chain_draws,
    reference_chain,
    topic_names,
    training_corpus,
)
from ppl_topics.runtime.abilities import Population, RelatesTopics, require
from ppl_topics.runtime.family import reading_key, thinned

if TYPE_CHECKING:
    import networkx as nx

_PAIR_COLUMNS = ["name", "other_name", "correlation", "lower", "upper", "chains"]
_UNIT_COLUMNS = ["activity", "topic", "name", "label", "when_off", "when_on", "effect"]
_FLOOR = 1e-12
_DOUBTFUL = "The annealed draws from the prior have very uneven weights, so these are rough."


def _populations(record: Record, chain: int, draws: int | None) -> Iterator[Population]:
    family = require(family_of(record.model), RelatesTopics)
    most = family.relation_draws if draws is None else whole_number("draws", draws, minimum=2)
    key = jax.random.fold_in(reading_key(record.settings["seed"]), chain)
    (kept,) = thinned([chain_draws(record)[chain]], most)
    return family.populations(key, kept, lambda: training_corpus(record))


def _in_halves(
    record: Record, halves: Halves, summary: Callable[[Population], np.ndarray]
) -> np.ndarray:
    """(split, 2, ...): a summary of the population under each half-sample's globals."""
    family = require(family_of(record.model), RelatesTopics)
    sites = {name: x.reshape(-1, *x.shape[2:]) for name, x in halves.sites.items()}
    found = family.populations(
        reading_key(record.settings["seed"]), sites, lambda: training_corpus(record)
    )
    values = np.array([summary(population) for population in found])
    return values.reshape(-1, 2, *values.shape[1:])


def _empty(levels: list[str], columns: list[str], note: str) -> pd.DataFrame:
    index = pd.MultiIndex.from_arrays([[]] * len(levels), names=levels)
    return noted(pd.DataFrame(index=index, columns=columns), note)


def _correlations(population: Population) -> np.ndarray:
    """Topics are independent given a row, so its probabilities can stand in for their states."""
    mean = population.weights @ population.topics
    centred = (population.topics - mean) / np.sqrt(np.maximum(mean * (1 - mean), _FLOOR))
    weighted = (np.sqrt(population.weights)[:, None] * centred).astype(np.float32)
    return (weighted.T @ weighted)[np.triu_indices(len(mean), 1)]


def correlation_table(
    record: Record, probability: float, draws: int | None, scope: str = POPULATION
) -> pd.DataFrame:
    """Of the gates or units if the model relates those, and otherwise of the proportions."""
    check_probability(probability)
    one_of("scope", scope, SCOPES)
    draws = None if draws is None else whole_number("draws", draws, minimum=2)
    family, close = family_of(record.model), array(record, "alignment/close")
    first, second = np.triu_indices(close.shape[1], 1)
    used = close[:, first] & close[:, second]
    if isinstance(family, RelatesTopics) and family.relation_draws:
        found, notes = _gate_correlations(record, used, scope, probability, draws)
    else:
        try:
            found, notes = proportion_correlations(record, scope, probability, draws)
        except InputError as error:  # the graph still has its nodes, and a report goes on
            return _empty(["topic", "other"], _PAIR_COLUMNS, str(error))
    names = topic_names(record).to_numpy(object)
    columns = names[first], names[second], *found, used.sum(0)
    index = pd.MultiIndex.from_arrays([first, second], names=["topic", "other"])
    return noted(pd.DataFrame(dict(zip(_PAIR_COLUMNS, columns, strict=True)), index), *notes)


def _gate_correlations(
    record: Record, used: np.ndarray, scope: str, probability: float, draws: int | None
) -> tuple[np.ndarray, list[str]]:
    """(3, pair), and notes. `used` marks the chains that have both topics of a pair."""
    found = [
        [(_correlations(x), x.flagged) for x in _populations(record, chain, draws)]
        for chain in range(len(used))
    ]
    values = np.array([[correlations for correlations, _ in chain] for chain in found])
    mean = (values.mean(1, dtype=float) * used).sum(0) / used.sum(0)
    if halves := halves_for(record, scope):
        by_half = _in_halves(record, halves, _correlations)
        interval = population_interval(mean, values, halves, by_half, probability, CORRELATION)
    else:
        interval = pooled_interval(values, used, probability)
    doubtful = any(flagged for chain in found for _, flagged in chain)
    return np.array([mean, *interval]), [interval_note(record, scope), _DOUBTFUL * doubtful]


def topic_graph(
    record: Record,
    threshold: float,
    neighbours: int,
    probability: float,
    draws: int | None,
    scope: str = POPULATION,
) -> "nx.Graph":
    import networkx as nx  # slow to import

    if not isinstance(threshold, int | float | np.floating) or not 0 <= threshold <= 1:
        raise InputError(f"threshold must be a correlation from 0 to 1, not {threshold!r}.")
    neighbours = whole_number("neighbours", neighbours)
    pairs = correlation_table(record, probability, draws, scope)
    edges = _strongest(pairs, threshold, neighbours)
    unlinked = len(pairs) and not len(edges)
    weak = f"No two topics have a clear correlation of {threshold:g} or more." if unlinked else ""
    graph = nx.Graph(note=f"{weak} {pairs.attrs['note']}".strip(), probability=probability)
    graph.add_nodes_from(_nodes(record).to_dict("index").items())
    for (topic, other), edge in edges[_PAIR_COLUMNS[2:]].to_dict("index").items():
        graph.add_edge(topic, other, weight=edge["correlation"], **edge)
    clusters = nx.community.louvain_communities(graph, seed=0) if len(edges) else []
    for number, members in enumerate(sorted(clusters, key=lambda c: (-len(c), min(c)))):
        if len(members) > 1:
            nx.set_node_attributes(graph, dict.fromkeys(members, number), "cluster")
    return graph


def _strongest(pairs: pd.DataFrame, threshold: float, neighbours: int) -> pd.DataFrame:
    """The clearly positive pairs that are among the strongest of either of their topics."""
    values = pairs[["correlation", "lower"]].astype(float)
    clear = (values["correlation"] >= max(threshold, _FLOOR)) & ~(values["lower"] <= 0)
    ranked = pairs[clear].sort_values("correlation", ascending=False, kind="stable")
    ends = ranked.index.to_frame().to_numpy().ravel()
    earlier = pd.Series(ends).groupby(ends).cumcount().to_numpy().reshape(-1, 2)
    return ranked[earlier.min(1) < neighbours]


def _nodes(record: Record) -> pd.DataFrame:
    top = tables.spelled(record, words.best(tables.word_strengths(record), 5))
    columns = {
        "name": topic_names(record),
        "label": tables.topic_labels(record),
        "words": [", ".join(own) for own in top],
        "prevalence": tables.prevalence_columns(record)["prevalence"],
        "cluster": -1,
    }
    return pd.DataFrame(columns)


def _given_units(population: Population) -> np.ndarray:
    """(3, unit, topic): how often each upper unit is on; a topic's chance with it off; and on."""
    units, weights = np.concatenate(population.upper, axis=1), population.weights[:, None]
    overall = population.weights @ population.topics

    def given(state: np.ndarray) -> np.ndarray:
        # A state that never came up tells nothing, and gets the overall chance.
        mass = weights * state
        return (mass.T @ population.topics + _FLOOR * overall) / (mass.sum(0)[:, None] + _FLOOR)

    activity = (weights * units).sum(0)[:, None]
    return np.array(np.broadcast_arrays(activity, given(1 - units), given(units)), np.float32)


def unit_table(
    record: Record, count: int, probability: float, draws: int | None, scope: str = POPULATION
) -> pd.DataFrame:
    count, levels = whole_number("count", count), ["layer", "unit", "rank"]
    check_probability(probability)
    family, halves = family_of(record.model), halves_for(record, scope)
    if not (isinstance(family, RelatesTopics) and (sizes := family.upper_layers)):
        note = "This model has no units above its topics."
        return _empty(levels, [*_UNIT_COLUMNS, "lower", "upper"], note)
    chain = reference_chain(record)
    found, flags = zip(
        *((_given_units(x), x.flagged) for x in _populations(record, chain, draws)), strict=True
    )
    activity, off, on = np.moveaxis(np.array(found, float), 1, 0)
    top = words.best((on - off).mean(0), count)
    activity, off, on = (np.take_along_axis(x, top[None], 2) for x in (activity, off, on))
    effect = (on - off)[None]
    if halves:  # they start from this chain, so its units are theirs
        given = np.take_along_axis(
            _in_halves(record, halves, _given_units), top[None, None, None], -1
        )
        by_half = given[:, :, 2] - given[:, :, 1]
        lower, upper = population_interval(
            effect.mean((0, 1)), effect, halves, by_half, probability, CORRELATION
        )
    else:
        lower, upper = pooled_interval(effect, np.ones((1, *top.shape), bool), probability)
    names, labels = topic_names(record).to_numpy(), tables.topic_labels(record).to_numpy()
    means = [x.mean(0) for x in (activity, off, on, on - off)]
    values = means[0], top, names[top], labels[top], *means[1:], lower, upper
    rows = [
        (layer, unit, rank + 1)
        for layer, size in enumerate(sizes, 2)
        for unit, rank in np.ndindex(size, top.shape[1])
    ]
    table = pd.DataFrame(
        dict(zip([*_UNIT_COLUMNS, "lower", "upper"], map(np.ravel, values), strict=True)),
        pd.MultiIndex.from_tuples(rows, names=levels),
    )
    several = record.idata["posterior"].sizes["chain"] > 1
    alone = f"Upper units differ between chains: these are chain {chain}'s." if several else ""
    return noted(table, alone, interval_note(record, scope), _DOUBTFUL if any(flags) else "")
