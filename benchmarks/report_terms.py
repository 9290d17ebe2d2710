"""The processor time of a report, by the number of its formula's terms. It should be linear."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import report

import ppl_topics as pt

DOCUMENTS, WORDS, TOPICS = 1500, 100, 5
RUN = {"num_chains": 2, "num_warmup": 50, "num_samples": 20, "progress_bar": False}


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--terms", type=int, nargs="+", default=[25, 50, 100, 200])
    sizes, rng = arguments.parse_args().terms, np.random.default_rng(0)
    topics = rng.dirichlet(np.full(WORDS, 0.1), TOPICS)
    counts = rng.multinomial(20, rng.dirichlet(np.full(TOPICS, 0.3), DOCUMENTS) @ topics)
    metadata = pd.DataFrame(rng.integers(0, 100, (DOCUMENTS, max(sizes)))).add_prefix("x")
    levels = {f"g{n}": (rng.permutation(DOCUMENTS) % n).astype(str) for n in sizes}
    fit = pt.fit(
        pt.models.lda(TOPICS), pt.Corpus(counts, metadata=metadata.assign(**levels)), **RUN
    )

    def seconds(formula: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            began = time.process_time()
            fit.report(Path(folder, "report.html"), effects=formula)
            return time.process_time() - began

    seconds("x0")  # which compiles
    report(terms=1, columns=seconds("x0"))
    for size in sizes:
        columns = seconds(" + ".join(metadata.columns[:size]))
        report(terms=size, columns=columns, levels_of_one_column=seconds(f"x0 + g{size}"))


if __name__ == "__main__":
    main()
