"""Which topics share documents, from the documents' proportions.

Shares that sum to 1 are negatively correlated even if nothing ties the topics. With independent
intensities, as in any Dirichlet distribution, E θ_j θ_k is one multiple c of E θ_j E θ_k for all
pairs. So the covariance is measured from that, with c from all the pairs together, and is 0 for
independent topics. The words' noise is first taken out of the moments (`word_noise.py`).
"""

import numpy as np

from ppl_topics.errors import InputError
from ppl_topics.evaluation.effects import resampling, sampling
from ppl_topics.evaluation.effects.questions import Study
from ppl_topics.evaluation.effects.reading import PairReader
from ppl_topics.evaluation.effects.sampling import POPULATION, IntervalOptions
from ppl_topics.results.record import Record, sample_note, training_corpus

_MOST_DOCUMENTS = 20_000
_JACKKNIFE_PARTS, _WORD_DRAWS, _TOPIC_DRAWS = 40, 20, 5
_LEAST_SPREAD = 0.01  # of the most that a share with a topic's mean could vary


def proportion_correlations(
    record: Record, scope: str, probability: float, draws: int | None
) -> tuple[np.ndarray, list[str]]:
    """(3, pair): the estimates and their intervals, for the pairs of `triu_indices`. Also notes."""
    chains = record.idata["posterior"].sizes["chain"]
    options = IntervalOptions(scope, probability, (draws or _TOPIC_DRAWS) * chains, seed=0)
    reader = PairReader(record, training_corpus(record), options)
    sampled_by = [str(x) for x in reader.corpus.metadata if x == record.settings.get("cluster")]
    study = Study(reader, options, sampled_by)
    options = study.options_for({})
    order = np.random.default_rng(options.seed).permutation(study.rows)
    rows = np.sort(order[:_MOST_DOCUMENTS])
    noise, scores, estimates = reader.noise(rows), reader.scores, reader.proportions(rows)
    counted = noise.has_pairs.astype(float)
    units = options.units(rows)
    if len(np.unique(units[noise.has_pairs])) < 2 or estimates.shape[1] < 3:
        raise InputError("Correlations need three topics, and documents of two or more words.")

    def moments(estimates: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        own = estimates[weights > 0]
        return own.T @ own - noise.total(scores, weights)

    def without(dropped: np.ndarray) -> np.ndarray:
        return _of_moments(total - moments(estimates, scores, counted * dropped))

    def shifted(change: np.ndarray) -> np.ndarray:
        half = (estimates.T * counted) @ np.broadcast_to(change, estimates.shape)
        return _of_moments(total + half + half.T)

    def under(other: np.ndarray) -> np.ndarray:
        moved = estimates + noise.frequencies @ (other - scores)
        return _of_moments(moments(moved, other, counted))

    total = moments(estimates, scores, counted)
    if options.scope == POPULATION:
        sampled = resampling.jackknife(without, units, _JACKKNIFE_PARTS, options.seed)
    else:
        sampled = resampling.from_words(shifted, noise, scores, _WORD_DRAWS, options.seed)
    parts = [
        (np.square(deviations).sum(0), np.asarray(degrees))
        for deviations, degrees in (sampled, *reader.errors(under))
    ]
    mean = _of_moments(total).clip(-1, 1)
    summary = sampling.student_summary(mean, parts, options.probability)
    notes = [
        "These are correlations of the documents' proportions, less those that independent topics "
        "would have because shares sum to 1.",
        sample_note(record),
        *[f"They are from a sample of {len(rows):,} documents."] * (len(rows) < len(order)),
        *options.notes(rows),
        *list(reader.notes(has_intervals=True))[0 if reader.is_partial else 1 :],
    ]
    return np.array([summary[name] for name in ("mean", "lower", "upper")]).clip(-1, 1), notes


def _of_moments(total: np.ndarray) -> np.ndarray:
    """From the sum of θθᵀ over documents."""
    second = total / max(total.sum(), 1e-300)
    means, (first, other) = second.sum(1).clip(1e-9, 1), np.triu_indices(len(total), 1)
    together, apart = second[first, other], means[first] * means[other]
    variances = np.maximum(np.diag(second) - means**2, _LEAST_SPREAD * means)
    excess = together - apart * together.sum() / apart.sum()
    return excess / np.sqrt(variances[first] * variances[other])
