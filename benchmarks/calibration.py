"""How often the intervals of `fit.groups` cover the truth, and how often `fit.check` raises a flag.

Every repeat simulates a corpus, fits it, and asks. The topics overlap, and documents are short.

    python benchmarks/calibration.py [--repeats 16]
"""

import argparse
import itertools

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import ppl_topics as pt

TOPICS, WORDS, DOCUMENTS = 4, 100, 384
MEANS = np.array([[0.4, 0.3, 0.2, 0.1], [0.15, 0.25, 0.25, 0.35]])  # of the two populations
CONCENTRATION = 2.0
GROUP = np.arange(DOCUMENTS) % 2
LENGTHS = np.where(GROUP, 25, 50)
FITTING = {"num_chains": 2, "num_warmup": 200, "num_samples": 200, "thinning": 4}
MODELS = {"lda": pt.models.lda(TOPICS), "dpfa": pt.models.dpfa((TOPICS, 2))}


def simulate(
    rng: np.random.Generator, means: np.ndarray, urn: float | None = None
) -> tuple[pt.Corpus, np.ndarray, np.ndarray]:
    """With `urn`, each document has its own noisy copy of its word probabilities."""
    topics = rng.dirichlet(np.full(WORDS, 0.15), TOPICS)
    proportions = np.array([rng.dirichlet(CONCENTRATION * means[group]) for group in GROUP])
    words = proportions @ topics
    if urn:
        words = np.array([rng.dirichlet(urn * row + 1e-9) for row in words])
    return pt.Corpus(rng.multinomial(LENGTHS, words)), topics, proportions


def coverage(repeats: int) -> pd.DataFrame:
    rows = []
    for seed, (name, model) in itertools.product(range(repeats), MODELS.items()):
        corpus, topics, proportions = simulate(np.random.default_rng(seed), MEANS)
        fit = pt.fit(model, corpus, seed=seed, progress_bar=False, **FITTING)
        order = linear_sum_assignment(-np.sqrt(topics) @ np.sqrt(fit.word_probabilities().T.values))
        own = np.array([proportions[group == GROUP].mean(0) for group in (0, 1)])
        truths = {"documents": own, "population": MEANS}
        for scope, adjust in [("documents", True), ("population", True), ("documents", False)]:
            truth = truths[scope]
            groups = fit.groups(GROUP, scope=scope, adjust=adjust, draws=50)
            levels = pd.concat([groups.table.loc[group].loc[order[1]] for group in (0, 1)])
            contrast, gap = groups.contrast(0, 1).loc[order[1]], truth[0] - truth[1]
            found = _covers(levels, truth.ravel()), _covers(contrast, gap)
            rows.append((name, scope, adjust, *found, contrast["mean"] @ gap / (gap @ gap)))
    columns = ["model", "scope", "adjust", "prevalence", "contrast", "share_of_difference"]
    return pd.DataFrame(rows, columns=columns).groupby(columns[:3], sort=False).mean()


def _covers(table: pd.DataFrame, truth: np.ndarray) -> float:
    return ((table["lower"] <= truth) & (truth <= table["upper"])).mean()


def flags(repeats: int) -> pd.DataFrame:
    rows = []
    for seed, (name, urn) in itertools.product(range(repeats), [("lda", None), ("bursty", 200)]):
        corpus = simulate(np.random.default_rng(seed), MEANS[[0, 0]], urn)[0]
        check = pt.fit(MODELS["lda"], corpus, seed=seed, progress_bar=False, **FITTING).check()
        flagged = check.summary["flagged"]
        rows.append((name, flagged.any(), check.topics["flagged"].any(), flagged["burstiness"]))
    columns = ["corpus", "any_statistic", "any_topic", "burstiness"]
    return pd.DataFrame(rows, columns=columns).groupby("corpus", sort=False).sum()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=16)
    repeats = parser.parse_args().repeats
    print(f"Coverage of 90% intervals\n{coverage(repeats).round(2)}\n", flush=True)
    print(f"Corpora flagged, of {repeats}\n{flags(repeats)}")
