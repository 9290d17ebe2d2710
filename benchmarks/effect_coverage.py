"""How often the 90% intervals of `fit.effects` cover known effects, beside those of topica's STM.

Every corpus has the same number of documents and tokens, so nothing is compiled twice. Its true
proportions come in turn from LDA, from DPFA and from a logistic normal. `party` belongs to a few
speakers of unequal output, each with tastes of their own. `year` goes with party, and so confounds
it. `treated` is random for each document, and treated documents tend to be longer.

    python benchmarks/effect_coverage.py results.jsonl [--corpora 102] [--first-seed 0]
    python benchmarks/effect_coverage.py --shuffled

Results are added to the file as they come, and a second run goes on from there. `--shuffled` fits
the State of the Union addresses, and asks about covariates that can have no effect.
"""

import argparse
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, softmax

import ppl_topics as pt

TOPICS, WORDS, DOCUMENTS, SPEAKERS = 4, 200, 384, 12
LENGTHS = np.linspace(10, 50, DOCUMENTS).round().astype(int)
SOURCES = ("lda", "dpfa", "logistic normal")
TERMS = ["party", "year", "treated"]
FORMULA = " + ".join(TERMS)
FITTING = {"num_chains": 2, "num_warmup": 150, "num_samples": 100, "thinning": 4}
MODELS = {
    "LDA": pt.models.lda(TOPICS),
    "LDA with covariates": pt.models.lda(TOPICS, prevalence=FORMULA),
    "DPFA": pt.models.dpfa((TOPICS, 2)),
    "DPFA with covariates": pt.models.dpfa((TOPICS, 2), prevalence=FORMULA),
}
POPULATION, SHUFFLES = 200_000, 30


class Simulated(NamedTuple):
    corpus: pt.Corpus
    topics: np.ndarray
    effects: dict[str, np.ndarray]  # (term, topic), for each scope


def covariates(rng: np.random.Generator, speaker: np.ndarray) -> pd.DataFrame:
    party = rng.permutation(speaker.max() + 1) % 2
    era = 0.8 * (party - 0.5) + rng.normal(0, 0.6, len(party))
    year, treated = rng.normal(era[speaker], 0.7), rng.integers(0, 2, len(speaker))
    return pd.DataFrame(
        {"party": party[speaker], "year": year, "treated": treated, "speaker": speaker}
    )


def simulate(seed: int) -> Simulated:
    rng, source = np.random.default_rng(seed), SOURCES[seed % len(SOURCES)]
    topics = rng.dirichlet(np.full(WORDS, 0.1), TOPICS)
    slopes = rng.normal(0, [[0.4], [0.2], [0.4]], (len(TERMS), TOPICS))
    base, links = rng.normal(0, 0.3, TOPICS), rng.normal(0, 1, (2, TOPICS))

    def proportions(frame: pd.DataFrame) -> np.ndarray:
        tastes = rng.normal(0, 0.2, (frame["speaker"].max() + 1, TOPICS))[frame["speaker"]]
        shift = base + (frame[TERMS].to_numpy() - [0.5, 0, 0.5]) @ slopes + tastes
        together = (rng.integers(0, 2, (len(frame), 2)) - 0.5) @ links
        if source == "logistic normal":
            return softmax(rng.normal(shift + together, 1.2), axis=1)
        if source == "lda":
            weights = rng.gamma(0.4 * np.exp(shift)) + 1e-30
        else:
            gates = rng.random(shift.shape) < expit(0.5 + shift + 2 * together)
            weights = rng.gamma(np.exp(shift)) * (gates + 1e-9)
        return weights / weights.sum(1, keepdims=True)

    output = 10 + rng.multinomial(DOCUMENTS - 10 * SPEAKERS, rng.dirichlet(np.full(SPEAKERS, 3)))
    frame = covariates(rng, np.arange(SPEAKERS).repeat(output))
    own = proportions(frame)
    lengths = LENGTHS[rng.normal(frame["treated"]).argsort().argsort()]
    corpus = pt.Corpus(rng.multinomial(lengths, own @ topics), metadata=frame)
    many = covariates(rng, np.arange(POPULATION) // 2)
    effects = {"population": regress(many, proportions(many)), "documents": regress(frame, own)}
    return Simulated(corpus, topics, effects)


def regress(frame: pd.DataFrame, proportions: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(np.c_[np.ones(len(frame)), frame[TERMS]], proportions)[0][1:]


@functools.cache
def models() -> dict:
    """The covariates are centred and scaled alike in every corpus, or each would compile again."""
    corpus = simulate(0).corpus
    return {name: model.for_corpus(corpus) for name, model in MODELS.items()}


def ours(data: Simulated, seed: int) -> Iterator[dict]:
    for name, model in models().items():
        fit = pt.fit(model, data.corpus, seed=seed, progress_bar=False, **FITTING)
        found = fit.word_probabilities().to_numpy()
        for scope, cluster in [("population", "speaker"), ("documents", None)]:
            table = fit.effects(FORMULA, cluster=cluster, scope=scope).table
            yield scored(data, name, scope, found, table)


def stm(data: Simulated, seed: int) -> Iterator[dict]:
    import topica

    counts, frame = data.corpus.counts.toarray(), data.corpus.metadata
    documents = [[f"w{word}" for word in np.arange(WORDS).repeat(row)] for row in counts]
    model, design = topica.STM(TOPICS, seed=seed), frame[TERMS].to_numpy(float)
    model.fit(documents, design, prevalence_names=TERMS, num_threads=1, progress=False)
    found = np.zeros((TOPICS, WORDS))
    found[:, [int(word[1:]) for word in model.vocabulary]] = model.topic_word
    for name, cluster in [("STM, clustered", frame["speaker"].to_numpy()), ("STM", None)]:
        table = topica.estimate_effect(
            model, design, feature_names=TERMS, ci=0.9, cluster=cluster, nsims=25, seed=seed
        ).to_frame()
        names = {"coef": "mean", "ci_low": "lower", "ci_high": "upper"}
        table = table.set_index(["feature", "topic"]).rename(columns=names)
        yield scored(data, name, "population", found, table)


def scored(data: Simulated, name: str, scope: str, topics: np.ndarray, table: pd.DataFrame) -> dict:
    """A fit that missed a topic counts like any other, with its nearest stand-in."""
    order = linear_sum_assignment(-np.sqrt(data.topics) @ np.sqrt(topics.T))[1]
    rows = table.loc[[(term, topic) for term in TERMS for topic in order]]
    return {
        "model": name,
        "scope": scope,
        "term": np.repeat(TERMS, TOPICS).tolist(),
        "truth": data.effects[scope].ravel().tolist(),
        **{column: rows[column].tolist() for column in ("mean", "lower", "upper")},
    }


def summary(records: list[dict]) -> pd.DataFrame:
    """`recovered` is the slope of the estimates on the truth."""
    rows = pd.concat(map(pd.DataFrame, records), ignore_index=True)
    rows["covered"] = rows["truth"].between(rows["lower"], rows["upper"])

    def figures(own: pd.DataFrame) -> pd.Series:
        by_corpus = own.groupby("seed")["covered"].mean()
        found = {"corpora": len(by_corpus), "covered": by_corpus.mean(), "±": by_corpus.sem()}
        for column in ("term", "source"):
            found |= own.groupby(column, sort=False)["covered"].mean().to_dict()
        found["recovered"] = own["mean"] @ own["truth"] / (own["truth"] @ own["truth"])
        return pd.Series(found | {"width": (own["upper"] - own["lower"]).mean()})

    return rows.groupby(["scope", "model"]).apply(figures)


def study(path: Path, seeds: range) -> pd.DataFrame:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    records = [record for line in lines for record in json.loads(line)]
    for seed in sorted(set(seeds) - {record["seed"] for record in records}):
        data, about = simulate(seed), {"seed": seed, "source": SOURCES[seed % len(SOURCES)]}
        found = [about | record for run in (ours, stm) for record in run(data, seed)]
        with path.open("a", encoding="utf-8") as stream:
            print(json.dumps(found), file=stream)
        records += found
    return summary([record for record in records if record["seed"] in seeds])


def shuffled() -> pd.DataFrame:
    """The share of intervals that exclude zero, with party shuffled and the year held fixed."""
    rng, corpus, rows = np.random.default_rng(0), pt.datasets.state_of_the_union(), []
    frame, own = corpus.metadata, [f"party_{number}" for number in range(10)]
    parties = frame.groupby("president")["party"].first()
    corpus.metadata = frame.assign(**{name: rng.permutation(frame["party"]) for name in own})
    formula = " + ".join([*own, "year"])
    for name, model in [
        ("LDA", pt.models.lda(16, prevalence=formula)),
        ("DPFA", pt.models.dpfa((16, 8), prevalence=formula)),
    ]:
        fit = pt.fit(model, corpus, seed=0, progress_bar=False, **FITTING)
        rows.append((name, "among documents, in the model", _exclude_zero(fit.effects())))
        for _ in range(SHUFFLES):
            swapped = frame["president"].map(pd.Series(rng.permutation(parties), parties.index))
            for case, party, cluster in [
                ("among documents", rng.permutation(frame["party"]), None),
                ("among presidents, clustered", swapped, "president"),
                ("among presidents, not clustered", swapped, None),
            ]:
                documents = pt.Corpus(corpus.counts, corpus.vocabulary, frame.assign(party=party))
                effects = fit.effects("party + year", documents, cluster=cluster)
                rows.append((name, case, _exclude_zero(effects)))
    table = pd.DataFrame(rows, columns=["model", "shuffled", "excluded"])
    return table.pivot_table("excluded", "shuffled", "model", sort=False)


def _exclude_zero(effects: pt.evaluation.Effects) -> float:
    table = effects.table.drop(["Intercept", "year"])
    return (table["lower"] * table["upper"] > 0).mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("path", type=Path, nargs="?")
    task.add_argument("--shuffled", action="store_true")
    parser.add_argument("--corpora", type=int, default=102)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.corpora)
    print((shuffled() if given.shuffled else study(given.path, seeds)).round(3).to_string())
