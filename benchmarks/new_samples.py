"""Do a default fit's 90% intervals, and its support for each topic, hold on a new sample?

Makes default fits to disjoint samples of a corpus, and matches their topics one to one. Fits are
kept in --work as they finish, so the script can be stopped and run again.

    python benchmarks/new_samples.py DATA --corpora 20news addresses --work samples

DATA holds 20news/, wikipedia/, and for the last two designs formats/text/ag_news_test.csv and
formats/uci/docword.kos.txt.gz. The method was chosen on LDA's fits of Wikipedia, 20 Newsgroups and
the addresses. `--corpora wikipedia --calibrate` gives the constants of `support`.

- `agree`: two samples' estimates differ by no more than their two intervals allow.
- `hold`: an interval holds the mean of the other samples, allowing for that mean's own noise, among
  the topics that at least half of the others found.
- `width`: the intervals' half-width over 1.645 standard deviations of the estimates between
  samples, both as root mean squares. Near 1, coverage has not been bought with width.
"""

import argparse
import itertools
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from common import load_split, one_chain, report
from scipy import optimize, stats

import ppl_topics as pt
from ppl_topics.evaluation.topics import support
from ppl_topics.results.halves import read_halves

MODELS = {
    "lda": lambda topics: pt.models.lda(topics),
    "dpfa": lambda topics: pt.models.dpfa((topics, topics // 2)),
    "repeats": lambda topics: pt.models.dpfa((topics, topics // 2), bursty=True),
}
LONG_CHAINS = {"num_warmup": 500, "num_samples": 500, "half_samples": 0}  # the default of 0.1.0
TOP_WORDS = 10
Z = stats.norm.ppf(0.95)


class Design(NamedTuple):
    samples: list[pt.Corpus]  # each with a column `side`, of two values
    topics: int
    cluster: str | None = None


def wikipedia(data: Path, documents: int = 2000, words: int = 3000, samples: int = 6) -> Design:
    whole = load_split(data / "wikipedia").train
    kept = np.sort(np.argsort(-whole.word_totals, kind="stable")[:words])
    counts = whole.counts[: documents * samples][:, kept]
    side = np.where(counts.sum(1) > np.median(counts.sum(1)), "long", "short")
    corpus = pt.Corpus(counts, [whole.vocabulary[word] for word in kept], {"side": side})
    return Design(list(map(corpus.take, np.split(np.arange(len(corpus)), samples))), 16)


def newsgroups(data: Path) -> Design:
    whole = load_split(data / "20news").train
    groups = pd.read_csv(data / "20news" / "train_labels.csv")["newsgroup"]
    side = np.where(groups.str.match("comp|sci|misc"), "technical", "other")
    corpus = pt.Corpus(whole.counts, whole.vocabulary, {"side": side})
    return Design(dealt(corpus, 5), 16)


def news_items(data: Path) -> Design:
    table = pd.read_csv(data / "formats/text/ag_news_test.csv", names=["section", "title", "text"])
    table["side"] = np.where(table["section"] <= 2, "world and sport", "business and science")
    table["text"] = (table["title"] + " " + table["text"]).str.replace("\\", " ")
    return Design(dealt(pt.read_corpus(table[["text", "side"]], text="text", min_df=20), 4), 8)


def blog_posts(data: Path) -> Design:
    whole = pt.read_corpus(data / "formats/uci/docword.kos.txt.gz", max_words=2000)
    side = np.where(whole.lengths > np.median(whole.lengths), "long", "short")
    return Design(dealt(pt.Corpus(whole.counts, whole.vocabulary, {"side": side}), 4), 10)


def dealt(corpus: pt.Corpus, samples: int) -> list[pt.Corpus]:
    rows = np.random.default_rng(0).permutation(len(corpus))[: len(corpus) // samples * samples]
    return list(map(corpus.take, np.split(rows, samples)))


def addresses(_: Path) -> Design:
    corpus = pt.datasets.state_of_the_union()
    speech = [label.rsplit("-", 1)[0] for label in corpus.ids]
    corpus.metadata = pd.DataFrame({"speech": speech, "side": corpus.metadata["party"]})
    codes, speeches = pd.factorize(np.array(speech))
    sample = (np.random.default_rng(0).permutation(len(speeches)) % 4)[codes]
    return Design([corpus.take(np.flatnonzero(sample == i)) for i in range(4)], 10, "speech")


DESIGNS = {
    "wikipedia": wikipedia,
    "20news": newsgroups,
    "addresses": addresses,
    "ag-news": news_items,
    "kos": blog_posts,
}


def fitted(design: Design, model: str, sample: int, path: Path, **options: Any) -> pt.Fit:
    if not path.exists():
        jax.clear_caches()  # so that every fit pays for compiling, as a first one does
        began, corpus = time.process_time(), design.samples[sample]
        options |= {"seed": sample, "cluster": design.cluster, "progress_bar": False}
        fit = pt.fit(MODELS[model](design.topics), corpus, **options)
        if fit.idata.attrs.get("stopped_by") == "interrupt":
            raise KeyboardInterrupt
        path.with_suffix(".seconds").write_text(str(time.process_time() - began))
        fit.save(path)
    return pt.load(path)


def bounds(table: pd.DataFrame, estimate: str, *shape: int) -> np.ndarray:
    """(3, ...): the estimate, and its interval's lower and upper ends."""
    return table[[estimate, "lower", "upper"]].to_numpy(float).T.reshape(3, *shape)


def intervals(fit: pt.Fit, scope: str) -> dict[str, np.ndarray]:
    """Each kind of quantity, as (3, topic, item)."""
    topics, words = fit.word_probabilities().shape
    ranked = fit.top_words(words, scope=scope)
    place = pd.Index(fit.vocabulary).get_indexer(ranked["word"]).reshape(topics, words)
    by_rank = bounds(ranked, "probability", topics, words)
    found = {
        "sizes": bounds(fit.topics(scope=scope), "prevalence", topics, 1),
        "words": np.take_along_axis(by_rank, place.argsort(1)[None], 2),
        "groups": bounds(fit.groups("side", scope=scope).table, "mean", 2, topics).mT,
        "effects": bounds(fit.effects("side", scope=scope).table, "mean", 2, topics).mT[..., 1:],
        "correlations": np.full((3, topics, topics), np.nan),
    }
    if len(pairs := fit.topic_correlations(scope=scope, draws=10)):
        first, second = np.triu_indices(topics, 1)
        for at in [(first, second), (second, first)]:
            found["correlations"][:, *at] = bounds(pairs, "correlation", -1)
    return found


def matches(fit: pt.Fit, other: pt.Fit) -> np.ndarray:
    """Each topic's match in the other fit, or -1 if that is not the same topic."""
    table = pt.match_topics(fit, other)
    return np.where(table["similarity"] >= support.SAME, table["match"], -1).astype(int)


def as_matched(kind: str, own: np.ndarray, other: np.ndarray, match: np.ndarray) -> np.ndarray:
    """The other sample's values for the items that this one reports; NaN without a match."""
    values = np.where(match[:, None] >= 0, other[:, match], np.nan)
    if kind == "correlations":
        return np.where(match >= 0, values[..., match], np.nan)
    if kind == "words":
        return np.take_along_axis(values, np.argsort(-own[0])[None, :, :TOP_WORDS], 2)
    return values


def reach(interval: np.ndarray, towards: np.ndarray) -> np.ndarray:
    estimate, lower, upper = interval
    return np.where(towards > estimate, upper - estimate, estimate - lower)


def coverage(kind: str, found: list[np.ndarray], matched: dict[Any, np.ndarray]) -> dict[str, Any]:
    agree, hold, widths, variances = [], [], [], []
    for i, whole in enumerate(found):
        own = as_matched(kind, whole, whole, np.arange(whole.shape[1]))
        others = [as_matched(kind, whole, x, matched[i, j]) for j, x in enumerate(found) if j != i]
        for other in others:
            gap = np.abs(own[0] - other[0])
            allowed = np.hypot(reach(own, other[0]), reach(other, own[0]))
            agree += (gap <= allowed)[~np.isnan(gap)].tolist()
        estimates = np.array([other[0] for other in others])
        count = (~np.isnan(estimates)).sum(0)
        common = count >= len(others) / 2
        own, estimates, count = own[:, common], estimates[:, common], count[common]
        mean = np.nanmean(estimates, 0)
        hold += (np.abs(own[0] - mean) <= reach(own, mean) * np.sqrt(1 + 1 / count)).tolist()
        widths += ((own[2] - own[1]) / 2).tolist()
        variances += np.nanvar([own[0], *estimates], 0, ddof=1).tolist()
    if not hold:
        return {}
    width = np.sqrt(np.mean(np.square(widths)) / np.mean(variances)) / Z
    return {"agree": np.mean(agree), "hold": np.mean(hold), "width": width, "cases": len(hold)}


def recurrence(fits: list[pt.Fit], matched: dict[Any, np.ndarray]) -> pd.DataFrame:
    """A row for each topic of each fit, with the share of the other samples that gave it."""
    rows = []
    for i, fit in enumerate(fits):
        table = fit.topics()[["support", "reproducible"]]
        table["recurs"] = np.mean(
            [match >= 0 for (own, _), match in matched.items() if own == i], 0
        )
        rows.append(table.assign(distance=support.distance_in_halves(read_halves(fit))))
    return pd.concat(rows)


def calibration(topics: pd.DataFrame) -> dict[str, float]:
    """The constants of `support` under which these topics' recurrence is likeliest."""

    def loss(logs: np.ndarray) -> float:
        chance = support.chance_of_recurring(topics["distance"], *np.exp(logs)).clip(1e-6, 1 - 1e-6)
        return -np.mean(
            topics["recurs"] * np.log(chance) + (1 - topics["recurs"]) * np.log1p(-chance)
        )

    best = optimize.minimize(loss, np.log([1, 0.5]), method="Nelder-Mead")
    return dict(zip(("ratio", "spread"), np.exp(best.x), strict=True))


def one_chain_perplexity(fit: pt.Fit, documents: pt.Corpus) -> float:
    parts = documents.take(np.arange(min(len(documents), 1000))).split_tokens(0.2, seed=0)
    return float(
        np.mean([one_chain(fit, c).score(*parts, sweeps=100).perplexity for c in range(4)])
    )


def recurring(topics: pd.DataFrame) -> dict[str, float]:
    return {
        "mean_support": topics["support"].mean(),
        "recur": topics["recurs"].mean(),
        "marked": topics["reproducible"].mean(),
        "marked_recur": topics.loc[topics["reproducible"], "recurs"].mean(),
    }


def study(
    name: str, design: Design, model: str, given: argparse.Namespace
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A table of coverage, and one of the topics."""
    label, numbers = {"corpus": name, "model": model}, range(len(design.samples))
    paths = [given.work / f"{name}-{model}-{i}.nc" for i in numbers]
    fits = [fitted(design, model, i, path) for i, path in enumerate(paths)]
    matched = {(i, j): matches(fits[i], fits[j]) for i, j in itertools.permutations(numbers, 2)}
    rows = []
    for scope in given.scopes:
        found = [intervals(fit, scope) for fit in fits]
        for kind in found[0]:
            if figures := coverage(kind, [each[kind] for each in found], matched):
                rows.append({"scope": scope, "quantity": kind} | figures)
                report(**label, **rows[-1])
    topics = recurrence(fits, matched)
    report(**label, **recurring(topics), verdicts=Counter(fit.diagnose().verdict for fit in fits))
    if given.cost:
        longer = given.work / f"{name}-{model}-long.nc"
        pair = fits[-1], fitted(design, model, numbers[-1], longer, **LONG_CHAINS)
        seconds = [float(x.with_suffix(".seconds").read_text()) for x in (paths[-1], longer)]
        scores = [one_chain_perplexity(fit, design.samples[0]) for fit in pair]
        report(**label, time_ratio=seconds[0] / seconds[1], perplexity_ratio=scores[0] / scores[1])
    return pd.DataFrame(rows, columns=["scope", "quantity", "agree", "hold", "width"]), topics


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="a folder for finished fits")
    parser.add_argument("--corpora", nargs="+", choices=DESIGNS, default=DESIGNS)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--scopes", nargs="*", default=["population"], help='also "documents"')
    parser.add_argument("--cost", action="store_true", help="compare with long chains alone")
    parser.add_argument("--calibrate", action="store_true", help="estimate support's constants")
    given = parser.parse_args()
    given.work.mkdir(exist_ok=True)
    every_topic = []
    for name in given.corpora:
        design = DESIGNS[name](given.data)
        tables, topics = zip(*(study(name, design, x, given) for x in given.models), strict=True)
        for (scope, kind), table in pd.concat(tables).groupby(["scope", "quantity"], sort=False):
            means = table[["agree", "hold", "width"]].mean()
            report(corpus=name, model="mean", scope=scope, quantity=kind, **means)
        report(corpus=name, model="mean", **recurring(pd.concat(topics)))
        every_topic += topics
    if given.calibrate:
        report(**calibration(pd.concat(every_topic)))


if __name__ == "__main__":
    main()
