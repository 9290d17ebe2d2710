"""Draw DPFA's topic graph, and list its clusters.

python benchmarks/topic_graph.py DATA --fit 20news.nc --out docs/topic-graph.png

If the fit's file does not exist, a 128-64-32 DPFA is fitted to DATA and saved there.
"""

from pathlib import Path
from typing import Any

import pandas as pd
from common import load_split, parser

import ppl_topics as pt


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

    graph = pt.load(options.fit).topic_graph()
    pt.reporting.plot_topic_graph(graph).figure.savefig(options.out, dpi=90)
    print_clusters(graph)


if __name__ == "__main__":
    main()
