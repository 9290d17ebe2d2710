"""What bursty=True does to prediction, coherence and reproducibility, for LDA and for DPFA.

Every seed is a whole analysis of the same training documents. Results are kept in --work as they
finish, so the script can be stopped and run again. Use a new folder for other settings.

    python benchmarks/repeated_words.py addresses --work repeats
    python benchmarks/repeated_words.py data/20news --layers 128 64 32 --work repeats
"""

import argparse
import itertools
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from common import Split, load_split, report
from reruns import load, similarities

import ppl_topics as pt
from ppl_topics.evaluation.topics import words
from ppl_topics.files import atomic_write

MODELS = ("lda", "lda-bursty", "dpfa", "dpfa-bursty")


def split_of(source: str, documents: int | None) -> Split:
    """A corpus that comes without test documents gives up a tenth of its own."""
    if (Path(source) / "train.npz").exists():
        train, observed, scored = load_split(Path(source))
    else:
        corpus = load(source if source == "addresses" else f"{source}/counts.npz")
        train, test = corpus.split(0.1, seed=0)
        observed, scored = test.split_tokens(0.2, seed=0)
    return Split(train.take(slice(documents)), observed, scored)


def analysis(name: str, layers: list[int], split: Split, **settings: Any) -> dict[str, Any]:
    kind, size = (pt.models.lda, layers[0]) if name.startswith("lda") else (pt.models.dpfa, layers)
    model, began = kind(size, bursty=name.endswith("bursty")), time.process_time()
    fit = pt.fit(model, split.train, progress_bar=False, **settings)
    seconds, topics = time.process_time() - began, fit.word_probabilities().to_numpy()
    check = fit.check().summary
    return {
        "topics": topics.tolist(),
        "flagged": check.index[check["flagged"]].tolist(),
        "figures": {
            "perplexity": fit.score(split.observed, split.scored).perplexity,
            "coherence": words.coherence(split.train.counts, words.best(topics, 10)).mean(),
            "marked": fit.topics()["reproducible"].mean(),
            "burstiness_observed": check.at["burstiness", "observed"],
            "burstiness_expected": check.at["burstiness", "expected"],
            "cpu_seconds": seconds,
        },
    }


def summary(runs: list[dict[str, Any]]) -> dict[str, Any]:
    figures = {x: float(np.mean([run["figures"][x] for run in runs])) for x in runs[0]["figures"]}
    if pairs := list(itertools.combinations((run["topics"] for run in runs), 2)):
        figures["similarity"] = float(np.mean([similarities(*pair) for pair in pairs]))
    return figures | {"flagged": [run["flagged"] for run in runs]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "corpus", help='"addresses", or a folder with vocab.txt and counts.npz or a split'
    )
    parser.add_argument("--work", type=Path, required=True, help="a folder for finished results")
    parser.add_argument("--layers", type=int, nargs="+", default=[24, 12], help="LDA has the first")
    parser.add_argument("--only", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--documents", type=int, help="train on only the first so many")
    parser.add_argument("--set", type=json.loads, default={}, help="arguments of pt.fit, as JSON")
    given = parser.parse_args()
    split = split_of(given.corpus, given.documents)
    label = "-".join([Path(given.corpus).name, *map(str, given.layers)])
    given.work.mkdir(exist_ok=True)
    for name in given.only:
        paths = [given.work / f"{label}-{name}-{seed}.json" for seed in given.seeds]
        for seed, path in zip(given.seeds, paths, strict=True):
            if not path.exists():
                found = analysis(name, given.layers, split, seed=seed, **given.set)
                with atomic_write(path, overwrite=False) as scratch:
                    scratch.write_text(json.dumps(found))
        report(corpus=label, model=name, **summary([json.loads(x.read_text()) for x in paths]))


if __name__ == "__main__":
    main()
