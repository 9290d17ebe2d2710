"""Draw DPFA's topic graph, list its clusters, and time the diagnosis and the descriptions.

python benchmarks/topic_graph.py DATA --fit 20news.nc --out docs/topic-graph.png

If the fit's file does not exist, a 128-64-32 DPFA is fitted to DATA and saved there.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from common import load_split, parser, peak_gigabytes, report

import ppl_topics as pt


def timed(seconds: dict[str, float], name: str, work: Callable[[], Any]) -> Any:
    """Processor time, which other programs on the machine do not inflate."""
    began = time.process_time()
    result = work()
    seconds[f"{name}_cpu_seconds"] = time.process_time() - began
    return result


def print_clusters(graph: Any) -> None:
    nodes = pd.DataFrame(dict(graph.nodes.data())).T.query("cluster >= 0")
    for cluster, members in nodes.groupby("cluster"):
        print(f"cluster {cluster}, {len(members)} topics: {'; '.join(members['label'])}")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--fit", type=Path, required=True)
    arguments.add_argument("--out", type=Path, required=True)
    arguments.add_argument("--chains", type=int, default=2)
    arguments.add_argument("--warmup", type=int, default=300)
    arguments.add_argument("--samples", type=int, default=150)
    options = arguments.parse_args()
    if not options.fit.exists():
        train = load_split(options.data, validation=options.validation).train
        pt.fit(
            pt.models.dpfa((128, 64, 32)),
            train,
            num_chains=options.chains,
            num_warmup=options.warmup,
            num_samples=options.samples,
            seed=options.seed,
        ).save(options.fit)

    fit, seconds = pt.load(options.fit), {}
    diagnosis = timed(seconds, "diagnose", fit.diagnose)
    timed(seconds, "topics", fit.topics)
    timed(seconds, "typical_documents", fit.typical_documents)
    graph = timed(seconds, "topic_graph", fit.topic_graph)
    timed(seconds, "upper_units", fit.upper_units)
    figure = timed(seconds, "plot", lambda: pt.reporting.plot_topic_graph(graph).figure)
    figure.savefig(options.out, dpi=90)

    print(diagnosis)
    print_clusters(graph)
    lengths = {name: fit.settings[name] for name in ("num_chains", "num_warmup", "num_samples")}
    draws = fit.idata["posterior"].sizes["draw"]
    report(**lengths, draws=draws, edges=len(graph.edges), **seconds, peak_gb=peak_gigabytes())


if __name__ == "__main__":
    main()
