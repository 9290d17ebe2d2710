"""Simulated lengths, perplexity and time, with the Beta prior of `scale` learned and fixed."""

import time

from common import load_split, parser, report

import ppl_topics as pt

LENGTHS = ["mean_length", "length_spread", "long_documents"]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--addresses", action="store_true", help="the demo's corpus and model")
    arguments.add_argument("--documents", type=int, default=3000)
    arguments.add_argument("--method", default="gibbs")
    given = arguments.parse_args()
    if given.addresses:
        train, test = pt.datasets.state_of_the_union().split(0.2, seed=0)
        observed, scored = test.split_tokens(0.2, seed=0)
    else:
        train, observed, scored = load_split(given.data, validation=True)
        train = train.take(slice(given.documents))
    options = {
        "gibbs": {"num_warmup": 400, "num_samples": 200},
        "sgnht": {"num_warmup": 200, "num_samples": 100, "batch_size": 256},
        "bcdf": {"batch_size": 1000},
    }[given.method] | {"method": given.method, "num_chains": 1, "progress_bar": False}
    for scale in ("learned", (3, 3)):
        model = pt.models.dpfa((16, 8), scale=scale, bursty=given.addresses)
        began = time.process_time()
        fit = pt.fit(model, train, seed=given.seed, **options)
        seconds = time.process_time() - began
        lengths = fit.check().summary.loc[LENGTHS, ["observed", "expected", "flagged"]]
        report(
            scale=scale,
            method=given.method,
            perplexity=fit.score(observed, scored).perplexity,
            processor_seconds=seconds,
            **lengths.round(2).to_dict("index"),
        )


if __name__ == "__main__":
    main()
