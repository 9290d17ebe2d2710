"""How often are the verdict and the `reproducible` mark wrong?

Each default fit is judged by a reference: another seed, and three times as many sweeps. The verdict
is judged on the same documents, and the mark on a rerun that lacks a random 5% of them.

    python benchmarks/verdict_errors.py simulated --cases 12 --work verdicts
    python benchmarks/verdict_errors.py addresses --cases 2 --work verdicts
"""

import argparse
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import report
from reruns import MISSING, load

import ppl_topics as pt
from ppl_topics.evaluation.diagnosis.trust_checks import MOST_GAP
from ppl_topics.evaluation.topics.support import SAME

DOCUMENTS, WORDS, LENGTH, TRUE_TOPICS = 500, 300, 30, 8
SIMULATED_SIZES, REAL_SIZES = (6, 8, 11), (12,)


def simulated(seed: int) -> pt.Corpus:
    """Overlapping topics of unequal size, with correlated logistic-normal proportions."""
    rng = np.random.default_rng([seed, 7])
    topics = rng.dirichlet(25 * rng.dirichlet(np.full(WORDS, 2.0)), TRUE_TOPICS)
    shared = rng.normal(size=(DOCUMENTS, 3)) @ rng.normal(size=(3, TRUE_TOPICS))
    logits = rng.normal(0, 0.7, TRUE_TOPICS) + 0.7 * shared
    weights = np.exp(logits + rng.normal(0, 1.8, logits.shape))
    rates = weights @ topics
    return pt.Corpus(rng.multinomial(LENGTH, rates / rates.sum(1, keepdims=True)))


def trial(corpus: pt.Corpus, topics: int, deep: bool, seed: int) -> dict[str, Any]:
    model = pt.models.dpfa((topics, topics // 2)) if deep else pt.models.lda(topics)
    pool, test = corpus.split(0.2, seed=seed)
    train, other = (pool.split(MISSING, seed=2 * seed + n)[0] for n in (0, 1))
    fit = pt.fit(model, train, seed=3 * seed, progress_bar=False)
    rerun = pt.fit(model, other, seed=3 * seed + 1, progress_bar=False)
    reference = pt.refit(
        fit, seed=3 * seed + 2, num_warmup=1500, num_samples=1500, progress_bar=False
    )
    parts = test.split_tokens(0.2, seed=seed)
    ours, theirs = (x.score(*parts).perplexity for x in (fit, reference))
    table, matches = fit.topics(), pt.match_topics(fit, reference)
    settled = reference.topics()["prevalence"].to_numpy()[matches["match"].to_numpy(int)]
    same = matches["similarity"] >= SAME
    return {
        "verdict": fit.diagnose().verdict,
        "gap": abs(np.log(ours / theirs)),
        "covered": ((table["lower"] <= settled) & (settled <= table["upper"]))[same].tolist(),
        "marked": table["reproducible"].tolist(),
        "recurred": (pt.match_topics(fit, rerun)["similarity"] >= SAME).tolist(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help='"simulated", "addresses", or an .npz beside a vocab.txt')
    parser.add_argument("--cases", type=int, default=12)
    parser.add_argument("--work", type=Path, required=True, help="a folder for finished cases")
    given = parser.parse_args()
    warnings.simplefilter("ignore", pt.TopicsWarning)
    given.work.mkdir(exist_ok=True)
    made_up, found = given.corpus == "simulated", []
    sizes, label = SIMULATED_SIZES if made_up else REAL_SIZES, Path(given.corpus).parts[-2:][0]
    for case in range(given.cases):
        if not (path := given.work / f"{label}-{case}.json").exists():
            corpus = simulated(case) if made_up else load(given.corpus)
            path.write_text(json.dumps(trial(corpus, sizes[case % len(sizes)], case % 2, case)))
        found.append(json.loads(path.read_text()))
    cases = pd.DataFrame(found)
    for verdict, own in cases.groupby("verdict"):
        report(
            corpus=label,
            verdict=verdict,
            fits=len(own),
            predictions_off=int((own["gap"] > MOST_GAP).sum()),
            largest_gap=float(own["gap"].max()),
            intervals=len(covered := np.concatenate(own["covered"].tolist())),
            intervals_missing_the_reference=int(len(covered) - covered.sum()),
        )
    marked, recurred = (np.concatenate(cases[x].tolist()) for x in ("marked", "recurred"))
    for name, own in [("reproducible", marked), ("not reproducible", ~marked)]:
        report(corpus=label, mark=name, topics=int(own.sum()), recurred=int(recurred[own].sum()))


if __name__ == "__main__":
    main()
