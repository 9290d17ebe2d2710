"""How far the default `log_likelihood` of LDA is from a long run, and from exact values.

The long run has four times the steps, and two runs on each of the 50 stored draws. The exact values
are for short documents, under the same draws as the default. Changes are in the perplexity per
document, and their errors are from the choice of documents.

`--gated` measures DPFA 8-4 instead, against exact sums over its gates on one draw. An honest
`std_error` gives errors whose root mean square is about 1 in its units.
"""

import itertools
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import load_split, parser, report
from scipy.special import betaln, gammaln, log_expit, logsumexp

import ppl_topics as pt
from ppl_topics.families.factor.likelihood import default_runs
from ppl_topics.results.record import chain_draws
from ppl_topics.runtime.effort import spread_draws

FIT = {
    "num_warmup": 450,
    "num_samples": 200,
    "thinning": 4,
    "start": "independent",
    "half_samples": 0,
}
LONG_RUN = {"effort": 4, "runs": 100, "draws": 50}
DOCUMENTS, LONGEST_EXACT = 128, 11  # an exact sum's work triples with each token
LONGEST_GATED = 8


def exact(alpha: np.ndarray, likelihoods: np.ndarray) -> float:
    """The log of a sum over every way to seat the tokens at tables, each of which has one topic.

    `likelihoods` is (tokens, topics). A set of tokens is a bit mask, and its newest token shares a
    table with some of the others.
    """
    products, sizes = alpha[None].astype(float), np.zeros(1, int)
    seatings, shared, apart = np.ones(1), np.zeros(1, int), np.zeros(1, int)
    for token, likelihood in enumerate(likelihoods):
        joined, bit = products * likelihood, 1 << token
        tables = joined.sum(1) * np.exp(gammaln(sizes + 1))
        seatings = np.append(
            seatings, np.bincount(shared | apart, tables[shared] * seatings[apart])
        )
        products, sizes = np.vstack([products, joined]), np.append(sizes, sizes + 1)
        shared, apart = np.r_[shared, shared | bit, shared], np.r_[apart, apart, apart | bit]
    total = alpha.sum(dtype=float)
    return float(np.log(seatings[-1]) + gammaln(total) - gammaln(total + len(likelihoods)))


def exact_log_probs(fit: pt.Fit, corpus: pt.Corpus) -> np.ndarray:
    draws = spread_draws(chain_draws(fit), default_runs(fit.model))
    texts = [np.repeat(row.indices, row.data) for row in corpus.counts]
    found = [[exact(x["topic_shape"], x["topic_word"].T[text]) for text in texts] for x in draws]
    return logsumexp(found, axis=0) - np.log(len(draws))


def exact_gated(draw: dict[str, np.ndarray], text: np.ndarray) -> float:
    """LDA's sum for each pattern of gates, weighted by its chance given the length."""
    draw = {name: np.asarray(x, float) for name, x in draw.items()}
    gates, above = (
        np.array(list(itertools.product([0, 1], repeat=size))) for size in draw["weights_1"].shape
    )
    gates, logits = gates[1:], above @ draw["weights_1"].T + draw["bias_1"]
    top = log_expit((2 * above - 1) * draw["bias_2"]).sum(1)
    prior = logsumexp(log_expit((2 * gates[:, None] - 1) * logits).sum(2) + top, axis=1)
    totals, length = gates @ draw["topic_shape"], len(text)
    prior += gammaln(totals + length) - gammaln(totals)
    prior += betaln(draw["scale_a"] + length, draw["scale_b"] + totals)
    words = [exact(on * draw["topic_shape"], draw["topic_word"].T[text]) for on in gates]
    return float(logsumexp(prior + words) - logsumexp(prior))


def measure_gated(fit: pt.Fit, test: pt.Corpus) -> None:
    short = test.take(test.lengths <= LONGEST_GATED).take(slice(DOCUMENTS))
    table, (draw,) = fit.log_likelihood(short, draws=1), spread_draws(chain_draws(fit), 1)
    exact_values = [exact_gated(draw, np.repeat(row.indices, row.data)) for row in short.counts]
    errors = (table["log_prob"] - exact_values) / table["std_error"]
    compare(fit.model.topics, "exact", table, np.array(exact_values))
    report(documents=len(short), errors_rms=float(np.sqrt((errors**2).mean())), least=errors.min())


def compare(topics: int, against: str, table: pd.DataFrame, log_probs: np.ndarray) -> None:
    gaps = 100 * (log_probs - table["log_prob"]) / table["tokens"]
    percent = 100 * float(np.expm1(gaps.mean() / 100))
    report(topics=topics, against=against, percent=percent, error=float(gaps.sem()))


def measure(fit: pt.Fit, test: pt.Corpus, long_run: bool) -> None:
    topics = fit.model.topics
    short = test.take(test.lengths <= LONGEST_EXACT).take(slice(DOCUMENTS))
    compare(topics, "exact", fit.log_likelihood(short), exact_log_probs(fit, short))

    test, began = test.take(slice(DOCUMENTS)), time.process_time()
    table = fit.log_likelihood(test)
    report(
        topics=topics,
        perplexity=pt.evaluation.per_document_perplexity(table),
        flagged=int(table["flagged"].sum()),
        processor_seconds=time.process_time() - began,
    )
    if long_run:
        long = fit.log_likelihood(test, **LONG_RUN)
        compare(topics, "a long run", table, long["log_prob"].to_numpy())


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--topics", type=int, nargs="+", default=[50, 200])
    arguments.add_argument("--work", type=Path, help="a folder in which to keep and find the fits")
    arguments.add_argument("--without-long-run", action="store_true")
    arguments.add_argument("--gated", action="store_true")
    given = arguments.parse_args()
    train, observed, scored = load_split(given.data, validation=given.validation)
    test = pt.Corpus(observed.counts + scored.counts, train.vocabulary)
    order = np.random.default_rng(given.seed).permutation(np.flatnonzero(test.lengths))
    warnings.filterwarnings("ignore", ".*failed a check")  # they are counted
    models = [pt.models.dpfa((8, 4))] if given.gated else map(pt.models.lda, given.topics)
    for model in models:
        name = f"{model.settings()['name']}-{model.topics}"
        path = given.work and given.work / f"{name}-{len(train)}-{given.seed}.nc"
        if path and path.exists():
            fit = pt.load(path)
        else:
            options = {"num_chains": 1, "seed": given.seed, "progress_bar": False, **FIT}
            fit = pt.fit(model, train, **options)
            if path:
                fit.save(path)
        if given.gated:
            measure_gated(fit, test.take(order))
        else:
            measure(fit, test.take(order), not given.without_long_run)


if __name__ == "__main__":
    main()
