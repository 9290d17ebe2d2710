"""Which topics the chains share, how well those mixed, and which only some chains found."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ppl_topics.evaluation.diagnosis import mixing
from ppl_topics.evaluation.topics import tables
from ppl_topics.evaluation.topics.alignment import CLOSE, match_to
from ppl_topics.evaluation.topics.words import best
from ppl_topics.families.registry import family_of
from ppl_topics.results.record import (
    Record,
    array,
    chain_means,
    reference_chain,
    topic_index,
    topic_names,
)
from ppl_topics.results.tree import Alignment

_WORDS_SHOWN = 5


class Agreement(NamedTuple):
    topics: pd.DataFrame
    unmatched: pd.DataFrame
    similarity: pd.DataFrame


def agreement(record: Record, *, assessed: bool) -> Agreement:
    """The chains are matched afresh, so the answer rests on the draws and not on their order."""
    family, means = family_of(record.model), chain_means(record)
    profiles, strengths = family.topics.profiles(means), family.topics.words(means)[1]
    match = match_to(profiles, reference_chain(record), record.model.pinned_topics)
    prevalence = np.take_along_axis(means["prevalence"], match.source_topic, 1)
    shared_strengths = _over_close(
        match, np.take_along_axis(strengths, match.source_topic[..., None], 1)
    )
    top = best(shared_strengths, tables.JUDGED_WORDS)
    r_hat, ess = _mixing(record, match, top) if assessed else np.full((2, len(top)), np.nan)
    mean = family.topics.describe(_over_close(match, prevalence))["prevalence"]
    table = pd.DataFrame(
        {
            "name": topic_names(record),
            "status": _status(match, family.topics.unused(mean), r_hat, ess),
            "chains": match.close.sum(0),
            "stability": tables.stability(match.similarity, match.reference_chain),
            "prevalence": mean,
            "r_hat": r_hat,
            "ess_bulk": ess,
            "top_words": tables.spelled(record, top[:, :_WORDS_SHOWN]),
        },
        topic_index(record),
    )
    chains = pd.Index(array(record, "posterior/chain"), name="chain")
    similarity = pd.DataFrame(match.similarity, chains, table.index)
    unmatched = _unmatched(record, match, np.sqrt(profiles), strengths, means["prevalence"])
    return Agreement(table, unmatched, similarity)


def _over_close(match: Alignment, values: np.ndarray) -> np.ndarray:
    return np.einsum("ck,ck...->k...", match.close / match.close.sum(0), values)


def _mixing(record: Record, match: Alignment, top: np.ndarray) -> np.ndarray:
    """The worse R-hat and ESS of each topic's size and of its top words' total probability."""
    order = match.source_topic
    size = np.take_along_axis(array(record, "posterior/prevalence"), order[:, None], 2)
    content = tables.word_draws(record, order, top).sum(-1, dtype=float)
    found = np.array(
        [
            [mixing.measures(x[close, :, topic]) for topic, close in enumerate(match.close.T)]
            for x in (size, content)
        ]
    )
    return np.array([found[..., 0].max(0), found[..., 1].min(0)])


def _status(match: Alignment, unused: np.ndarray, r_hat: np.ndarray, ess: np.ndarray) -> np.ndarray:
    cases = {
        "unused": unused,
        "one chain": np.full(len(unused), len(match.close) == 1),
        "some chains": ~match.close.all(0),
        "found": np.isnan(r_hat),
        "mixed": np.array(list(map(mixing.is_mixed, r_hat, ess))),
    }
    return np.select(list(cases.values()), list(cases), "slow")


def _unmatched(
    record: Record, match: Alignment, roots: np.ndarray, strengths: np.ndarray, shares: np.ndarray
) -> pd.DataFrame:
    """Other chains' topics that have no id. One that several chains share is listed once."""
    family = family_of(record.model)
    left_over = ~np.array([family.topics.unused(own) for own in shares])
    for chain, (order, close) in enumerate(zip(match.source_topic, match.close, strict=True)):
        left_over[chain, order[close]] = False
    chains, numbers = np.nonzero(left_over)
    alike = roots[left_over] @ roots[left_over].T >= CLOSE
    rows, listed = [], np.zeros(len(chains), bool)
    for i in np.argsort(-shares[left_over], kind="stable"):
        if listed[i]:
            continue
        same = alike[i] & ~listed & (chains != chains[i])
        listed |= same
        listed[i] = True
        words = tables.spelled(record, best(strengths[chains[i], numbers[i]][None], _WORDS_SHOWN))
        rows.append((chains[i], 1 + len(set(chains[same])), shares[chains[i], numbers[i]], *words))
    return pd.DataFrame(rows, columns=["chain", "chains", "prevalence", "top_words"])
