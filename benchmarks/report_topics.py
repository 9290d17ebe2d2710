"""What the topic graph and the report cost as the topics grow, beside the fit's own sweeps.

The fit is a short one, of DPFA with one upper layer of 32 units on 1,000 posts. It keeps as many
draws as the graph reads. Run each size in a process of its own, for its peak of memory.
"""

import tempfile
import time
from pathlib import Path

from common import load_split, parser, peak_gigabytes, report

import ppl_topics as pt

DOCUMENTS, UPPER_UNITS = 1000, 32
RUN = {"num_chains": 4, "num_warmup": 15, "num_samples": 25, "start": "independent"}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--topics", type=int, default=1024)
    given = arguments.parse_args()
    train = load_split(given.data).train.take(slice(DOCUMENTS))
    halves = {"side": ["left", "right"] * (DOCUMENTS // 2)}
    corpus = pt.Corpus(train.counts, train.vocabulary, halves)
    model = pt.models.dpfa((given.topics, UPPER_UNITS))
    pt.fit(model, corpus, **RUN | {"num_warmup": 0, "num_samples": 1}, progress_bar=False)

    began = time.process_time()  # now that it is compiled
    fit = pt.fit(model, corpus, **RUN, seed=given.seed, progress_bar=False)
    sweeps = RUN["num_chains"] * (RUN["num_warmup"] + RUN["num_samples"])
    sweep, fit_gigabytes = (time.process_time() - began) / sweeps, peak_gigabytes()
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        page = fit.report(Path(folder, "report.html"), groups="side")
        seconds = time.process_time() - began
        report(
            topics=given.topics,
            sweep_seconds=sweep,
            report_seconds=seconds,
            report_in_sweeps=seconds / sweep,
            fit_gigabytes=fit_gigabytes,
            report_gigabytes=peak_gigabytes(),
            megabytes=page.stat().st_size / 1e6,
        )


if __name__ == "__main__":
    main()
