"""How well do 20 topics agree with public labels, beside k-means on the documents' embeddings?

Purity is the share of documents whose class is the commonest in their largest topic, or cluster.
Perplexity is of other documents, whose embeddings are not given: one would reveal the scored words.
`anchors` is the recipe of models/priors.md. It was chosen on AG news with `--validation`.
"""

import argparse
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import load_split, report
from embedding import embed
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

import ppl_topics as pt

TOPICS, DOCUMENTS, HELD_OUT, LONG = 20, 2000, 1000, 40


class Task(NamedTuple):
    corpus: pt.Corpus
    texts: list[str]
    classes: np.ndarray
    held_out: pt.Corpus


def _rows(validation: bool) -> slice:
    return slice(DOCUMENTS * validation, DOCUMENTS * (validation + 1))


def ag_news(data: Path, validation: bool) -> Task:
    table, rows = (
        pd.read_csv(data / "formats/text/ag_news_test.csv", header=None),
        _rows(validation),
    )
    texts = (table[1] + " " + table[2]).str.replace("\\", " ").tolist()
    corpus = pt.read_corpus(texts[rows])
    held_out = pt.read_corpus(texts[-HELD_OUT:], vocabulary=corpus.vocabulary)
    return Task(corpus, texts[rows], table[0].to_numpy()[rows], held_out)


def newsgroups(data: Path, validation: bool) -> Task:
    """The longer posts. This split has only counts, so a text is its words, commonest first."""
    train = load_split(data / "20news").train
    long = np.random.default_rng(0).permutation(np.flatnonzero(train.lengths >= LONG))
    rows, words = long[_rows(validation)], np.array(train.vocabulary)
    texts = [
        " ".join(words[row.indices[np.argsort(-row.data, kind="stable")]])
        for row in train.counts[rows]
    ]
    classes = pd.read_csv(data / "20news/train_labels.csv")["newsgroup"].to_numpy()[rows]
    return Task(train.take(rows), texts, classes, train.take(long[-HELD_OUT:]))


def smoothed(embeddings: np.ndarray) -> np.ndarray:
    near = kneighbors_graph(embeddings, 20, include_self=True) / 20
    return normalize(near @ (near @ (embeddings - embeddings.mean(0))))


def anchors(embeddings: np.ndarray, seed: int) -> np.ndarray:
    smooth = smoothed(embeddings)
    centres = KMeans(TOPICS, n_init=10, random_state=seed).fit(smooth).cluster_centers_
    return 0.01 + 10 * softmax(smooth @ normalize(centres).T / 0.15, axis=1)


def purity(groups: np.ndarray, classes: np.ndarray) -> float:
    return round(float(pd.crosstab(groups, classes).max(axis=1).sum() / len(classes)), 3)


def measure(name: str, task: Task, embeddings: np.ndarray, seed: int) -> dict[str, float]:
    if name in CLUSTERED:
        groups = KMeans(TOPICS, n_init=10, random_state=seed).fit_predict(
            CLUSTERED[name](embeddings)
        )
        return {"purity": purity(groups, task.classes)}
    model = MODELS[name](embeddings, seed)
    fit = pt.fit(model, task.corpus, seed=seed, half_samples=0, progress_bar=False)  # no intervals
    groups = fit.transform(task.corpus, sweeps=200).to_numpy().argmax(1)
    perplexity = fit.score(*task.held_out.split_tokens(0.2, seed=0), sweeps=200).perplexity
    return {"purity": purity(groups, task.classes), "perplexity": round(perplexity)}


TASKS = {"ag-news": ag_news, "20news": newsgroups}
CLUSTERED = {"k-means": np.asarray, "smoothed-k-means": smoothed}
MODELS = {
    "dpfa": lambda embeddings, seed: pt.models.dpfa((TOPICS, TOPICS // 2)),
    "lda": lambda embeddings, seed: pt.models.lda(TOPICS),
    "recipe": lambda embeddings, seed: pt.models.lda(TOPICS, alpha=anchors(embeddings, seed)),
}


def main() -> None:
    parser, names = argparse.ArgumentParser(description=__doc__), [*CLUSTERED, *MODELS]
    parser.add_argument("data", type=Path, help="a folder with 20news/ and formats/text/")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the embeddings")
    parser.add_argument("--corpora", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--models", nargs="+", choices=names, default=names)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--validation", action="store_true", help="use other documents")
    given = parser.parse_args()
    warnings.simplefilter("ignore", pt.TopicsWarning)
    for corpus in given.corpora:
        task = TASKS[corpus](given.data, given.validation)
        embeddings, tokens = embed(task.texts, given.work), float(task.corpus.lengths.mean())
        for name in given.models:
            found = pd.DataFrame([measure(name, task, embeddings, seed) for seed in given.seeds])
            report(corpus=corpus, tokens=tokens, model=name, **found.to_dict("list"))


if __name__ == "__main__":
    main()
