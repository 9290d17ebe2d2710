"""What each stage of an analysis costs as the topics grow, beside the fit's own sweeps.

The fit is a short one of a three-layer DPFA on 1,000 documents, with two splits into halves. Times
are the processor's, with JAX's compiling. Run each size in a process of its own, for its memory.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import load_split, parser, peak_gigabytes, report

import ppl_topics as pt
from ppl_topics.families.factor.exploring import ShortRuns
from ppl_topics.runtime.consensus import FEWEST_RUNS, agree

DOCUMENTS = 1000
RUN: dict[str, Any] = {"num_chains": 4, "num_warmup": 15, "num_samples": 25, "half_samples": 2}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--topics", type=int, default=1024)
    arguments.add_argument("--start", action="store_true", help="only the consensus of eight runs")
    given = arguments.parse_args()
    train = load_split(given.data).train.take(slice(DOCUMENTS))
    sides = {"side": ["left", "right"] * (DOCUMENTS // 2)}
    corpus = pt.Corpus(train.counts, train.vocabulary, sides)
    model = pt.models.dpfa([given.topics // part for part in (1, 2, 4)])

    def timed(stage: str, work: Callable[[], Any]) -> Any:
        began = time.process_time()
        result = work()
        figures = {"seconds": time.process_time() - began, "peak_gigabytes": peak_gigabytes()}
        if isinstance(result, Path):
            figures["megabytes"] = result.stat().st_size / 1e6
        report(topics=given.topics, stage=stage, **figures)
        return result

    if given.start:
        explorer = ShortRuns(model, corpus, FEWEST_RUNS, DOCUMENTS, given.seed)
        runs = timed("short runs", lambda: list(explorer.made_from(0)))
        timed("consensus", lambda: agree(runs))
        return
    fit = timed("fit", lambda: pt.fit(model, corpus, **RUN, seed=given.seed, progress_bar=False))
    report(topics=given.topics, stage="its chains", seconds=fit.idata.attrs["sampling_seconds"])
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "fit.nc")
        timed("save", lambda: (fit.save(saved), saved)[1])
        timed("report", lambda: fit.report(Path(folder, "report.html"), groups="side"))


if __name__ == "__main__":
    main()
