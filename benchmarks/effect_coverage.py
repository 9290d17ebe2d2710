"""The size of estimates from `effects`, `groups` and `regress`, and how often 90% intervals cover.

No model of ours made these corpora: their proportions are logistic-normal, and every estimate is
under fitted topics. `party` belongs to speakers with tastes of their own, `treated` is random, and
`age` goes with the first topic. A fifth of the sample stands for half of the population, in which
the weighted outcomes have other slopes.

    python benchmarks/effect_coverage.py FOLDER [--corpora 12] [--first-seed 100]
    python benchmarks/effect_coverage.py FOLDER --gadarian gadarian.csv --corpora 6

Fits have the default settings, and the models take turns. Each fit serves several simulated
outcomes. The method was chosen on other seeds. Fits are kept in the folder, and a second run
goes on from there.
"""

import argparse
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, softmax

import ppl_topics as pt


class Text(NamedTuple):
    documents: int
    tokens: int
    words: int
    urn: float | None = None  # less of it makes words burstier
    common: float = 0  # of every topic: the same common words. Word frequencies then follow Zipf


TEXTS = {
    "short": Text(800, 15, 200),
    "very-short": Text(400, 8, 400),
    "bursty": Text(800, 15, 200, urn=30),
    "common-words": Text(800, 15, 200, common=0.15),
    "very-short-common": Text(400, 8, 400, common=0.15),
}
TOPICS, PER_SPEAKER, POPULATION, REPEATS = 4, 20, 200_000, 3
TERMS = ["party", "treated", "age"]
FORMULA = " + ".join(TERMS)
OUTCOMES = {  # whether each is binary, and from a survey with clusters and weights
    "gaussian": (False, False),
    "bernoulli": (True, False),
    "gaussian, survey": (False, True),
    "bernoulli, survey": (True, True),
}


class Simulated(NamedTuple):
    corpus: pt.Corpus
    topics: np.ndarray
    proportions: np.ndarray
    truths: dict[str, np.ndarray]


def models(topics: int, formula: str) -> dict[str, pt.models.Model]:
    return {
        "LDA": pt.models.lda(topics),
        "LDA with covariates": pt.models.lda(topics, prevalence=formula),
        "DPFA with covariates": pt.models.dpfa((topics, 2), prevalence=formula),
    }


def simulate(text: Text, seed: Any) -> Simulated:
    rng = np.random.default_rng(seed)
    slopes = rng.normal(0, [[0.3], [0.3], [0.2]], (len(TERMS), TOPICS))
    slopes[1:, 0], spread = [1, 0.5], rng.uniform(1, 1.5)
    base, links = rng.normal(0, 0.25, TOPICS), rng.normal(0, 0.35, (2, TOPICS))

    def sample(count: int) -> tuple[pd.DataFrame, np.ndarray]:
        speaker = np.arange(count) // PER_SPEAKER
        treated, age = rng.integers(0, 2, count), rng.normal(size=count).clip(-2.5, 2.5)
        frame = pd.DataFrame({"party": speaker % 2, "treated": treated, "age": age})
        shift = base + (frame.to_numpy() - [0.5, 0.5, 0]) @ slopes
        shift += rng.normal(0, 0.2, shift.shape)[speaker] + rng.normal(size=(count, 2)) @ links
        own = softmax(rng.normal(shift, spread), axis=1)
        frame = frame.assign(speaker=speaker, weight=np.where(rng.random(count) < 0.2, 4, 1))
        return with_outcomes(frame, own, rng), own

    frame, own = sample(text.documents)
    topics = topics_of(text, rng)
    words = rng.gamma(text.urn * own @ topics) if text.urn else own @ topics
    counts = rng.multinomial(text.tokens, words / words.sum(1, keepdims=True))
    many, theirs = sample(POPULATION)
    truths = {
        "effects": true_fit(many[TERMS], theirs)[:-1],
        "effects in these documents": true_fit(frame[TERMS], own)[:-1],
        "groups": pd.DataFrame(theirs).groupby(many["treated"]).mean().to_numpy(),
    }
    truths["effects by STM"] = truths["effects"]
    design = np.c_[theirs[:, :2], many["age"]]
    for name, (binary, survey) in OUTCOMES.items():
        outcome, weights = many[name].to_numpy(float), many["weight"].to_numpy() ** survey
        truths[name] = true_fit(design, outcome, weights, binary)[:2]
    return Simulated(pt.Corpus(counts, metadata=frame), topics, own, truths)


def with_outcomes(frame: pd.DataFrame, own: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    count, found = len(frame), {}
    for name, (binary, survey) in OUTCOMES.items():
        index = (own[:, 0] - own[:, 1]) * (np.where(frame["weight"] > 1, 1.5, 0.5) if survey else 1)
        index += (
            0.2 * frame["age"].to_numpy() + survey * rng.normal(0, 0.15, count)[frame["speaker"]]
        )
        chosen = rng.random(count) < expit(2.5 * index)
        found[name] = chosen if binary else rng.normal(index, 0.3)
    return frame.assign(**found)


def topics_of(text: Text, rng: np.random.Generator) -> np.ndarray:
    if not text.common:
        return rng.dirichlet(np.full(text.words, 0.1), TOPICS)
    zipf = 1 / (np.arange(text.words) + 10)
    own = rng.gamma(0.15, zipf, (TOPICS, text.words))
    common = zipf * (np.arange(text.words) < text.words // 10)
    return (1 - text.common) * own / own.sum(1, keepdims=True) + text.common * common / common.sum()


def true_fit(terms: Any, outcome: np.ndarray, weights: Any = 1, binary: bool = False) -> np.ndarray:
    """Least squares or logistic regression, with the intercept last."""
    design = np.c_[terms, np.ones(len(terms))]
    weighted = design.T * weights
    if not binary:
        return np.linalg.solve(weighted @ design, weighted @ outcome)
    found = np.zeros(design.shape[1])
    for _ in range(6):
        chance = expit(design @ found)
        curvature = weighted * (chance * (1 - chance)) @ design
        found += np.linalg.solve(curvature, weighted @ (outcome - chance))
    return found


@functools.cache
def shared_models(documents: int, words: int) -> dict[str, pt.models.Model]:
    """The covariates are centred and scaled alike in every corpus, or each would compile again."""
    corpus = simulate(Text(documents, 1, words), 0).corpus
    return {name: model.for_corpus(corpus) for name, model in models(TOPICS, FORMULA).items()}


def fitted(path: Path, model: pt.models.Model, corpus: pt.Corpus, **options: Any) -> pt.Fit:
    if path.exists():
        return pt.load(path)
    fit = pt.fit(model, corpus, progress_bar=False, **options)
    fit.save(path)
    return fit


def matched(data: Simulated, found: np.ndarray) -> np.ndarray:
    """A fit that missed a topic counts like any other, with its nearest stand-in."""
    return linear_sum_assignment(-np.sqrt(data.topics) @ np.sqrt(found.T))[1]


def stm(data: Simulated, seed: int) -> pd.DataFrame:
    """The effects by topica's structural topic model, clustered by speaker."""
    import topica

    counts, frame = data.corpus.counts.toarray(), data.corpus.metadata
    documents = [[f"w{word}" for word in np.arange(len(row)).repeat(row)] for row in counts]
    model, design = topica.STM(TOPICS, seed=seed), frame[TERMS].to_numpy(float)
    model.fit(documents, design, prevalence_names=TERMS, num_threads=1, progress=False)
    found, speaker = np.zeros(data.topics.shape), frame["speaker"].to_numpy()
    found[:, [int(word[1:]) for word in model.vocabulary]] = model.topic_word
    table = topica.estimate_effect(
        model, design, feature_names=TERMS, ci=0.9, cluster=speaker, nsims=25, seed=seed
    ).to_frame()
    names = {"coef": "mean", "ci_low": "lower", "ci_high": "upper"}
    table = table.set_index(["feature", "topic"]).rename(columns=names)
    return table.loc[list(itertools.product(TERMS, matched(data, found)))]


def estimates(fit: pt.Fit, data: Simulated) -> Iterator[tuple[str, pd.DataFrame]]:
    yield "effects by STM", stm(data, fit.settings["seed"])
    order = matched(data, fit.word_probabilities().to_numpy())
    rows = list(itertools.product(TERMS, order))
    yield "effects", fit.effects(FORMULA).table.loc[rows]
    yield "effects in these documents", fit.effects(FORMULA, scope="documents").table.loc[rows]
    means = fit.groups("treated", cluster="speaker").table
    yield "groups", means.loc[[(group, topic) for group in (0, 1) for topic in order]]
    for repeat in range(REPEATS):
        rng = np.random.default_rng([fit.settings["seed"], repeat, 1])
        frame = with_outcomes(data.corpus.metadata, data.proportions, rng)
        for name, (binary, survey) in OUTCOMES.items():
            options = {"cluster": "speaker", "weights": "weight"} if survey else {}
            options["family"] = "bernoulli" if binary else "gaussian"
            slopes = fit.regress(list(frame[name]), topics=order[:2], controls="age", **options)
            yield name, slopes.table.iloc[:2]


def study(folder: Path, seeds: range) -> pd.DataFrame:
    """`size` is the slope of the estimates on the truth. Each `±` is a standard error."""
    rows = []
    for seed, (number, (kind, text)) in itertools.product(seeds, enumerate(TEXTS.items())):
        data, named = simulate(text, [seed, number]), shared_models(text.documents, text.words)
        name = list(named)[seed % len(named)]
        fit = fitted(folder / f"{kind}-{name}-{seed}.nc", named[name], data.corpus, seed=seed)
        for what, table in estimates(fit, data):
            truth = data.truths[what].ravel()
            covered = ((table["lower"] <= truth) & (truth <= table["upper"])).mean()
            size = table["mean"] @ truth / (truth @ truth)
            width = (table["upper"] - table["lower"]).mean()
            rows.append((what, kind, name, f"{kind}-{seed}", size, covered, width))
    columns = ["estimate", "corpora", "model", "corpus", "size", "covered", "width"]
    table = pd.DataFrame(rows, columns=columns)
    usual = table[~table["corpora"].str.startswith("very")]
    pooled = usual.assign(corpora="15 tokens"), usual.assign(corpora="15 tokens, " + usual["model"])
    table, keys = pd.concat([table, *pooled]).drop(columns="model"), columns[:2]
    slopes = table[table["estimate"].isin(OUTCOMES)]
    table = pd.concat([table, slopes.assign(estimate="slopes")])
    by_corpus = table.groupby([*keys, "corpus"]).mean().groupby(keys)
    return by_corpus.mean().join(by_corpus[["size", "covered"]].sem().add_suffix(" ±"))


def gadarian(folder: Path, path: Path, seeds: range) -> pd.DataFrame:
    """The treatment's largest effect, in default fits of three topics to a survey's answers."""
    corpus, formula, rows = pt.read_corpus(path), "treatment + pid_rep", {}
    for name, model in (models(3, formula) | {"DPFA": pt.models.dpfa((3, 2))}).items():
        for seed in seeds:
            fit = fitted(folder / f"gadarian-{name}-{seed}.nc", model, corpus, seed=seed)
            table = fit.effects(formula).table.loc["treatment", ["mean", "lower", "upper"]]
            rows[name, seed] = table.loc[table["mean"].idxmax()]
    found = pd.DataFrame(rows).T
    for seed, own in found["mean"].drop("DPFA", level=0).groupby(level=1):
        found.loc[("range of the first three", seed), "mean"] = np.ptp(own)
    return found.groupby(level=0, sort=False).agg(["mean", "std"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--corpora", type=int, default=12, help="of each kind; the number of seeds")
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--gadarian", type=Path, help="fit each model to this file instead")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    seeds = range(given.first_seed, given.first_seed + given.corpora)
    found = (
        gadarian(given.folder, given.gadarian, seeds)
        if given.gadarian
        else study(given.folder, seeds)
    )
    print(found.round(3).to_string())
