"""Does a whole analysis give the same topics when it is run again?

Each analysis has its own seed, its documents and words in another order, and a random 5% of the
documents missing. Their topics are matched one to one. Fits are kept in --work as they finish, so
the script can be stopped and run again.

    python benchmarks/reruns.py addresses --layers 24 12 --work reruns
    python benchmarks/reruns.py nips/counts.npz --layers 64 32 --work reruns
"""

import argparse
import itertools
import time
from pathlib import Path
from typing import Any

import numpy as np
from common import one_chain, report
from peer_models import in_order, tokens
from scipy import sparse
from scipy.optimize import linear_sum_assignment

import ppl_topics as pt
from ppl_topics import ops
from ppl_topics.evaluation.topics import words

MISSING = 0.05
SAME = 0.9  # the similarity at which a topic recurs on nearly the same documents
PEER_SWEEPS = 1000  # as many as our default
ANALYSES = ("consensus", "independent", "topica", "tomotopy")


def load(source: str) -> pt.Corpus:
    if source == "addresses":
        return pt.datasets.state_of_the_union()
    vocabulary = (Path(source).parent / "vocab.txt").read_text(encoding="utf-8").splitlines()
    return pt.Corpus(sparse.load_npz(source), vocabulary)


def disturbed(corpus: pt.Corpus, seed: int) -> tuple[pt.Corpus, pt.Corpus]:
    """The documents to fit, and the missing ones."""
    rng = np.random.default_rng([seed, 5])
    rows, columns = rng.permutation(len(corpus)), rng.permutation(corpus.shape[1])
    vocabulary = [corpus.vocabulary[column] for column in columns]
    missing, kept = np.split(rows, [round(MISSING * len(corpus))])
    return tuple(pt.Corpus(corpus.counts[part][:, columns], vocabulary) for part in (kept, missing))


def ours(model: Any, corpus: pt.Corpus, seed: int, start: str) -> dict[str, Any]:
    train, missing = disturbed(corpus, seed)
    began = time.process_time()
    fit = pt.fit(model, train, seed=seed, start=start, progress_bar=False)
    seconds, diagnosis = time.process_time() - began, fit.diagnose()
    parts = missing.split_tokens(0.2, seed=seed)
    chains = range(fit.settings["num_chains"])
    alone = (one_chain(fit, c) for c in chains)
    return {
        "topics": fit.word_probabilities()[list(corpus.vocabulary)].to_numpy(),
        "verdict": diagnosis.verdict,
        "advice": diagnosis.advice,
        "ess": diagnosis.topics["ess_bulk"].median(),
        "perplexity": np.mean([chain.score(*parts, sweeps=100).perplexity for chain in alone]),
        "cpu_seconds": seconds,
    }


def peer(name: str, topics: int, corpus: pt.Corpus, seed: int) -> dict[str, Any]:
    documents = [document for document in tokens(disturbed(corpus, seed)[0]) if document]
    began = time.process_time()
    if name == "topica":
        import topica

        model = topica.LDA(topics, seed=seed, num_threads=ops.thread_count())
        model.fit(documents, iters=PEER_SWEEPS, progress=False)
        found, vocabulary = np.asarray(model.topic_word), model.vocabulary
    else:
        import tomotopy

        model = tomotopy.LDAModel(k=topics, seed=seed)
        for document in documents:
            model.add_doc(document)
        model.train(PEER_SWEEPS, workers=ops.thread_count())
        found = np.stack([model.get_topic_word_dist(k) for k in range(topics)])
        vocabulary = model.used_vocabs
    seconds = time.process_time() - began
    return {"topics": in_order(found, vocabulary, corpus), "cpu_seconds": seconds}


def similarities(topics: np.ndarray, other: np.ndarray) -> np.ndarray:
    table = np.sqrt(topics) @ np.sqrt(other).T
    return table[linear_sum_assignment(table, maximize=True)]


def summary(runs: list[dict[str, Any]], corpus: pt.Corpus) -> dict[str, Any]:
    pairs = list(itertools.permutations(runs, 2))
    matched = np.concatenate([similarities(a["topics"], b["topics"]) for a, b in pairs])
    tops = [words.best(run["topics"], 10) for run in runs]
    roots = [np.sqrt(run["topics"]) for run in runs]
    figures = {
        "similarity": matched.mean(),
        "recur": np.mean(matched >= SAME),
        "coherence": np.mean([words.coherence(corpus.counts, top) for top in tops]),
        "distinct_top_words": np.mean([len(np.unique(top)) / top.size for top in tops]),
        "nearest_other": np.mean([(x @ x.T - np.eye(len(x))).max(1) for x in roots]),
    }
    if "perplexity" in runs[0]:
        figures |= {
            "one_chain_perplexity": np.mean([run["perplexity"] for run in runs]),
            "median_ess": np.mean([run["ess"] for run in runs]),
        }
    verdicts = {"verdicts": [str(run["verdict"]) for run in runs]} if "verdict" in runs[0] else {}
    return {name: float(value) for name, value in figures.items()} | verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help='"addresses", or an .npz of counts beside a vocab.txt')
    parser.add_argument("--layers", type=int, nargs="+", default=[24, 12], help="one size: LDA")
    parser.add_argument("--work", type=Path, required=True, help="a folder for finished fits")
    parser.add_argument("--only", nargs="+", choices=ANALYSES, default=ANALYSES)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    given = parser.parse_args()
    corpus, layers = load(given.corpus), given.layers
    model = pt.models.dpfa(layers) if len(layers) > 1 else pt.models.lda(layers[0])
    label = "-".join([Path(given.corpus).parent.name or given.corpus, *map(str, layers)])
    given.work.mkdir(exist_ok=True)
    for name in given.only:
        paths = [given.work / f"{label}-{name}-{seed}.npz" for seed in given.seeds]
        for seed, path in zip(given.seeds, paths, strict=True):
            if path.exists():
                continue
            if name in ("consensus", "independent"):
                np.savez(path, **ours(model, corpus, seed, name))
            else:
                np.savez(path, **peer(name, layers[0], corpus, seed))
        runs = [dict(np.load(path)) for path in paths]
        figures = {"cpu_seconds": float(np.mean([run["cpu_seconds"] for run in runs]))}
        if len(runs) > 1:
            figures |= summary(runs, corpus)
        report(corpus=label, analysis=name, **figures)


if __name__ == "__main__":
    main()
