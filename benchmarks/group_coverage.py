"""How often the intervals of `fit.groups` cover the truth.

Every repeat simulates a corpus, fits it, and asks. The topics overlap, and documents are short.

    python benchmarks/group_coverage.py [--repeats 16]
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


def simulate(rng: np.random.Generator) -> tuple[pt.Corpus, np.ndarray, np.ndarray]:
    topics = rng.dirichlet(np.full(WORDS, 0.15), TOPICS)
    proportions = np.array([rng.dirichlet(CONCENTRATION * MEANS[group]) for group in GROUP])
    return pt.Corpus(rng.multinomial(LENGTHS, proportions @ topics)), topics, proportions


def coverage(repeats: int) -> pd.DataFrame:
    rows = []
    for seed, (name, model) in itertools.product(range(repeats), MODELS.items()):
        corpus, topics, proportions = simulate(np.random.default_rng(seed))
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=16)
    print(f"Coverage of 90% intervals\n{coverage(parser.parse_args().repeats).round(2)}")
