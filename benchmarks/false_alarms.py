"""How often does a predictive check flag text that the model itself made?

LDA makes each corpus, whose vocabulary is then pruned to its commonest words, as real text's is.
LDA is fitted to it, and checked on it and on new documents. The true topics are drawn from their
prior, or from a fit to the State of the Union addresses. Each table's level is 1%. For contrast,
it also prints what is flagged in the addresses themselves.
"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from common import report

import ppl_topics as pt

TOPICS, WORDS, KEPT_WORDS = 8, 5000, 1000
DOCUMENTS, LENGTH, ALPHA = 500, 40, 0.15
MODEL = pt.models.lda(TOPICS)
RUN = {"num_chains": 2, "num_warmup": 200, "num_samples": 80, "thinning": 5, "progress_bar": False}


def true_topics(source: str, cases: int, rng: np.random.Generator) -> np.ndarray:
    if source == "prior":
        return rng.dirichlet(np.full(WORDS, 0.03), (cases, TOPICS))
    fit = pt.fit(MODEL, pt.datasets.state_of_the_union(), **RUN)
    summary = fit.check().summary
    report(real_text_flagged=summary.index[summary["flagged"]].tolist())
    draws = np.concatenate(fit.idata["posterior/topic_word"].to_numpy()).astype(float)
    return rng.choice(draws / draws.sum(-1, keepdims=True), cases)


def pruned(topics: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The counts of the training documents, and of as many new ones."""
    proportions = rng.dirichlet(np.full(TOPICS, ALPHA), (2, DOCUMENTS))
    counts = rng.multinomial(LENGTH, proportions @ topics)
    return counts[..., np.argsort(-counts[0].sum(0), kind="stable")[:KEPT_WORDS]]


def trials(source: str, cases: int, seed: int) -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    corpora = [pruned(topics, rng) for topics in true_topics(source, cases, rng)]
    tokens = min(train.sum() for train, _ in corpora)  # corpora of one size compile once
    for case, (train, new) in enumerate(corpora):
        thinned = rng.multivariate_hypergeometric(train.ravel(), tokens, method="count")
        fit = pt.fit(MODEL, pt.Corpus(thinned.reshape(train.shape)), seed=case, **RUN)
        for documents, given in {"training": None, "new": pt.Corpus(new)}.items():
            check = fit.check(given, seed=case)
            flagged = check.summary.index[check.summary["flagged"]].tolist()
            yield {"documents": documents, "rows": flagged, "topics": check.topics["flagged"].any()}


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--sources", nargs="+", default=["prior", "addresses"])
    arguments.add_argument("--cases", type=int, default=25)
    arguments.add_argument("--seed", type=int, default=200)
    given = arguments.parse_args()
    for source in given.sources:
        found = pd.DataFrame(trials(source, given.cases, given.seed))
        for documents, own in found.groupby("documents"):
            report(
                topics_from=source,
                documents=documents,
                cases=len(own),
                summaries_flagged=int(own["rows"].map(bool).sum()),
                topic_tables_flagged=int(own["topics"].sum()),
                statistics=own["rows"].explode().value_counts().to_dict(),
            )


if __name__ == "__main__":
    main()
