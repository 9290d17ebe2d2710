"""The file and the memory of a default fit with 32 topics and 50,000 words, and of its report.

The corpus is simulated, with Zipf's law in every topic.

    python benchmarks/saved_size.py
    python benchmarks/saved_size.py --whole  # without packing, to see what that changes
"""

import argparse
import math
import tempfile
import time
from pathlib import Path

import numpy as np
from common import peak_gigabytes, report
from scipy import sparse

import ppl_topics as pt
from ppl_topics.runtime import packing

TOPICS, WORDS, DOCUMENTS, LENGTH = 32, 50_000, 2_200, 150


def simulated() -> pt.Corpus:
    rng = np.random.default_rng(0)
    orders = np.array([rng.permutation(WORDS) for _ in range(TOPICS)])
    zipf = 1 / (np.arange(WORDS) + 3.0) ** 1.2
    counts = rng.multinomial(LENGTH, rng.dirichlet(np.full(TOPICS, 0.1), DOCUMENTS))
    document, topic = (np.repeat(x.ravel(), counts.ravel()) for x in np.indices(counts.shape))
    word = orders[topic, rng.choice(WORDS, len(topic), p=zipf / zipf.sum())]
    return pt.Corpus(sparse.csr_array((np.ones_like(word), (document, word)), (DOCUMENTS, WORDS)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--whole", action="store_true")
    if whole := parser.parse_args().whole:
        packing.MOST_WHOLE_ENTRIES = math.inf
    train, test = simulated().split(200 / DOCUMENTS)
    began = time.process_time()
    fit = pt.fit(pt.models.dpfa((TOPICS, TOPICS // 2)), train, progress_bar=False)
    fitted = peak_gigabytes()
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder, "fit.nc"))
        fit.report(Path(folder, "report.html"))
        megabytes, reported = (
            sum(x.stat().st_size for x in Path(folder).glob("*.nc")) / 1e6,
            peak_gigabytes(),
        )
    report(
        packed=not whole,
        file_megabytes=megabytes,
        gigabytes_to_fit=fitted,
        gigabytes_with_report=reported,
        cpu_seconds=time.process_time() - began,
        perplexity=fit.score(*test.split_tokens(0.2)).perplexity,
    )


if __name__ == "__main__":
    main()
